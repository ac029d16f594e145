"""From a sample's embeddings to named categories."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcct_ray.aspects.discovery.clustering import Rows, centroids, fine_clusters, merged, smoothed
from pcct_ray.aspects.discovery.judge import Judge
from pcct_ray.aspects.discovery.opinions import opinion_directions
from pcct_ray.aspects.discovery.phrases import Phrases
from pcct_ray.aspects.discovery.product_names import ProductNames
from pcct_ray.aspects.english.phrases import BARE_OPINIONS, GENERAL_TOPICS
from pcct_ray.aspects.teachers.interface import unit
from pcct_ray.aspects.teachers.pool import Embed
from pcct_ray.corpus.labels.categories import Category

_BARE_TEXT, _BARE_CLUSTER = 0.55, 0.4
"""The cosine to the nearest bare opinion, from which a text, or a cluster's mean text, says nothing more."""
_NAMEABLE = 0.2
"""The mean cosine of a cluster's texts to its nearest phrase, under which they have no topic in common."""
_FINE_CLUSTERS, _MOST_CLUSTERS, _TEXTS_A_CLUSTER = 60, 200, 8
_EMPHASIS = 0.7
_RELATED, _BELONGS, _DUPLICATE = 0.15, 0.15, 0.8
_TEXTS_JUDGED = 160
"""About how many texts the teacher is shown for each of its two questions, whatever the number of categories."""
_CANDIDATES, _EXAMPLES, _TYPICAL, _DESCRIBED_BY = 5, 3, 8, 4
_LEAST_FIT, _NAMES_CHECKED = 0.3, 2
_COVERED, _LEAST_REACH = 0.8, 0.3
_JUDGE_WEIGHT = 0.1
"""The teacher favours the most concrete word, such as a part over its use, so it only settles close calls."""


class Proposal(NamedTuple):
    category: Category
    rows: Rows
    examples: list[str]
    typical: list[str]
    """Texts from all over the category, for a teacher to name it by."""


