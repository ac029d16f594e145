"""The clustering target and the stopping rule, computed across all workers."""

from collections.abc import Callable

import torch
from torch import Tensor

from pcct_ray.aspects.clustering import target_assignment
from pcct_ray.aspects.training import gather_rows

_WATCHED = 512


class ClusterTargets:
    """Q for the rows of the coming round, and for a fixed set of rows that the stopping rule watches."""

    def __init__(self, size: int, clusters: int, device: torch.device, shares: Tensor | float = 1.0) -> None:
        self.watched = torch.arange(min(size, _WATCHED))
        self.clusters, self.device, self.shares = clusters, device, shares
        self.rows, self.q = torch.empty(0, dtype=torch.long), torch.empty(0, clusters)
        self.hard_labels: Tensor | None = None

    def refresh(self, assign: Callable[[Tensor], Tensor], upcoming: Tensor) -> bool:
        """Recompute Q from `assign(rows)`. True if no watched row's hard label changed."""
        self.rows = torch.cat([self.watched, upcoming]).unique()
        self.q = target_assignment(gather_rows(assign, self.rows, self.clusters, self.device), self.shares)
        before, self.hard_labels = self.hard_labels, self[self.watched].argmax(1)
        return before is not None and torch.equal(before, self.hard_labels)

    def __getitem__(self, rows: Tensor) -> Tensor:
        return self.q[torch.searchsorted(self.rows, rows.contiguous())]
