"""PCCT's two trainings: further masked-LM training on the corpus, and then constrained clustering."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.pcct import clustering
from pcct_ray.aspects.settings import Settings
from pcct_ray.models.pretrained import best_device, load_pretrained, word_logits
from pcct_ray.models.runtime import in_batches, pad_batch
from pcct_ray.models.tokens import Ids
from pcct_ray.models.training_loop import Objective, gather_rows

_NO_TARGET = -100
_MAX_WATCHED_ROWS = 512


class MaskedLanguageModelling(Objective):
    def __init__(self, texts: Sequence[str], settings: Settings) -> None:
        super().__init__()
        self.model, self.tokens = load_pretrained(settings.encoder, "masked-lm")
        self.sequences = self.tokens.first_windows(texts, settings.window)
        self.size = len(texts)
        self.seed = settings.seed

    def forward(self, batch: Tensor, share: slice, step: int) -> Tensor:
        # Every worker corrupts the whole batch alike, which is cheap and gives it the global count of targets.
        generator = torch.Generator().manual_seed(self.seed + step)
        corrupted = []
        target_count = 0
        for row in batch.tolist():
            ids, targets = self._corrupt(self.sequences[row], generator)
            corrupted.append((ids, targets))
            target_count += len(targets) - targets.count(_NO_TARGET)
        own = corrupted[share]
        lengths = [len(ids) for ids, _ in own]
        losses = [loss for _, loss in in_batches(partial(self._loss, own), lengths, self.model.device)]
        return torch.stack(losses).sum() / max(target_count, 1)

    def export(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.tokens.tokenizer.save_pretrained(folder)

    def _corrupt(self, sequence: Ids, generator: torch.Generator) -> tuple[Ids, Ids]:
        """Return inputs and targets by BERT's recipe: of 15% of the tokens, mask 80% and randomise 10%."""
        ids = list(sequence)
        targets = [_NO_TARGET] * len(sequence)
        length = len(ids) - len(self.tokens.opening) - len(self.tokens.closing)
        count = max(1, round(0.15 * length))
        positions = torch.randperm(length, generator=generator)[:count] + len(self.tokens.opening)
        for position, draw in zip(positions.tolist(), torch.rand(len(positions), generator=generator), strict=True):
            targets[position] = ids[position]
            if draw < 0.8:
                ids[position] = self.tokens.mask
            elif draw < 0.9:
                ids[position] = int(torch.randint(len(self.tokens.tokenizer), (), generator=generator))
        return ids, targets

    def _loss(self, corrupted: list[tuple[Ids, Ids]], group: Iterable[int]) -> Tensor:
        id_rows, target_rows = zip(*(corrupted[index] for index in group), strict=True)
        batch = pad_batch(id_rows, self.tokens.pad, self.model.device)
        targets = pad_batch(target_rows, _NO_TARGET, self.model.device)["input_ids"]
        is_target = targets != _NO_TARGET
        return cross_entropy(word_logits(self.model, batch, is_target), targets[is_target], reduction="sum")


class ConstrainedClustering(Objective):
    """Algorithm 1. `labels` marks, by text and category, the pairs that are in S."""

    def __init__(
        self, encoder: str, manifest: Manifest, texts: Sequence[str], labels: np.ndarray, settings: Settings
    ) -> None:
        super().__init__()
        self.settings = settings
        self.size = len(texts)
        self.network = clustering.PromptNetwork(encoder, manifest).to(best_device())
        self.sequences = self.network.prompts(texts)
        self.network.place_centroids(settings, self.sequences)
        # `as_printed` names the steps that follow the paper to the letter, without the changes in docs/paper.md.
        pairs = torch.tensor(labels)
        self.weights = pairs.float() if "weights" in settings.as_printed else clustering.balancing_weights(pairs)
        self.is_constrained = settings.instance_constraint and bool(pairs.any())
        watched_count = self.size if "targets" in settings.as_printed else min(self.size, _MAX_WATCHED_ROWS)
        self.targets = ClusterTargets(watched_count, len(manifest.categories), self.network.device)

    def refresh(self, upcoming: Tensor, step: int) -> bool:
        return self.targets.refresh(lambda rows: self._log_p(rows).exp(), upcoming)

    def forward(self, batch: Tensor, share: slice, step: int) -> Tensor:
        rows = batch[share]
        log_p = self._log_p(rows)
        cluster = clustering.cluster_loss(log_p, self.targets[rows]) / len(batch)
        if not self.is_constrained:
            return cluster
        total_weight = max(float(self.weights[batch].sum()), 1e-9)
        # The paper adds two plain sums, so with "sums" both losses are divided by the batch's size, which keeps their
        # ratio. Otherwise the instance loss is a weighted mean over the pseudo-labels.
        divisor = len(batch) if "sums" in self.settings.as_printed else total_weight
        instance = clustering.instance_loss(log_p, self.weights[rows].to(log_p.device)) / divisor
        return clustering.overall_loss(cluster, instance, clustering.alpha(step, self.settings.steps or 1))

    def export(self, folder: Path) -> None:
        self.network.save(folder)

    def _log_p(self, rows: Tensor) -> Tensor:
        return self.network([self.sequences[row] for row in rows.tolist()])


class ClusterTargets(nn.Module):
    """Q for the rows of the coming round, and for the first few rows, which the stopping rule watches."""

    def __init__(self, watched_count: int, cluster_count: int, device: torch.device) -> None:
        super().__init__()
        self.watched = torch.arange(watched_count)
        self.device = device
        self.rows = torch.empty(0, dtype=torch.long)
        self.q = torch.empty(0, cluster_count)
        self.hard_labels: Tensor | None = None

    def refresh(self, assign: Callable[[Tensor], Tensor], upcoming: Tensor) -> bool:
        """Recompute Q from `assign(rows)` across all workers, and return whether no watched hard label changed."""
        self.rows = torch.cat([self.watched, upcoming]).unique()
        self.q = clustering.target_assignment(gather_rows(assign, self.rows, self.q.shape[1], self.device))
        previous = self.hard_labels
        self.hard_labels = self[self.watched].argmax(1)
        return previous is not None and torch.equal(previous.to(self.device), self.hard_labels)

    def __getitem__(self, rows: Tensor) -> Tensor:
        return self.q[torch.searchsorted(self.rows, rows.contiguous())]

    def get_extra_state(self) -> dict[str, Any]:
        """Put the targets in a checkpoint, so that training can carry on in the middle of a round."""
        return {"rows": self.rows, "q": self.q, "hard_labels": self.hard_labels}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.rows = state["rows"]
        self.q = state["q"].to(self.device)
        self.hard_labels = state["hard_labels"]
