"""Finding the records that a person has checked, and comparing the person's labels with the model's."""

from bisect import insort
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.record_batches import text_key
from pcct_ray.analysis.statistics.accuracy import Accuracy, accuracy, checks_to_halve, label_counts, share_right
from pcct_ray.analysis.statistics.rates import Estimate
from pcct_ray.corpus.labels.labelled import SENTIMENTS, Labelled
from pcct_ray.errors import PcctError, quoted

MIN_CHECKS_TO_CORRECT = 100
"""With fewer, the sample's own error is about as large as the model's, or larger."""

_STATED_AS = {"negative": ("negative", "mixed"), "positive": ("positive", "mixed")}


class Measure(NamedTuple):
    """By category and then pooled: how many `labels` were judged, how many were `right`, and their share."""

    labels: np.ndarray
    right: np.ndarray
    estimate: Estimate


@dataclass(frozen=True)
class CheckedSample:
    """The counted records that a person has checked.

    Args:
        positions: Their places among the job's records.
        sure_positions: Those of them that no unchecked record shares its text with.
        measures: The `precision`, the `recall` and, if both sides give any, the `sentiment`.
        checks_to_halve: How many more checked records would halve the overall intervals.
        gold: By position, the person's labels that correct the rates. It is empty if they are too few.
        checks_to_correct: How many more checked records the correction needs.
        unmatched_gold: How many texts of a gold file are no record of the job.
        unmatched_checks: The same for the stored checks.
    """

    positions: list[int]
    sure_positions: list[int]
    measures: dict[str, Measure]
    checks_to_halve: int | None
    gold: dict[int, Labelled]
    checks_to_correct: int
    unmatched_gold: int
    unmatched_checks: int


def checked_sample(
    records: CountedRecords, gold: Sequence[Labelled], checks: Sequence[Labelled], *, has_sentiment: bool
) -> CheckedSample:
    """Match the checked texts with records, and measure the model by them.

    Args:
        records: The job's records.
        gold: The texts of a file. The user asked for them, so they correct the rates however few, or are refused.
        checks: The texts that were checked on the review page, the oldest first. They are never refused.
        has_sentiment: Whether the model gives any.
    """
    if has_sentiment:
        _require_sentiments(gold)
    gold_keys = [text_key(row.text) for row in gold]
    check_keys = [text_key(row.text) for row in checks]
    wanted = Counter(gold_keys) | Counter(check_keys)  # A text that is in both stands for the same record in both.
    candidates = _find_candidates(records, wanted)
    matched_gold = _by_position(gold, gold_keys, candidates)
    matched_checks = _by_position(checks, check_keys, candidates)
    if gold and not matched_gold:
        advice = "Check records with pcct review, or write a sample to check with pcct export --random N."
        raise PcctError(f"No gold text is a whole record of {records.run.folder}. {advice}")

    truths = dict(sorted((matched_checks | matched_gold).items()))
    measures: dict[str, Measure] = {}
    to_halve = None
    if truths:
        overall, measures = _measure(records, truths, has_sentiment)
        to_halve = checks_to_halve(overall)

    sure_positions = []
    for key, count in wanted.items():
        if len(candidates[key]) <= count:
            sure_positions += candidates[key]

    usable = (_since_sentiments(matched_checks) if has_sentiment else matched_checks) | matched_gold
    # With every record checked, the sample has no error of its own.
    needed = 0 if gold else max(min(MIN_CHECKS_TO_CORRECT, len(records)) - len(usable), 0)
    return CheckedSample(
        positions=list(truths),
        sure_positions=sure_positions,
        measures=measures,
        checks_to_halve=to_halve,
        gold={} if needed else usable,
        checks_to_correct=needed,
        unmatched_gold=len(gold) - len(matched_gold),
        unmatched_checks=len(checks) - len(matched_checks),
    )


