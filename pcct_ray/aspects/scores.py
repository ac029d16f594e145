"""A network's scores, as an array by text, category and kind of score. Working on them needs no torch."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.manifest import Manifest, text_key
from pcct_ray.corpus.labels.labelled import SENTIMENTS

# Where each kind lies along the last axis. The sentiments are zeros where the model gives none.
SCORE = 0
SENTIMENT = slice(1, 4)
"""The probabilities of SENTIMENTS for the category."""
OVERALL = slice(4, 7)
"""The probabilities of SENTIMENTS for the whole text."""
EVIDENCE = slice(7, 9)
"""The start and the end in the text of the words that carry the category, in code points. Zeros if there are none."""
WIDTH = 9

_SCORES_COLUMN = "pcct_scores"
_MAX_RECORD_LENGTH = 9


def record_lengths(segments: pa.Table) -> np.ndarray:
    """Return, for each segment, how many its record has, up to a cap. A part holds whole records, in order."""
    starts = np.flatnonzero(segments["segment"].to_numpy() == 0)
    lengths = np.diff(starts, append=len(segments))
    return lengths.clip(max=_MAX_RECORD_LENGTH).repeat(lengths)


def discount_long_records(scores: np.ndarray, lengths: np.ndarray) -> None:
    """Divide the odds of each segment's categories by the square root of its record's length, in place.

    A record has the categories of all its segments, and each further segment is another chance of a false alarm.
    """
    applies = scores[..., SCORE]
    divisors = np.sqrt(lengths, dtype=np.float32)[:, None]
    scores[..., SCORE] = applies / (1 + (divisors - 1) * (1 - applies))


def apply_known_labels(manifest: Manifest, texts: Sequence[str], scores: np.ndarray, *, closed: bool) -> None:
    """Overwrite the scores in place: a complaint category is always negative, and the user's labels are certain."""
    columns = manifest.columns
    for name in manifest.complaints:
        scores[:, columns.index(name), SENTIMENT] = _one_hot("negative")
    if not manifest.examples:
        return
    for row, text in enumerate(texts):
        example = manifest.examples.get(text_key(text))
        if example is None or (closed and not example):
            continue
        scores[row, :, SCORE] = 0
        for name, sentiment in example.items():
            scores[row, columns.index(name), SCORE] = 1 / len(example) if closed else 1
            if sentiment in SENTIMENTS:
                scores[row, columns.index(name), SENTIMENT] = _one_hot(sentiment)


def decision_margins(scores: np.ndarray, threshold: float | None) -> np.ndarray:
    """Return, for each text, the least change of a logit that would alter its categories, top one or sentiments."""
    # Here the texts are the last axis, since NumPy is slow to reduce many short rows.
    applies = scores[..., SCORE].T.copy().clip(1e-6, 1 - 1e-6)
    if threshold is None:
        is_chosen = applies == applies.max(0)
        margins = _lead(np.log(applies))
    else:
        is_chosen = applies >= threshold
        logits = _logit(applies)
        margins = np.abs(logits - _logit(np.float32(threshold).clip(1e-6, 1 - 1e-6))).min(0)
        has_several = is_chosen.sum(0) > 1
        margins = np.where(has_several, np.minimum(margins, _lead(logits)), margins)

    columns, rows = np.divmod(np.flatnonzero(is_chosen), len(scores))
    sentiments = scores[rows, columns, SENTIMENT].T.copy()
    sentiment_margins = _lead(np.log(sentiments.clip(1e-9)))
    np.minimum.at(margins, rows, np.where(sentiments.any(0), sentiment_margins, np.inf))
    return margins


def attach_scores(table: pa.Table, scores: np.ndarray) -> pa.Table:
    """Add the scores as a column, in which they pass from a model's stage to the next."""
    column = pa.FixedSizeListArray.from_arrays(scores.ravel(), scores.shape[1] * WIDTH)
    return table.append_column(_SCORES_COLUMN, column)


def detach_scores(table: pa.Table) -> tuple[pa.Table, np.ndarray]:
    """Undo `attach_scores`."""
    flat = table[_SCORES_COLUMN].combine_chunks().flatten().to_numpy(zero_copy_only=False, writable=True)
    return table.drop_columns(_SCORES_COLUMN), flat.reshape(len(table), -1, WIDTH)


def _one_hot(sentiment: str) -> np.ndarray:
    return np.asarray(np.eye(3)[SENTIMENTS.index(sentiment)])


def _logit(probabilities: np.ndarray) -> np.ndarray:
    return np.asarray(np.log(probabilities / (1 - probabilities)))


def _lead(values: np.ndarray) -> np.ndarray:
    """Return by how much each column's highest value exceeds its next."""
    highest = second = np.full_like(values[0], -np.inf)
    for row in values:
        second = np.maximum(second, np.minimum(highest, row))
        highest = np.maximum(highest, row)
    return np.asarray(highest - second)
