"""The data-parallel training loop that every objective runs in.

Every worker holds the same bounded sample and draws the same global batches from it, and computes its share of each.
So the result does not depend on the number of workers, beyond rounding and dropout.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn


class Objective(nn.Module):
    """A network with its training data and its loss."""

    size: int
    """The number of rows that batches are drawn from."""

    def refresh(self, upcoming: Tensor, step: int) -> bool:
        """Prepare for the next round's rows. True ends the training."""
        return False

    def forward(self, batch: Tensor, step: int) -> Tensor:
        """This worker's share of the global batch's loss. The shares add up to that loss."""
        raise NotImplementedError

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        return [{"params": [p for p in self.parameters() if p.requires_grad], "lr": learning_rate}]

    def export(self, folder: Path) -> None:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Schedule:
    steps: int
    batch_size: int
    learning_rate: float
    refresh_every: int
    seed: int


def world() -> tuple[int, int]:
    """This worker's rank, and the number of workers."""
    return (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)


def own_share(rows: Tensor) -> Tensor:
    rank, workers = world()
    return rows[rank::workers]


def sum_over_workers(value: Tensor) -> Tensor:
    if dist.is_initialized():
        dist.all_reduce(value)
    return value


def gather_rows(compute: Callable[[Tensor], Tensor], rows: Tensor, width: int, device: torch.device) -> Tensor:
    """`compute(rows)` on every worker, with each of them computing only its share."""
    table = torch.zeros(len(rows), width, device=device)
    if len(mine := own_share(torch.arange(len(rows)))):
        table[mine] = compute(rows[mine])
    return sum_over_workers(table)


def global_batches(size: int, schedule: Schedule) -> Tensor:
    """One row of indices a step, going through the data in a new order each epoch."""
    generator = torch.Generator().manual_seed(schedule.seed)
    needed = schedule.steps * schedule.batch_size
    epochs = [torch.randperm(size, generator=generator) for _ in range(math.ceil(needed / size))]
    return torch.cat(epochs)[:needed].view(schedule.steps, schedule.batch_size)


def rate_factor(step: int, steps: int) -> float:
    """Rises over the first tenth of the steps, and falls over the last third."""
    return min(1.0, (step + 1) / max(steps / 10, 1), (steps - step) / max(steps / 3, 1))


def backward(parallel: nn.Module, batch: Tensor, step: int) -> Tensor:
    """Leave the global batch's gradient on every worker, and return its loss."""
    share = parallel(batch, step)
    (share * world()[1]).backward()  # DistributedDataParallel averages gradients, and shares must be added.
    return sum_over_workers(share.detach().clone())


class Training:
    """Runs an objective in rounds. Between two rounds, its state is all that is needed to carry on."""

    def __init__(self, objective: Objective, parallel: nn.Module, schedule: Schedule) -> None:
        self.objective, self.parallel, self.schedule = objective, parallel, schedule
        self.optimiser = torch.optim.Adam(objective.parameter_groups(schedule.learning_rate), fused=True)
        self.rates = [group["lr"] for group in self.optimiser.param_groups]
        self.step = 0

    def rounds(self) -> Iterator[float]:
        """Train, and yield each round's mean loss."""
        batches = global_batches(self.objective.size, self.schedule)
        rank, workers = world()
        while self.step < self.schedule.steps:
            upcoming = batches[self.step : self.step + self.schedule.refresh_every]
            self.objective.eval()
            with torch.no_grad():
                if self.objective.refresh(upcoming.unique(), self.step):
                    return
            self.objective.train()
            torch.manual_seed(self.schedule.seed + self.step * workers + rank)
            yield sum(map(self._step, upcoming)) / len(upcoming)

    def state(self) -> dict[str, Any]:
        return {"step": self.step, "objective": self.objective.state_dict(), "optimiser": self.optimiser.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        self.objective.load_state_dict(state["objective"])
        self.optimiser.load_state_dict(state["optimiser"])

    def _step(self, batch: Tensor) -> float:
        for group, rate in zip(self.optimiser.param_groups, self.rates, strict=True):
            group["lr"] = rate * rate_factor(self.step, self.schedule.steps)
        loss = backward(self.parallel, batch, self.step)
        nn.utils.clip_grad_norm_(self.objective.parameters(), 1.0)
        self.optimiser.step()
        self.optimiser.zero_grad()
        self.step += 1
        return loss.item()
