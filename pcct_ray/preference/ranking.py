"""Counting a job's preferences into a Bradley-Terry ranking, with the sentences behind its numbers."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby, permutations
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from scipy import sparse
from scipy.optimize import minimize
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, log_expit, ndtr

from pcct_ray.analysis.copies import copied_rows
from pcct_ray.analysis.quotes import BestQuotes, shortened
from pcct_ray.analysis.standings import Preference, Rank, Side, Standings, head_to_head, nearest_rival
from pcct_ray.corpus.text.cleaning import clean_text
from pcct_ray.corpus.text.masking import Mask, masked
from pcct_ray.preference.entities.mentions import Gazetteer, spelling_key
from pcct_ray.preference.entities.name_lists import MAX_ENTITIES
from pcct_ray.preference.pairs import LABELS, Pair
from pcct_ray.preference.passages import comparing_sentences
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.parts import Parts

# A wide normal prior on each strength keeps it finite for an entity that never lost.
_PRIOR_VARIANCE = 3.0**2
_Z_95 = 1.96
_MAX_DUELS = 20
_MAX_QUOTES = 3
_MAX_SAMPLED = 5000
_PREFERENCES_PER_NUMBER = 5
_MAX_SENTENCES_LENGTH = 1000
_MAX_CONTEXT_LENGTH = 300

Outcome = tuple[str, str]
"""A winner and a loser."""


class _Vote(NamedTuple):
    outcome: Outcome
    row: dict[str, Any]


def count_preferences(run: FinishedRun, mask: Mask = masked) -> Standings:
    """Return who beat whom in a job's preferences. A copy of an earlier record has no vote."""
    parts = run.parts("preferences")
    labels = Counter(dict.fromkeys(LABELS, 0))
    for table in parts.tables(["label"]):
        labels.update(table["label"].to_pylist())
    is_copy = copied_rows(parts)
    wins, votes = count_votes(_outcomes_by_post(parts, is_copy))

    # A pair file or a column of subjects can name any number of entities, and the most compared are ranked.
    comparisons = Counter(chain.from_iterable(wins.elements()))
    most_compared = dict(comparisons.most_common())
    entities = list(dict.fromkeys([*run.record.settings["entities"], *most_compared]))[:MAX_ENTITIES]
    groups = rank(entities, wins, votes) if entities else []

    duels = _duels(wins, mask)
    sampler = _PreferenceSampler(wins, groups, duels, Gazetteer(run.record.synonyms), mask)
    for vote in _read_preferences(parts, is_copy, ["source", "row", "text", "p_a", "p_b", "category"]):
        sampler.add(vote)
    return Standings(dict(labels), wins, groups, duels, sampler.preferences())


def count_votes(posts: Iterable[Sequence[Outcome]]) -> tuple[Counter[Outcome], dict[Outcome, float]]:
    """Return each outcome's count and its votes. A post has one vote, which its outcomes share."""
    wins = Counter[Outcome]()
    votes: dict[Outcome, float] = defaultdict(float)
    for outcomes in posts:
        wins.update(outcomes)
        for outcome in outcomes:
            votes[outcome] += 1 / len(outcomes)
    return wins, votes


def rank(
    entities: Sequence[str], wins: Mapping[Outcome, int], votes: Mapping[Outcome, float] | None = None
) -> list[list[Rank]]:
    """Return the groups that comparisons connect, largest first, each with its strongest entity first.

    Args:
        entities: Those to rank. One that was never compared with another is a group by itself, with no strength.
        wins: The number of preferences with each outcome.
        votes: What those preferences weigh together, if not one each.
    """
    position = {entity: number for number, entity in enumerate(entities)}
    matrix = np.zeros((len(entities), len(entities)))
    comparisons = Counter[str]()
    for (winner, loser), count in wins.items():
        if winner in position and loser in position:
            matrix[position[winner], position[loser]] = votes[winner, loser] if votes else count
            comparisons.update({winner: count, loser: count})

    group_count, group_of = connected_components(sparse.csr_array(matrix), directed=False)
    groups = []
    for group in range(group_count):
        members = np.flatnonzero(group_of == group)
        if len(members) == 1:
            groups.append([Rank(entities[members[0]], None, None, None, 0)])
            continue
        strengths, covariance = bradley_terry(sparse.coo_array(matrix[np.ix_(members, members)]))
        order = np.argsort(-strengths.round(6), kind="stable")
        ranks = []
        for index in order:
            entity = entities[members[index]]
            strength = float(strengths[index])
            margin = _Z_95 * float(np.sqrt(covariance[index, index].clip(0)))
            chance = None if index == order[0] else _chance_above(index, order[0], strengths, covariance)
            ranks.append(Rank(entity, strength, strength - margin, strength + margin, int(comparisons[entity]), chance))
        groups.append(ranks)
    return sorted(groups, key=len, reverse=True)


