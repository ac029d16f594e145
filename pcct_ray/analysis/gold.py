"""Finding the records that a person has checked, and counting where the model agrees with them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcct_ray.analysis.records import RecordBatch
from pcct_ray.corpus.labels.labelled import SENTIMENTS, Labelled
from pcct_ray.corpus.text.cleaning import clean_text
from pcct_ray.errors import PcctError, quoted

_FEELINGS = (*SENTIMENTS, "mixed")


class _Match(NamedTuple):
    lot: float
    codes: list[int]
    labelled: np.ndarray


class CheckedRecords:
    """Gold texts, each to be matched with a record that has the same text.

    Args:
        gold: The checked texts.
        names: The job's categories.
        has_sentiment: Whether the rates are of complaints. Otherwise they are of mentions.
    """

    def __init__(self, gold: Sequence[Labelled], names: list[str], *, has_sentiment: bool) -> None:
        self.given = len(gold)
        self._width = len(names) + 1
        self._truths: dict[str, list[np.ndarray]] = {}
        self._matches: dict[str, list[_Match]] = {}
        for row in gold:
            found = _complaints(row) if has_sentiment else row.categories
            truth = np.array([*(name in found for name in names), bool(found)])
            self._truths.setdefault(text_key(row.text), []).append(truth)

    @property
    def matched(self) -> int:
        return sum(map(len, self._matches.values()))

    def add(self, batch: RecordBatch, codes: list[np.ndarray], labelled: np.ndarray) -> None:
        """Note which of these records were checked, with their rows in each table and the model's labels."""
        lots = batch.lots()
        for index, text in enumerate(batch.texts().to_pylist()):
            key = text_key(text)
            if key not in self._truths:
                continue
            matches = self._matches.setdefault(key, [])
            matches.append(_Match(lots[index], [column[index] for column in codes], labelled[index].copy()))
            # Of the records that share a text, those with the lowest lots are the ones that a random export drew.
            matches.sort(key=lambda match: match.lot)
            del matches[len(self._truths[key]) :]

    def confusion(self, table: int, rows: int) -> np.ndarray:
        """Return the number of checked records by a table's row, category, the model's label and the true label."""
        counts = np.zeros((rows, self._width, 2, 2), int)
        for key, matches in self._matches.items():
            for match, truth in zip(matches, self._truths[key], strict=False):
                if match.codes[table] >= 0:
                    counts[match.codes[table], range(self._width), match.labelled.astype(int), truth.astype(int)] += 1
        return counts


def text_key(text: str) -> str:
    """Return what is left of a text without markup and spaces, which splitting and spreadsheets both change."""
    return "".join(clean_text(text).split())


def _complaints(row: Labelled) -> list[str]:
    if len(row.sentiments) != len(row.categories) or not set(row.sentiments) <= set(_FEELINGS):
        raise PcctError(
            f"The gold text {quoted([row.text])} needs a sentiment for each of its categories. In a column named "
            'sentiments, write positive, negative, neutral or mixed for each, joined by ";".'
        )
    pairs = zip(row.categories, row.sentiments, strict=True)
    return [name for name, sentiment in pairs if sentiment in ("negative", "mixed")]
