"""Running jobs in processes of their own, and ending them."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent


def config(folder, settings):
    (folder / "config.toml").write_text("".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items()))
    return folder / "config.toml"


def files_with(secret, *folders):
    files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
    return [file.name for file in files if secret.encode() in file.read_bytes()]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, process=None, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert process is None or process.poll() is None, f"it ended first: {process.communicate()}"
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


@contextmanager
def started(*command, **options):
    """On leaving, the process and all its descendants get SIGKILL, if it is still running."""
    process = psutil.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    try:
        yield process
    finally:
        kill_family(process)


def kill_family(process):
    if process.poll() is None:
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def finished(process, status=0):
    said, _ = process.communicate(timeout=600)
    assert process.returncode == status, said
    assert "Traceback" not in said
    return said


def pcct(*arguments, status=0, **options):
    with started(BIN / "pcct", *arguments, **options) as process:
        return finished(process, status)