def bradley_terry(wins: sparse.coo_array) -> tuple[np.ndarray, np.ndarray]:
    """Return the most probable strengths, less their mean, and their covariance. A row beats a column."""
    size = wins.shape[0]
    tolerances = {"ftol": 1e-14, "gtol": 1e-8}
    strengths = minimize(_loss_and_gradient, np.zeros(size), (wins,), "L-BFGS-B", jac=True, options=tolerances).x

    p = expit(strengths[wins.row] - strengths[wins.col])
    information = sparse.coo_array((wins.data * p * (1 - p), (wins.row, wins.col)), shape=wins.shape).toarray()
    information += information.T
    hessian = np.diag(information.sum(1) + 1 / _PRIOR_VARIANCE) - information
    # The data say nothing of the mean, so all of the prior's doubt about it is in the covariance, and is taken out.
    covariance = np.linalg.inv(hessian) - _PRIOR_VARIANCE / size
    return strengths - strengths.mean(), covariance


def _chance_above(first: int, second: int, strengths: np.ndarray, covariance: np.ndarray) -> float:
    """Return the posterior probability that the first entity is the stronger, by Laplace's approximation."""
    variance = covariance[first, first] + covariance[second, second] - 2 * covariance[first, second]
    return float(ndtr((strengths[first] - strengths[second]) / np.sqrt(variance)))


def _loss_and_gradient(strengths: np.ndarray, wins: sparse.coo_array) -> tuple[float, np.ndarray]:
    """Return the negative log posterior of the strengths, and its gradient."""
    size = len(strengths)
    leads = strengths[wins.row] - strengths[wins.col]
    loss = strengths @ strengths / (2 * _PRIOR_VARIANCE) - wins.data @ log_expit(leads)
    slopes = wins.data * expit(-leads)
    return loss, strengths / _PRIOR_VARIANCE + np.bincount(wins.col, slopes, size) - np.bincount(wins.row, slopes, size)


def _read_preferences(parts: Parts, is_copy: np.ndarray, columns: list[str]) -> Iterator[_Vote]:
    """Yield the rows that prefer a or b, with these columns. An entity keeps the first spelling that it was met in."""
    spellings: dict[str, str] = {}
    start = 0
    for table in parts.tables(["a", "b", "label", *columns]):
        originals = table.filter(~is_copy[start : start + len(table)])
        start += len(table)
        for row in originals.filter(pc.not_equal(originals["label"], "none")).to_pylist():
            a = spellings.setdefault(spelling_key(row["a"]), row["a"].strip())
            b = spellings.setdefault(spelling_key(row["b"]), row["b"].strip())
            outcome = (a, b) if row["label"] == "a" else (b, a)
            if a != b:
                yield _Vote(outcome, row)


def _outcomes_by_post(parts: Parts, is_copy: np.ndarray) -> Iterator[list[Outcome]]:
    preferences = _read_preferences(parts, is_copy, ["source", "row"])
    for _, post in groupby(preferences, key=lambda preference: (preference.row["source"], preference.row["row"])):
        yield [preference.outcome for preference in post]


