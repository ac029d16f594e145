"""Joining a Ray cluster, or starting an embedded one.

Ray reads its environment when it is imported, so enter `ray_session` before importing the rest of the engine.
"""

import os
import secrets
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pcct_ray.errors import PcctError, first_line
from pcct_ray.runs.progress import Progress

GPUS_VARIABLE = "PCCT_GPUS"
_EMBEDDED = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name, this keeps every listener on loopback on Linux too.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
    "RAY_AUTH_MODE": "token",
    # glibc otherwise hands every large tensor back to the kernel, and faults its pages in again for the next batch.
    "MALLOC_MMAP_THRESHOLD_": str(1 << 28),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 29),
}


@contextmanager
def ray_session(address: str | None, progress: Progress) -> Iterator[None]:
    address = find_cluster(address)
    with ExitStack() as stack:
        if address is None:
            stack.enter_context(_embedded_environment())
        with progress.stage("start", f"Joining Ray at {address}" if address else "Starting Ray"):
            stack.callback(_connect(address))
        from pcct_ray.engine.preflight import wake_a_gpu

        if address is None and os.environ.get(GPUS_VARIABLE, "0") != "0":
            _refuse_absent_gpus()
        wake_a_gpu(progress)
        yield


def _refuse_absent_gpus() -> None:
    import ray

    if not ray.cluster_resources().get("GPU"):
        raise PcctError("GPUs were asked for, but this machine has none. Leave out --gpus, or join a cluster.")


def _connect(address: str | None) -> Callable[[], None]:
    """Returns the function that disconnects."""
    import ray
    import ray.data

    if address is None:
        ray.init(address="local", include_dashboard=False)
    else:
        try:
            ray.init(address=address)
        except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
            raise PcctError(_unreachable(address, first_line(error))) from error
    ray.data.DataContext.get_current().enable_progress_bars = False
    return ray.shutdown


def find_cluster(address: str | None) -> str | None:
    """The address to join: the one given, RAY_ADDRESS, or that of a live `ray start` here. None means embed one."""
    address = address or os.environ.get("RAY_ADDRESS")
    if not address:
        record = Path(os.environ.get("RAY_TMPDIR") or tempfile.gettempdir(), "ray", "ray_current_cluster")
        started = record.read_text().strip() if record.is_file() else ""
        return started if started and _answers(started) else None
    if address == "local":
        return None
    if "://" in address:
        raise PcctError(f"{address} is not the head's own address. Give HOST:6379, or pass it to ray job submit.")
    if address != "auto" and not _answers(address):  # Ray itself would retry for minutes.
        raise PcctError(_unreachable(address, "nothing answers there"))
    return address


def _unreachable(address: str, why: str) -> str:
    return f"Cannot join the Ray cluster at {address} ({why}). Start it, or use --address local to run here."


def _answers(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, ValueError, OverflowError):
        return False
    return True


@contextmanager
def _embedded_environment() -> Iterator[None]:
    """Loopback only, a throwaway token, and no call to the outside.

    Ray asks cloud metadata addresses which cloud it is on unless ~/ray_bootstrap_config.yaml exists. So the cluster
    gets a temporary home with that file, and with links to the real home's entries for credentials and packages.
    """
    before, home = dict(os.environ), Path.home()
    with tempfile.TemporaryDirectory(prefix="pcct-home-") as folder:
        bootstrap = Path(folder, "ray_bootstrap_config.yaml")
        bootstrap.write_text("max_workers: 0\n")
        for entry in home.glob("*"):
            if entry.name not in (bootstrap.name, ".ray"):
                Path(folder, entry.name).symlink_to(entry)
        os.environ.setdefault("XDG_CACHE_HOME", str(home / ".cache"))
        loopback = next((name for _, name in socket.if_nameindex() if name.startswith("lo")), "lo")
        os.environ.update(
            _EMBEDDED,
            HOME=folder,
            GLOO_SOCKET_IFNAME=loopback,
            NCCL_SOCKET_IFNAME=loopback,
            RAY_AUTH_TOKEN=secrets.token_hex(32),
        )
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(before)
