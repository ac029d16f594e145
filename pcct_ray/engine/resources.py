"""How many actors and training workers to ask for, given the nodes that are there or can be, and on which device."""

import math
import os
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import ray
import yaml

from pcct_ray.errors import PcctError, first_line

GPUS_VARIABLE = "PCCT_GPUS"
LIGHT_GIB = 1
"""The memory of an actor with a model of the student's size."""
HEAVY_GIB = 3
"""The memory of an actor with several larger models."""

# On sentence-sized batches, two processes are far faster than two threads. But each holds its own models.
_MAX_THREADS = 4
_MAX_IDLE_SHARE = 0.2
_MIN_PARTS_PER_ACTOR = 3
_MIN_ROWS_PER_TRAINER = 8


@dataclass(frozen=True)
class WorkerPool:
    """`size` processes, each reserving `cpus` and `gpus` from Ray and computing on `threads` threads."""

    size: int
    cpus: float
    gpus: int
    threads: int


@dataclass(frozen=True)
class Hardware:
    node_cpus: tuple[int, ...]
    gpus: int
    """The number of GPUs, including the `gpus_asleep`, which the autoscaler has yet to start."""
    gpus_asleep: int = 0
    gpus_capped: bool = False
    """Whether the user set `gpus`. Otherwise a pool takes any that join later too."""
    gib_per_cpu: float = 0
    """The memory for each CPU, on the node that has the least."""

    @classmethod
    def of(cls, nodes: Sequence[Mapping[str, float]], gpus: int | None = None) -> Self:
        """Describe nodes with these Ray resources. `gpus` is how many to use, if not those that they have."""
        node_cpus = []
        gibs_per_cpu = []
        running_gpus = 0
        for node in nodes:
            running_gpus += int(node.get("GPU", 0))
            if node.get("CPU", 0) >= 1:
                node_cpus.append(int(node["CPU"]))
                gibs_per_cpu.append(node.get("memory", 0) / node["CPU"] / 2**30)
        if gpus is None:
            gpus = running_gpus
        gpus_asleep = max(0, gpus - running_gpus)
        return cls(tuple(node_cpus) or (1,), gpus, gpus_asleep, gib_per_cpu=min(gibs_per_cpu, default=0))

    @classmethod
    def current(cls) -> Self:
        """Describe the cluster that this process is connected to."""
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        if wanted := os.environ.get(GPUS_VARIABLE):
            if not wanted.isdecimal():
                raise PcctError(f"{GPUS_VARIABLE} cannot be {wanted!r}. Set it to a number of GPUs, or unset it.")
            return replace(cls.of(nodes, int(wanted)), gpus_capped=True)
        running_gpus = cls.of(nodes).gpus
        return cls.of(nodes, max(running_gpus, autoscaled_gpus(_launched_config())))

    @property
    def cpus(self) -> int:
        return sum(self.node_cpus)

    @property
    def is_fixed(self) -> bool:
        """Whether the user asked for no GPUs. The job must then start no node, since a new one could have a GPU."""
        return self.gpus_capped and not self.gpus

    @property
    def needs_waking(self) -> bool:
        """Whether the job is to use GPUs, and none of them is up."""
        return self.gpus > 0 and self.gpus_asleep == self.gpus

    @property
    def initial_gpus(self) -> int:
        return max(1, self.gpus - self.gpus_asleep)

    def actors(self, parts: int = 0, gib: float = HEAVY_GIB) -> WorkerPool:
        """Return one actor for each GPU, or else CPU actors small enough to restart on any node if one is lost.

        Args:
            parts: How many parts there are. With few parts, the actors are fewer and have more threads.
            gib: The memory that each actor needs on a CPU.
        """
        if self.gpus:
            return WorkerPool(self.gpus, cpus=0, gpus=1, threads=2)
        for threads in range(1, min(_MAX_THREADS, *self.node_cpus) + 1):
            size = sum(cpus // threads for cpus in self.node_cpus)
            idle_cpus = self.cpus - size * threads
            if idle_cpus > _MAX_IDLE_SHARE * self.cpus:
                continue
            pool = WorkerPool(size, cpus=threads, gpus=0, threads=threads)
            if threads * self.gib_per_cpu >= gib and size * _MIN_PARTS_PER_ACTOR <= parts:
                break
        return pool

    def trainers(self, wanted: int | None, batch_size: int) -> WorkerPool:
        """Return the `wanted` number of training workers, or else one for each GPU or each of the largest nodes."""
        node_size = max(self.node_cpus)
        node_count = self.node_cpus.count(node_size)
        if wanted:
            size = min(wanted, batch_size, self.gpus or wanted)
        else:
            available = self.initial_gpus if self.gpus else node_count
            size = min(available, max(1, batch_size // _MIN_ROWS_PER_TRAINER))
        if self.gpus:
            return WorkerPool(size, cpus=0, gpus=1, threads=2)
        cpus_each = node_size / math.ceil(size / node_count)
        # Half of the node stays free for other jobs' reads, and Ray takes a fraction only below one.
        reserved = int(cpus_each / 2) or round(cpus_each / 2.5, 3)
        return WorkerPool(size, cpus=reserved, gpus=0, threads=max(1, int(cpus_each)))


def claim_device() -> bool:
    """Hold this worker to the device that Ray gave it, and return whether that is a GPU."""
    if not ray.get_gpu_ids():
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # Ray leaves every card visible to a worker that asked for none.
        return False

    import torch

    from pcct_ray.models.runtime import has_logical_gpus

    if has_logical_gpus():
        return False
    try:
        # torch reports a card as available even if it has no kernels for it, so this runs one.
        torch.ones(2, device="cuda").sum().item()
    except (AssertionError, RuntimeError) as error:
        if "out of memory" in str(error):  # A card too full to start on raises no OutOfMemoryError.
            remedy = "Other programs hold its memory. End those that nvidia-smi lists, and run the same command"
        else:
            remedy = "Install a CUDA build of torch and a driver that is new enough for it"
        raise PcctError(
            f"The worker on {socket.gethostname()} was given a GPU that torch {torch.__version__} cannot use "
            f"({first_line(error)}). {remedy}, or keep to the CPUs with --gpus 0."
        ) from None
    # This switch is global. If it were on, a thread that left `bf16` would turn it back on for one still inside.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return True


def autoscaled_gpus(config: Mapping[str, Any]) -> int:
    """Return the most GPUs that the workers of a cluster configuration can have."""
    workers_left = config.get("max_workers", 2)
    worker_types = []
    for name, node_type in config.get("available_node_types", {}).items():
        if name != config["head_node_type"]:
            gpus = int(node_type.get("resources", {}).get("GPU", 0))
            worker_types.append((gpus, node_type.get("max_workers", workers_left)))
    total = 0
    for gpus, max_workers in sorted(worker_types, reverse=True):
        count = min(workers_left, max_workers)
        total += count * gpus
        workers_left -= count
    return total


def _launched_config() -> dict[str, Any]:
    """Return the configuration that `ray up` left on the head. Ray has no call that says which nodes could start."""
    file = Path.home() / "ray_bootstrap_config.yaml"
    if not file.is_file():
        return {}
    return dict(yaml.safe_load(file.read_text()) or {})
