"""Grouping texts by what they are about."""

from collections.abc import Sequence

import numpy as np
from sklearn.cluster import AgglomerativeClustering

from pcct_ray.aspects.teachers.label_model import neighbour_weights
from pcct_ray.aspects.teachers.naming import unit

Rows = np.ndarray
"""The rows of a cluster's texts."""

_DIMENSIONS, _SMOOTHINGS = 96, 5


def smoothed(topics: np.ndarray) -> np.ndarray:
    """Move each text towards its neighbours, which opens the gaps between clusters."""
    neighbours = neighbour_weights(topics)
    for _ in range(_SMOOTHINGS):
        topics = unit(topics + neighbours @ topics)
    return topics


def fine_clusters(topics: np.ndarray, count: int) -> list[Rows]:
    """Return Ward's clusters."""
    axes = np.linalg.eigh(np.cov(topics.T)).eigenvectors[:, -_DIMENSIONS:]
    labels = AgglomerativeClustering(count).fit_predict(unit(topics @ axes))
    return [np.flatnonzero(labels == label) for label in range(count)]


def centroids(topics: np.ndarray, clusters: Sequence[Rows]) -> np.ndarray:
    return unit(np.array([topics[rows].mean(0) for rows in clusters]))


def merged(clusters: Sequence[Rows], vectors: np.ndarray, count: int, related: float) -> list[Rows]:
    """Join the clusters by average linkage, the most alike first.

    Args:
        clusters: The clusters.
        vectors: One of unit length for each.
        count: How many are wanted.
        related: The cosine under which two are not joined, however many are left.
    """
    if len(clusters) < 2:
        return list(clusters)
    tree = AgglomerativeClustering(1, metric="cosine", linkage="average", compute_distances=True).fit(vectors)
    nodes = dict(enumerate(clusters))
    for node, ((left, right), distance) in enumerate(zip(tree.children_, tree.distances_, strict=True), len(clusters)):
        if len(nodes) <= count or 1 - distance < related:
            break
        nodes[node] = np.concatenate([nodes.pop(left), nodes.pop(right)])
    return list(nodes.values())
