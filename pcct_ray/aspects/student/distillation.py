"""Training the student on soft labels."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import torch
from scipy.special import logit
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from pcct_ray.aspects.agreement import agreement
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.settings import THRESHOLD
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.student.network import APPLIES, BEST, OVERALL, SENTIMENT, StudentNetwork
from pcct_ray.corpus.text.cleaning import spell_out_emoji
from pcct_ray.models.pretrained import best_device, freeze_lower_layers
from pcct_ray.models.sequences import Ids
from pcct_ray.models.training import Objective

_FEWEST_STEPS = 250
_MOST_ROWS_PER_TEXT = 6.5
_HEAD_RATE = 3
"""The head's learning rate, as a multiple of the encoder's."""
_IDLE_SENTIMENT = 0.05
"""The weight of the sentiment of a category that does not apply."""
_OVERALL_WEIGHT = 0.5
_FROZEN = 0.5
_SEEDS_A_CATEGORY = 40


def training_steps(rows: int, pool_size: int, batch_size: int) -> int:
    """Return the steps of one pass over the rows. The pool's size bounds them, however many examples the user gives."""
    return max(_FEWEST_STEPS, math.ceil(min(rows, _MOST_ROWS_PER_TEXT * pool_size) / batch_size))


class Distillation(Objective):
    """Trains a student on soft labels.

    Args:
        manifest: Describes the student.
        soft_labels: The rows that it learns.
        encoder: The hub name or folder of the model that it starts from.
        held_out: The exported model records its agreement with these labels.
        cut: The exported model's scores are raised, so that this probability lies at the default threshold.
    """

    def __init__(
        self,
        manifest: Manifest,
        soft_labels: SoftLabels,
        encoder: str,
        held_out: SoftLabels | None = None,
        cut: float = THRESHOLD,
    ) -> None:
        super().__init__()
        self.held_out = held_out
        self.cut = cut
        self.network = network = StudentNetwork(encoder, manifest).to(best_device())
        self.sequences = self._sequences(soft_labels)
        self.applies, self.best, self.sentiment, self.overall = (
            torch.tensor(target, dtype=torch.float32, device=network.device)
            for target in (soft_labels.applies, soft_labels.best, soft_labels.sentiment, soft_labels.overall)
        )
        self.known, self.applies = ~self.applies.isnan(), self.applies.nan_to_num()
        self.size = len(soft_labels)
        freeze_lower_layers(network.encoder, _FROZEN)
        weights = (self.applies * self.best).cpu()
        seeds = weights.topk(min(_SEEDS_A_CATEGORY, self.size), dim=0).indices.unique()
        network.place_centroids([self.sequences[row] for row in seeds.tolist()], weights[seeds] ** 2)

    def train(self, mode: bool = True) -> Self:
        """Soft labels regularise enough, and on a CPU dropout is a large part of a step's time."""
        return super().train(False)

    def forward(self, batch: Tensor, share: slice, step: int) -> Tensor:
        rows = batch[share]
        logits, applies, known = self._logits(rows), self.applies[rows], self.known[rows]
        log_p = logits[..., BEST].log_softmax(1)
        relevance = applies.max(1, keepdim=True).values
        # Which category is best means nothing for a sentence that is about none of them.
        loss = -(relevance * self.best[rows] * log_p).sum()
        loss += binary_cross_entropy_with_logits(logits[..., APPLIES], applies, known.float(), reduction="sum")
        # Where the categories are unknown, those that have a sentiment share one sentence's weight.
        sharing = self.sentiment[rows].sum((1, 2)).clamp_min(1)[:, None]
        weights = torch.where(known, _IDLE_SENTIMENT + applies, 1 / sharing)
        loss -= (weights[..., None] * self.sentiment[rows] * logits[..., SENTIMENT].log_softmax(-1)).sum()
        if self.network.manifest.overall_sentiment:
            loss -= _OVERALL_WEIGHT * (self.overall[rows] * logits[:, 0, OVERALL].log_softmax(-1)).sum()
        return loss / len(batch)

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        encoder = [parameter for parameter in self.network.encoder.parameters() if parameter.requires_grad]
        head = list(self.network.head.values())
        return [{"params": encoder, "lr": learning_rate}, {"params": head, "lr": _HEAD_RATE * learning_rate}]

    @torch.no_grad()
    def export(self, folder: Path) -> None:
        network = self.network
        if self.held_out:
            read = network.read(self._sequences(self.held_out))
            assert read.sentiment is not None
            applies, sentiment = read.applies.cpu().numpy(), read.sentiment.cpu().numpy()
            found = agreement(network.manifest.columns, self.held_out, applies, sentiment)
            network.manifest = replace(network.manifest, agreement=found)
        network.raise_scores(float(logit(THRESHOLD) - logit(self.cut)))
        network.save(folder)

    def _sequences(self, labels: SoftLabels) -> list[Ids]:
        texts = list(map(spell_out_emoji, labels.texts) if self.network.manifest.reads_emoji else labels.texts)
        return self.network.tokens.first_windows(texts, self.network.tokens.limit)

    def _logits(self, rows: Tensor) -> Tensor:
        return self.network([self.sequences[row] for row in rows.tolist()])
