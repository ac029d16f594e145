"""Grouping texts by what they are about."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.cluster import AgglomerativeClustering

from pcct_ray.aspects.teachers.interface import unit

Rows = np.ndarray
"""The rows of a cluster's texts."""

_DIMENSIONS, _SMOOTHINGS = 96, 5
_NEAREST = 10


def neighbour_weights(embedding: np.ndarray) -> sparse.csr_array:
    """Return a matrix that averages, for each text, over the other texts most like it."""
    size = len(embedding)
    count, columns, weights = max(1, min(_NEAREST, size - 1)), [], []
    for start in range(0, size, 256):
        likeness = embedding[start : start + 256] @ embedding.T
        np.fill_diagonal(likeness[:, start:], -2)
        columns.append(np.argpartition(-likeness, count - 1, axis=1)[:, :count])
        weights.append(softmax(10 * np.take_along_axis(likeness, columns[-1], 1), axis=1))
    starts = count * np.arange(size + 1)
    return sparse.csr_array((np.concatenate(weights).ravel(), np.concatenate(columns).ravel(), starts), (size, size))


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
