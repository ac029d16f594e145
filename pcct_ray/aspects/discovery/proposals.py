"""Proposing categories, as TnT-LLM does: cluster the summaries of a few texts, and extend the clusters to the rest."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import TypedDict

import numpy as np
import pyarrow as pa
import regex
from sklearn.cluster import AgglomerativeClustering
from sklearn.linear_model import Ridge

from pcct_ray.aspects.discovery.product_names import singulars
from pcct_ray.aspects.discovery.sample import centred_embeddings, most_typical
from pcct_ray.aspects.discovery.theme_finder import EmbeddingSentiment
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.teachers.interface import unit
from pcct_ray.aspects.teachers.pool import Embed, cached_embedder
from pcct_ray.corpus.labels.categories import Category, canonical_name

_MAX_COSINE_TO_A_GIVEN = 0.5
_MIN_CLUSTERS = 12
_MIN_MEAN_CLUSTER_SIZE = 3
_MIN_COSINE_OF_LIKE_ASPECTS = 0.6
_MIN_COSINE_OF_A_MEMBER = 0.1
_RIDGE_PENALTY = 2.0
_EXAMPLES = 3
_DESCRIPTION_TERMS = 4
_VALID_NAME = regex.compile(r"(?=.{2,40}$|\p{Han}$)\w[\w'\u2019/-]*(?: \w[\w'\u2019/-]*){0,3}")


class Proposal(TypedDict):
    """A proposed category, with its `rows` of the sample and their `sentiments`."""

    category: str
    description: str
    examples: list[str]
    rows: list[int]
    sentiments: list[str]


class AspectSpace:
    """Gives each summarised text a vector of three equal parts: its aspect, its point and the text itself.

    Args:
        sample: Has `text` and `embedding`, and the `point` and `aspect` of those that were summarised.
        embed: The embedder that gave the embeddings.
    """

    def __init__(self, sample: pa.Table, embed: Embed) -> None:
        self._embed = embed
        self.text_vectors = centred_embeddings(sample)
        self._rows = np.flatnonzero(sample["aspect"].is_valid())
        summarised = sample.take(self._rows)
        aspects = np.array(list(map(canonical_name, summarised["aspect"].to_pylist())), object)
        self._has_aspect = aspects != ""
        summarised = summarised.filter(self._has_aspect)
        self.aspects = aspects[self._has_aspect]
        self.points = np.array(list(map(canonical_name, summarised["point"].to_pylist())), object)

        text_embeddings = np.stack(summarised["embedding"].to_numpy())
        parts = [embed(self.aspects.tolist()), embed(self.points.tolist()), text_embeddings]
        self._means = [part.mean(0) for part in parts]
        self.vectors = self._side_by_side(parts)

    def of_phrases(self, phrases: Sequence[str]) -> np.ndarray:
        """Return the vectors of names or descriptions, each of which stands for all three parts."""
        return self._side_by_side([self._embed(phrases)] * len(self._means))

    def clusters(self, count: int) -> list[np.ndarray]:
        """Return the rows in `vectors` of each of at most `count` clusters. Each has two summaries of like aspects."""
        cluster_count = np.clip(len(self.vectors) // _MIN_MEAN_CLUSTER_SIZE, 1, count)
        linkage = AgglomerativeClustering(cluster_count, metric="cosine", linkage="average")
        labels = linkage.fit_predict(self.vectors)
        clusters = []
        for label in np.unique(labels):
            rows = np.flatnonzero(labels == label)
            embeddings = self._embed(self.aspects[rows].tolist())
            if np.triu(embeddings @ embeddings.T, 1).max() >= _MIN_COSINE_OF_LIKE_ASPECTS:
                clusters.append(rows)
        return clusters

    def joined_by_aspect(self, clusters: list[np.ndarray]) -> list[np.ndarray]:
        """Return the clusters, with those that have the same commonest aspect made one."""
        by_aspect = defaultdict(list)
        for cluster in clusters:
            by_aspect[statistics.mode(self.aspects[cluster])].append(cluster)
        return list(map(np.concatenate, by_aspect.values()))

    def centres(self, clusters: list[np.ndarray]) -> np.ndarray:
        return unit(np.array([self.vectors[cluster].mean(0) for cluster in clusters]))

    def names(self, phrases: np.ndarray) -> list[str]:
        """Return those of some aspects or points that can be names, the most typical first."""
        embeddings = self._embed(phrases.tolist())
        ranked = phrases[np.argsort(-embeddings @ embeddings.mean(0), kind="stable")]
        return list(filter(_VALID_NAME.fullmatch, dict.fromkeys(ranked)))

    def nearest(self, clusters: list[np.ndarray]) -> np.ndarray:
        """Return the nearest cluster for each text of the sample, or -1 for a bare verdict or if none is near.

        A regression learns from the summarised texts what any other's summary would be like.
        """
        targets = np.zeros((len(self._rows), len(clusters) + 1))
        targets[self._has_aspect, :-1] = self.vectors @ self.centres(clusters).T
        targets[:, -1] = self._has_aspect
        predicted = Ridge(_RIDGE_PENALTY).fit(self.text_vectors[self._rows], targets).predict(self.text_vectors)
        cosines = predicted[:, :-1]
        is_member = (predicted[:, -1] > 0.5) & (cosines.max(1) > _MIN_COSINE_OF_A_MEMBER)
        return np.where(is_member, cosines.argmax(1), -1)

    def _side_by_side(self, parts: list[np.ndarray]) -> np.ndarray:
        return unit(np.hstack([unit(part - mean) for part, mean in zip(parts, self._means, strict=True)]))


class Proposer:
    """The stage that proposes up to `count` categories which the `given` ones miss."""

    def __init__(self, count: int, given: Sequence[Category], settings: Settings) -> None:
        self.count = count
        self.given = given
        self.subject = canonical_name(settings.subject or "")
        self.embed = cached_embedder(settings.embedders[-1], settings)

    def __call__(self, sample: pa.Table) -> pa.Table:
        """Return a row for each Proposal, and a last one with the texts that have none. See `AspectSpace`."""
        sentiments = EmbeddingSentiment(self.embed).classifier.predict(np.stack(sample["embedding"].to_numpy()))
        is_unassigned = np.ones(len(sample), bool)
        proposals = []
        aspects = [aspect for aspect in sample["aspect"].drop_null().to_pylist() if canonical_name(aspect)]
        if len(aspects) > 1:
            proposals = self._proposals(sample, sentiments)
        for proposal in proposals:
            is_unassigned[proposal["rows"]] = False
        unassigned = {"rows": np.flatnonzero(is_unassigned).tolist(), "sentiments": sentiments[is_unassigned].tolist()}
        return pa.Table.from_pylist([*proposals, unassigned])

    def _proposals(self, sample: pa.Table, sentiments: np.ndarray) -> list[Proposal]:
        space = AspectSpace(sample, self.embed)
        clusters = space.clusters(max(self.count, _MIN_CLUSTERS) + 2 * len(self.given))  # A given one may cover two.
        if not clusters:
            return []
        if len(clusters) > self.count:
            clusters = space.joined_by_aspect(clusters)
        labels = space.nearest(clusters)
        named = self._name_clusters(space, clusters)
        texts = np.array(sample["text"].to_pylist(), object)
        proposals = []
        for name, label in named.items():
            rows = np.flatnonzero(labels == label)
            if len(rows) >= _EXAMPLES:
                examples = rows[most_typical(texts[rows], space.text_vectors[rows])[:_EXAMPLES]]
                terms = self._unused(space.names(space.aspects[clusters[label]]), list(named))[:_DESCRIPTION_TERMS]
                proposal = Proposal(
                    category=name,
                    description=", ".join(terms),
                    examples=texts[examples].tolist(),
                    rows=rows.tolist(),
                    sentiments=sentiments[rows].tolist(),
                )
                proposals.append(proposal)
        if not self.given:
            proposals.sort(key=lambda proposal: -len(proposal["rows"]))
        return proposals

    def _name_clusters(self, space: AspectSpace, clusters: list[np.ndarray]) -> dict[str, int]:
        """Return the numbers of the clusters to propose, by their names. Those that add most come first."""
        phrases = [category.phrase for category in self.given] + [category.definition for category in self.given]
        coverage = (space.centres(clusters) @ space.of_phrases(phrases).T).max(1, initial=0) / _MAX_COSINE_TO_A_GIVEN
        gains = (1 - coverage) * list(map(len, clusters))
        named: dict[str, int] = {}
        for label in np.argsort(-gains, kind="stable")[: (gains > 0).sum()].tolist():
            candidates = space.names(space.aspects[clusters[label]]) + space.names(space.points[clusters[label]])
            is_given = not singulars(candidates[:1]).isdisjoint(singulars(phrases))
            names = self._unused(candidates, list(named))
            if names and not is_given and len(named) < self.count:
                named[names[0]] = label
        return named

    def _unused(self, names: list[str], proposed: list[str]) -> list[str]:
        """Return the names that are not a category's or the subject's, in the singular or the plural."""
        used = singulars([*proposed, *(category.phrase for category in self.given), self.subject])
        return [name for name in names if used.isdisjoint(singulars([name]))]
