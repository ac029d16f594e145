"""Waiting for the autoscaler to start a GPU worker."""

import math
import os
import re
import time
from collections.abc import Callable
from pathlib import Path

import ray

from pcct_ray.engine.resources import WAIT_VARIABLE, Hardware
from pcct_ray.errors import PcctError

_MINUTES = 30
_SECONDS_BETWEEN_LOOKS = 5
_LONGEST_FAULT = 300
_LOG_BYTES = 1 << 19
_REQUEST_ID = re.compile(r".*request id \S+: *")  # It is new at each try, and on most clouds nothing follows it.
_REFUSAL = re.compile(r"Failed to launch \d+ nodes of type (\S+): (.+)")


def wait_for_a_gpu(warn: Callable[[str], None] = lambda _: None) -> None:
    """If the job is to use GPUs and none is up, ask for one. The pools ask for more as they have work.

    Args:
        warn: Is told of each of the autoscaler's failures, as it happens.
    """
    if not Hardware.current().needs_waking:
        return
    minutes = _minutes_to_wait()
    deadline = time.monotonic() + 60 * minutes
    task = _nothing.remote()
    faults: list[str] = []
    while not ray.wait([task], timeout=_SECONDS_BETWEEN_LOOKS)[0]:
        for fault in autoscaler_faults():
            if fault not in faults:
                faults.append(fault)
                warn(fault)
        if time.monotonic() > deadline:
            ray.cancel(task)
            cause = faults[-1] if faults else "The autoscaler gives no reason; see ray status."
            raise PcctError(
                f"No GPU worker started within {minutes:g} minutes. {cause} "
                "Mend that, wait longer with --gpu-wait, or keep to the CPUs with --gpus 0."
            )


def autoscaler_faults() -> list[str]:
    """Return a sentence for each way in which the autoscaler has failed to start a node."""
    from ray.autoscaler.v2.sdk import get_cluster_status

    status = get_cluster_status(ray.get_runtime_context().gcs_address)
    launches = {
        launch.ray_node_type_name: _REQUEST_ID.sub("", launch.details or "") or "see ray status"
        for launch in status.failed_launches
    }
    failures = list((launches | _refusals()).items())
    failures += [(node.ray_node_type_name, node.failure_detail) for node in status.failed_nodes]
    faults = []
    for kind, details in failures:
        if details:
            reason = " ".join(details.split())[:_LONGEST_FAULT]
            faults.append(f'The autoscaler could not start a "{kind}" node ({reason}).')
    return list(dict.fromkeys(faults))


def _refusals() -> dict[str, str]:
    """Return the cloud's last reason for refusing each type of node. Only the autoscaler's log on the head has it."""
    log = Path(ray._private.worker.global_worker.node.get_logs_dir_path(), "monitor.log")
    if not log.is_file():
        return {}
    with log.open("rb") as stream:
        stream.seek(max(0, log.stat().st_size - _LOG_BYTES))
        return dict(_REFUSAL.findall(stream.read().decode(errors="replace")))


def _minutes_to_wait() -> float:
    given = os.environ.get(WAIT_VARIABLE) or str(_MINUTES)
    try:
        minutes = float(given)
    except ValueError:
        minutes = math.nan
    if not minutes > 0:
        raise PcctError(f"{WAIT_VARIABLE} cannot be {given!r}. Set it to a number of minutes, or unset it.")
    return minutes


@ray.remote(num_cpus=0, num_gpus=1)
def _nothing() -> None:
    return None
