"""A finished job's results as flat rows, in the input's order."""

import heapq
from collections.abc import Iterator
from dataclasses import asdict
from operator import itemgetter

import numpy as np

from pcct_ray.analysis.counted import counted_records
from pcct_ray.analysis.digest import score_matrix
from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.analysis.records import LabelledRecord, Row, overall_sentiment, record_rows, rows_in_order
from pcct_ray.analysis.standings import Standings
from pcct_ray.corpus.fingerprints import FINGERPRINT
from pcct_ray.runs.finished import FinishedRun


def segments(run: FinishedRun) -> Iterator[Row]:
    for row in rows_in_order(run.parts("labels")):
        row.pop("sentiment_scores", None)
        row.pop(FINGERPRINT, None)
        scores = {f"score_{name}": _rounded(score) for name, score in row.pop("scores").items()}
        lists = {name: "; ".join(row[name] or []) for name in ("categories", "sentiments")}
        yield row | lists | {"confidence": _rounded(row["confidence"])} | scores


def records(run: FinishedRun) -> Iterator[Row]:
    for row in record_rows(run):
        yield row | {"categories": None if row["rejected"] else "; ".join(row["categories"])}


def uncertain(run: FinishedRun, count: int) -> Iterator[Row]:
    """The distinct texts that are nearest to getting other categories, the nearest first."""
    settings = run.record.settings
    nearest: dict[str, tuple[float, Row]] = {}
    for table in run.parts("labels").tables(["text", "categories", "source", "row", "segment", "scores"]):
        scores = score_matrix(table)
        if settings["closed"]:
            margins = np.diff(np.sort(scores)[:, -2:])[:, 0]
        else:
            margins = np.abs(scores - settings["threshold"]).min(1)
        bar = max(margin for margin, _ in nearest.values()) if len(nearest) == count else np.inf
        rows = np.flatnonzero(margins < bar)
        for margin, row in zip(margins[rows], table.drop_columns("scores").take(rows).to_pylist(), strict=True):
            nearest.setdefault(row["text"], (margin, row))
        nearest = dict(heapq.nsmallest(count, nearest.items(), key=lambda item: item[1][0]))
    return (row | {"categories": "; ".join(row["categories"])} for _, row in nearest.values())


def random(run: FinishedRun, count: int) -> Iterator[Row]:
    """Records drawn at random from those that the findings count, with the model's labels for a person to correct.

    They are in the order of their lots, so the first rows of the sample are a random sample too.
    """
    drawn: list[tuple[float, LabelledRecord]] = []
    with counted_records(run, FindingsOptions.of_run(run.record)) as counted:
        for batch in counted.batches(["text"]):
            lots = batch.lots()
            chosen = lots <= np.sort(lots)[:count][-1]
            drawn += zip(lots[chosen], batch.select(chosen).records(), strict=True)
            drawn = heapq.nsmallest(count, drawn, key=itemgetter(0))
    for _, record in drawn:
        first, mentions = record.segments[0], record.sentiments()
        sentiments = filter(None, map(overall_sentiment, mentions.values()))
        labels = {"categories": "; ".join(mentions), "sentiments": "; ".join(sentiments)}
        yield {"text": record.text, **labels, "source": first["source"], "row": first["row"]}


def pairs(run: FinishedRun) -> Iterator[Row]:
    for row in rows_in_order(run.parts("preferences")):
        row.pop(FINGERPRINT, None)
        yield row | {name: _rounded(row[name]) for name in ("p_a", "p_b", "p_none")}


def ranking(standings: Standings) -> Iterator[Row]:
    for group in standings.groups:
        for place in group:
            row = asdict(place)
            yield row | {name: _rounded(row[name]) for name in ("strength", "low", "high")}


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)
