"""The stages of `pcct discover`: embed a sample, and turn its clusters into named categories."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from scipy.special import expit, softmax

from pcct_ray.aspects.discovery.names import ProductNames, Proposal
from pcct_ray.aspects.discovery.theme_finder import EmbeddingSentiment
from pcct_ray.aspects.discovery.topics import Cluster, TopicSpace, centroids
from pcct_ray.aspects.english import questions
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.teachers.pool import cached_embedder
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.text.cleaning import spell_out_emoji
from pcct_ray.models.answer_cache import CachedModel
from pcct_ray.models.instruction import InstructionModel

_FULL_COVERAGE = 0.8
_MIN_DUPLICATE_SIMILARITY = 0.8
_TEXTS_SHOWN_TO_TEACHER = 160  # This many are shared among all the clusters.
_NAMES_OFFERED = 5
_NAMES_CHECKED = 2
_MIN_RELEVANCE = 0.3
_TEACHER_WEIGHT = 0.1  # The teacher favours names that are too concrete, so it only breaks near ties.
_EXAMPLES = 3
_TYPICAL_TEXTS = 8
_DESCRIPTION_TERMS = 4


class SampleEmbedder:
    """Adds the column `embedding`, from the last embedder, which is the best one."""

    def __init__(self, product_names: ProductNames, settings: Settings) -> None:
        self.product_names = product_names
        self.embed = cached_embedder(settings.embedders[-1], settings)

    def __call__(self, table: pa.Table) -> pa.Table:
        embeddings = self.embed(self.product_names.embedder_inputs(table["text"].to_pylist()))
        return table.append_column("embedding", pa.array(list(embeddings)))


class Proposer:
    """Proposes up to `count` categories that the `given` ones miss."""

    def __init__(self, count: int, given: Sequence[Category], product_names: ProductNames, settings: Settings) -> None:
        self.count = count
        self.given = given
        self.product_names = product_names
        self.embed = cached_embedder(settings.embedders[-1], settings)
        self.teacher = NamingTeacher(settings) if settings.has_local_teacher else None

    def __call__(self, sample: pa.Table) -> pa.Table:
        """Return a row for each Proposal, and a last one with the texts that have none, from the embedded sample."""
        embeddings = np.stack(sample["embedding"].to_numpy())
        space = TopicSpace(sample["text"].to_pylist(), embeddings, self.product_names, self.embed)
        given_stems = {_stem(category.phrase) for category in self.given}
        categories = self._find_categories(space, given_stems)
        used_stems = given_stems.union(map(_stem, categories))
        sentiments = EmbeddingSentiment(self.embed).classifier.predict(embeddings)

        proposals = []
        is_unassigned = np.ones(len(sample), bool)
        for name, rows in categories.items():
            proposal = Proposal(
                category=name,
                description=_describe(space, name, rows, used_stems),
                examples=space.typical_texts(rows, _EXAMPLES, share=0.2),
                typical=space.typical_texts(rows, _TYPICAL_TEXTS),
                rows=rows.tolist(),
                sentiments=sentiments[rows].tolist(),
            )
            proposals.append(proposal)
            is_unassigned[rows] = False
        unassigned = {"rows": np.flatnonzero(is_unassigned).tolist(), "sentiments": sentiments[is_unassigned].tolist()}
        return pa.Table.from_pylist([*proposals, unassigned])

    def _find_categories(self, space: TopicSpace, given_stems: set[str]) -> dict[str, Cluster]:
        """Return each new category's texts by its name. Those that add most come first."""
        clusters = space.small_clusters(self.count + len(self.given))
        novelty = np.zeros(len(space.texts))
        covered = []
        uncovered = []
        for rows, coverage in zip(clusters, space.coverage(clusters, self.given), strict=True):
            if coverage < _FULL_COVERAGE:
                novelty[rows] = 1 - coverage / _FULL_COVERAGE
                uncovered.append(rows)
            else:
                covered.append(rows)

        merged = sorted(space.merge(uncovered, self.count), key=lambda rows: -novelty[rows].sum())
        spares = max(3, self.count // 4)  # Some clusters will get no name of their own.
        named = self._name_clusters(space, merged[: self.count + spares], given_stems)
        if not named:
            return {}
        labels = space.reassign(list(named.values()), covered)
        for label, name in enumerate(named):
            named[name] = np.flatnonzero(labels == label)
        order = list(named) if self.given else sorted(named, key=lambda name: -len(named[name]))
        return {name: named[name] for name in order if len(named[name]) >= _EXAMPLES}

    def _name_clusters(self, space: TopicSpace, clusters: list[Cluster], given_stems: set[str]) -> dict[str, Cluster]:
        """Name the clusters in turn. A cluster is merged into an earlier one with the same name and similar texts."""
        named: dict[str, Cluster] = {}
        name_by_stem: dict[str, str] = {}
        for rows in clusters:
            typical = space.typical_texts(rows, np.clip(_TEXTS_SHOWN_TO_TEACHER // len(clusters), 1, 4))
            names = self._best_names(space, rows, typical)
            used_stems = given_stems.union(name_by_stem)
            unused = [name for name in names if _stem(name) not in used_stems]
            namesake = name_by_stem.get(_stem(names[0]))
            if namesake:
                ours, theirs = centroids(space.centred, [rows, named[namesake]])
                if not unused or ours @ theirs > _MIN_DUPLICATE_SIMILARITY:
                    named[namesake] = np.concatenate([named[namesake], rows])
                    continue
            if _stem(names[0]) in given_stems or len(named) == self.count:
                continue
            for name in unused[:_NAMES_CHECKED]:
                if not self.teacher or self.teacher.relevance(typical, name) >= _MIN_RELEVANCE:
                    named[name] = rows
                    name_by_stem[_stem(name)] = name
                    break
        return named

    def _best_names(self, space: TopicSpace, rows: Cluster, typical: list[str]) -> list[str]:
        """Return the best names for a cluster in order. The teacher has a say in the order of the first few."""
        order, scores = space.rank_names(rows)
        names = space.candidates.phrases[order[: 3 * _NAMES_OFFERED]]
        if self.teacher:
            offered = names[:_NAMES_OFFERED]
            scores = scores[:_NAMES_OFFERED] + _TEACHER_WEIGHT * self.teacher.preferences(typical, offered.tolist())
            names[:_NAMES_OFFERED] = offered[np.argsort(-scores, kind="stable")]
        return names.tolist()


class NamingTeacher:
    """Asks an instruction-tuned model how well names suit a cluster's texts."""

    def __init__(self, settings: Settings) -> None:
        self.ask = CachedModel(partial(InstructionModel, settings.teacher), settings.teacher, "answers", settings.cache)

    def preferences(self, texts: Sequence[str], names: Sequence[str]) -> np.ndarray:
        """Return each name's mean probability of being chosen as the topic of these texts."""
        offered, places = np.unique(names, return_inverse=True)  # They are sorted, as their order sways the model.
        categories = list(map(Category, offered.tolist()))
        answers = self.ask([questions.choice(spell_out_emoji(text), categories, "") for text in texts])
        return softmax(answers, axis=1).mean(0)[places]

    def relevance(self, texts: Sequence[str], name: str) -> float:
        """Return the mean probability that these texts are about the name."""
        answers = self.ask([questions.about(spell_out_emoji(text), Category(name)) for text in texts])
        yes, no = np.array(answers).T
        return float(expit(yes - no).mean())


def _describe(space: TopicSpace, name: str, rows: Cluster, used_stems: set[str]) -> str:
    """List the next best names that these texts use, that add a word, and that no category has."""
    words = set(_stem(name).split())
    uses = space.candidates.occurrences[rows].sum(0)
    order, _ = space.rank_names(rows)
    terms = []
    for index in order[: 5 * _DESCRIPTION_TERMS]:
        term = space.candidates.phrases[index]
        stem = _stem(term)
        if uses[index] > 1 and stem not in used_stems and not words.issuperset(stem.split()):
            terms.append(term)
            words.update(stem.split())
    return ", ".join(terms[:_DESCRIPTION_TERMS])


def _stem(phrase: str) -> str:
    return " ".join(word.removesuffix("s") for word in phrase.replace("-", " ").split())
