"""Training an objective on Ray Train, with checkpoints."""

import ipaddress
import math
import tempfile
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

import ray
import ray.train
import torch
from ray.train.torch import TorchConfig, TorchTrainer, get_device, prepare_model

from pcct_ray.engine.cluster import wait_for_a_gpu
from pcct_ray.engine.resources import Hardware, WorkerPool, claim_device
from pcct_ray.models.pretrained import best_device
from pcct_ray.models.settings import Schedule
from pcct_ray.models.training_loop import Objective, Training, sum_over_workers
from pcct_ray.runs.memory import gc_paused
from pcct_ray.runs.progress import track
from pcct_ray.runs.storage import Location

_MIN_SECONDS_BETWEEN_CHECKPOINTS = 30
_MIN_TRAINING_TO_SAVING_RATIO = 20
"""A large model on slow storage is saved less often, so that training has this many times as long as saving."""
_STATE_FILE = "state.pt"


class TrainedModel(NamedTuple):
    folder: Location
    """What the objective exported."""
    steps: int


@dataclass(frozen=True)
class _TrainingJob:
    """What each worker is given."""

    build_objective: ray.ObjectRef
    """It travels through the object store with its data, because Ray Train copies and logs its configuration."""
    schedule: Schedule
    threads: int
    export_folder: Location
    step_file: Location
    """Holds the step of the last checkpoint, for the driver to show."""
    done_file: Location


def train(
    build_objective: Callable[[], Objective], schedule: Schedule, workers: int | None, work: Location, name: str
) -> TrainedModel:
    """Train an objective, carrying on from its last checkpoint if an interrupted run began it.

    Args:
        build_objective: Makes the network with its data, on each worker.
        schedule: For how long to train, and how fast.
        workers: How many workers to use, or None to follow the hardware.
        work: The folder for the checkpoints and the result.
        name: Tells this training from others in that folder.
    """
    export_folder = work / f"{name}-result"
    step_file = work / f"{name}-step.txt"
    done_file = work / f"{name}-done.json"

    def share_done() -> float:
        if not step_file.exists():
            return 0
        return int(step_file.read_bytes() or 0) / schedule.steps

    if not done_file.exists():
        wait_for_a_gpu()
        pool = Hardware.current().trainers(workers, schedule.batch_size)
        job = _TrainingJob(ray.put(build_objective), schedule, pool.threads, export_folder, step_file, done_file)
        track(share_done)
        _trainer(job, pool, work, name).fit()
    return TrainedModel(export_folder, done_file.read_json()["steps"])


def torch_config(gpus: bool = False) -> TorchConfig:
    """Return how the training workers find each other, and how they exchange gradients."""
    backend = "gloo"
    # Only a worker can tell whether its card works. Ray Train would meet a faulty one again in every retry.
    if gpus and ray.get(ray.remote(num_gpus=0.01, num_cpus=0)(claim_device).remote()):
        backend = "nccl"
    if ipaddress.ip_address(ray.util.get_node_ip_address()).is_loopback:
        return _FileRendezvousConfig(backend=backend)
    return TorchConfig(backend=backend)


def data_parallel(module: torch.nn.Module) -> torch.nn.Module:
    """Wrap a module in DistributedDataParallel, if there are several workers."""
    # With no device named, the rows' numbers stay on the CPU, where the objectives look their data up.
    options = {"device_ids": None, "output_device": None, "broadcast_buffers": False}
    return prepare_model(module, move_to_device=False, parallel_strategy_kwargs=options)


def _trainer(job: _TrainingJob, pool: WorkerPool, work: Location, name: str) -> TorchTrainer:
    has_several_nodes = sum(node["Alive"] for node in ray.nodes()) > 1
    worker_count: int | tuple[int, int] = pool.size
    if has_several_nodes and pool.size > 1:
        # Any number of workers gives the same result, so those that outlive a node carry on without it.
        worker_count = (1, pool.size)
    # GPUs talk fastest within one node. A CPU worker computes on its whole node, though it reserves less.
    if pool.gpus:
        placement = {"placement_strategy": "PACK", "use_gpu": True, "resources_per_worker": {"GPU": pool.gpus}}
    else:
        placement = {"placement_strategy": "SPREAD", "resources_per_worker": {"CPU": pool.cpus}}
    max_failures = 8 if has_several_nodes or pool.gpus else 2
    return _Trainer(
        _train_on_worker,
        train_loop_config={"job": job},
        torch_config=torch_config(bool(pool.gpus)),
        scaling_config=ray.train.ScalingConfig(num_workers=worker_count, **placement),
        run_config=ray.train.RunConfig(
            name=name,
            storage_path=work.path,
            storage_filesystem=work.filesystem,
            checkpoint_config=ray.train.CheckpointConfig(num_to_keep=1),
            failure_config=ray.train.FailureConfig(max_failures=max_failures),
        ),
    )