class Taxonomist:
    """Clusters a sample by topic, and names the clusters.

    Args:
        texts: The sample.
        embeddings: Theirs, with the product's names masked.
        names: Those names.
        embed: The embedder that gave them.
        judge: The teacher, which chooses among the likeliest names and checks them. Without one the likeliest stands.
    """

    def __init__(
        self, texts: list[str], embeddings: np.ndarray, names: ProductNames, embed: Embed, judge: Judge | None
    ) -> None:
        self.texts, self.embed, self.judge = texts, embed, judge
        self.directions, self.centre = opinion_directions(embed), embeddings.mean(0)
        # What the whole corpus shares hides how its texts differ. But a name such as "food" is part of what is shared.
        self.topics = self._without_opinion(embeddings - self.centre)
        self.smooth = smoothed(self.topics)
        self.meanings = self._without_opinion(embeddings - self.centre / 2)
        self.bareness = (embeddings @ embed(BARE_OPINIONS).T).max(1)
        general = embed(GENERAL_TOPICS)
        self.aspects = np.linalg.svd(general - general.mean(0), full_matrices=False).Vh[:-1]
        self.phrases = Phrases.found_in(texts, names)
        self.phrase_meanings = self._meanings_of(self.phrases.words)

    def propose(self, count: int, given: Sequence[Category]) -> list[Proposal]:
        """Return up to `count` categories that the `given` ones miss, those that add most first."""
        clusters = self._topical_clusters(count + len(given))
        novelty = np.zeros(len(self.texts))
        for rows, coverage in zip(clusters, self._coverages(clusters, given), strict=True):
            novelty[rows] = max(0, 1 - coverage / _COVERED)
        covered = [rows for rows in clusters if not novelty[rows].any()]
        clusters = [rows for rows in clusters if novelty[rows].any()]
        if not clusters:
            return []
        groups = merged(clusters, self._vectors(clusters), count, _RELATED)
        groups.sort(key=lambda rows: -novelty[rows].sum())
        named = self._named(groups[: count + max(3, count // 4)], count, given)
        named = self._reassigned(named, covered) if named else {}
        order = list(named) if given else sorted(named, key=lambda name: -len(named[name]))
        return [self._proposal(name, named[name], [*named, *(category.phrase for category in given)]) for name in order]

    def _without_opinion(self, vectors: np.ndarray) -> np.ndarray:
        return unit(vectors - vectors @ self.directions.T @ self.directions)

    def _emphasised(self, vectors: np.ndarray) -> np.ndarray:
        """Give more weight to how price, speed and the like differ, so that texts group less by what was bought."""
        return unit(vectors + _EMPHASIS * vectors @ self.aspects.T @ self.aspects)

    def _meanings_of(self, phrases: Sequence[str]) -> np.ndarray:
        return self._without_opinion(self.embed(phrases) - self.centre / 2)

    def _topical_clusters(self, categories: int) -> list[Rows]:
        """Return small clusters, without those of bare opinions and those of texts that merely fit nowhere else."""
        telling = np.flatnonzero(self.bareness < _BARE_TEXT)
        wanted = int(np.clip(categories, _FINE_CLUSTERS, _MOST_CLUSTERS))
        wanted = min(wanted, len(telling) // _TEXTS_A_CLUSTER)
        if wanted < 2:
            return []
        clusters = [telling[rows] for rows in fine_clusters(self.smooth[telling], wanted)]
        clusters = [rows for rows in clusters if self.bareness[rows].mean() < _BARE_CLUSTER]
        return [rows for rows in clusters if (self.phrase_meanings @ self.topics[rows].mean(0)).max() > _NAMEABLE]

    def _coverages(self, clusters: Sequence[Rows], given: Sequence[Category]) -> np.ndarray:
        """Return how far the nearest given category already accounts for each cluster, from 0 to about 1."""
        if not given or not clusters:
            return np.zeros(len(clusters))
        names = self._meanings_of([category.phrase for category in given])
        described = self._meanings_of([category.definition for category in given])
        centres = centroids(self.meanings, clusters)
        nearness = np.maximum(centres @ names.T, centres @ described.T)
        # Some names are near to nothing that writers say, so each is measured against its own nearest cluster.
        return np.asarray((nearness / nearness.max(0).clip(_LEAST_REACH)).max(1))

    def _vectors(self, clusters: Sequence[Rows]) -> np.ndarray:
        """Clusters are alike if their texts are, and also if they would get like names."""
        names = [self._ranked(rows)[0][:3] for rows in clusters]
        return self._emphasised(centroids(self.meanings, clusters) + 0.3 * centroids(self.phrase_meanings, names))

    def _ranked(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Return the phrases, from the best name for these texts to the worst, and their scores."""
        scores = self.phrase_meanings @ unit(self.meanings[rows].mean(0)) + self.phrases.merits(rows)
        order = np.argsort(-scores, kind="stable")
        return order, scores[order]

    def _named(self, groups: Sequence[Rows], count: int, given: Sequence[Category]) -> dict[str, Rows]:
        """Name the groups in turn. One that has an earlier group's name, and much the same texts, joins that group."""
        named: dict[str, Rows] = {}
        taken = {_stem(category.phrase) for category in given}
        shown = int(np.clip(_TEXTS_JUDGED // len(groups), 1, 4))
        for rows in groups:
            typical = self._typical(rows, shown, 0.6)
            choices = self._names(rows, typical)
            earlier = {_stem(name): name for name in named}
            runners_up = [self.phrases.words[index] for index in self._ranked(rows)[0][_CANDIDATES : 3 * _CANDIDATES]]
            free = [name for name in choices + runners_up if _stem(name) not in earlier and _stem(name) not in taken]
            namesake = earlier.get(_stem(choices[0]))
            if namesake and (not free or np.dot(*centroids(self.topics, [rows, named[namesake]])) > _DUPLICATE):
                named[namesake] = np.concatenate([named[namesake], rows])
            elif _stem(choices[0]) not in taken and len(named) < count:
                fitting = next((name for name in free[:_NAMES_CHECKED] if self._fits(typical, name)), None)
                named |= {fitting: rows} if fitting else {}
        return named

    def _names(self, rows: Rows, typical: list[str]) -> list[str]:
        """Return the best few names for these texts, the best first."""
        order, scores = (found[:_CANDIDATES] for found in self._ranked(rows))
        candidates = [self.phrases.words[index] for index in order]
        if self.judge:
            scores = scores + _JUDGE_WEIGHT * self.judge.preferences(typical, candidates)
        return [candidates[index] for index in np.argsort(-scores, kind="stable")]

    def _fits(self, typical: list[str], name: str) -> bool:
        return not self.judge or self.judge.fit(typical, Category(name)) >= _LEAST_FIT

    def _reassigned(self, named: dict[str, Rows], covered: Sequence[Rows]) -> dict[str, Rows]:
        """Give each text to the nearest category, or to none."""
        vectors = self._emphasised(unit(self.topics + self.smooth))
        nearness = vectors @ centroids(vectors, list(named.values())).T
        belongs = (nearness.max(1) > _BELONGS) & (self.bareness < _BARE_TEXT)
        for rows in covered:
            belongs[rows] &= nearness[rows].max(1) > vectors[rows] @ unit(vectors[rows].mean(0))
        found = {name: np.flatnonzero(belongs & (nearness.argmax(1) == column)) for column, name in enumerate(named)}
        return {name: rows for name, rows in found.items() if len(rows) >= _EXAMPLES}

    def _typical(self, rows: Rows, count: int, share: float) -> list[str]:
        """Return texts of a readable length, spread over this `share` of the cluster that is nearest its centre."""
        lengths = np.array([len(self.texts[row]) for row in rows])
        merit = self.topics[rows] @ unit(self.topics[rows].mean(0)) - 0.3 * ((lengths < 25) | (lengths > 130))
        nearest = rows[np.argsort(-merit, kind="stable")[: max(count, round(share * len(rows)))]]
        return [self.texts[part[0]] for part in np.array_split(nearest, min(count, len(nearest)))]

    def _proposal(self, name: str, rows: Rows, names: Sequence[str]) -> Proposal:
        """The description is the next best names that these texts use, that add a word, and that are no category's."""
        said, others = set(_stem(name).split()), set(map(_stem, names))
        uses = self.phrases.occurs[rows].sum(0)
        terms = []
        for index in self._ranked(rows)[0][: 5 * _DESCRIBED_BY]:
            term = self.phrases.words[index]
            if uses[index] > 1 and not said.issuperset(_stem(term).split()) and _stem(term) not in others:
                terms.append(term)
                said.update(_stem(term).split())
        description = ", ".join(terms[:_DESCRIBED_BY])
        examples, typical = self._typical(rows, _EXAMPLES, 0.2), self._typical(rows, _TYPICAL, 0.6)
        return Proposal(Category(name, description), rows, examples, typical)


def _stem(phrase: str) -> str:
    return " ".join(word.removesuffix("s") for word in phrase.replace("-", " ").split())
