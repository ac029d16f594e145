"""The data-parallel training loop that every objective runs in.

Every worker holds the same bounded sample and draws the same global batches from it, and computes its share of each.
So the result does not depend on the number of workers, beyond rounding and dropout.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor, nn

from pcct_ray.models.runtime import mixed_precision
from pcct_ray.models.settings import Schedule


class Objective(nn.Module):
    """A network with its training data and its loss."""

    size: int
    """The number of rows that batches are drawn from."""

    def refresh(self, upcoming: Tensor, step: int) -> bool:
        """Prepare for the rows of the next `refresh_every` steps. Return True to end the training."""
        return False

    def forward(self, batch: Tensor, share: slice, step: int) -> Tensor:
        """Return what `batch[share]` adds to the global batch's loss."""
        raise NotImplementedError

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        return [{"params": _trainable(self), "lr": learning_rate}]

    def export(self, folder: Path) -> None:
        """Save the trained network."""
        raise NotImplementedError


class World(NamedTuple):
    rank: int
    size: int


def world() -> World:
    """Return this worker's rank, and the number of workers."""
    return World(dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else World(0, 1)


def sum_over_workers(value: Tensor) -> Tensor:
    if world().size > 1:
        dist.all_reduce(value)
    return value


def gather_rows(compute: Callable[[Tensor], Tensor], rows: Tensor, width: int, device: torch.device) -> Tensor:
    """Return `compute(rows)` on every worker, with each of them computing only its share."""
    rank, workers = world()
    table = torch.zeros(len(rows), width, device=device)
    if rank < len(rows):
        table[rank::workers] = compute(rows[rank::workers])
    return sum_over_workers(table)


def global_batches(size: int, schedule: Schedule) -> Tensor:
    """Return a row of indices for each step, going through the data in a new order each epoch."""
    generator = torch.Generator().manual_seed(schedule.seed)
    needed = schedule.steps * schedule.batch_size
    epochs = [torch.randperm(size, generator=generator) for _ in range(math.ceil(needed / size))]
    return torch.cat(epochs)[:needed].view(schedule.steps, schedule.batch_size)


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
        self.objective = objective
        self.schedule = schedule
        self.replica: Any = wrap(_Replica(objective))
        self.optimiser = torch.optim.Adam(objective.parameter_groups(schedule.learning_rate), fused=True)
        self.peak_rates = [group["lr"] for group in self.optimiser.param_groups]
        self.parameters: list[Tensor] = []
        for group in self.optimiser.param_groups:
            self.parameters += group["params"]
        self.device = self.parameters[0].device
        self.step = 0
        self.micro_batches = 1
        """This worker's share of a batch is computed in this many pieces. It doubles whenever memory runs out."""

    def steps(self) -> Iterator[float]:
        """Train, and yield each step's loss."""
        batches = global_batches(self.objective.size, self.schedule)
        while self.step < self.schedule.steps:
            if self.step % self.schedule.refresh_every == 0:
                upcoming = batches[self.step : self.step + self.schedule.refresh_every].unique()
                self.objective.eval()
                with torch.no_grad(), mixed_precision(self.device, on_cpu=self.schedule.cpu_bf16):
                    if self.objective.refresh(upcoming, self.step):
                        return
            self.objective.train()
            loss = self.backward(batches[self.step])
            for group, rate in zip(self.optimiser.param_groups, self.peak_rates, strict=True):
                group["lr"] = rate * _learning_rate_factor(self.step, self.schedule.steps)
            nn.utils.clip_grad_norm_(self.parameters, 1.0)
            self.optimiser.step()
            self.step += 1
            yield loss.item()

    def backward(self, batch: Tensor) -> Tensor:
        """Leave the global batch's gradient on every worker, and return its loss.

        A worker that ran out of memory while it was exchanging gradients would leave the others waiting for ever. So
        each accumulates its own under `no_sync`, where it can retry alone, and a final empty pass averages them.
        """
        while True:
            try:
                with self.replica.no_sync() if world().size > 1 else nullcontext():
                    loss = self._local_backward(batch)
                break
            except torch.OutOfMemoryError:
                if self.micro_batches * world().size >= len(batch):
                    raise
                self.micro_batches *= 2
        self.replica().backward()
        return sum_over_workers(loss)

    def state(self) -> dict[str, Any]:
        """Return a checkpoint, without the frozen weights."""
        weights = dict(self.objective.state_dict())
        for name, parameter in self.objective.named_parameters():
            if not parameter.requires_grad:
                weights.pop(name, None)
        return {"step": self.step, "objective": weights, "optimiser": self.optimiser.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        self.objective.load_state_dict(self.objective.state_dict() | state["objective"])
        self.optimiser.load_state_dict(state["optimiser"])

    def _local_backward(self, batch: Tensor) -> Tensor:
        """Accumulate the gradient of this worker's share of the batch, and return its loss."""
        rank, workers = world()
        # The seed depends only on the step and the worker, so a resumed run gets the same dropout as an unbroken one.
        torch.manual_seed(self.schedule.seed + self.step * workers + rank)
        self.optimiser.zero_grad()
        total = torch.zeros((), device=self.device)
        # The batch is dealt out like cards into this many pieces. Piece p has every row whose position is p modulo
        # `piece_count`, and this worker takes the pieces rank, rank + workers, and so on.
        piece_count = workers * self.micro_batches
        for piece in range(rank, min(piece_count, len(batch)), workers):
            with mixed_precision(self.device, on_cpu=self.schedule.cpu_bf16):
                loss = self.replica(batch, slice(piece, None, piece_count), self.step)
            (workers * loss).backward()  # The gradients will be averaged over the workers, but their sum is wanted.
            total += loss.detach()
        return total


class _Replica(nn.Module):
    """An objective as DistributedDataParallel sees it. Without arguments, it gives every weight a gradient of zero."""

    def __init__(self, objective: Objective) -> None:
        super().__init__()
        self.objective = objective

    def forward(self, *arguments: Any) -> Tensor:
        if arguments:
            return self.objective(*arguments)
        sums = [weight.sum() for weight in _trainable(self)]
        return 0 * torch.stack(sums).sum()


def _trainable(module: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def _learning_rate_factor(step: int, steps: int) -> float:
    """Return a factor that rises to 1 over the first tenth of the steps, and falls over the last third."""
    warmup = (step + 1) / max(steps / 10, 1)
    decay = (steps - step) / max(steps / 3, 1)
    return min(1.0, warmup, decay)
