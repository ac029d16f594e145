"""Counting a job's preferences into a Bradley-Terry ranking, with quotes for the most compared pairs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from scipy import sparse
from scipy.optimize import minimize
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, log_expit

from pcct_ray.analysis.copies import copied_rows
from pcct_ray.analysis.quotes import BestQuotes
from pcct_ray.analysis.standings import Rank, Side, Standings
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

Outcome = tuple[str, str]
"""A winner and a loser."""


class _Preference(NamedTuple):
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
    preferences = _read_preferences(parts, is_copy, ["text", "p_a", "p_b", "category"])
    return Standings(dict(labels), wins, groups, _duels(preferences, wins, Gazetteer(run.record.synonyms), mask))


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
        strengths, errors = bradley_terry(sparse.coo_array(matrix[np.ix_(members, members)]))
        ranks = []
        for index in np.argsort(-strengths.round(6), kind="stable"):
            entity = entities[members[index]]
            strength = float(strengths[index])
            margin = _Z_95 * float(errors[index])
            ranks.append(Rank(entity, strength, strength - margin, strength + margin, int(comparisons[entity])))
        groups.append(ranks)
    return sorted(groups, key=len, reverse=True)


def bradley_terry(wins: sparse.coo_array) -> tuple[np.ndarray, np.ndarray]:
    """Return the most probable strengths, less their mean, and their standard errors. A row beats a column."""
    size = wins.shape[0]
    tolerances = {"ftol": 1e-14, "gtol": 1e-8}
    strengths = minimize(_loss_and_gradient, np.zeros(size), (wins,), "L-BFGS-B", jac=True, options=tolerances).x

    p = expit(strengths[wins.row] - strengths[wins.col])
    information = sparse.coo_array((wins.data * p * (1 - p), (wins.row, wins.col)), shape=wins.shape).toarray()
    information += information.T
    hessian = np.diag(information.sum(1) + 1 / _PRIOR_VARIANCE) - information
    # The data say nothing of the mean, so all of the prior's doubt about it is in the covariance, and is taken out.
    variances = np.linalg.inv(hessian).diagonal() - _PRIOR_VARIANCE / size
    return strengths - strengths.mean(), np.sqrt(variances.clip(0))


def _loss_and_gradient(strengths: np.ndarray, wins: sparse.coo_array) -> tuple[float, np.ndarray]:
    """Return the negative log posterior of the strengths, and its gradient."""
    size = len(strengths)
    leads = strengths[wins.row] - strengths[wins.col]
    loss = strengths @ strengths / (2 * _PRIOR_VARIANCE) - wins.data @ log_expit(leads)
    slopes = wins.data * expit(-leads)
    return loss, strengths / _PRIOR_VARIANCE + np.bincount(wins.col, slopes, size) - np.bincount(wins.row, slopes, size)


def _read_preferences(parts: Parts, is_copy: np.ndarray, columns: list[str]) -> Iterator[_Preference]:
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
                yield _Preference(outcome, row)


def _outcomes_by_post(parts: Parts, is_copy: np.ndarray) -> Iterator[list[Outcome]]:
    preferences = _read_preferences(parts, is_copy, ["source", "row"])
    for _, post in groupby(preferences, key=lambda preference: (preference.row["source"], preference.row["row"])):
        yield [preference.outcome for preference in post]


def _duels(
    preferences: Iterable[_Preference], wins: Counter[Outcome], gazetteer: Gazetteer, mask: Mask
) -> list[tuple[Side, Side]]:
    """Return the two sides of the most compared pairs, the leader first, each with its categories and best quotes."""
    comparisons = Counter[Outcome]()
    for a, b in wins:
        if wins[a, b] > wins[b, a] or (wins[a, b] == wins[b, a] and a < b):
            comparisons[a, b] = wins[a, b] + wins[b, a]
    sides = {}
    duels = []
    for (a, b), _ in comparisons.most_common(_MAX_DUELS):
        sides[a, b] = Side(a, wins[a, b], Counter(), BestQuotes(_MAX_QUOTES, mask))
        sides[b, a] = Side(b, wins[b, a], Counter(), BestQuotes(_MAX_QUOTES, mask))
        duels.append((sides[a, b], sides[b, a]))

    for outcome, row in preferences:
        if side := sides.get(outcome):
            if row["category"]:
                side.categories[row["category"]] += 1
            confidence = max(row["p_a"], row["p_b"])
            if confidence > side.sentences.score_to_beat:
                pair = Pair(mask(clean_text(row["text"])), *outcome)
                side.sentences.offer(confidence, comparing_sentences(pair, gazetteer))
    return duels
