"""How training workers find each other.

torch's usual meeting point is a server that listens on every interface, whatever address it is given. On a loopback
cluster the workers meet in a file instead, so that the job opens no port to the network.
"""

import ipaddress
import tempfile
import uuid
from datetime import timedelta
from pathlib import Path
from typing import Any

import ray
import torch.distributed as dist
from ray.train.torch import TorchConfig

from pcct_ray.engine.devices import claim_device


def torch_config(gpus: bool = False) -> TorchConfig:
    # Only a worker can tell whether its card works. Ray Train would meet a faulty one again in every retry.
    cards = gpus and ray.get(ray.remote(num_gpus=0.01, num_cpus=0)(claim_device).remote())
    on_loopback = ipaddress.ip_address(ray.util.get_node_ip_address()).is_loopback
    return (_FileConfig if on_loopback else TorchConfig)(backend="nccl" if cards else "gloo")


class _FileBackend(TorchConfig().backend_cls):  # type: ignore[misc]
    def on_start(self, worker_group: Any, backend_config: TorchConfig) -> None:
        # torch removes the file when the last worker leaves.
        file, size = Path(tempfile.gettempdir(), f"pcct-rendezvous-{uuid.uuid4().hex}"), len(worker_group)
        common = {"backend": backend_config.backend, "init_method": file.as_uri(), "world_size": size}
        common["timeout"] = timedelta(seconds=backend_config.timeout_s)
        ray.get([worker_group.execute_single_async(rank, _join, rank, **common) for rank in range(size)])


class _FileConfig(TorchConfig):
    @property
    def backend_cls(self) -> type:
        return _FileBackend


def _join(rank: int, **common: Any) -> None:
    dist.init_process_group(rank=rank, **common)
