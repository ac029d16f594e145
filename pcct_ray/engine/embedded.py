"""A Ray cluster inside the job's own process tree, which keeps to loopback and ends with the job."""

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

_VARIABLES = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name, this keeps every listener on loopback on Linux too.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
    "RAY_AUTH_MODE": "token",
    # glibc otherwise hands every large tensor back to the kernel, and faults its pages in again for the next batch.
    "MALLOC_MMAP_THRESHOLD_": str(1 << 28),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 29),
}


@contextmanager
def embedded_ray(*, quiet: bool) -> Iterator[None]:
    """Start Ray for the duration, and then leave the process as it was, so that it can start or join another."""
    import ray

    with ExitStack() as stack:
        stack.callback(_forget_token)
        home = stack.enter_context(_temporary_home())
        loopback = next((name for _, name in socket.if_nameindex() if name.startswith("lo")), "lo")
        stack.enter_context(
            environment(
                **_VARIABLES,
                **({"RAY_BACKEND_LOG_LEVEL": "fatal"} if quiet else {}),
                HOME=home,
                XDG_CACHE_HOME=os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
                GLOO_SOCKET_IFNAME=loopback,
                NCCL_SOCKET_IFNAME=loopback,
                RAY_AUTH_TOKEN=secrets.token_hex(32),
            )
        )
        # Ray read this switch when it was imported, which a notebook may have done long ago.
        constants = ray._private.ray_constants
        stack.callback(setattr, constants, "ENABLE_RAY_CLUSTER", constants.ENABLE_RAY_CLUSTER)
        constants.ENABLE_RAY_CLUSTER = False
        _forget_token()
        stack.enter_context(_watchdog(home))
        stack.callback(ray.shutdown)
        level = logging.ERROR if quiet else logging.INFO
        gpus = 0 if sys.platform == "darwin" else None  # Ray counts Apple's GPU, and the models need CUDA.
        ray.init(address="local", num_gpus=gpus, include_dashboard=False, log_to_driver=not quiet, logging_level=level)
        yield


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    """Set these environment variables for the duration, and undo what libraries set meanwhile."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


@contextmanager
def _temporary_home() -> Iterator[str]:
    """Ray asks cloud metadata addresses which cloud it is on, unless ~/ray_bootstrap_config.yaml exists.

    So the cluster gets a home with that file, and with links to the real home's entries for credentials and packages.
    """
    with tempfile.TemporaryDirectory(prefix="pcct-home-") as folder:
        bootstrap = Path(folder, "ray_bootstrap_config.yaml")
        bootstrap.write_text("max_workers: 0\n")
        for entry in Path.home().glob("*"):
            if entry.name not in (bootstrap.name, ".ray"):
                Path(folder, entry.name).symlink_to(entry)
        yield folder


def _watchdog(home: str) -> subprocess.Popen[bytes]:
    """Leaving the process's context closes its input, and waits while it ends what `ray.shutdown` left."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("watchdog.py")), str(os.getpid()), home]
    nowhere = subprocess.DEVNULL
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, start_new_session=True)


def _forget_token() -> None:
    """Ray's core reads its token once in a process, but each embedded cluster has its own."""
    import ray

    ray._raylet.Config.initialize("")
    ray._raylet.AuthenticationTokenLoader.instance().reset_cache()
