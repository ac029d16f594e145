"""Giving a job its Ray: the one that the program already uses, a cluster to join, or an embedded one.

An embedded cluster lies inside the job's own process tree, keeps to loopback, and ends with the job.
"""

import logging
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import ray

from pcct_ray.engine.cluster import WAIT_VARIABLE, wait_for_a_gpu
from pcct_ray.engine.resources import GPUS_VARIABLE, Hardware
from pcct_ray.errors import PcctError, first_line
from pcct_ray.runs.progress import Progress

_EMBEDDED_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name, this keeps every listener on loopback on Linux too.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
    "RAY_AUTH_MODE": "token",
    # glibc otherwise hands every large tensor back to the kernel, and faults its pages in again for the next batch.
    "MALLOC_MMAP_THRESHOLD_": str(1 << 28),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 29),
}


@contextmanager
def ray_session(
    address: str | None, progress: Progress, gpus: int | None = None, gpu_wait: float | None = None
) -> Iterator[None]:
    """Be connected to Ray for the duration, with a GPU worker awake if the cluster can start one.

    Args:
        address: The cluster to join, or "local" to embed one. It is not used if the program is connected already.
        progress: Is told how long the start takes.
        gpus: The most GPUs to ask for.
        gpu_wait: The most minutes to wait for one.
    """
    with ExitStack() as stack:
        if gpus is not None:
            stack.enter_context(_environment({GPUS_VARIABLE: str(gpus)}))
        if gpu_wait is not None:
            stack.enter_context(_environment({WAIT_VARIABLE: str(gpu_wait)}))
        if not ray.is_initialized():
            _connect(stack, _find_cluster(address), progress)

        hardware = Hardware.current()
        if hardware.is_fixed:
            # Ray Data's default autoscaler asks for one more of whatever is busy, beyond a Dataset's limits.
            stack.enter_context(_environment({"RAY_DATA_CLUSTER_AUTOSCALER": "V2"}))
        if hardware.needs_waking:
            with progress.stage("wake", "Waiting for a GPU worker to start (--gpus 0 would keep to the CPUs)"):
                wait_for_a_gpu(progress.show_warning)
        yield


def check_cluster(address: str | None) -> None:
    """Refuse a cluster that cannot be joined or started, before the job has written anything."""
    if not ray.is_initialized() and _find_cluster(address) is None and sys.platform == "win32":
        raise PcctError("A job cannot start its own Ray on Windows. Run it under WSL 2, or submit it to a cluster.")


def _connect(stack: ExitStack, address: str | None, progress: Progress) -> None:
    """Join the cluster at this address, or else embed one, until the stack closes."""
    quiet = not progress.keeps_log
    if address:
        with progress.stage("start", f"Joining Ray at {address}"):
            stack.enter_context(_joined_cluster(address, quiet))
            stack.enter_context(_without_progress_bars(quiet))
        return
    with progress.stage("start", "Starting Ray"):
        stack.enter_context(_embedded_cluster(quiet))
        stack.enter_context(_without_progress_bars(quiet))
    wants_gpus = os.environ.get(GPUS_VARIABLE, "0") != "0"
    if wants_gpus and not ray.cluster_resources().get("GPU"):
        raise PcctError("GPUs were asked for, but this machine has none. Leave out --gpus, or join a cluster.")


def _find_cluster(address: str | None) -> str | None:
    """Return the address given, RAY_ADDRESS, or that of a live `ray start` here. None means that Ray is embedded."""
    address = address or os.environ.get("RAY_ADDRESS")
    if not address:
        return _started_cluster()
    if address == "local":
        return None
    if "://" in address:
        raise PcctError(f"{address} is not the head's own address. Give HOST:6379, or pass it to ray job submit.")
    if address != "auto" and not _is_listening(address):  # Ray itself would retry for minutes.
        raise _unreachable_error(address, "nothing answers there")
    return address


def _started_cluster() -> str | None:
    """Return the address that `ray start` recorded on this machine, if that cluster still answers."""
    file = _ray_temp_folder() / "ray_current_cluster"
    if not file.is_file():
        return None
    address = file.read_text().strip()
    return address if _is_listening(address) else None


