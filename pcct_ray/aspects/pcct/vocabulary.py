"""Aspect vocabularies and the pseudo-labels that they give: sections 3.1 and 3.2.1 of PCCT."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

Words = Sequence[str]
UNLABELLED = -1


def count_words(predictions: Iterable[Words]) -> Counter[str]:
    """Equation 2: in how many of a category's segments each word is among the top K."""
    return Counter(word for words in predictions for word in words)


def top_words(counts: Counter[str], size: int) -> list[str]:
    """Equation 3. Ties go by spelling, so that the order of the segments does not matter."""
    return sorted(counts, key=lambda word: (-counts[word], word))[:size]


def overlap(predictions: Sequence[Words], vocabularies: Sequence[Words], *, capped: bool = True) -> np.ndarray:
    """For each segment and category, the share of the vocabulary that is among its top K.

    If `capped`, it is a share of the most that K words could cover.
    """
    index = {word: column for column, word in enumerate({word for words in vocabularies for word in words})}
    shared = (_incidence(predictions, index) @ _incidence(vocabularies, index).T).toarray()
    sizes = [len(words) for words in vocabularies]
    most = np.minimum.outer([len(words) for words in predictions], sizes) if capped else sizes
    return shared / np.maximum(most, 1)


def every_match(overlaps: np.ndarray, match: float) -> np.ndarray:
    """Algorithm 2 as printed: by segment and category, whether the overlap passes M, which is a percentage."""
    # Overlaps are ratios of small integers, and rounding must not decide a case that lies on a bound.
    return np.asarray(100 * overlaps > match + 1e-6)


def pseudo_labels(overlaps: np.ndarray, match: float, margin: float, least_share: float = 0.0) -> np.ndarray:
    """Algorithm 2: the best category, where it passes M and leads the next by `margin`. Both are percentages.

    The lead is measured from each vocabulary's mean overlap, because the commonest category's fits every segment.
    Two similar categories never lead each other by much, so each keeps its clearest `least_share` of the segments.
    """
    leads = 100 * (overlaps - overlaps.mean(0))
    (second, first), best = np.sort(leads, axis=1)[:, -2:].T, leads.argmax(1)
    lead = first - second
    matched = every_match(overlaps, match)[np.arange(len(best)), best] & (lead >= 1e-6)
    margins = np.full(overlaps.shape[1], float(margin))
    for category in range(len(margins)):
        clearest = np.sort(lead[matched & (best == category)])[::-1][: int(least_share * len(best))]
        margins[category] = clearest.min(initial=margin)
    return np.where(matched & (lead >= margins[best] - 1e-6), best, UNLABELLED)


def _incidence(lists: Sequence[Words], index: dict[str, int]) -> sparse.csr_array:
    columns = [[index[word] for word in words if word in index] for words in lists]
    flat = np.array([column for row in columns for column in row], dtype=np.int64)
    starts = np.cumsum([0, *map(len, columns)])
    return sparse.csr_array((np.ones(len(flat)), flat, starts), shape=(len(lists), len(index)))
