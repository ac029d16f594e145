"""Proposing categories: choosing the clusters that the user's categories miss, and naming them by their summaries."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
import pyarrow as pa
import regex

from pcct_ray.aspects.discovery.clusters import AspectSpace, Cluster
from pcct_ray.aspects.discovery.product_names import singulars
from pcct_ray.aspects.discovery.sample import most_typical
from pcct_ray.aspects.discovery.theme_finder import EmbeddingSentiment
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.teachers.pool import cached_embedder
from pcct_ray.corpus.labels.categories import Category, canonical_name

_MAX_COSINE_TO_A_GIVEN = 0.5
_EXAMPLES = 3
_DESCRIPTION_TERMS = 4
_VALID_NAME = regex.compile(r"(?=.{2,40}$|\p{Han}$)\w[\w'\u2019/-]*(?: \w[\w'\u2019/-]*){0,4}")


class Proposal(TypedDict):
    """A proposed category, with its `rows` of the sample and their `sentiments`."""

    category: str
    description: str
    examples: list[str]
    rows: list[int]
    sentiments: list[str]


class Proposer:
    """The stage that proposes up to `count` categories which the `given` ones miss."""

    def __init__(self, count: int, given: Sequence[Category], settings: Settings) -> None:
        self.count = count
        self.given = given
        self.subject = canonical_name(settings.subject or "")
        self.embed = cached_embedder(settings.embedders[-1], settings)

    def __call__(self, sample: pa.Table) -> pa.Table:
        """Return a row for each Proposal, and a last one with the texts that have none.

        Args:
            sample: Has the columns of `SampleEmbedder`, and those of `with_summaries`.
        """
        sentiments = EmbeddingSentiment(self.embed).classifier.predict(np.stack(sample["embedding"].to_numpy()))
        texts = np.array(sample["text"].to_pylist(), object)
        topical_rows = np.flatnonzero(sample["has_topic"])
        is_unassigned = np.ones(len(sample), bool)
        proposals = []
        if sum(bool(canonical_name(aspect)) for aspect in sample["aspect"].drop_null().to_pylist()) > 1:
            space = AspectSpace(sample.take(topical_rows), self.embed)
            categories = self._find_categories(space)
            for name, cluster in categories.items():
                rows = topical_rows[cluster]
                terms = self._unused(space.ranked(space.aspects, cluster), list(categories))
                examples = rows[most_typical(texts[rows], space.vectors[cluster])[:_EXAMPLES]]
                proposal = Proposal(
                    category=name,
                    description=", ".join(terms[:_DESCRIPTION_TERMS]),
                    examples=texts[examples].tolist(),
                    rows=rows.tolist(),
                    sentiments=sentiments[rows].tolist(),
                )
                proposals.append(proposal)
                is_unassigned[rows] = False
        unassigned = {"rows": np.flatnonzero(is_unassigned).tolist(), "sentiments": sentiments[is_unassigned].tolist()}
        return pa.Table.from_pylist([*proposals, unassigned])

    def _find_categories(self, space: AspectSpace) -> dict[str, Cluster]:
        """Return each new category's texts by its name. Those that add most come first."""
        clusters = space.small_clusters(self.count + len(self.given))
        phrases = [category.phrase for category in self.given] + [category.definition for category in self.given]
        cosines = (space.centres(clusters) @ space.of_phrases(phrases).T).max(1, initial=0)
        novelty = np.zeros(len(space.vectors))
        covered = []
        uncovered = []
        for cluster, cosine in zip(clusters, cosines, strict=True):
            if cosine < _MAX_COSINE_TO_A_GIVEN:
                novelty[cluster] = 1 - cosine / _MAX_COSINE_TO_A_GIVEN
                uncovered.append(cluster)
            else:
                covered.append(cluster)

        merged = space.merged(uncovered, self.count)
        candidates = space.reassigned(merged + covered)[: len(merged)]
        named: dict[str, Cluster] = {}
        for cluster in sorted(candidates, key=lambda cluster: -novelty[cluster].sum()):
            names = space.ranked(space.aspects, cluster) + space.ranked(space.points, cluster)
            is_given = not singulars(names[:1]).isdisjoint(singulars(phrases))
            unused = self._unused(names, list(named))
            if unused and not is_given and len(cluster) >= _EXAMPLES and len(named) < self.count:
                named[unused[0]] = cluster
        return named

    def _unused(self, phrases: list[str], proposed: list[str]) -> list[str]:
        """Return the phrases that can be names, and are not a category's or the subject's in the singular or plural."""
        used = singulars([*proposed, *(category.phrase for category in self.given), self.subject])
        return [name for name in filter(_VALID_NAME.fullmatch, phrases) if used.isdisjoint(singulars([name]))]
