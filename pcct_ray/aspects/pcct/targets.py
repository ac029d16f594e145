"""The clustering target and the stopping rule, computed across all workers."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from pcct_ray.aspects.pcct.clustering import target_assignment
from pcct_ray.models.training import gather_rows

_WATCHED = 512


class ClusterTargets(nn.Module):
    """Q for the rows of the coming round, and for a fixed set of rows that the stopping rule watches."""

    def __init__(self, size: int, clusters: int, device: torch.device) -> None:
        super().__init__()
        self.watched = torch.arange(min(size, _WATCHED))
        self.clusters, self.device = clusters, device
        self.rows, self.q = torch.empty(0, dtype=torch.long), torch.empty(0, clusters)
        self.hard_labels: Tensor | None = None

    def refresh(self, assign: Callable[[Tensor], Tensor], upcoming: Tensor) -> bool:
        """Recompute Q from `assign(rows)`. True if no watched row's hard label changed."""
        self.rows = torch.cat([self.watched, upcoming]).unique()
        self.q = target_assignment(gather_rows(assign, self.rows, self.clusters, self.device))
        before, self.hard_labels = self.hard_labels, self[self.watched].argmax(1)
        return before is not None and torch.equal(before, self.hard_labels)

    def get_extra_state(self) -> dict[str, Any]:
        """A checkpoint holds the targets, so that training can carry on in the middle of a round."""
        return {"rows": self.rows, "q": self.q, "hard_labels": self.hard_labels}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.rows, self.q = state["rows"], state["q"].to(self.device)
        self.hard_labels = None if state["hard_labels"] is None else state["hard_labels"].to(self.device)

    def __getitem__(self, rows: Tensor) -> Tensor:
        return self.q[torch.searchsorted(self.rows, rows.contiguous())]
