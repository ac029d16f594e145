"""Keeping a second job out of an output folder. The lock of a job that was killed does not last."""

import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import filelock
import psutil

from pcct_ray.errors import PcctError
from pcct_ray.runs.storage import Location

LOCK_FILE = ".lock"
_RENEWAL_SECONDS = 10
_LEASE_SECONDS = 60


@contextmanager
def locked(folder: Location) -> Iterator[None]:
    """Hold the folder for the duration, or raise a PcctError if another job does."""
    lock = _lease if folder.scheme else _file_lock
    with lock(folder):
        yield


@contextmanager
def _file_lock(folder: Location) -> Iterator[None]:
    lock = filelock.FileLock((folder / LOCK_FILE).path, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise PcctError(f"Another job is writing to {folder}. Wait for it, or choose another output.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _lease(folder: Location) -> Iterator[None]:
    """Hold a folder on an object store, which has no locks, by renewing a file."""
    file = folder / LOCK_FILE
    mine = {"job": uuid.uuid4().hex, "host": socket.gethostname(), "pid": os.getpid()}
    taken = PcctError(
        f"Another job is writing to {folder}. Wait for it, or choose another output. "
        "If it was killed, the folder is free after a minute."
    )
    holder = _read_lease(file)
    if holder and _is_alive(holder):
        raise taken
    file.write_json(mine | {"renewed": time.time()})
    time.sleep(1)  # Of two jobs that began together, the one that wrote last goes on.
    if _read_lease(file).get("job") != mine["job"]:
        raise taken
    ended = threading.Event()

    def renew() -> None:
        while not ended.wait(_RENEWAL_SECONDS):
            with suppress(OSError):
                file.write_json(mine | {"renewed": time.time()})

    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield
    finally:
        ended.set()
        renewing.join()
        with suppress(OSError):
            file.remove()


def _read_lease(file: Location) -> dict[str, Any]:
    try:
        return dict(file.read_json())
    except (FileNotFoundError, ValueError):
        return {}


def _is_alive(holder: dict[str, Any]) -> bool:
    has_ended = holder["host"] == socket.gethostname() and not psutil.pid_exists(holder["pid"])
    return not has_ended and time.time() - holder["renewed"] < _LEASE_SECONDS
