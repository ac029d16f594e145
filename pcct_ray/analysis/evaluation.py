"""Scoring a finished job against labels that a user has."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, f1_score, precision_recall_fscore_support, recall_score

from pcct_ray.analysis.gold import text_key
from pcct_ray.analysis.records import LabelledRecord, labelled_records
from pcct_ray.corpus.labels.labelled import SENTIMENTS, Labelled
from pcct_ray.errors import PcctError
from pcct_ray.runs.finished import FinishedRun

Prediction = dict[str, list[str]]
"""A text's categories, the surest first, each with the sentiments of its mentions, the surest first."""

_COLUMNS = ["source", "row", "segment", "text", "confidence", "categories", "sentiments"]


def match_gold(run: FinishedRun, gold: Sequence[Labelled]) -> list[tuple[Labelled, Prediction]]:
    """Pair each gold text with the segment that has that text, or else with the record whose segments spell it."""
    wanted = {text_key(row.text) for row in gold}
    segments: dict[str, LabelledRecord] = {}
    records: dict[str, LabelledRecord] = {}
    for record in labelled_records(run, _COLUMNS):
        keys = [text_key(segment["text"]) for segment in record.segments]
        for key, segment in zip(keys, record.segments, strict=True):
            if key in wanted:
                segments.setdefault(key, LabelledRecord([segment]))
        if "".join(keys) in wanted:
            records.setdefault("".join(keys), record)
    found = records | segments
    matched = [row for row in gold if text_key(row.text) in found]
    if not matched:
        raise PcctError(
            f"No gold text is among those labelled in {run.folder}. Label the gold file itself, then evaluate that."
        )
    return [(row, found[text_key(row.text)].sentiments(surest_first=True)) for row in matched]


def scores(pairs: Sequence[tuple[Labelled, Prediction]]) -> dict[str, Any]:
    """Return percentages, overall and under `categories`. A measure that the gold gives no ground for is left out."""
    names = sorted({name for gold, predicted in pairs for name in (*gold.categories, *predicted)})
    true = _indicators([gold.categories for gold, _ in pairs], names)
    found = _indicators([list(predicted) for _, predicted in pairs], names)
    precision, recall, f1, support = precision_recall_fscore_support(true, found, zero_division=0)
    named = list(range(len(names)))

    overall: dict[str, Any] = {}
    firsts = [next(iter(predicted), None) in gold.categories for gold, predicted in pairs if gold.categories]
    if firsts:
        overall["accuracy"] = np.mean(firsts)
    if names:
        overall["micro_f1"] = f1_score(true, found, labels=named, average="micro", zero_division=0)
    if firsts:
        overall["macro_f1"] = f1[named][support[named] > 0].mean()
        overall["recall"] = recall_score(true, found, labels=named, average="micro", zero_division=0)
    if support[-1]:
        overall["none_f1"] = f1[-1]
    overall |= _sentiment_scores(pairs)

    each = {}
    for column, name in enumerate(names):
        measures = {"precision": precision[column], "recall": recall[column], "f1": f1[column]}
        each[name] = {"gold": int(support[column]), **_percentages(measures)}
    return _percentages(overall) | {"categories": each}


def _indicators(rows: list[list[str]], names: list[str]) -> np.ndarray:
    """The last column marks no category. A spare one keeps scikit-learn from taking it for a binary task."""
    columns = {name: column for column, name in enumerate(names)}
    matrix = np.zeros((len(rows), len(names) + 2), int)
    for row, categories in enumerate(rows):
        matrix[row, [columns[name] for name in categories] or -1] = 1
    return matrix


def _sentiment_scores(pairs: Sequence[tuple[Labelled, Prediction]]) -> dict[str, float]:
    """These cover the categories that were found. Accuracy leaves out neutral gold, and macro-F1 counts it."""
    true, found = [], []
    for gold, predicted in pairs:
        for name, sentiment in zip(gold.categories, gold.sentiments, strict=False):
            if predicted.get(name) and sentiment in SENTIMENTS:
                true.append(sentiment)
                found.append(predicted[name][0])
    polar = [sentiment != "neutral" for sentiment in true]
    if not any(polar):
        return {}
    return {
        "sentiment_accuracy": accuracy_score(true, found, sample_weight=polar),
        "sentiment_macro_f1": f1_score(true, found, labels=sorted(set(true)), average="macro"),
    }


def _percentages(shares: dict[str, float]) -> dict[str, Any]:
    return {name: round(100 * float(share), 1) for name, share in shares.items()}
