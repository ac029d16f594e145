"""Scoring a finished job against labels that a user has."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pcct_ray.corpus.labelled import Labelled
from pcct_ray.corpus.text import readable
from pcct_ray.errors import PcctError
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.storage import Location


@dataclass(frozen=True)
class Prediction:
    categories: list[str]
    sentiments: list[str]


def match_gold(labels: Location, gold: Sequence[Labelled]) -> list[tuple[Labelled, Prediction]]:
    """Pair each gold text with the segment that has that text, or else with the record whose segments spell it."""
    wanted = {_key(row.text) for row in gold}
    segments: dict[str, Prediction] = {}
    records: dict[tuple[str, int], list[dict[str, Any]]] = {}
    columns = ["source", "row", "segment", "text", "confidence", "categories", "sentiments"]
    # A record's segments can lie in several files, so a first pass finds the records that might be wanted.
    for row in _rows(labels, columns):
        key = _key(row["text"])
        if key in wanted:
            segments.setdefault(key, _merged([row]))
    openings = {key[:length] for key in wanted - segments.keys() for length in range(1, min(len(key), 40) + 1)}
    if openings:
        for row in _rows(labels, columns):
            if row["segment"] == 0 and _key(row["text"])[:40] in openings:
                records[row["source"], row["row"]] = []
        for row in _rows(labels, columns):
            records.get((row["source"], row["row"]), []).append(row)
    for rows in records.values():
        rows.sort(key=lambda row: row["segment"])
        segments.setdefault("".join(_key(row["text"]) for row in rows), _merged(rows))
    pairs = [(row, segments[key]) for row in gold if (key := _key(row.text)) in segments]
    if not pairs:
        raise PcctError(
            f"No gold text is among those labelled in {labels}. Label the gold file itself, then evaluate that."
        )
    return pairs


def scores(pairs: Sequence[tuple[Labelled, Prediction]]) -> dict[str, Any]:
    """Percentages. A measure that the gold gives no ground for is left out."""
    true, found, hits = Counter[str | None](), Counter[str | None](), Counter[str | None]()
    right, agreed = [], []
    for gold, predicted in pairs:
        expected: set[str | None] = {*gold.categories} or {None}
        given: set[str | None] = {*predicted.categories} or {None}
        true.update(expected)
        found.update(given)
        hits.update(expected & given)
        if gold.categories:
            right.append(bool(predicted.categories) and predicted.categories[0] in gold.categories)
        felt = dict(zip(predicted.categories, predicted.sentiments, strict=False))
        wanted = zip(gold.categories, gold.sentiments, strict=False)
        agreed += [felt[name] == value for name, value in wanted if name in felt and value in ("positive", "negative")]
    names = sorted(name for name in true | found if name is not None)
    each = {
        name: {
            "gold": true[name],
            "precision": _percent(hits[name], found[name]),
            "recall": _percent(hits[name], true[name]),
            "f1": _percent(2 * hits[name], true[name] + found[name]),
        }
        for name in names
    }
    present = [each[name]["f1"] for name in names if true[name]]
    overall = {
        "accuracy": (sum(right), len(right)),
        "micro_f1": (2 * sum(hits[name] for name in names), sum(true[name] + found[name] for name in names)),
        "macro_f1": (sum(present) / 100, len(present)),
        "none_f1": (2 * hits[None], true[None] and true[None] + found[None]),
        "sentiment_accuracy": (sum(agreed), len(agreed)),
    }
    return {name: _percent(*ratio) for name, ratio in overall.items() if ratio[1]} | {"categories": each}


def _rows(labels: Location, columns: list[str]) -> Iterator[dict[str, Any]]:
    return (row for table in Parts.found_in(labels).tables(columns) for row in table.to_pylist())


def _key(text: str) -> str:
    return "".join(readable(text).split())


def _merged(rows: list[dict[str, Any]]) -> Prediction:
    """Every category of any of the segments, with the most confident segment's first."""
    felt: dict[str, str] = {}
    for row in sorted(rows, key=lambda row: -(row["confidence"] or 0)):
        for position, name in enumerate(row["categories"]):
            felt.setdefault(name, row["sentiments"][position] if row["sentiments"] else "")
    return Prediction(list(felt), list(felt.values()) if all(felt.values()) else [])


def _percent(part: float, whole: float) -> float:
    return round(100 * part / whole, 1) if whole else 0.0
