"""From counts of who beat whom to a Bradley-Terry ranking."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, log_expit

from pcct_ray.analysis.standings import Rank

Wins = Mapping[tuple[str, str], float]
"""By (winner, loser)."""

# A wide normal prior on each strength keeps it finite for an entity that never lost.
_PRIOR_DEVIATION = 3.0
_Z = 1.96


def count_votes(posts: Iterable[Sequence[tuple[str, str]]]) -> tuple[Counter[tuple[str, str]], Wins]:
    """Return the wins and the votes of each post's (winner, loser) pairs. A post has one vote, which they share."""
    wins, votes = Counter[tuple[str, str]](), defaultdict[tuple[str, str], float](float)
    for outcomes in posts:
        wins.update(outcomes)
        for outcome in outcomes:
            votes[outcome] += 1 / len(outcomes)
    return wins, votes


def rank(entities: Sequence[str], wins: Wins, votes: Wins | None = None) -> list[list[Rank]]:
    """The groups that comparisons connect, largest first, each with its strongest entity first.

    An entity that was never compared is a group by itself, with no strength.

    Args:
        entities: Those to rank.
        wins: The number of preferences.
        votes: What those preferences weigh together, if not one each.
    """
    place = {entity: number for number, entity in enumerate(entities)}
    indices = np.array([[place[entity] for entity in pair] for pair in wins], int).reshape(-1, 2)
    weights = [(votes or wins)[pair] for pair in wins]
    counts = sparse.csr_array((weights, tuple(indices.T)), shape=(len(entities),) * 2, dtype=float)
    count, membership = connected_components(counts, directed=False)
    played = np.bincount(indices.ravel(), np.repeat(list(wins.values()), 2), len(entities)).astype(int).tolist()
    groups = []
    for members in (np.flatnonzero(membership == group).tolist() for group in range(count)):
        if len(members) == 1:
            groups.append([Rank(entities[members[0]], None, None, None, 0)])
            continue
        strength, error = bradley_terry(counts[members][:, members].tocoo())
        ranks = [
            Rank(entities[member], value, value - _Z * spread, value + _Z * spread, played[member])
            for member, value, spread in zip(members, strength.tolist(), error.tolist(), strict=True)
        ]
        groups.append([ranks[index] for index in np.argsort(-strength.round(6), kind="stable")])
    return sorted(groups, key=len, reverse=True)


def bradley_terry(wins: sparse.coo_array) -> tuple[np.ndarray, np.ndarray]:
    """The most probable strengths, and the standard error of each one's distance from their mean."""
    size, winners, losers = wins.shape[0], wins.row, wins.col

    def loss(strength: np.ndarray) -> tuple[float, np.ndarray]:
        lead = strength[winners] - strength[losers]
        pull = wins.data * expit(-lead)
        value = strength @ strength / (2 * _PRIOR_DEVIATION**2) - wins.data @ log_expit(lead)
        return value, strength / _PRIOR_DEVIATION**2 + np.bincount(losers, pull, size) - np.bincount(
            winners, pull, size
        )

    strength = minimize(loss, np.zeros(size), jac=True, method="L-BFGS-B", options={"ftol": 1e-14, "gtol": 1e-8}).x
    p = expit(strength[winners] - strength[losers])
    weights = sparse.coo_array((wins.data * p * (1 - p), (winners, losers)), shape=wins.shape).toarray()
    weights += weights.T
    covariance = np.linalg.inv(np.diag(weights.sum(1) + 1 / _PRIOR_DEVIATION**2) - weights)
    # The data say nothing of the mean, so all of the prior's doubt about it is in the covariance, and is taken out.
    return strength - strength.mean(), np.sqrt((covariance.diagonal() - _PRIOR_DEVIATION**2 / size).clip(0))
