"""Aspect vocabularies and the pseudo-labels that they give: sections 3.1 and 3.2.1 of PCCT."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.aspects.settings import Settings

Words = Sequence[str]
UNLABELLED = -1

_MIN_SHARE_PER_CATEGORY = 0.01
_TOLERANCE = 1e-6  # Overlaps are ratios of small integers, and rounding must not decide a case that lies on a bound.


def count_words(predictions: Iterable[Words]) -> Counter[str]:
    """Count in how many of a category's segments each word is among the top K (equation 2)."""
    return Counter(chain.from_iterable(predictions))


def top_words(counts: Counter[str], size: int) -> list[str]:
    """Return the vocabulary (equation 3). Ties go by spelling, so that the order of the segments does not matter."""
    return sorted(counts, key=lambda word: (-counts[word], word))[:size]


def overlaps(predictions: Sequence[Words], vocabularies: Sequence[Words], settings: Settings) -> np.ndarray:
    """Return each segment's overlap with each vocabulary, as a fit with these settings measures it."""
    as_printed = settings.is_paper and "overlap" in settings.as_printed
    return overlap_shares(predictions, vocabularies, capped=not as_printed)


def pseudo_labels(shares: np.ndarray, settings: Settings) -> np.ndarray:
    """Mark the pairs of a segment and a category that are in S, the instance constraint, from their overlaps."""
    if settings.is_paper and "matching" in settings.as_printed:
        return every_match(shares, settings.match)
    # The small teacher has other signals, so none of its categories depends on having pseudo-labels.
    min_share = _MIN_SHARE_PER_CATEGORY if settings.is_paper else 0.0
    best = best_match(shares, settings.match, settings.margin, min_share)
    return best[:, None] == np.arange(shares.shape[1])


def overlap_shares(predictions: Sequence[Words], vocabularies: Sequence[Words], *, capped: bool = True) -> np.ndarray:
    """Return each segment's overlap with each vocabulary, as a share of its size, or of K if `capped` and smaller."""
    predicted = pa.array(predictions, pa.list_(pa.string()))
    segments = predicted.value_parent_indices().to_numpy()
    shares = np.empty((len(predictions), len(vocabularies)))
    for category, words in enumerate(vocabularies):
        is_shared = np.asarray(pc.is_in(predicted.values, pa.array(words, pa.string())))
        most = np.minimum(predicted.value_lengths(), len(words)) if capped else len(words)
        shares[:, category] = np.bincount(segments[is_shared], minlength=len(shares)) / np.maximum(most, 1)
    return shares


def every_match(shares: np.ndarray, match: float) -> np.ndarray:
    """Mark each overlap that passes M, which is a percentage (algorithm 2, as printed)."""
    return 100 * shares > match + _TOLERANCE


def best_match(shares: np.ndarray, match: float, margin: float, min_share: float = 0.0) -> np.ndarray:
    """Return each segment's best category where it passes M and leads the next by `margin` points (algorithm 2).

    The lead is measured from each vocabulary's mean overlap, as the commonest category overlaps every segment.
    Two similar categories never lead each other by much, so each keeps its clearest `min_share` of the segments.
    """
    points = 100 * (shares - shares.mean(0))
    best = points.argmax(1)
    ranked = np.sort(points, axis=1)
    lead = ranked[:, -1] - ranked[:, -2]
    matched = every_match(shares, match)[np.arange(len(best)), best] & (lead >= _TOLERANCE)
    margins = np.empty(shares.shape[1])
    for category in range(len(margins)):
        leads = np.sort(lead[matched & (best == category)])[::-1]
        margins[category] = leads[: int(min_share * len(best))].min(initial=margin)
    return np.where(matched & (lead >= margins[best] - _TOLERANCE), best, UNLABELLED)
