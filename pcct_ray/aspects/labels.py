"""From scores to the output columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.scores import EVIDENCE, OVERALL, SCORE, SENTIMENT, apply_known_labels, detach_scores
from pcct_ray.corpus.labels.labelled import SENTIMENTS

EXTRAS = ("sentiment", "sentiment_scores", "evidence")
"""The columns that a job always writes, and that Python adds only when asked."""
OUTPUT_COLUMNS = ("category", "confidence", "categories", "sentiments", "scores", *EXTRAS)
_SENTIMENT_SCORES = pa.list_(pa.struct([(name, pa.float32()) for name in SENTIMENTS]))
_SPAN = pa.struct([("start", pa.int32()), ("end", pa.int32())])


class _Chosen(NamedTuple):
    """The row and the column of every category that applies, with each text's best first."""

    rows: np.ndarray
    columns: np.ndarray
    counts: np.ndarray
    """How many each text has."""

    def as_lists(self, values: pa.Array) -> pa.Array:
        """Group a value for each chosen category into a list for each text."""
        offsets = np.append(0, self.counts.cumsum())
        return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), values)


def label_table(
    manifest: Manifest, scores: np.ndarray, threshold: float | None, extras: Sequence[str] = ()
) -> pa.Table:
    """Return the output columns.

    Args:
        manifest: Describes the model.
        scores: What it gave.
        threshold: The score from which a category applies. With None, every text gets exactly one.
        extras: Which of EXTRAS to add.
    """
    applies = scores[..., SCORE]
    chosen = _choose(applies, threshold)
    has_none = chosen.counts == 0
    names = pa.array(manifest.columns, pa.string())
    sentiment_names = pa.array(SENTIMENTS)

    if manifest.is_paper:
        sentiments = pa.nulls(len(scores), pa.list_(pa.string()))
        sentiment_scores = pa.nulls(len(scores), _SENTIMENT_SCORES)
        evidence = pa.nulls(len(scores), pa.list_(_SPAN))
    else:
        probabilities = scores[chosen.rows, chosen.columns, SENTIMENT]
        sentiments = chosen.as_lists(sentiment_names.take(probabilities.argmax(-1)))
        sentiment_scores = chosen.as_lists(_float_struct(probabilities, SENTIMENTS))
        offsets = scores[chosen.rows, chosen.columns, EVIDENCE].T.astype(np.int32, order="C")
        evidence = chosen.as_lists(pa.StructArray.from_arrays(offsets, fields=list(_SPAN)))
    overall = scores[:, 0, OVERALL]
    in_users_order = list(map(manifest.columns.index, manifest.names))

    columns = {
        "category": names.take(pa.array(applies.argmax(1), mask=has_none)),
        "confidence": pa.array(applies.max(1), pa.float32(), mask=has_none),
        "categories": chosen.as_lists(names.take(chosen.columns)),
        "sentiments": sentiments,
        "scores": _float_struct(applies[:, in_users_order], manifest.names),
    }
    if "sentiment" in extras:
        columns["sentiment"] = sentiment_names.take(pa.array(overall.argmax(1), mask=~overall.any(1)))
    if "sentiment_scores" in extras:
        columns["sentiment_scores"] = sentiment_scores
    if "evidence" in extras:
        columns["evidence"] = evidence
    return pa.table(columns)


def chosen_extras(*, sentiment: bool, evidence: bool) -> list[str]:
    """Return the EXTRAS that Python's caller asked for."""
    extras = []
    if sentiment:
        extras.append("sentiment")
    if evidence:
        extras.append("evidence")
    return extras


def with_labels(table: pa.Table, labels: pa.Table) -> pa.Table:
    """Append the labels. A column of the user's with one of their names is kept, as --keep would keep it."""
    for name in labels.column_names:
        if name in table.column_names:
            table = table.rename_columns({name: f"input_{name}"})
        table = table.append_column(name, labels[name])
    return table


def with_output_columns(manifest: Manifest, threshold: float | None, scored: pa.Table) -> pa.Table:
    """Return a job's labels, from segments that have the network's scores attached."""
    segments, scores = detach_scores(scored)
    texts = segments["text"].to_pylist() if manifest.examples else []
    apply_known_labels(manifest, texts, scores, closed=threshold is None)
    return with_labels(segments, label_table(manifest, scores, threshold, EXTRAS))


def _choose(applies: np.ndarray, threshold: float | None) -> _Chosen:
    """Choose each text's categories that reach the threshold, or without one, its best category."""
    if threshold is None:
        counts = np.ones(len(applies), int)
    else:
        counts = (applies >= threshold).sum(1)
    ranked_columns = np.argsort(-applies, axis=1, kind="stable")
    rows, ranks = np.nonzero(np.arange(applies.shape[1]) < counts[:, None])
    return _Chosen(rows, ranked_columns[rows, ranks], counts)


def _float_struct(values: np.ndarray, names: Sequence[str]) -> pa.StructArray:
    """Return a struct with a field for each of the matrix's columns."""
    return pa.StructArray.from_arrays(values.T.astype(np.float32, order="C"), names)
