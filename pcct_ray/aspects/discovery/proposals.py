"""Proposing categories: choosing the clusters that the user's categories miss, and naming them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict

import numpy as np
import pyarrow as pa
import regex
from sklearn.linear_model import LogisticRegression

from pcct_ray.analysis.quotes import shortened
from pcct_ray.aspects.discovery.clusters import AspectSpace, Cluster
from pcct_ray.aspects.discovery.sample import most_typical
from pcct_ray.aspects.discovery.summaries import SEPARATOR, Request, split_brackets
from pcct_ray.aspects.english.composing import general_opinions
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.teachers.pool import cached_embedder
from pcct_ray.corpus.labels.categories import Category, canonical_name

_MAX_COSINE_TO_A_GIVEN = 0.35
_MIN_COSINE_TO_MERGE = 0.1
_MIN_COSINE_TO_MERGE_LEFTOVERS = 0.3  # What the given categories miss is small and various, and must stay apart.
_VERDICT_PREFIX = "overall "  # The prompt has a cluster of verdicts named "overall opinion".
_EXAMPLES = 3
_POINTS_TO_NAME_BY = 8
_MAX_EXAMPLE_LENGTH = 100
_DESCRIPTION_TERMS = 4
_VALID_NAME = regex.compile(r"(?=.{2,40}$|\p{Han}$)\w[\w'\u2019/-]*(?: \w[\w'\u2019/-]*){0,4}")


class Proposal(TypedDict):
    """A cluster under a working name, with its typical `points`, its `rows` of the sample and their `sentiments`."""

    category: str
    points: list[str]
    examples: list[str]
    rows: list[int]
    sentiments: list[str]


class Proposer:
    """The stage that proposes up to `count` categories which the `given` ones miss."""

    def __init__(self, count: int, given: Sequence[Category], settings: Settings) -> None:
        self.count = count
        self.given = given
        self.reserved = reserved_names(given, settings)
        self.embed = cached_embedder(settings.embedders[-1], settings)

    def __call__(self, sample: pa.Table) -> pa.Table:
        """Return a row for each Proposal, named by its most typical aspect, and a last one with the other texts.

        Args:
            sample: Has the columns of `SampleEmbedder`, and those of `with_summaries`.
        """
        sentiments = self._sentiments(sample)
        texts = np.array(sample["text"].to_pylist(), object)
        topical_rows = np.flatnonzero(sample["has_topic"])
        is_unassigned = np.ones(len(sample), bool)
        proposals = []
        if np.count_nonzero(sample["aspect"].to_numpy()) > 1:
            space = AspectSpace(sample.take(topical_rows), self.embed)
            for name, cluster in self._find_categories(space).items():
                rows = topical_rows[cluster]
                examples = rows[most_typical(texts[rows], space.vectors[cluster])[:_EXAMPLES]]
                proposal = Proposal(
                    category=name,
                    points=space.ranked(space.points, cluster)[:_POINTS_TO_NAME_BY],
                    examples=texts[examples].tolist(),
                    rows=rows.tolist(),
                    sentiments=sentiments[rows].tolist(),
                )
                proposals.append(proposal)
                is_unassigned[rows] = False
        unassigned = {"rows": np.flatnonzero(is_unassigned).tolist(), "sentiments": sentiments[is_unassigned].tolist()}
        return pa.Table.from_pylist([*proposals, unassigned])

    def _sentiments(self, sample: pa.Table) -> np.ndarray:
        """Return each text's sentiment, by a regression on model-written opinions, since there is no student."""
        opinions, sentiments = zip(*general_opinions(np.random.default_rng(0)), strict=True)
        classifier = LogisticRegression(C=10, max_iter=1000).fit(self.embed(opinions), sentiments)
        return classifier.predict(np.stack(sample["embedding"].to_numpy()))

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

        if self.given:
            merged = space.merged(uncovered, 1, _MIN_COSINE_TO_MERGE_LEFTOVERS)
        else:
            merged = space.merged(uncovered, self.count, _MIN_COSINE_TO_MERGE)
        candidates = space.reassigned(merged + covered)[: len(merged)]
        named: dict[str, Cluster] = {}
        for cluster in sorted(candidates, key=lambda cluster: -novelty[cluster].sum()):
            names = space.ranked(space.aspects, cluster) + space.ranked(space.points, cluster)
            is_given = not _singulars(names[:1]).isdisjoint(_singulars(phrases))
            unused = _unused(names, [*self.reserved, *named])
            if unused and not is_given and len(cluster) >= _EXAMPLES and len(named) < self.count:
                named[unused[0]] = cluster
        return named


def reserved_names(given: Sequence[Category], settings: Settings) -> list[str]:
    names = [category.phrase for category in given]
    if settings.subject:
        names.append(settings.subject)
    return names


def naming_request(proposal: Proposal) -> Request:
    """Return the request for a name. A small cluster has few points, and its examples make up the number."""
    examples = [shortened(example, _MAX_EXAMPLE_LENGTH) for example in proposal["examples"]]
    return Request("topic", SEPARATOR.join([*proposal["points"], *examples][:_POINTS_TO_NAME_BY]))


def is_new_topic(line: str, reserved: Sequence[str]) -> bool:
    """Return whether a proposal's line names something other than a verdict or a `reserved` name."""
    name, _ = split_brackets(line)
    return not name.lower().startswith(_VERDICT_PREFIX) and _singulars([name]).isdisjoint(_singulars(reserved))


def written_categories(lines: Mapping[str, str], reserved: Sequence[str]) -> dict[str, Category]:
    """Read each proposal's line, "name (term, term)", as a category. A name that is taken gives way to a term.

    Both the lines and the categories are keyed by the proposals' working names, which stay where a line has no name.
    """
    categories = {working_name: Category(working_name) for working_name in lines}
    for working_name, line in lines.items():
        written_name, covered = split_brackets(line)
        phrases = dict.fromkeys(phrase.strip() for phrase in [written_name, *covered.split(",")])
        other_names = [other.name for key, other in categories.items() if key != working_name]
        name, *terms = _unused(phrases, [*reserved, *other_names]) or [working_name]
        categories[working_name] = Category(name, ", ".join(terms[:_DESCRIPTION_TERMS]))
    return categories


def _unused(phrases: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Return the phrases that can be names, and are not taken in the singular or the plural."""
    used = _singulars(taken)
    return [name for name in filter(_VALID_NAME.fullmatch, phrases) if used.isdisjoint(_singulars([name]))]


def _singulars(names: Iterable[str]) -> set[str]:
    return {canonical_name(name).removesuffix("s") for name in names}
