"""The data-parallel training loop that every objective runs in.

Every worker holds the same bounded sample and draws the same global batches from it, and computes its share of each.
So the result does not depend on the number of workers, beyond rounding and dropout.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from pcct_ray.models.precision import mixed_precision
from pcct_ray.models.settings import Schedule


class Objective(nn.Module):
    """A network with its training data and its loss."""

    size: int
    """The number of rows that batches are drawn from."""

    def refresh(self, upcoming: Tensor, step: int) -> bool:
        """Prepare for the next round's rows. True ends the training."""
        return False

    def forward(self, batch: Tensor, share: slice, step: int) -> Tensor:
        """What `batch[share]` adds to the global batch's loss."""
        raise NotImplementedError

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        return [{"params": [p for p in self.parameters() if p.requires_grad], "lr": learning_rate}]

    def export(self, folder: Path) -> None:
        raise NotImplementedError


def world() -> tuple[int, int]:
    """This worker's rank, and the number of workers."""
    return (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)


def sum_over_workers(value: Tensor) -> Tensor:
    if world()[1] > 1:
        dist.all_reduce(value)
    return value


def gather_rows(compute: Callable[[Tensor], Tensor], rows: Tensor, width: int, device: torch.device) -> Tensor:
    """`compute(rows)` on every worker, with each of them computing only its share."""
    rank, workers = world()
    table = torch.zeros(len(rows), width, device=device)
    if len(mine := rows[rank::workers]):
        table[rank::workers] = compute(mine)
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


class _Replica(nn.Module):
    """An objective as DistributedDataParallel sees it. Without arguments, it gives every weight a gradient of zero."""

    def __init__(self, objective: Objective) -> None:
        super().__init__()
        self.objective = objective

    def forward(self, *arguments: Any) -> Tensor:
        if arguments:
            return self.objective(*arguments)
        return 0 * torch.stack([weight.sum() for weight in self.parameters() if weight.requires_grad]).sum()


class Training:
    """Runs an objective step by step. Between two steps, its state is all that is needed to carry on.

    Args:
        objective: What to train.
        schedule: For how long, and how fast.
        wrap: Puts a module in DistributedDataParallel, which several workers need.
    """

    def __init__(
        self, objective: Objective, schedule: Schedule, wrap: Callable[[nn.Module], nn.Module] = lambda module: module
    ) -> None:
        self.objective, self.schedule = objective, schedule
        self.replica: Any = wrap(_Replica(objective))
        self.optimiser = torch.optim.Adam(objective.parameter_groups(schedule.learning_rate), fused=True)
        self.rates = [group["lr"] for group in self.optimiser.param_groups]
        self.trained = [parameter for group in self.optimiser.param_groups for parameter in group["params"]]
        self.device = self.trained[0].device
        self.step = 0
        self.pieces = 1
        """This worker's share of a batch is computed in this many pieces. It doubles whenever memory runs out."""

    def steps(self) -> Iterator[float]:
        """Train, and yield each step's loss."""
        batches, every = global_batches(self.objective.size, self.schedule), self.schedule.refresh_every
        while self.step < self.schedule.steps:
            if self.step % every == 0:
                self.objective.eval()
                with torch.no_grad(), mixed_precision(self.device, on_cpu=self.schedule.cpu_bf16):
                    if self.objective.refresh(batches[self.step : self.step + every].unique(), self.step):
                        return
            self.objective.train()
            loss = self.backward(batches[self.step])
            for group, rate in zip(self.optimiser.param_groups, self.rates, strict=True):
                group["lr"] = rate * rate_factor(self.step, self.schedule.steps)
            nn.utils.clip_grad_norm_(self.trained, 1.0)
            self.optimiser.step()
            self.step += 1
            yield loss.item()

    def backward(self, batch: Tensor) -> Tensor:
        """Leave the global batch's gradient on every worker, and return its loss.

        A worker that ran out of memory while it was exchanging gradients would leave the others waiting for ever. So
        each gathers its own under `no_sync`, where it is free to begin again, and a last, empty pass averages them.
        """
        while True:
            try:
                with self.replica.no_sync() if world()[1] > 1 else nullcontext():
                    loss = self._own_backward(batch)
                break
            except torch.OutOfMemoryError:
                if self.pieces * world()[1] >= len(batch):
                    raise
                self.pieces *= 2
        self.replica().backward()
        return sum_over_workers(loss)

    def state(self) -> dict[str, Any]:
        frozen = {name for name, parameter in self.objective.named_parameters() if not parameter.requires_grad}
        changing = {name: value for name, value in self.objective.state_dict().items() if name not in frozen}
        return {"step": self.step, "objective": changing, "optimiser": self.optimiser.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        self.objective.load_state_dict(self.objective.state_dict() | state["objective"])
        self.optimiser.load_state_dict(state["optimiser"])

    def _own_backward(self, batch: Tensor) -> Tensor:
        rank, workers = world()
        torch.manual_seed(self.schedule.seed + self.step * workers + rank)
        self.optimiser.zero_grad()
        total, stride = torch.zeros((), device=self.device), workers * self.pieces
        for first in range(rank, min(stride, len(batch)), workers):
            with mixed_precision(self.device, on_cpu=self.schedule.cpu_bf16):
                loss = self.replica(batch, slice(first, None, stride), self.step)
            (workers * loss).backward()  # The shares add up to the loss, and their gradients will be averaged.
            total += loss.detach()
        return total
