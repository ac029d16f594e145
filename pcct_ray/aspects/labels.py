"""From scores to the output columns."""

import json

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.manifest import COMPLAINTS, Manifest
from pcct_ray.aspects.scorer import SCORE, SENTIMENT
from pcct_ray.corpus.labelled import SENTIMENTS

_COMPLAINTS_A_CATEGORY = 10


def label_table(manifest: Manifest, found: np.ndarray, threshold: float | None) -> pa.Table:
    """The output columns. With no threshold, every text gets exactly one category."""
    scores, columns = found[..., SCORE], manifest.columns
    rows, chosen, counts = _chosen(scores, threshold)
    offsets, names = pa.array([0, *counts.cumsum()], pa.int32()), pa.array(columns, pa.string())
    felt = pa.array(SENTIMENTS).take(found[rows, chosen, SENTIMENT].argmax(-1))
    by_name = dict(zip(columns, scores.T, strict=True))
    return pa.table(
        {
            "category": names.take(pa.array(scores.argmax(1), mask=counts == 0)),
            "confidence": pa.array(scores.max(1), pa.float32(), mask=counts == 0),
            "categories": pa.ListArray.from_arrays(offsets, names.take(chosen)),
            "sentiments": pa.nulls(len(scores), pa.list_(pa.string()))
            if manifest.network == "prompt"
            else pa.ListArray.from_arrays(offsets, felt),
            "scores": pa.StructArray.from_arrays(
                [pa.array(by_name[name], pa.float32()) for name in manifest.names], manifest.names
            ),
        }
    )


def sharpest_complaints(manifest: Manifest, found: np.ndarray, threshold: float | None) -> dict[bytes, str]:
    """For the report, as a part's metadata: by category, the rows surest to be about it and against it."""
    rows, chosen, _ = _chosen(found[..., SCORE], threshold)
    score, negative = found[rows, chosen, :2].T
    sharpness = np.where(negative > 0.5, negative**4 * score, 0)
    sharpest: dict[str, list[tuple[int, float]]] = {}
    columns = manifest.columns
    for index in np.argsort(-sharpness, kind="stable")[: np.count_nonzero(sharpness)]:
        if len(kept := sharpest.setdefault(columns[chosen[index]], [])) < _COMPLAINTS_A_CATEGORY:
            kept.append((int(rows[index]), round(float(sharpness[index]), 4)))
    return {COMPLAINTS: json.dumps(sharpest)}


def _chosen(scores: np.ndarray, threshold: float | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row and column of every category that applies, each text's best first, and how many each text has."""
    ranked = np.argsort(-scores, axis=1, kind="stable")
    counts = np.ones(len(scores), int) if threshold is None else (scores >= threshold).sum(1)
    rows, places = np.nonzero(np.arange(scores.shape[1]) < counts[:, None])
    return rows, ranked[rows, places], counts
