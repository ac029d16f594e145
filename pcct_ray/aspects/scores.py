"""What a network finds, as an array by text, category and kind of score. Reading it needs no torch."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.manifest import Manifest, text_key
from pcct_ray.corpus.labels.labelled import SENTIMENTS

SCORE, SENTIMENT, OVERALL = 0, slice(1, 4), slice(4, 7)
"""Along the last axis: the category's score, and the probabilities of SENTIMENTS for the category and for the whole
text. Those are zeros where the model gives none."""
WIDTH = 7
_COLUMN = "pcct_scores"


def with_scores(table: pa.Table, found: np.ndarray) -> pa.Table:
    """Add the scores as a column, in which they pass from a model's stage to the next."""
    return table.append_column(_COLUMN, pa.FixedSizeListArray.from_arrays(found.ravel(), found.shape[1] * WIDTH))


def without_scores(table: pa.Table) -> tuple[pa.Table, np.ndarray]:
    """Undo `with_scores`."""
    flat = table[_COLUMN].combine_chunks().flatten().to_numpy(zero_copy_only=False, writable=True)
    return table.drop_columns(_COLUMN), flat.reshape(len(table), -1, WIDTH)


def closest_call(found: np.ndarray, threshold: float | None) -> np.ndarray:
    """Return, for each text, the least change of a logit that would alter its categories, the best or a sentiment."""
    # Here the texts are the last axis, since NumPy is slow to reduce many short rows.
    scores = found[..., SCORE].T.copy().clip(1e-6, 1 - 1e-6)
    if threshold is None:
        chosen, calls = scores == scores.max(0), _lead(np.log(scores))
    else:
        chosen, odds = scores >= threshold, _logit(scores)
        calls = np.abs(odds - _logit(np.float32(threshold).clip(1e-6, 1 - 1e-6))).min(0)
        calls = np.where(chosen.sum(0) > 1, np.minimum(calls, _lead(odds)), calls)
    columns, rows = np.divmod(np.flatnonzero(chosen), len(found))
    feelings = found[rows, columns, SENTIMENT].T.copy()
    leads = _lead(np.log(feelings.clip(1e-9)))
    np.minimum.at(calls, rows, np.where(feelings.any(0), leads, np.inf))
    return calls


def _logit(probabilities: np.ndarray) -> np.ndarray:
    return np.asarray(np.log(probabilities / (1 - probabilities)))


def _lead(values: np.ndarray) -> np.ndarray:
    """Return by how much each column's highest value exceeds its next."""
    highest = second = np.full_like(values[0], -np.inf)
    for row in values:
        second = np.maximum(second, np.minimum(highest, row))
        highest = np.maximum(highest, row)
    return np.asarray(highest - second)


def impose_what_is_known(manifest: Manifest, texts: Sequence[str], found: np.ndarray, *, closed: bool) -> None:
    """Make a complaint's sentiment negative, and the user's own labels certain, which training made only likely."""
    columns = manifest.columns
    for name in manifest.complaints:
        found[:, columns.index(name), SENTIMENT] = np.eye(3)[SENTIMENTS.index("negative")]
    for row, text in enumerate(texts if manifest.examples else ()):
        given = manifest.examples.get(text_key(text))
        if given is None or (closed and not given):
            continue
        found[row, :, SCORE] = 0
        for name, feeling in given.items():
            found[row, columns.index(name), SCORE] = 1 / len(given) if closed else 1
            if feeling in SENTIMENTS:
                found[row, columns.index(name), SENTIMENT] = np.eye(3)[SENTIMENTS.index(feeling)]
