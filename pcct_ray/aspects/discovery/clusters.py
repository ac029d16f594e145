"""Clustering a sample by what a summariser would say of each text."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from sklearn.cluster import AgglomerativeClustering
from sklearn.linear_model import Ridge
from sklearn.neighbors import kneighbors_graph
from sklearn.utils.extmath import randomized_svd

from pcct_ray.aspects.discovery.sample import centred_embeddings
from pcct_ray.aspects.teachers.interface import unit
from pcct_ray.aspects.teachers.pool import Embed

Cluster = np.ndarray
"""The rows of a cluster's texts."""

_RIDGE_PENALTY = 2.0
_SUMMARY_WEIGHT = 1.5
"""How much a text's summary counts, against the text itself."""
_NEIGHBOURS = 10
_SMOOTHING_ROUNDS = 3
_DIMENSIONS = 160
_SMALL_CLUSTERS = 60
_MIN_MEAN_CLUSTER_SIZE = 8
_MIN_COSINE_OF_A_MEMBER = 0.15


class AspectSpace:
    """Gives each text a vector of its summary and itself. Most summaries are predicted, by a ridge regression.

    Args:
        sample: Has `text` and `embedding`, and for at least two rows, `point` and `aspect`.
        embed: The embedder that gave the embeddings.

    Attributes:
        aspects: Each text's, or "" if it has none. `points` is alike.
    """

    def __init__(self, sample: pa.Table, embed: Embed) -> None:
        self._embed = embed
        self.aspects = sample["aspect"].to_numpy()
        self.points = sample["point"].to_numpy()
        self._is_summarised = self.aspects != ""
        aspects = embed(self.aspects[self._is_summarised].tolist())
        points = embed(self.points[self._is_summarised].tolist())
        self._means = (aspects.mean(0), points.mean(0))
        known = self._summary_vectors(aspects, points)

        self._texts = centred_embeddings(sample)
        regression = Ridge(_RIDGE_PENALTY).fit(self._texts[self._is_summarised], known)
        summaries = unit(regression.predict(self._texts))
        summaries[self._is_summarised] = unit(summaries[self._is_summarised] + known)
        vectors = np.hstack([_SUMMARY_WEIGHT * summaries, _smoothed(self._texts)])
        _, _, self._axes = randomized_svd(vectors, _DIMENSIONS, random_state=0)
        self.vectors = unit(vectors @ self._axes.T)
        self._written = np.zeros_like(self.vectors)
        self._written[self._is_summarised] = known @ self._axes[:, : known.shape[1]].T

    def of_phrases(self, phrases: Sequence[str]) -> np.ndarray:
        """Return the vectors of names or descriptions, each of which stands for an aspect, a point and a text."""
        embeddings = self._embed(phrases)
        vectors = np.hstack([_SUMMARY_WEIGHT * self._summary_vectors(embeddings, embeddings), embeddings])
        return unit(vectors) @ self._axes.T

    def small_clusters(self, category_count: int) -> list[Cluster]:
        """Return Ward's clusters, which are at least as many as the categories if the sample allows."""
        count = np.clip(len(self.vectors) // _MIN_MEAN_CLUSTER_SIZE, 1, max(category_count, _SMALL_CLUSTERS))
        labels = AgglomerativeClustering(count).fit_predict(self.vectors)
        return [np.flatnonzero(labels == label) for label in range(count)]

    def merged(self, clusters: list[Cluster], count: int, min_cosine: float) -> list[Cluster]:
        """Join clusters by average linkage, until `count` are left or no two are as alike as `min_cosine`."""
        if len(clusters) <= count:
            return clusters
        tree = AgglomerativeClustering(1, metric="cosine", linkage="average", compute_distances=True)
        # The summaries that were written tell clusters apart better than the predicted ones.
        written = unit(np.array([self._written[cluster].sum(0) for cluster in clusters]))
        tree.fit(self.centres(clusters) + written / 2)
        nodes = dict(enumerate(clusters))
        for step, (left, right) in enumerate(tree.children_):
            if len(nodes) <= count or 1 - tree.distances_[step] < min_cosine:
                break
            nodes[len(clusters) + step] = np.concatenate([nodes.pop(left), nodes.pop(right)])
        return list(nodes.values())

    def reassigned(self, clusters: list[Cluster]) -> list[Cluster]:
        """Return the clusters, with each text in the nearest, or in none if none is near."""
        cosines = self.vectors @ self.centres(clusters).T
        labels = np.where(cosines.max(1) > _MIN_COSINE_OF_A_MEMBER, cosines.argmax(1), -1)
        return [np.flatnonzero(labels == label) for label in range(len(clusters))]

    def ranked(self, phrases: np.ndarray, cluster: Cluster) -> list[str]:
        """Return a cluster's own `aspects` or `points`, first those most like the others and like its texts."""
        own = phrases[cluster[self._is_summarised[cluster]]]
        if not len(own):
            return []
        embeddings = self._embed(own.tolist())
        scores = embeddings @ (embeddings.mean(0) + unit(self._texts[cluster].mean(0)))
        return list(dict.fromkeys(own[np.argsort(-scores, kind="stable")]))

    def centres(self, clusters: list[Cluster]) -> np.ndarray:
        return unit(np.array([self.vectors[cluster].mean(0) for cluster in clusters]))

    def _summary_vectors(self, aspects: np.ndarray, points: np.ndarray) -> np.ndarray:
        mean_aspect, mean_point = self._means
        return unit(np.hstack([unit(aspects - mean_aspect), unit(points - mean_point)]))


def _smoothed(vectors: np.ndarray) -> np.ndarray:
    """Move each text towards its neighbours, which opens the gaps between clusters."""
    count = min(_NEIGHBOURS, len(vectors) - 1)
    neighbours = kneighbors_graph(vectors, count, metric="cosine") / count
    for _ in range(_SMOOTHING_ROUNDS):
        vectors = unit(vectors + neighbours @ vectors)
    return vectors
