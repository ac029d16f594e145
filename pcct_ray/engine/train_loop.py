"""Running an objective on Ray Train, with checkpoints."""

import math
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ray
import ray.train
import torch
from ray.train.torch import TorchTrainer, get_device, prepare_model

from pcct_ray.engine.autoscaling import wait_for_a_gpu
from pcct_ray.engine.devices import claim_device
from pcct_ray.engine.rendezvous import torch_config
from pcct_ray.engine.resources import Hardware
from pcct_ray.models.pretrained import best_device
from pcct_ray.models.training import Objective, Training, sum_over_workers
from pcct_ray.models.training_config import Schedule
from pcct_ray.runs.collector import collector_paused
from pcct_ray.runs.progress import track
from pcct_ray.runs.storage import Location

_SECONDS_BETWEEN_CHECKPOINTS = 30
_TRAINING_TO_SAVING = 20
"""A large model on slow storage is saved less often, so that training has this many times as long as saving."""
_STATE = "state.pt"


def train(
    build: Callable[[], Objective], schedule: Schedule, workers: int | None, work: Location, name: str
) -> tuple[Location, int]:
    """Train `build()`, carrying on from `work` if it was begun there. Returns its export and the steps taken."""
    result, done = work / f"{name}-result", work / f"{name}-done.json"
    if not done.exists():
        wait_for_a_gpu()
        pool = Hardware.current().trainers(workers, schedule.batch_size)
        several_nodes = sum(node["Alive"] for node in ray.nodes()) > 1
        # The data travels through the object store, because Ray Train copies and logs its configuration.
        job = {"build": ray.put(build), "schedule": schedule, "threads": pool.threads, "result": result, "done": done}
        job["reached"] = reached = work / f"{name}-reached.txt"
        track(lambda: int(reached.read_bytes() or 0) / schedule.steps if reached.exists() else 0)
        _Trainer(
            _worker,
            train_loop_config=job,
            torch_config=torch_config(bool(pool.gpus)),
            scaling_config=ray.train.ScalingConfig(
                # Any number of workers gives the same result, so those that outlive a node carry on without it.
                num_workers=(1, pool.size) if several_nodes and pool.size > 1 else pool.size,
                # A CPU worker computes on its whole node, though it reserves less. GPUs talk fastest within one.
                placement_strategy="PACK" if pool.gpus else "SPREAD",
                use_gpu=bool(pool.gpus),
                resources_per_worker={"GPU": pool.gpus} if pool.gpus else {"CPU": pool.cpus},
            ),
            run_config=ray.train.RunConfig(
                name=name,
                storage_path=work.path,
                storage_filesystem=work.filesystem,
                checkpoint_config=ray.train.CheckpointConfig(num_to_keep=1),
                failure_config=ray.train.FailureConfig(max_failures=8 if several_nodes or pool.gpus else 2),
            ),
        ).fit()
    return result, done.read_json()["steps"]


def data_parallel(module: torch.nn.Module) -> torch.nn.Module:
    """Wrap a module in DistributedDataParallel, if there are several workers."""
    # With no device named, the rows' numbers stay on the CPU, where the objectives look their data up.
    options = {"device_ids": None, "output_device": None, "broadcast_buffers": False}
    return prepare_model(module, move_to_device=False, parallel_strategy_kwargs=options)


class _Trainer(TorchTrainer):
    def _create_default_callbacks(self) -> list[Any]:
        """Ray's cleaner of placement groups needs a dashboard. Without one, it only holds up a short run for 12 s."""
        useless = () if ray._private.worker.get_dashboard_url() else ("PlacementGroupCleanerCallback",)
        return [found for found in super()._create_default_callbacks() if type(found).__name__ not in useless]


def _worker(job: dict[str, Any]) -> None:
    schedule: Schedule = job["schedule"]
    if claim_device():
        torch.cuda.set_device(get_device())
    torch.set_num_threads(job["threads"])
    torch.manual_seed(schedule.seed)
    with collector_paused():
        training = Training(ray.get(job["build"])().to(best_device()), schedule, data_parallel)
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            training.restore(torch.load(Path(folder, _STATE), map_location="cpu", weights_only=True))
    leader = ray.train.get_context().get_world_rank() == 0
    if leader:
        print(f"training from step {training.step}", flush=True)
    next_save = -math.inf
    for loss in training.steps():
        due = time.monotonic() >= next_save and training.step < schedule.steps
        if sum_over_workers(torch.tensor(float(due), device=training.device)):
            start = time.monotonic()
            _report(training, loss, leader)
            if leader:
                job["reached"].write_text(str(training.step))
            now = time.monotonic()
            next_save = now + max(_SECONDS_BETWEEN_CHECKPOINTS, _TRAINING_TO_SAVING * (now - start))
    if leader:
        with tempfile.TemporaryDirectory() as folder:
            training.objective.export(Path(folder))
            Location.parse(folder).copy_folder(job["result"])
        job["done"].write_json({"steps": training.step})


def _report(training: Training, loss: float, leader: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if leader:
            print(f"step {training.step}: loss {loss:.4f}", flush=True)
            with Path(folder, _STATE).open("wb") as file:  # Given a path, torch would not say that a disk is full.
                torch.save(training.state(), file)
        checkpoint = ray.train.Checkpoint.from_directory(folder) if leader else None
        ray.train.report({"step": training.step, "loss": loss}, checkpoint=checkpoint)
