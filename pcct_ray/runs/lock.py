"""Keeping a second job out of an output folder. A job that was killed keeps nobody out."""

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

LOCK = ".lock"
_RENEWED_EVERY, _LAPSES_AFTER = 10, 60


@contextmanager
def locked(folder: Location) -> Iterator[None]:
    with _lease(folder) if folder.scheme else _file_lock(folder):
        yield


@contextmanager
def _file_lock(folder: Location) -> Iterator[None]:
    lock = filelock.FileLock((folder / LOCK).path, blocking=False)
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
    """Object stores have no locks, so the holder keeps renewing a file."""
    file, mine = folder / LOCK, {"job": uuid.uuid4().hex, "host": socket.gethostname(), "pid": os.getpid()}
    taken = PcctError(
        f"Another job is writing to {folder}. Wait for it, or choose another output. "
        "If it was killed, the folder is free after a minute."
    )
    if (holder := _holder(file)) and _alive(holder):
        raise taken
    file.write_json(mine | {"renewed": time.time()})
    time.sleep(1)  # Of two jobs that began together, the one that wrote last goes on.
    if (_holder(file) or {}).get("job") != mine["job"]:
        raise taken
    ended = threading.Event()

    def renew() -> None:
        while not ended.wait(_RENEWED_EVERY):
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


def _holder(file: Location) -> dict[str, Any] | None:
    try:
        return dict(file.read_json())
    except (FileNotFoundError, ValueError):
        return None


def _alive(holder: dict[str, Any]) -> bool:
    gone = holder["host"] == socket.gethostname() and not psutil.pid_exists(holder["pid"])
    return not gone and time.time() - holder["renewed"] < _LAPSES_AFTER
