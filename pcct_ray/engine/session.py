"""Giving a job its Ray: the one that the program already uses, a cluster to join, or an embedded one."""

import logging
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pcct_ray.engine.embedded import embedded_ray, environment
from pcct_ray.engine.resources import GPUS_VARIABLE, WAIT_VARIABLE, Hardware
from pcct_ray.errors import PcctError, first_line
from pcct_ray.runs.progress import Progress


@contextmanager
def ray_session(
    address: str | None, progress: Progress, gpus: int | None = None, gpu_wait: float | None = None
) -> Iterator[None]:
    """Be connected to Ray for the duration, with a GPU worker awake if the cluster can start one.

    Args:
        address: As for `find_cluster`. It is not used if the program is connected already.
        progress: Is told how long the start takes.
        gpus: The most GPUs to ask for.
        gpu_wait: The most minutes to wait for one.
    """
    with ExitStack() as stack:
        for variable, value in ((GPUS_VARIABLE, gpus), (WAIT_VARIABLE, gpu_wait)):
            if value is not None:
                stack.enter_context(environment(**{variable: str(value)}))
        if not _connected():
            address, quiet = find_cluster(address), not progress.keeps_log
            with progress.stage("start", f"Joining Ray at {address}" if address else "Starting Ray"):
                stack.enter_context(_joined(address, quiet) if address else embedded_ray(quiet=quiet))
                stack.enter_context(_data_output(quiet))
            if address is None and os.environ.get(GPUS_VARIABLE, "0") != "0":
                _refuse_absent_gpus()
        hardware = Hardware.current()
        if hardware.is_fixed:
            # Ray Data's default autoscaler asks for one more of whatever is busy, beyond a Dataset's limits.
            stack.enter_context(environment(RAY_DATA_CLUSTER_AUTOSCALER="V2"))
        if hardware.needs_waking:
            from pcct_ray.engine.autoscaling import wait_for_a_gpu

            with progress.stage("wake", "Waiting for a GPU worker to start (--gpus 0 would keep to the CPUs)"):
                wait_for_a_gpu(progress.show_warning)
        yield


def check_cluster(address: str | None) -> None:
    """Refuse a cluster that cannot be joined or started, before the job has written anything."""
    if not _connected() and find_cluster(address) is None and sys.platform == "win32":
        raise PcctError("A job cannot start its own Ray on Windows. Run it under WSL 2, or submit it to a cluster.")


def _connected() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


def _refuse_absent_gpus() -> None:
    import ray

    if not ray.cluster_resources().get("GPU"):
        raise PcctError("GPUs were asked for, but this machine has none. Leave out --gpus, or join a cluster.")


@contextmanager
def _joined(address: str, quiet: bool) -> Iterator[None]:
    import ray

    try:
        ray.init(address=address, log_to_driver=not quiet)
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise PcctError(_unreachable(address, first_line(error))) from error
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def _data_output(quiet: bool) -> Iterator[None]:
    """Hide Ray Data's progress bars for the duration, and if `quiet`, its commentary too."""
    import ray.data

    context, logger = ray.data.DataContext.get_current(), logging.getLogger("ray.data")
    bars, level = context.enable_progress_bars, logger.level
    context.enable_progress_bars = False
    logger.setLevel(logging.ERROR if quiet else level)
    try:
        yield
    finally:
        context.enable_progress_bars = bars
        logger.setLevel(level)


def find_cluster(address: str | None) -> str | None:
    """The address to join: the one given, RAY_ADDRESS, or that of a live `ray start` here. None means embed one."""
    address = address or os.environ.get("RAY_ADDRESS")
    if not address:
        record = _rays_temporary_folder() / "ray_current_cluster"
        started = record.read_text().strip() if record.is_file() else ""
        return started if started and _answers(started) else None
    if address == "local":
        return None
    if "://" in address:
        raise PcctError(f"{address} is not the head's own address. Give HOST:6379, or pass it to ray job submit.")
    if address != "auto" and not _answers(address):  # Ray itself would retry for minutes.
        raise PcctError(_unreachable(address, "nothing answers there"))
    return address


def _rays_temporary_folder() -> Path:
    """Ray's own rule, which here costs no import of Ray. It heeds TMPDIR on Linux alone."""
    system = os.environ.get("TMPDIR") if sys.platform == "linux" else None
    return Path(os.environ.get("RAY_TMPDIR") or system or "/tmp", "ray")


def _unreachable(address: str, why: str) -> str:
    return f"Cannot join the Ray cluster at {address} ({why}). Start it, or use --address local to run here."


def _answers(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, ValueError, OverflowError):
        return False
    return True