def _ray_temp_folder() -> Path:
    """Return Ray's temporary folder, for which it has no public call. Ray heeds TMPDIR on Linux alone."""
    system_folder = os.environ.get("TMPDIR") if sys.platform == "linux" else None
    return Path(os.environ.get("RAY_TMPDIR") or system_folder or "/tmp", "ray")


def _is_listening(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, ValueError, OverflowError):
        return False
    return True


def _unreachable_error(address: str, reason: str) -> PcctError:
    return PcctError(
        f"Cannot join the Ray cluster at {address} ({reason}). Start it, or use --address local to run here."
    )


@contextmanager
def _joined_cluster(address: str, quiet: bool) -> Iterator[None]:
    try:
        ray.init(address=address, log_to_driver=not quiet)
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise _unreachable_error(address, first_line(error)) from error
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def _embedded_cluster(quiet: bool) -> Iterator[None]:
    """Start Ray for the duration, and then leave the process as it was, so that it can start or join another."""
    with ExitStack() as stack:
        stack.callback(_forget_auth_token)
        home = stack.enter_context(_temporary_home())
        variables = _EMBEDDED_ENVIRONMENT | {
            "HOME": home,
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
            "GLOO_SOCKET_IFNAME": _loopback_interface(),
            "NCCL_SOCKET_IFNAME": _loopback_interface(),
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
        }
        if quiet:
            variables["RAY_BACKEND_LOG_LEVEL"] = "fatal"
        stack.enter_context(_environment(variables))

        # Ray read this switch when it was imported.
        constants = ray._private.ray_constants
        stack.callback(setattr, constants, "ENABLE_RAY_CLUSTER", constants.ENABLE_RAY_CLUSTER)
        constants.ENABLE_RAY_CLUSTER = False
        _forget_auth_token()

        stack.enter_context(_start_watchdog(home))
        stack.callback(ray.shutdown)
        level = logging.ERROR if quiet else logging.INFO
        gpus = 0 if sys.platform == "darwin" else None  # Ray counts Apple's GPU, and the models need CUDA.
        ray.init(address="local", num_gpus=gpus, include_dashboard=False, log_to_driver=not quiet, logging_level=level)
        yield


def _loopback_interface() -> str:
    for _, name in socket.if_nameindex():
        if name.startswith("lo"):
            return name
    return "lo"


@contextmanager
def _temporary_home() -> Iterator[str]:
    """Yield a home folder that has ray_bootstrap_config.yaml, and links to the real home's entries.

    Without that file, Ray asks cloud metadata addresses which cloud it is on. The links keep credentials and packages.
    """
    with tempfile.TemporaryDirectory(prefix="pcct-home-") as folder:
        bootstrap = Path(folder, "ray_bootstrap_config.yaml")
        bootstrap.write_text("max_workers: 0\n")
        for entry in Path.home().glob("*"):
            if entry.name not in (bootstrap.name, ".ray"):
                Path(folder, entry.name).symlink_to(entry)
        yield folder


def _start_watchdog(home: str) -> subprocess.Popen[bytes]:
    """Start watchdog.py. Leaving the process's context closes its input, and waits while it ends what Ray left."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("watchdog.py")), str(os.getpid()), home]
    nowhere = subprocess.DEVNULL
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, start_new_session=True)


def _forget_auth_token() -> None:
    """Make Ray's core read its token again. It does so once in a process, but each embedded cluster has its own."""
    ray._raylet.Config.initialize("")
    ray._raylet.AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def _without_progress_bars(quiet: bool) -> Iterator[None]:
    """Hide Ray Data's progress bars for the duration, and if `quiet`, its commentary too."""
    from ray.data import DataContext

    context = DataContext.get_current()
    logger = logging.getLogger("ray.data")
    with ExitStack() as stack:
        stack.callback(setattr, context, "enable_progress_bars", context.enable_progress_bars)
        stack.callback(logger.setLevel, logger.level)
        context.enable_progress_bars = False
        if quiet:
            logger.setLevel(logging.ERROR)
        yield


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    """Set these environment variables for the duration, and undo what libraries set meanwhile."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
