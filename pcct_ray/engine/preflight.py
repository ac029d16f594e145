"""Checking, before any long work, that the workers see the job's files."""

import uuid
from collections.abc import Sequence
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pcct_ray.errors import PcctError
from pcct_ray.runs.storage import Location


def check_shared(output: Location, others: Sequence[Location]) -> None:
    """Ask every other node for the local paths."""
    paths = [location.path for location in others if not location.scheme]
    if output.scheme and not paths:
        return
    here = ray.get_runtime_context().get_node_id()
    nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["NodeID"] != here]
    places = [{"scheduling_strategy": NodeAffinitySchedulingStrategy(node, soft=True)} for node in nodes]
    if not places:
        return
    # A folder of the same name proves nothing, so the nodes look for a new file in it.
    probe = output / f".probe-{uuid.uuid4().hex}"
    probe.write_text("")
    wanted = {path: path for path in paths} | ({} if output.scheme else {probe.path: output.path})
    try:
        answers = ray.get([_missing.options(num_cpus=0, **place).remote(list(wanted)) for place in places])
    finally:
        probe.remove()
    if missing := next(filter(None, answers), None):
        raise PcctError(
            f"{wanted[missing]} is on this node's own disk, and the cluster's other nodes cannot see it. "
            "Put it on storage that all of them share, such as s3://bucket/path or a network mount."
        )


def check_cache(name: str | None) -> None:
    """Make the cache's folder, if there is a cache, and check that every node sees it."""
    if name:
        folder = Location.parse(name)
        folder.make_folder()
        check_shared(folder, [])


@ray.remote
def _missing(paths: list[str]) -> str | None:
    return next((path for path in paths if not Path(path).exists()), None)
