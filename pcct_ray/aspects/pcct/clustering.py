"""Constrained clustering: equations 4 to 9 of PCCT."""

import math

import torch
from torch import Tensor


def attention_centroid(keywords: Tensor, name: Tensor, *, scaled: bool = True) -> Tensor:
    """Equation 4, `scaled` by the root of the width. Raw dot products put nearly all the weight on one keyword."""
    scale = math.sqrt(len(name)) if scaled else 1
    return torch.softmax(keywords @ name / scale, dim=0) @ keywords


def centred(centroids: Tensor, mean: Tensor) -> Tensor:
    """Return the centroids less their part along the segments' `mean`, which then favours none of them."""
    return centroids - torch.outer(centroids @ mean / (mean @ mean), mean)


def log_assignment(representations: Tensor, centroids: Tensor) -> Tensor:
    """Equation 5, as a logarithm."""
    return torch.log_softmax(representations @ centroids.T, dim=-1)


def target_assignment(p: Tensor) -> Tensor:
    """Equation 6: sharpen, and divide by each cluster's frequency."""
    weight = p.double() ** 2 / p.double().sum(0).clamp_min(1e-12)
    return (weight / weight.sum(1, keepdim=True)).to(p.dtype)


def cluster_loss(log_p: Tensor, q: Tensor) -> Tensor:
    """Equation 7."""
    return (torch.xlogy(q, q) - q * log_p).sum()


def instance_loss(log_p: Tensor, weights: Tensor) -> Tensor:
    """Equation 8, with a weight for each segment and category. It is zero for a pair that is not in S."""
    return -(weights * log_p).sum()


def balancing_weights(labels: Tensor) -> Tensor:
    """Weights that give each category of S the same total, and that average 1 over S. `labels` marks S's pairs."""
    counts = labels.sum(0)
    share = counts.sum() / counts.count_nonzero().clamp_min(1)
    return labels * share / counts.clamp_min(1)


def alpha(step: int, steps: int) -> float:
    """The weight of the instance constraint, rising from 0 to 1 at the step cap."""
    return step / (steps - 1) if steps > 1 else 1.0


def overall_loss(cluster: Tensor, instance: Tensor, weight: float) -> Tensor:
    """Equation 9."""
    return (1 - weight) * cluster + weight * instance
