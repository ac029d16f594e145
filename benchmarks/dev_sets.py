"""The development rows of each set, on which settings are chosen.

Four sets have no development file. dev_labels/ has model-labelled rows of their corpora, by position from 0.
"""

import csv
import random
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import harness
from benchmarks.aspects import Task
from pcct_ray.aspects.teachers.interface import MAX_TEXT_LENGTH
from pcct_ray.corpus.text.cleaning import chunk_text
from pcct_ray.corpus.text.segments import segment_spans

CLOSED = ("restaurant", "citysearch", "laptop")
WHOLE_REVIEWS = ("rides", "zomato")
_ZOMATO_NAMES = [
    "bad food",
    "dirty",
    "overpriced",
    "poor packaging",
    "rude staff",
    "slow service",
    "small portions",
    "wrong order",
]
_ROWS = 200
_WHOLE_CORPUS = 1_000_000


@dataclass(frozen=True)
class DevSet:
    names: list[str]
    """In alphabetical order."""
    corpus: list[str]
    records: list[dict[str, Any]]
    """Each has its `text` and its `labels`."""


def load(data: Path, name: str) -> DevSet:
    """Return a set's names, its unlabelled texts, and at most 200 development rows."""
    if name == "rides":
        names = sorted((data.resolve().parent / "cases/rides.categories.txt").read_text().strip().split("\n"))
        with (data / "exports/ride_app_reviews.csv").open(encoding="utf-8", newline="") as file:
            corpus = [row["content"] for row in csv.DictReader(file)]
        records = _model_labelled("rides", corpus)
    elif name == "zomato":
        with (data / "exports/zomato_restaurant_reviews.csv").open(encoding="utf-8", newline="") as file:
            reviews = list(csv.DictReader(file))
        names = _ZOMATO_NAMES
        corpus = [row["Review"] for row in reviews if row["Review"] and row["Rating"] in ("1", "1.5", "2", "2.5")]
        records = _model_labelled("zomato", [row["Review"] for row in reviews])
    else:
        task = Task(data, name)
        names, corpus, records = task.names, task.corpus(), _records(data, name)
    random.Random(0).shuffle(records)
    return DevSet(names, corpus, records[:_ROWS])


def closed_records(data: Path, name: str) -> list[dict[str, Any]]:
    """Return all the development rows of a closed set, for a model that is quick to score."""
    if name == "citysearch":
        return _as_citysearch(closed_records(data, "restaurant"))
    records = _records(data, name)
    if name == "restaurant":
        records += _model_labelled("restaurant_more", harness.corpus_lines(data, name, _WHOLE_CORPUS))
    return records


def sentences(text: str) -> list[str]:
    """Return the text in the pieces that a fit would read."""
    spans = segment_spans(text, split=True, language="en")
    return [piece for start, end in spans for piece in chunk_text(text[start:end], MAX_TEXT_LENGTH)]


def _records(data: Path, name: str) -> list[dict[str, Any]]:
    if name == "laptop":
        return _model_labelled(name, harness.corpus_lines(data, name, _WHOLE_CORPUS))
    if name == "restaurant":
        single = [record for record in _records(data, "restaurant_open") if len(record["labels"]) == 1]
        return single + _model_labelled(name, harness.corpus_lines(data, name, _WHOLE_CORPUS))
    if name == "citysearch":
        return _as_citysearch(_records(data, "restaurant"))
    return harness.records(data / "aspects" / name / "dev.jsonl")


def _as_citysearch(restaurant_records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    renamed = {"food": "food", "service": "staff", "ambience": "ambience"}
    kept = [record for record in restaurant_records if record["labels"][0] in renamed]
    return [record | {"labels": [renamed[record["labels"][0]]]} for record in kept]


def _model_labelled(name: str, corpus: list[str]) -> list[dict[str, Any]]:
    labelled = harness.records(Path(__file__).with_name("dev_labels") / f"{name}.jsonl")
    return [record | {"text": corpus[record["row"]]} for record in labelled]
