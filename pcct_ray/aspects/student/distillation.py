"""Training the student on soft labels."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from scipy.special import logit
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.settings import THRESHOLD
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.student.diagnostics import agreement
from pcct_ray.aspects.student.network import APPLIES, BEST, OVERALL, SENTIMENT, Student, StudentNetwork
from pcct_ray.models.pretrained import best_device, freeze_lower_layers
from pcct_ray.models.tokens import Ids
from pcct_ray.models.training_loop import Objective
from pcct_ray.runs.storage import Location

_MIN_STEPS = 250
_MAX_ROWS_PER_TEXT = 6.5
_HEAD_RATE_FACTOR = 3
"""The head's learning rate, as a multiple of the encoder's."""
_UNAPPLIED_SENTIMENT_WEIGHT = 0.05
"""The weight of the sentiment of a category that does not apply."""
_OVERALL_WEIGHT = 0.5
_FROZEN_SHARE = 0.5
_SEEDS_PER_CATEGORY = 40


def training_steps(rows: int, pool_size: int, batch_size: int) -> int:
    """Return the steps of one pass over the rows. The pool's size bounds them, however many examples the user gives."""
    return max(_MIN_STEPS, math.ceil(min(rows, _MAX_ROWS_PER_TEXT * pool_size) / batch_size))


class SoftLabelObjective(Objective):
    """The loss of either student on some soft labels."""

    def __init__(self, network: Student, soft_labels: SoftLabels) -> None:
        super().__init__()
        self.network = network
        self.sequences = self._sequences(soft_labels)
        self.size = len(soft_labels)

        as_tensor = partial(torch.tensor, dtype=torch.float32, device=self.network.device)
        applies = as_tensor(soft_labels.applies)
        self.is_known = ~applies.isnan()
        self.applies = applies.nan_to_num()
        self.best = as_tensor(soft_labels.best)
        self.sentiment = as_tensor(soft_labels.sentiment)
        self.overall = as_tensor(soft_labels.overall)

    def train(self, mode: bool = True) -> Self:
        """Keep dropout off. Soft labels regularise enough, and on a CPU it is a large part of a step's time."""
        return super().train(False)

    def forward(self, batch: Tensor, share: slice, step: int) -> Tensor:
        rows = batch[share]
        logits = self._logits(rows)
        applies = self.applies[rows]
        is_known = self.is_known[rows]

        # Which category is best means nothing for a sentence that is about none of them.
        log_p = logits[..., BEST].log_softmax(1)
        relevance = applies.max(1, keepdim=True).values
        loss = -(relevance * self.best[rows] * log_p).sum()
        loss += binary_cross_entropy_with_logits(logits[..., APPLIES], applies, is_known.float(), reduction="sum")

        # In a row that teaches only sentiment, the categories that have a sentiment share a total weight of 1.
        sharing = self.sentiment[rows].sum((1, 2)).clamp_min(1)[:, None]
        weights = torch.where(is_known, _UNAPPLIED_SENTIMENT_WEIGHT + applies, 1 / sharing)
        loss -= (weights[..., None] * self.sentiment[rows] * logits[..., SENTIMENT].log_softmax(-1)).sum()
        if self.network.manifest.overall_sentiment:
            loss -= _OVERALL_WEIGHT * (self.overall[rows] * logits[:, 0, OVERALL].log_softmax(-1)).sum()
        return loss / len(batch)

    def _sequences(self, labels: SoftLabels) -> list[Ids]:
        tokens = self.network.tokens
        return tokens.first_windows(list(labels.texts), tokens.limit, reads_emoji=self.network.manifest.reads_emoji)

    def _logits(self, rows: Tensor) -> Tensor:
        return self.network([self.sequences[row] for row in rows.tolist()])


class Distillation(SoftLabelObjective):
    """Trains the full student.

    Args:
        manifest: Describes the student.
        soft_labels: The rows that it learns.
        encoder: The hub name or folder of the model that it starts from.
        held_out: The exported model records its agreement with these labels.
        threshold: The exported model's scores are raised, so that this probability lies at the default threshold.
    """

    network: StudentNetwork

    def __init__(
        self,
        manifest: Manifest,
        soft_labels: SoftLabels,
        encoder: str,
        held_out: SoftLabels | None = None,
        threshold: float = THRESHOLD,
    ) -> None:
        super().__init__(StudentNetwork(encoder, manifest).to(best_device()), soft_labels)
        self.held_out = held_out
        self.threshold = threshold
        freeze_lower_layers(self.network.encoder, _FROZEN_SHARE)
        self._initialise_head()

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        encoder = [parameter for parameter in self.network.encoder.parameters() if parameter.requires_grad]
        head = list(self.network.head.values())
        return [{"params": encoder, "lr": learning_rate}, {"params": head, "lr": _HEAD_RATE_FACTOR * learning_rate}]

    @torch.no_grad()
    def export(self, folder: Path) -> None:
        network = self.network
        if self.held_out:
            predicted = network.read(self._sequences(self.held_out))
            assert predicted.sentiment is not None
            applies = predicted.applies.cpu().numpy()
            figures = agreement(network.manifest.columns, self.held_out, applies, predicted.sentiment.cpu().numpy())
            network.manifest = replace(network.manifest, agreement=figures)
        network.raise_scores(float(logit(THRESHOLD) - logit(self.threshold)))
        network.save(folder)

    def _initialise_head(self) -> None:
        confidence = (self.applies * self.best).cpu()
        seeds = confidence.topk(min(_SEEDS_PER_CATEGORY, self.size), dim=0).indices.unique()
        self.network.place_centroids([self.sequences[row] for row in seeds.tolist()], confidence[seeds] ** 2)


class Retraining(Distillation):
    """Trains the student that is saved in `model` further."""

    def __init__(self, manifest: Manifest, soft_labels: SoftLabels, model: Location, threshold: float) -> None:
        with model.local_folder() as self._folder:
            super().__init__(manifest, soft_labels, str(self._folder / "encoder"), threshold=threshold)

    def _initialise_head(self) -> None:
        self.network.load_head(self._folder)