def true_labels(rows: Sequence[Labelled], names: list[str], sentiment: str | None) -> np.ndarray:
    """Return for a person's labels the matrix that `RecordBatch.having` returns for the model's."""
    matrix = np.zeros((len(rows), len(names) + 1), bool)
    for index, row in enumerate(rows):
        categories = row.categories
        if sentiment:
            pairs = zip(row.categories, row.sentiments, strict=False)
            categories = [name for name, stated in pairs if stated in _STATED_AS[sentiment]]
        matrix[index, :-1] = [name in categories for name in names]
    matrix[:, -1] = matrix.any(1)
    return matrix


def _find_candidates(records: CountedRecords, wanted: Counter[str]) -> dict[str, list[int]]:
    """Return for each text's key the positions of the records that have it: at most one more than are `wanted`.

    Of the records that share a text, a random sample drew those with the lowest random numbers, so those come first.
    """
    if not wanted:
        return {}
    lowest: dict[str, list[tuple[float, int]]] = {key: [] for key in wanted}
    for batch in records.batches(["text"]):
        random_numbers = batch.random_numbers()
        for index, text in enumerate(batch.texts().to_pylist()):
            key = text_key(text)
            if key in wanted:
                insort(lowest[key], (random_numbers[index], int(batch.positions[index])))
                del lowest[key][wanted[key] + 1 :]
    return {key: [position for _, position in pairs] for key, pairs in lowest.items()}


def _by_position(rows: Sequence[Labelled], keys: list[str], candidates: dict[str, list[int]]) -> dict[int, Labelled]:
    """Give each row a record of its own, and leave out those for which there is none."""
    unused = {key: iter(candidates[key]) for key in keys}
    matched = {}
    for row, key in zip(rows, keys, strict=True):
        position = next(unused[key], None)
        if position is not None:
            matched[position] = row
    return matched


def _measure(
    records: CountedRecords, truths: Mapping[int, Labelled], has_sentiment: bool
) -> tuple[Accuracy, dict[str, Measure]]:
    """Compare the model's labels with `truths`, which are in the order of their positions."""
    rows = list(truths.values())
    batches = []
    for batch in records.batches():
        is_checked = np.isin(batch.positions, list(truths))
        if is_checked.any():
            batches.append(batch.select(is_checked))

    def both_sides(sentiment: str | None) -> tuple[np.ndarray, np.ndarray]:
        predicted = np.concatenate([batch.having(sentiment) for batch in batches])
        return predicted[:, :-1], true_labels(rows, records.names, sentiment)[:, :-1]

    predicted, truth = both_sides(None)
    overall = accuracy(predicted, truth)
    shared = predicted & truth
    measures = {
        "precision": Measure(overall.labelled, label_counts(shared), overall.precision),
        "recall": Measure(overall.true, label_counts(shared), overall.recall),
    }
    if has_sentiment:
        judged = shared & np.array(list(map(_has_sentiments, rows)))[:, None]
        right = judged & np.equal(*both_sides("negative")) & np.equal(*both_sides("positive"))
        measures["sentiment"] = Measure(label_counts(judged), label_counts(right), share_right(right, judged))
    return overall, measures


def _has_sentiments(row: Labelled) -> bool:
    return len(row.sentiments) == len(row.categories) and set(row.sentiments) <= {*SENTIMENTS, "mixed"}


def _require_sentiments(gold: Sequence[Labelled]) -> None:
    for row in gold:
        if not _has_sentiments(row):
            raise PcctError(
                f"The gold text {quoted([row.text])} needs a sentiment for each of its categories. In a column named "
                'sentiments, write positive, negative, neutral or mixed for each, joined by ";".'
            )


def _since_sentiments(checks: dict[int, Labelled]) -> dict[int, Labelled]:
    """Return the checks since the last one that lacks a sentiment, as those made for a model of the paper do.

    To leave out only such checks would keep all those that have no category, which are no random sample.
    """
    usable: dict[int, Labelled] = {}
    for position, row in checks.items():
        if _has_sentiments(row):
            usable[position] = row
        else:
            usable.clear()
    return usable
