"""Clustering a sample by what its texts are about, whatever their writers think of it."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.cluster import AgglomerativeClustering

from pcct_ray.aspects.discovery.names import CandidateNames, ProductNames
from pcct_ray.aspects.english.phrases import BARE_OPINIONS, GENERAL_TOPICS, JUDGED_THINGS
from pcct_ray.aspects.teachers.interface import unit
from pcct_ray.aspects.teachers.pool import Embed
from pcct_ray.corpus.labels.categories import Category

Cluster = np.ndarray
"""The rows of a cluster's texts."""

_NEIGHBOURS = 10
_SMOOTHING_ROUNDS = 5
_WARD_DIMENSIONS = 96
_MIN_CLUSTERS = 60
_MAX_CLUSTERS = 200
_MIN_TEXTS_PER_CLUSTER = 8
# Each similarity is a cosine.
_MAX_OPINION_SIMILARITY = 0.55
_MAX_MEAN_OPINION_SIMILARITY = 0.4
_MIN_NAME_SIMILARITY = 0.2
_MIN_MERGE_SIMILARITY = 0.15
_MIN_MEMBER_SIMILARITY = 0.15


class TopicSpace:
    """A sample's embeddings, with the directions that carry opinion projected out.

    Args:
        texts: The sample.
        embeddings: The texts' embeddings, made with the product's names masked.
        product_names: Those names.
        embed: The embedder that gave them.
    """

    def __init__(self, texts: list[str], embeddings: np.ndarray, product_names: ProductNames, embed: Embed) -> None:
        self.texts = texts
        self.embed = embed
        self.opinion_axes = _opinion_axes(embed)
        self.opinion_similarity = (embeddings @ embed(BARE_OPINIONS).T).max(1)
        general = embed(GENERAL_TOPICS)
        self.aspect_axes = np.linalg.svd(general - general.mean(0), full_matrices=False).Vh[:-1]

        # What the whole corpus shares hides how its texts differ, so they are centred for clustering. But a name such
        # as "food" is part of what is shared, so only half of the mean is subtracted to compare texts with names.
        self.mean = embeddings.mean(0)
        self.centred = self._without_opinion(embeddings - self.mean)
        self.half_centred = self._without_opinion(embeddings - self.mean / 2)
        self.candidates = CandidateNames(texts, product_names)
        self.name_vectors = self._embed_names(self.candidates.phrases.tolist())

        # Moving each text towards its neighbours opens the gaps between clusters.
        neighbours = neighbour_weights(self.centred)
        self.smoothed = self.centred
        for _ in range(_SMOOTHING_ROUNDS):
            self.smoothed = unit(self.smoothed + neighbours @ self.smoothed)

    def small_clusters(self, category_count: int) -> list[Cluster]:
        """Return Ward's clusters, without those of bare opinions and those that no name is near to."""
        topical = np.flatnonzero(self.opinion_similarity < _MAX_OPINION_SIMILARITY)
        count = min(max(category_count, _MIN_CLUSTERS), _MAX_CLUSTERS, len(topical) // _MIN_TEXTS_PER_CLUSTER)
        if count < 2:
            return []
        vectors = self.smoothed[topical]
        principal_axes = np.linalg.eigh(np.cov(vectors.T)).eigenvectors[:, -_WARD_DIMENSIONS:]
        labels = AgglomerativeClustering(count).fit_predict(unit(vectors @ principal_axes))
        clusters = []
        for label in range(count):
            rows = topical[labels == label]
            has_a_name = (self.name_vectors @ self.centred[rows].mean(0)).max() > _MIN_NAME_SIMILARITY
            if has_a_name and self.opinion_similarity[rows].mean() < _MAX_MEAN_OPINION_SIMILARITY:
                clusters.append(rows)
        return clusters

    def coverage(self, clusters: list[Cluster], given: Sequence[Category]) -> np.ndarray:
        """Return how far the nearest given category already accounts for each cluster, from 0 to about 1."""
        if not given or not clusters:
            return np.zeros(len(clusters))
        names = self._embed_names([category.phrase for category in given])
        definitions = self._embed_names([category.definition for category in given])
        centres = centroids(self.half_centred, clusters)
        similarity = np.maximum(centres @ names.T, centres @ definitions.T)
        # Some names are near to nothing that writers say, so each is measured against its own nearest cluster.
        return (similarity / similarity.max(0).clip(min=0.3)).max(1)

    def merge(self, clusters: list[Cluster], count: int) -> list[Cluster]:
        """Join clusters with like texts and like names by average linkage, until `count` or no like ones are left."""
        if len(clusters) < 2:
            return clusters
        best_names = [self.rank_names(rows)[0][:3] for rows in clusters]
        vectors = centroids(self.half_centred, clusters) + 0.3 * centroids(self.name_vectors, best_names)
        tree = AgglomerativeClustering(1, metric="cosine", linkage="average", compute_distances=True)
        tree.fit(self._stress_aspects(vectors))
        nodes = dict(enumerate(clusters))
        for step, (left, right) in enumerate(tree.children_):
            if len(nodes) <= count or 1 - tree.distances_[step] < _MIN_MERGE_SIMILARITY:
                break
            nodes[len(clusters) + step] = np.concatenate([nodes.pop(left), nodes.pop(right)])
        return list(nodes.values())

    def rank_names(self, rows: Cluster) -> tuple[np.ndarray, np.ndarray]:
        """Return the candidates' indices, from the best name for these texts to the worst, and their scores."""
        scores = self.name_vectors @ unit(self.half_centred[rows].mean(0)) + self.candidates.usage_scores(rows)
        order = np.argsort(-scores, kind="stable")
        return order, scores[order]

    def reassign(self, clusters: list[Cluster], covered: list[Cluster]) -> np.ndarray:
        """Return each text's nearest cluster, or -1 if none is near or the text fits its `covered` cluster better."""
        vectors = self._stress_aspects(unit(self.centred + self.smoothed))
        similarity = vectors @ centroids(vectors, clusters).T
        is_member = (similarity.max(1) > _MIN_MEMBER_SIMILARITY) & (self.opinion_similarity < _MAX_OPINION_SIMILARITY)
        for rows in covered:
            is_member[rows] &= similarity[rows].max(1) > vectors[rows] @ unit(vectors[rows].mean(0))
        return np.where(is_member, similarity.argmax(1), -1)

    def typical_texts(self, rows: Cluster, count: int, share: float = 0.6) -> list[str]:
        """Return texts of a readable length, spread over the `share` of the cluster that is nearest its centre."""
        lengths = np.array([len(self.texts[row]) for row in rows])
        is_hard_to_read = (lengths < 25) | (lengths > 130)
        scores = self.centred[rows] @ unit(self.centred[rows].mean(0)) - 0.3 * is_hard_to_read
        ranked = rows[np.argsort(-scores, kind="stable")]
        nearest = ranked[: max(count, round(share * len(rows)))]
        return [self.texts[part[0]] for part in np.array_split(nearest, min(count, len(nearest)))]

    def _without_opinion(self, vectors: np.ndarray) -> np.ndarray:
        return unit(vectors - vectors @ self.opinion_axes.T @ self.opinion_axes)

    def _embed_names(self, names: Sequence[str]) -> np.ndarray:
        return self._without_opinion(self.embed(names) - self.mean / 2)

    def _stress_aspects(self, vectors: np.ndarray) -> np.ndarray:
        """Give more weight to how price, speed and the like differ, so that texts group less by what was bought."""
        return unit(vectors + 0.7 * vectors @ self.aspect_axes.T @ self.aspect_axes)


def centroids(vectors: np.ndarray, clusters: Sequence[Cluster]) -> np.ndarray:
    return unit(np.array([vectors[rows].mean(0) for rows in clusters]))


def neighbour_weights(vectors: np.ndarray) -> sparse.csr_array:
    """Return a matrix that averages, for each text, over the other texts most like it."""
    size = len(vectors)
    count = max(1, min(_NEIGHBOURS, size - 1))
    neighbours = np.empty((size, count), int)
    weights = np.empty((size, count), vectors.dtype)
    for start in range(0, size, 256):
        block = slice(start, start + 256)
        similarity = vectors[block] @ vectors.T
        np.fill_diagonal(similarity[:, start:], -2)  # This is below any cosine, so no text is its own neighbour.
        neighbours[block] = np.argpartition(-similarity, count - 1, axis=1)[:, :count]
        weights[block] = softmax(10 * np.take_along_axis(similarity, neighbours[block], 1), axis=1)
    return sparse.csr_array((weights.ravel(), neighbours.ravel(), count * np.arange(size + 1)), (size, size))


def _opinion_axes(embed: Embed) -> np.ndarray:
    """Return orthonormal rows that span what bare opinions share, and the direction from blame to praise."""
    praise = []
    blame = []
    for noun in JUDGED_THINGS:
        praise += [f"the {noun} is great", f"the {noun} is excellent"]
        blame += [f"the {noun} is terrible", f"the {noun} is poor"]
    polarity = embed(praise).mean(0) - embed(blame).mean(0)
    shared = np.linalg.svd(embed(BARE_OPINIONS), full_matrices=False).Vh[:3]
    return np.linalg.qr(np.vstack([shared, polarity]).T).Q.T
