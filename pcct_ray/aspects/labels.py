"""From scores to the output columns."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.columns import EXTRAS, with_labels
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.scores import OVERALL, SCORE, SENTIMENT, impose_what_is_known, without_scores
from pcct_ray.corpus.labels.labelled import SENTIMENTS

_SENTIMENT_SCORES = pa.list_(pa.struct([(name, pa.float32()) for name in SENTIMENTS]))


def with_output_columns(manifest: Manifest, threshold: float | None, scored: pa.Table) -> pa.Table:
    """Return a job's labels, from segments that have the network's scores."""
    segments, found = without_scores(scored)
    texts = segments["text"].to_pylist() if manifest.examples else []
    impose_what_is_known(manifest, texts, found, closed=threshold is None)
    return with_labels(segments, label_table(manifest, found, threshold, EXTRAS))


def label_table(manifest: Manifest, found: np.ndarray, threshold: float | None, extras: Sequence[str] = ()) -> pa.Table:
    """Return the output columns, with these `extras`. With no threshold, every text gets exactly one category."""
    scores = found[..., SCORE]
    rows, chosen, counts = _chosen(scores, threshold)
    names = pa.array(manifest.columns, pa.string())
    by_name = dict(zip(manifest.columns, scores.T, strict=True))
    if manifest.network == "prompt":
        sentiments = pa.nulls(len(scores), pa.list_(pa.string()))
    else:
        sentiments = _lists(counts, pa.array(SENTIMENTS).take(found[rows, chosen, SENTIMENT].argmax(-1)))
    table = pa.table(
        {
            "category": names.take(pa.array(scores.argmax(1), mask=counts == 0)),
            "confidence": pa.array(scores.max(1), pa.float32(), mask=counts == 0),
            "categories": _lists(counts, names.take(chosen)),
            "sentiments": sentiments,
            "scores": pa.StructArray.from_arrays(
                [pa.array(by_name[name], pa.float32()) for name in manifest.names], manifest.names
            ),
        }
    )
    if "sentiment" in extras:
        overall = found[:, 0, OVERALL]
        table = table.append_column(
            "sentiment", pa.array(SENTIMENTS).take(pa.array(overall.argmax(1), mask=~overall.any(1)))
        )
    if "sentiment_scores" in extras:
        table = table.append_column("sentiment_scores", _sentiment_scores(manifest, found, threshold))
    return table


def _sentiment_scores(manifest: Manifest, found: np.ndarray, threshold: float | None) -> pa.Array:
    """Return the probabilities of the three sentiments, for each category of each text."""
    if manifest.network == "prompt":
        return pa.nulls(len(found), _SENTIMENT_SCORES)
    rows, chosen, counts = _chosen(found[..., SCORE], threshold)
    columns = [pa.array(column, pa.float32()) for column in found[rows, chosen, SENTIMENT].T]
    return _lists(counts, pa.StructArray.from_arrays(columns, SENTIMENTS))


def _lists(counts: np.ndarray, values: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(pa.array(np.append(0, counts.cumsum()), pa.int32()), values)


def _chosen(scores: np.ndarray, threshold: float | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row and column of every category that applies, each text's best first, and how many each text has."""
    ranked = np.argsort(-scores, axis=1, kind="stable")
    counts = np.ones(len(scores), int) if threshold is None else (scores >= threshold).sum(1)
    rows, places = np.nonzero(np.arange(scores.shape[1]) < counts[:, None])
    return rows, ranked[rows, places], counts
