"""How many actors and training workers to ask for, given the nodes that are there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import ray

# Past about four threads, more processes are faster than more threads on sentence-sized batches.
_ACTOR_THREADS = 4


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

    @classmethod
    def of(cls, nodes: Sequence[Mapping[str, float]]) -> "Hardware":
        cpus = tuple(int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1)
        return cls(cpus or (1,), sum(int(node.get("GPU", 0)) for node in nodes))

    @classmethod
    def current(cls) -> "Hardware":
        return cls.of([node["Resources"] for node in ray.nodes() if node["Alive"]])

    @property
    def cpus(self) -> int:
        return sum(self.node_cpus)

    def actors(self) -> Pool:
        """Each actor reserves one CPU less than it uses. If actors held every CPU, reads and writes would never run."""
        if self.gpus:
            return Pool(self.gpus, 0, 1, 2)
        threads = min(_ACTOR_THREADS, max(self.node_cpus))
        return Pool(sum(cpus // threads for cpus in self.node_cpus), threads - 1, 0, threads)

    def trainers(self, wanted: int | None, batch_size: int) -> Pool:
        """One worker a GPU, or else one on each of the largest nodes. Each needs a few rows of every batch."""
        most = max(1, batch_size // 8) if wanted is None else min(wanted, batch_size)
        if self.gpus:
            return Pool(min(self.gpus, most), 0, 1, 2)
        largest = max(self.node_cpus)
        nodes = self.node_cpus.count(largest)
        size = min(nodes, most) if wanted is None else most
        share = largest / -(-size // nodes)
        # Ray takes a fraction only below one, and half of the node stays free for other jobs' reads.
        return Pool(size, int(share / 2) or round(share / 2.5, 3), 0, max(1, int(share)))