def _train_on_worker(config: dict[str, _TrainingJob]) -> None:
    """Train to the end with occasional checkpoints, and export the result from the first worker."""
    job = config["job"]
    training = _start_or_resume(job)
    is_leader = ray.train.get_context().get_world_rank() == 0
    if is_leader:
        print(f"training from step {training.step}", flush=True)

    next_checkpoint = -math.inf
    for loss in training.steps():
        is_due = time.monotonic() >= next_checkpoint and training.step < job.schedule.steps
        # Every worker must report together, so one whose time has come decides for all.
        if sum_over_workers(torch.tensor(float(is_due), device=training.device)):
            start = time.monotonic()
            _checkpoint(job, training, loss, is_leader)
            end = time.monotonic()
            next_checkpoint = end + max(_MIN_SECONDS_BETWEEN_CHECKPOINTS, _MIN_TRAINING_TO_SAVING_RATIO * (end - start))

    if is_leader:
        with tempfile.TemporaryDirectory() as folder:
            training.objective.export(Path(folder))
            Location.parse(folder).copy_folder(job.export_folder)
        job.done_file.write_json({"steps": training.step})


def _start_or_resume(job: _TrainingJob) -> Training:
    if claim_device():
        torch.cuda.set_device(get_device())
    torch.set_num_threads(job.threads)
    torch.manual_seed(job.schedule.seed)
    with gc_paused():
        build_objective = ray.get(job.build_objective)
        training = Training(build_objective().to(best_device()), job.schedule, data_parallel)
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            training.restore(torch.load(Path(folder, _STATE_FILE), map_location="cpu", weights_only=True))
    return training


def _checkpoint(job: _TrainingJob, training: Training, loss: float, is_leader: bool) -> None:
    metrics = {"step": training.step, "loss": loss}
    if not is_leader:
        ray.train.report(metrics)
        return
    print(f"step {training.step}: loss {loss:.4f}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, _STATE_FILE).open("wb") as file:  # Given a path, torch would not say that a disk is full.
            torch.save(training.state(), file)
        ray.train.report(metrics, checkpoint=ray.train.Checkpoint.from_directory(folder))
    job.step_file.write_text(str(training.step))


class _Trainer(TorchTrainer):
    def _create_default_callbacks(self) -> list[Any]:
        """Leave out Ray's cleaner of placement groups if there is no dashboard, for which it would wait 12 s."""
        callbacks = super()._create_default_callbacks()
        if ray._private.worker.get_dashboard_url():
            return list(callbacks)
        return [callback for callback in callbacks if type(callback).__name__ != "PlacementGroupCleanerCallback"]


class _FileRendezvousBackend(TorchConfig().backend_cls):  # type: ignore[misc]
    """Lets the workers of a loopback cluster meet in a file, so that the job opens no port to the network.

    torch's usual meeting point is a server that listens on every interface, whatever address it is given.
    """

    def on_start(self, worker_group: Any, backend_config: TorchConfig) -> None:
        # torch removes the file when the last worker leaves.
        file = Path(tempfile.gettempdir(), f"pcct-rendezvous-{uuid.uuid4().hex}")
        options = {
            "backend": backend_config.backend,
            "init_method": file.as_uri(),
            "world_size": len(worker_group),
            "timeout": timedelta(seconds=backend_config.timeout_s),
        }
        ranks = range(len(worker_group))
        ray.get([worker_group.execute_single_async(rank, _join_process_group, rank, **options) for rank in ranks])


class _FileRendezvousConfig(TorchConfig):
    @property
    def backend_cls(self) -> type:
        return _FileRendezvousBackend


def _join_process_group(rank: int, **options: Any) -> None:
    torch.distributed.init_process_group(rank=rank, **options)
