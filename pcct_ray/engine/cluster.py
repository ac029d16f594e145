"""What a job needs of a cluster before its work starts: a GPU worker that is up, and storage that all nodes see."""

import math
import os
import re
import time
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pcct_ray.engine.resources import Hardware
from pcct_ray.errors import PcctError
from pcct_ray.runs.storage import Location

WAIT_VARIABLE = "PCCT_GPU_WAIT"
_DEFAULT_WAIT_MINUTES = 30
_POLL_SECONDS = 5
_MAX_FAULT_LENGTH = 300
_LOG_TAIL_BYTES = 1 << 19
_REQUEST_ID = re.compile(r".*request id \S+: *")  # It differs at each try, which would make one fault look like many.
_LAUNCH_REFUSAL = re.compile(r"Failed to launch \d+ nodes of type (\S+): (.+)")


def wait_for_a_gpu(warn: Callable[[str], None] = lambda _: None) -> None:
    """If the job is to use GPUs and none is up, ask for one. The pools ask for more as they have work.

    Args:
        warn: Is told of each of the autoscaler's failures, as it happens.
    """
    if not Hardware.current().needs_waking:
        return
    minutes = _minutes_to_wait()
    deadline = time.monotonic() + 60 * minutes
    task = _occupy_a_gpu.remote()
    faults: list[str] = []
    while not ray.wait([task], timeout=_POLL_SECONDS)[0]:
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
    reason_by_type = {}
    for launch in status.failed_launches:
        reason_by_type[launch.ray_node_type_name] = _REQUEST_ID.sub("", launch.details or "") or "see ray status"
    reason_by_type.update(_launch_refusals())
    failures = list(reason_by_type.items())
    for node in status.failed_nodes:
        if node.failure_detail:
            failures.append((node.ray_node_type_name, node.failure_detail))

    faults = []
    for node_type, details in failures:
        reason = " ".join(details.split())[:_MAX_FAULT_LENGTH]
        faults.append(f'The autoscaler could not start a "{node_type}" node ({reason}).')
    return list(dict.fromkeys(faults))


def check_shared(output: Location, others: Sequence[Location]) -> None:
    """Refuse an output folder, or another local path, that one of the cluster's other nodes cannot see."""
    own_node = ray.get_runtime_context().get_node_id()
    nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["NodeID"] != own_node]
    paths = [location.path for location in others if not location.scheme]
    # A folder of the same name proves nothing, so the nodes look for a new file in it.
    probe = output / f".probe-{uuid.uuid4().hex}"
    if not output.scheme:
        paths.append(probe.path)
    if not nodes or not paths:
        return

    probe.write_text("")
    try:
        tasks = []
        for node in nodes:
            on_node = NodeAffinitySchedulingStrategy(node, soft=True)
            tasks.append(_first_missing.options(scheduling_strategy=on_node).remote(paths))
        missing_paths = ray.get(tasks)
    finally:
        probe.remove()
    for path in filter(None, missing_paths):
        if path == probe.path:
            path = output.path
        raise PcctError(
            f"{path} is on this node's own disk, and the cluster's other nodes cannot see it. "
            "Put it on storage that all of them share, such as s3://bucket/path or a network mount."
        )


def check_cache(name: str | None) -> None:
    """Make the cache's folder, if there is a cache, and check that every node sees it."""
    if name:
        folder = Location.parse(name)
        folder.make_folder()
        check_shared(folder, [])


def _launch_refusals() -> dict[str, str]:
    """Return the cloud's last reason for refusing each type of node. Only the autoscaler's log on the head has it."""
    log = Path(ray._private.worker.global_worker.node.get_logs_dir_path(), "monitor.log")
    if not log.is_file():
        return {}
    with log.open("rb") as stream:
        stream.seek(max(0, log.stat().st_size - _LOG_TAIL_BYTES))
        return dict(_LAUNCH_REFUSAL.findall(stream.read().decode(errors="replace")))


def _minutes_to_wait() -> float:
    given = os.environ.get(WAIT_VARIABLE) or str(_DEFAULT_WAIT_MINUTES)
    try:
        minutes = float(given)
    except ValueError:
        minutes = math.nan
    if not minutes > 0:
        raise PcctError(f"{WAIT_VARIABLE} cannot be {given!r}. Set it to a number of minutes, or unset it.")
    return minutes


@ray.remote(num_cpus=0, num_gpus=1)
def _occupy_a_gpu() -> None:
    return None


@ray.remote(num_cpus=0)
def _first_missing(paths: list[str]) -> str | None:
    for path in paths:
        if not Path(path).exists():
            return path
    return None
