"""PCCT's network and its constrained clustering: sections 3.2.2 and 3.3."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.network import Network, Probabilities
from pcct_ray.aspects.pcct import clustering
from pcct_ray.aspects.pcct.prompts import prompts
from pcct_ray.aspects.pcct.targets import ClusterTargets
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.labels.categories import in_learning_order
from pcct_ray.models.batches import Batch, run_by_length
from pcct_ray.models.precision import float32
from pcct_ray.models.pretrained import best_device
from pcct_ray.models.sequences import Ids, Rows
from pcct_ray.models.training import Objective

_CENTRED_ON = 512


class PromptNetwork(Network):
    """Represents a text by the encoder's output at the template's mask, and compares that with centroids."""

    def __init__(self, encoder: str, manifest: Manifest) -> None:
        super().__init__(encoder, manifest)
        shape = len(manifest.categories), self.encoder.config.hidden_size
        self.head["centroids"] = nn.Parameter(torch.zeros(shape), requires_grad=False)

    def prompts(self, texts: Sequence[str]) -> list[Ids]:
        return prompts(self.tokens, texts, self.manifest.template, self.manifest.window)

    def represent(self, windows: Rows) -> Tensor:
        def at_mask(batch: Batch) -> Tensor:
            return self.encoder(**batch).last_hidden_state[batch["input_ids"] == self.tokens.mask]

        return run_by_length(at_mask, windows, self.tokens.pad, self.device)

    def forward(self, windows: Rows) -> Tensor:
        representations = self.represent(windows)
        with float32(self.device):
            return clustering.log_assignment(representations, self.head["centroids"])

    def read(self, windows: Rows) -> Probabilities:
        """The largest of these probabilities is equation 10's nearest centroid."""
        p = self(windows).exp()
        return Probabilities(p, p, None)

    @torch.no_grad()
    def place_centroids(self, settings: Settings, sample: Sequence[Ids]) -> None:
        """Set the concept-level constraint, or its ablation. `sample` has prompts of the corpus, in a random order."""
        centroids = self.head["centroids"]
        if settings.head == "linear":
            nn.init.normal_(centroids.requires_grad_(), std=0.02)
            return
        for row, category in enumerate(in_learning_order(self.manifest.categories)):
            found = self.represent(self.prompts([category.phrase, *self.manifest.keywords[category.name]]))
            name, keywords = found[0], found[1:]
            attended = clustering.attention_centroid(keywords, name, scaled="attention" not in settings.as_printed)
            centroids[row] = keywords.mean(0) if settings.pooling == "mean" else attended
        if "centring" not in settings.as_printed:
            mean = self.represent(sample[:_CENTRED_ON]).mean(0)
            centroids.copy_(clustering.centred(centroids, mean))


class ConstrainedClustering(Objective):
    """Algorithm 1. `labels` marks, by text and category, the pairs that are in S."""

    def __init__(
        self, encoder: str, manifest: Manifest, texts: Sequence[str], labels: np.ndarray, settings: Settings
    ) -> None:
        super().__init__()
        self.network = PromptNetwork(encoder, manifest).to(best_device())
        self.sequences = self.network.prompts(texts)
        self.network.place_centroids(settings, self.sequences)
        marks = torch.tensor(labels)
        self.weights = marks.float() if "weights" in settings.as_printed else clustering.balancing_weights(marks)
        self.sums = "sums" in settings.as_printed
        self.size, self.steps = len(texts), settings.steps or 1
        self.constrained = settings.instance_constraint and bool(marks.any())
        self.targets = ClusterTargets(self.size, len(manifest.categories), self.network.device)
        if "targets" in settings.as_printed:
            self.targets.watched = torch.arange(self.size)

    def refresh(self, upcoming: Tensor, step: int) -> bool:
        return self.targets.refresh(lambda rows: self._log_p(rows).exp(), upcoming)

    def forward(self, batch: Tensor, share: slice, step: int) -> Tensor:
        rows = batch[share]
        log_p = self._log_p(rows)
        cluster = clustering.cluster_loss(log_p, self.targets[rows]) / len(batch)
        if not self.constrained:
            return cluster
        # Two sums keep their ratio if both are divided by the batch's size.
        divisor = len(batch) if self.sums else max(float(self.weights[batch].sum()), 1e-9)
        instance = clustering.instance_loss(log_p, self.weights[rows].to(log_p.device)) / divisor
        return clustering.overall_loss(cluster, instance, clustering.alpha(step, self.steps))

    def export(self, folder: Path) -> None:
        self.network.save(folder)

    def _log_p(self, rows: Tensor) -> Tensor:
        return self.network([self.sequences[row] for row in rows.tolist()])
