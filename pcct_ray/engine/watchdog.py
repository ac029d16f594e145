"""A program that ends an embedded Ray's processes once its driver is gone.

The kernel ends the raylet with a driver that is killed. But the raylet's workers go on to finish their tasks, and its
agents never stop. So this keeps a list of them, and kills them when the driver's end of its standard input closes.
"""

import shutil
import sys
import threading
from contextlib import suppress

import psutil

_POLL_SECONDS = 0.5


def watch(driver: psutil.Process, home: str) -> None:
    driver_gone = threading.Thread(target=sys.stdin.buffer.read)
    driver_gone.start()
    ray_processes: set[psutil.Process] = set()
    while driver_gone.is_alive():
        with suppress(psutil.Error):
            for child in driver.children():
                if child.name() == "raylet":
                    ray_processes.update([child, *child.children(recursive=True)])
        driver_gone.join(_POLL_SECONDS)
    for process in ray_processes:
        with suppress(psutil.Error):  # psutil refuses to signal a process id that has since been reused.
            process.kill()
    shutil.rmtree(home, ignore_errors=True)


if __name__ == "__main__":
    watch(psutil.Process(int(sys.argv[1])), sys.argv[2])
