"""The instance constraint: the pseudo-labels that a fit's settings give. A search scores the same ones."""

from collections.abc import Sequence

import numpy as np

from pcct_ray.aspects.pcct import vocabulary
from pcct_ray.aspects.pcct.vocabulary import Words
from pcct_ray.aspects.settings import Departure, Settings

_LEAST_SHARE = 0.01
"""The share of the segments that the paper's fit gives each category, if so many match it best."""


def overlaps(predictions: Sequence[Words], vocabularies: Sequence[Words], settings: Settings) -> np.ndarray:
    return vocabulary.overlap(predictions, vocabularies, capped=not _is_as_printed("overlap", settings))


def pseudo_labels(overlaps: np.ndarray, settings: Settings) -> np.ndarray:
    """Mark, by segment and category, the pairs that are in S."""
    if _is_as_printed("matching", settings):
        return vocabulary.every_match(overlaps, settings.match)
    # The small teacher has other signals, so none of its categories depends on having pseudo-labels.
    least_share = _LEAST_SHARE if settings.preset == "paper" else 0.0
    best = vocabulary.pseudo_labels(overlaps, settings.match, settings.margin, least_share)
    return np.asarray(best[:, None] == np.arange(overlaps.shape[1]))


def _is_as_printed(departure: Departure, settings: Settings) -> bool:
    return settings.preset == "paper" and departure in settings.as_printed
