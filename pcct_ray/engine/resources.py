"""How many actors and training workers to ask for, given the nodes that are there or can be."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from pcct_ray.errors import PcctError

GPUS_VARIABLE, WAIT_VARIABLE = "PCCT_GPUS", "PCCT_GPU_WAIT"
# On sentence-sized batches, two processes are far faster than two threads. But each holds its own models.
_MOST_THREADS = 4
LIGHT_GIB, HEAVY_GIB = 1, 3
"""The memory of an actor with a model of the student's size, and of one with several larger models."""
_PARTS_AN_ACTOR = 3


@dataclass(frozen=True)
class Pool:
    """`size` processes, each reserving `cpus` and `gpus` from Ray and computing on `threads` threads."""

    size: int
    cpus: float
    gpus: int
    threads: int


@dataclass(frozen=True)
class Hardware:
    node_cpus: tuple[int, ...]
    gpus: int
    """Counting those that the autoscaler has yet to start."""
    gpus_asleep: int = 0
    gpus_capped: bool = False
    """Whether the user set `gpus`. Otherwise a pool takes any that join later too."""
    gib_a_cpu: float = 0
    """On the node that has the least."""

    @classmethod
    def of(cls, nodes: Sequence[Mapping[str, float]], gpus: int | None = None) -> "Hardware":
        working = [node for node in nodes if node.get("CPU", 0) >= 1]
        cpus = tuple(int(node["CPU"]) for node in working)
        memory = min((node.get("memory", 0) / node["CPU"] / 2**30 for node in working), default=0)
        awake = sum(int(node.get("GPU", 0)) for node in nodes)
        return cls(cpus or (1,), awake if gpus is None else gpus, max(0, (gpus or 0) - awake), gib_a_cpu=memory)

    @classmethod
    def current(cls) -> "Hardware":
        import ray  # The command line imports this module before it knows that Ray is needed.

        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        if wanted := os.environ.get(GPUS_VARIABLE):
            if not wanted.isdecimal():
                raise PcctError(f"{GPUS_VARIABLE} cannot be {wanted!r}. Set it to a number of GPUs, or unset it.")
            return replace(cls.of(nodes, int(wanted)), gpus_capped=True)
        return cls.of(nodes, max(cls.of(nodes).gpus, autoscaled_gpus(_launched_config())))

    @property
    def cpus(self) -> int:
        return sum(self.node_cpus)

    @property
    def is_fixed(self) -> bool:
        """Whether the job must start no node. It may have no GPU, and any node that it started could have one."""
        return self.gpus_capped and not self.gpus

    @property
    def needs_waking(self) -> bool:
        return self.gpus_asleep == self.gpus > 0

    @property
    def gpus_to_start_with(self) -> int:
        return max(1, self.gpus - self.gpus_asleep)

    def actors(self, parts: int = 0, gib: float = HEAVY_GIB) -> Pool:
        """One actor a GPU. Or else actors that fit every node, so that the loss of any node strands no work.

        They are as many as the memory holds at `gib` each, and as this many `parts` would keep busy.
        """
        if self.gpus:
            return Pool(self.gpus, 0, 1, 2)
        pools = [
            Pool(sum(cpus // threads for cpus in self.node_cpus), threads, 0, threads)
            for threads in range(1, min(_MOST_THREADS, *self.node_cpus) + 1)
            if sum(cpus % threads for cpus in self.node_cpus) <= self.cpus / 5
        ]
        fitting = (p for p in pools if p.threads * self.gib_a_cpu >= gib and p.size * _PARTS_AN_ACTOR <= parts)
        return next(fitting, pools[-1])

    def trainers(self, wanted: int | None, batch_size: int) -> Pool:
        """One worker a GPU, or else one on each of the largest nodes. Each needs a few rows of every batch."""
        most = max(1, batch_size // 8) if wanted is None else min(wanted, batch_size)
        if self.gpus:
            return Pool(min(self.gpus if wanted else self.gpus_to_start_with, most), 0, 1, 2)
        largest = max(self.node_cpus)
        nodes = self.node_cpus.count(largest)
        size = min(nodes, most) if wanted is None else most
        share = largest / -(-size // nodes)
        # Ray takes a fraction only below one, and half of the node stays free for other jobs' reads.
        return Pool(size, int(share / 2) or round(share / 2.5, 3), 0, max(1, int(share)))


def autoscaled_gpus(config: Mapping[str, Any]) -> int:
    """The most GPUs that the workers of a cluster configuration can have."""
    workers = config.get("max_workers", 2)
    types = [kind for name, kind in config.get("available_node_types", {}).items() if name != config["head_node_type"]]
    total = 0
    for kind in sorted(types, key=lambda kind: -kind.get("resources", {}).get("GPU", 0)):
        count = min(workers, kind.get("max_workers", workers))
        total, workers = total + count * int(kind.get("resources", {}).get("GPU", 0)), workers - count
    return total


def _launched_config() -> dict[str, Any]:
    """`ray up` leaves its configuration on the head. Ray has no call that says which nodes could be started."""
    file = Path.home() / "ray_bootstrap_config.yaml"
    return dict(yaml.safe_load(file.read_text()) or {}) if file.is_file() else {}