def _duels(wins: Counter[Outcome], mask: Mask) -> list[tuple[Side, Side]]:
    """Return the two sides of the most compared pairs, the leader first, as yet without categories and quotes."""
    comparisons = Counter[Outcome]()
    for a, b in wins:
        if wins[a, b] > wins[b, a] or (wins[a, b] == wins[b, a] and a < b):
            comparisons[a, b] = wins[a, b] + wins[b, a]
    duels = []
    for (a, b), _ in comparisons.most_common(_MAX_DUELS):
        leader = Side(a, wins[a, b], BestQuotes(_MAX_QUOTES, mask))
        other = Side(b, wins[b, a], BestQuotes(_MAX_QUOTES, mask))
        duels.append((leader, other))
    return duels


class _PreferenceSampler:
    """Gives the duels their categories and quotes, and keeps a random sample and a few preferences for each number."""

    def __init__(
        self,
        wins: Counter[Outcome],
        groups: list[list[Rank]],
        duels: list[tuple[Side, Side]],
        gazetteer: Gazetteer,
        mask: Mask,
    ) -> None:
        self._gazetteer = gazetteer
        self._mask = mask
        self._share = _MAX_SAMPLED / max(wins.total(), 1)
        self._random = random.Random(0)
        self._kept: list[tuple[float, Preference]] = []
        self._unseen_entities = {place.entity for place in chain.from_iterable(groups)}
        self._seen_outcomes = Counter[tuple[Outcome, str | None]]()
        self._sides = {}
        for leader, other in duels:
            self._sides[leader.entity, other.entity] = leader
            self._sides[other.entity, leader.entity] = other
        self._shown_outcomes = {*self._sides, *permutations(head_to_head(groups), 2)}
        for group in groups:
            if len(group) > 1:
                self._shown_outcomes.update(permutations([group[0].entity, nearest_rival(group).entity], 2))

    def add(self, vote: _Vote) -> None:
        side = self._sides.get(vote.outcome)
        confidence = max(vote.row["p_a"], vote.row["p_b"])
        if side and vote.row["category"]:
            side.categories[vote.row["category"]] += 1
        priority = -1 if self._is_needed(vote) else self._random.random()
        if priority < self._share:
            self._kept.append((priority, self._preference(vote)))
        if side and confidence > side.sentences.score_to_beat:
            preference = self._kept[-1][1] if priority < self._share else self._preference(vote)
            side.sentences.offer(confidence, preference.sentences, preference)

    def preferences(self) -> list[Preference]:
        """Return those that are quoted, then those that a number needs, and then the sample."""
        kept = [preference for _, preference in sorted(self._kept, key=itemgetter(0))]
        quoted = []
        for side in self._sides.values():
            quoted += [quote.origin for quote in side.sentences.quotes]
        quoted_ids = set(map(id, quoted))  # Two pairs of one record may be equal, and both count.
        return quoted + [preference for preference in kept if id(preference) not in quoted_ids]

    def _is_needed(self, vote: _Vote) -> bool:
        """Return whether this is an entity's first preference, or among the first of an outcome that is shown."""
        is_needed = not self._unseen_entities.isdisjoint(vote.outcome)
        self._unseen_entities.difference_update(vote.outcome)
        if vote.outcome in self._shown_outcomes:
            key = (vote.outcome, vote.row["category"])
            self._seen_outcomes[key] += 1
            is_needed |= self._seen_outcomes[key] <= _PREFERENCES_PER_NUMBER
        return is_needed

    def _preference(self, vote: _Vote) -> Preference:
        text = self._mask(clean_text(vote.row["text"]))
        sentences = comparing_sentences(Pair(text, *vote.outcome), self._gazetteer)
        before, is_unbroken, after = text.partition(sentences)
        if not is_unbroken:
            before = ""
        if len(before) > _MAX_CONTEXT_LENGTH:
            before = f"…{before[-_MAX_CONTEXT_LENGTH:]}"
        return Preference(
            vote.row["source"],
            vote.row["row"],
            *vote.outcome,
            category=vote.row["category"] or "",
            before=before.strip(),
            sentences=shortened(sentences, _MAX_SENTENCES_LENGTH),
            after=shortened(after.strip(), _MAX_CONTEXT_LENGTH),
        )
