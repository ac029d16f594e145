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

from pcct_ray.aspects.training import Objective, Schedule, Training, sum_over_workers
from pcct_ray.engine.rendezvous import torch_config
from pcct_ray.engine.resources import Hardware
from pcct_ray.settings import Settings
from pcct_ray.storage import Location

_SECONDS_BETWEEN_CHECKPOINTS = 30
_STATE = "state.pt"


def train(
    build: Callable[[], Objective], steps: int, settings: Settings, work: Location, name: str
) -> tuple[Location, int]:
    """Train `build()`, carrying on from `work` if it was begun there. Returns its export and the steps taken."""
    result, done = work / f"{name}-result", work / f"{name}-done.json"
    if not done.exists():
        pool = Hardware.current().trainers(settings.workers, settings.batch_size)
        schedule = Schedule(
            steps=steps,
            batch_size=settings.batch_size,
            learning_rate=settings.learning_rate,
            refresh_every=settings.refresh_every,
            seed=settings.seed,
        )
        # The data travels through the object store, because Ray Train copies and logs its configuration.
        job = {"build": ray.put(build), "schedule": schedule, "threads": pool.threads, "result": result, "done": done}
        TorchTrainer(
            _worker,
            train_loop_config=job,
            torch_config=torch_config(),
            scaling_config=ray.train.ScalingConfig(
                num_workers=pool.size,
                use_gpu=bool(pool.gpus),
                resources_per_worker={"GPU": pool.gpus} if pool.gpus else {"CPU": pool.cpus},
            ),
            run_config=ray.train.RunConfig(
                name=name,
                storage_path=work.path,
                storage_filesystem=work.filesystem,
                checkpoint_config=ray.train.CheckpointConfig(num_to_keep=1),
                failure_config=ray.train.FailureConfig(max_failures=2),
            ),
        ).fit()
    return result, done.read_json()["steps"]


def _worker(job: dict[str, Any]) -> None:
    torch.set_num_threads(job["threads"])
    torch.manual_seed(job["schedule"].seed)
    objective = ray.get(job["build"])()
    # An encoder's pooler takes no part in any loss.
    parallel = prepare_model(objective, parallel_strategy_kwargs={"find_unused_parameters": True})
    training = Training(objective, parallel, job["schedule"])
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            training.restore(torch.load(Path(folder, _STATE), map_location="cpu", weights_only=True))
    leader = ray.train.get_context().get_world_rank() == 0
    saved_at = -math.inf
    for loss in training.rounds():
        print(f"step {training.step}: loss {loss:.4f}")
        due = time.monotonic() - saved_at >= _SECONDS_BETWEEN_CHECKPOINTS and training.step < job["schedule"].steps
        if sum_over_workers(torch.tensor(float(due), device=get_device())):
            _report(training, loss, leader)
            saved_at = time.monotonic()
    if leader:
        with tempfile.TemporaryDirectory() as folder:
            objective.export(Path(folder))
            Location.parse(folder).copy_folder(job["result"])
        job["done"].write_json({"steps": training.step})


def _report(training: Training, loss: float, leader: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if leader:
            torch.save(training.state(), Path(folder, _STATE))
        checkpoint = ray.train.Checkpoint.from_directory(folder) if leader else None
        ray.train.report({"step": training.step, "loss": loss}, checkpoint=checkpoint)
