"""Scoring a finished job against labels that a user has."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, f1_score, precision_recall_fscore_support, recall_score

from pcct_ray.analysis.record_batches import Row, labelled_records, sentiments_by_category, text_key
from pcct_ray.corpus.labels.labelled import SENTIMENTS, Labelled
from pcct_ray.errors import PcctError
from pcct_ray.runs.finished import FinishedRun

Prediction = dict[str, list[str]]
"""A text's categories, the surest first, each with the sentiments of its mentions, the surest first."""

_COLUMNS = ["source", "row", "segment", "text", "confidence", "categories", "sentiments"]


def match_gold(run: FinishedRun, gold: Sequence[Labelled]) -> list[tuple[Labelled, Prediction]]:
    """Pair each gold text with the segment that has that text, or else with the record whose segments spell it."""
    wanted = {text_key(row.text) for row in gold}
    matched_segments: dict[str, list[Row]] = {}
    matched_records: dict[str, list[Row]] = {}
    for segments in labelled_records(run, _COLUMNS):
        whole_key = ""
        for segment in segments:
            key = text_key(segment["text"])
            whole_key += key
            if key in wanted:
                matched_segments.setdefault(key, [segment])
        if whole_key in wanted:
            matched_records.setdefault(whole_key, segments)
    matches = matched_records | matched_segments
    if not matches:
        raise PcctError(
            f"No gold text is among those labelled in {run.folder}. Label the gold file itself, then evaluate that."
        )
    pairs = []
    for row in gold:
        if segments := matches.get(text_key(row.text), []):
            surest_first = sorted(segments, key=lambda segment: -(segment["confidence"] or 0))
            pairs.append((row, sentiments_by_category(surest_first)))
    return pairs


def score_predictions(pairs: Sequence[tuple[Labelled, Prediction]]) -> dict[str, Any]:
    """Return percentages, overall and under `categories`. A measure that the gold gives no ground for is left out."""
    gold_lists = []
    predicted_lists = []
    is_first_right = []
    for gold, prediction in pairs:
        gold_lists.append(gold.categories)
        predicted_lists.append(list(prediction))
        if gold.categories:
            is_first_right.append(next(iter(prediction), None) in gold.categories)
    names = sorted(set().union(*gold_lists, *predicted_lists))
    true = _indicator_matrix(gold_lists, names)
    predicted = _indicator_matrix(predicted_lists, names)
    precision, recall, f1, support = precision_recall_fscore_support(true, predicted, zero_division=0)
    columns = list(range(len(names)))

    overall: dict[str, Any] = {}
    if is_first_right:
        overall["accuracy"] = np.mean(is_first_right)
    if names:
        overall["micro_f1"] = f1_score(true, predicted, labels=columns, average="micro", zero_division=0)
    if is_first_right:
        overall["macro_f1"] = f1[columns][support[columns] > 0].mean()
        overall["recall"] = recall_score(true, predicted, labels=columns, average="micro", zero_division=0)
    if support[-1]:
        overall["none_f1"] = f1[-1]
    overall |= _sentiment_scores(pairs)

    by_category = {}
    for column, name in enumerate(names):
        measures = {"precision": precision[column], "recall": recall[column], "f1": f1[column]}
        by_category[name] = {"gold": int(support[column]), **_percentages(measures)}
    return _percentages(overall) | {"categories": by_category}


def _indicator_matrix(category_lists: list[list[str]], names: list[str]) -> np.ndarray:
    """Return a matrix of texts by categories, whose last column marks a text with no category."""
    matrix = np.zeros((len(category_lists), len(names) + 2), int)  # A spare column keeps the task from looking binary.
    for row, categories in enumerate(category_lists):
        for name in categories:
            matrix[row, names.index(name)] = 1
        matrix[row, -1] = not categories
    return matrix


def _sentiment_scores(pairs: Sequence[tuple[Labelled, Prediction]]) -> dict[str, float]:
    """Score the sentiments of the categories that were found. Accuracy leaves out neutral gold, unlike macro-F1."""
    true = []
    predicted = []
    for gold, prediction in pairs:
        for name, sentiment in zip(gold.categories, gold.sentiments, strict=False):
            if prediction.get(name) and sentiment in SENTIMENTS:
                true.append(sentiment)
                predicted.append(prediction[name][0])
    is_polar = ~np.isin(true, "neutral")
    if not is_polar.any():
        return {}
    return {
        "sentiment_accuracy": accuracy_score(true, predicted, sample_weight=is_polar),
        "sentiment_macro_f1": f1_score(true, predicted, labels=sorted(set(true)), average="macro"),
    }


def _percentages(shares: dict[str, float]) -> dict[str, Any]:
    return {name: round(100 * float(share), 1) for name, share in shares.items()}
