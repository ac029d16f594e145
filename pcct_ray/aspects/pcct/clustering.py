"""Equations 4 to 10 of PCCT, and the network that assigns texts to centroids: sections 3.2.2 and 3.3."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.network import Network, Probabilities
from pcct_ray.aspects.pcct.prompts import prompts
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.labels.categories import in_learning_order
from pcct_ray.models.runtime import Batch, float32, run_by_length
from pcct_ray.models.tokens import Ids, Rows

_MAX_SEGMENTS_TO_CENTRE_ON = 512


def attention_centroid(keywords: Tensor, name: Tensor, *, scaled: bool = True) -> Tensor:
    """Pool the keywords by the name's attention (equation 4). Unless `scaled`, one takes nearly all the weight."""
    logits = keywords @ name
    if scaled:
        logits = logits / math.sqrt(len(name))
    return torch.softmax(logits, dim=0) @ keywords


def centred(centroids: Tensor, mean: Tensor) -> Tensor:
    """Remove from each centroid its component along the segments' `mean`, so that the mean favours no category."""
    return centroids - torch.outer(centroids @ mean / (mean @ mean), mean)


def log_assignment(representations: Tensor, centroids: Tensor) -> Tensor:
    """Return the logarithm of the soft assignment P (equation 5)."""
    return torch.log_softmax(representations @ centroids.T, dim=-1)


def target_assignment(p: Tensor) -> Tensor:
    """Return the target Q, which is P sharpened and divided by each cluster's frequency (equation 6)."""
    weight = p.double() ** 2 / p.double().sum(0).clamp_min(1e-12)
    return (weight / weight.sum(1, keepdim=True)).to(p.dtype)


def cluster_loss(log_p: Tensor, q: Tensor) -> Tensor:
    """Return the KL divergence of P from Q (equation 7)."""
    return (torch.xlogy(q, q) - q * log_p).sum()


def instance_loss(log_p: Tensor, weights: Tensor) -> Tensor:
    """Return the cross-entropy of the pseudo-labels (equation 8). A pair that is not in S has a weight of zero."""
    return -(weights * log_p).sum()


def balancing_weights(labels: Tensor) -> Tensor:
    """Weigh the pairs of S, which `labels` marks, so that each category has the same total and the mean is 1."""
    counts = labels.sum(0)
    mean_count = counts.sum() / counts.count_nonzero().clamp_min(1)
    return labels * mean_count / counts.clamp_min(1)


def alpha(step: int, steps: int) -> float:
    """Return the weight of the instance loss, which rises from 0 to 1 at the last step."""
    if steps <= 1:
        return 1.0
    return step / (steps - 1)


def overall_loss(cluster: Tensor, instance: Tensor, weight: float) -> Tensor:
    """Mix the two losses (equation 9)."""
    return (1 - weight) * cluster + weight * instance


class PromptNetwork(Network):
    """Represents a text by the encoder's output at the template's mask, and compares that with centroids."""

    def __init__(self, encoder: str, manifest: Manifest) -> None:
        super().__init__(encoder, manifest)
        centroids = torch.zeros(len(manifest.categories), self.encoder.config.hidden_size)
        self.head["centroids"] = nn.Parameter(centroids, requires_grad=False)

    def prompts(self, texts: Sequence[str]) -> list[Ids]:
        return prompts(self.tokens, texts, self.manifest.template, self.manifest.window)

    def represent(self, windows: Rows) -> Tensor:
        def at_mask(batch: Batch) -> Tensor:
            return self.encoder(**batch).last_hidden_state[batch["input_ids"] == self.tokens.mask]

        return run_by_length(at_mask, windows, self.tokens.pad, self.device)

    def forward(self, windows: Rows) -> Tensor:
        representations = self.represent(windows)
        with float32(self.device):
            return log_assignment(representations, self.head["centroids"])

    def read(self, windows: Rows) -> Probabilities:
        """Return P, which is largest at the nearest centroid (equation 10)."""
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
            vectors = self.represent(self.prompts([category.phrase, *self.manifest.keywords[category.name]]))
            keywords = vectors[1:]
            if settings.pooling == "mean":
                centroids[row] = keywords.mean(0)
            else:
                centroids[row] = attention_centroid(keywords, vectors[0], scaled="attention" not in settings.as_printed)
        if "centring" not in settings.as_printed:
            mean = self.represent(sample[:_MAX_SEGMENTS_TO_CENTRE_ON]).mean(0)
            centroids.copy_(centred(centroids, mean))
