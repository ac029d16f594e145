"""What the segments say of each category: their counts, the best to quote, and the categories that are confused."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.quotes import TELLING, BestQuotes
from pcct_ray.analysis.records import Mentions, category_names, mentions_in
from pcct_ray.corpus.labels.labelled import SENTIMENTS
from pcct_ray.corpus.text.masking import Mask, masked
from pcct_ray.errors import quoted
from pcct_ray.runs.finished import FinishedRun

_SENTENCES = 5
_CONTENDS, _CONFUSED = 0.35, 0.4
_FEELINGS = (*SENTIMENTS, None)
_READ = ("text", "category", "confidence", "categories", "sentiments", "scores", "sentiment_scores")


class Digest:
    """Counts and example sentences, gathered a part at a time."""

    def __init__(self, names: list[str], mask: Mask) -> None:
        self.names = names
        self.segments = self.no_category = 0
        self.categories: dict[str, Counter[str]] = {name: Counter(segments=0) for name in names}
        """By name: its `segments`, and how many of them have each sentiment."""
        self._kinds = list(product(names, _FEELINGS))
        self._typical: dict[tuple[str, str | None], BestQuotes] = defaultdict(lambda: BestQuotes(_SENTENCES, mask))
        self.complaints = {name: BestQuotes(_SENTENCES, mask) for name in names}
        self._together = np.zeros((len(names), len(names)))

    def add(self, table: pa.Table) -> None:
        found, scores = mentions_in(table, self.names), score_matrix(table)
        kinds = found.categories * len(_FEELINGS) + found.sentiments % len(_FEELINGS)  # Indices into self._kinds.
        for kind, count in zip(*np.unique(kinds, return_counts=True), strict=True):
            name, feeling = self._kinds[kind]
            self.categories[name].update(dict.fromkeys(filter(None, ["segments", feeling]), int(count)))
        self._add_sentences(table, found, kinds, scores)
        contending = (scores >= _CONTENDS).astype(np.float32)
        self._together += contending.T @ contending
        self.segments += len(table)
        self.no_category += table["category"].null_count

    def typical(self, name: str) -> list[str]:
        """The surest sentences of each sentiment, in proportion to the category's split."""
        tally = self.categories[name]
        turns = [
            (tally[feeling or "segments"] / (2 * place + 1), text)
            for feeling in _FEELINGS
            for place, text in enumerate(self._typical[name, feeling].texts)
        ]
        return [text for _, text in sorted(turns, key=lambda turn: -turn[0])[:_SENTENCES]]

    def confusions(self) -> Iterator[str]:
        """Warnings about the pairs of categories that go to much the same segments."""
        alone = self._together.diagonal()
        overlap = np.triu(self._together / (alone[:, None] + alone - self._together).clip(1), 1) * (
            self._together >= 10
        )
        for index in np.argsort(-overlap, axis=None)[: min(5, np.count_nonzero(overlap >= _CONFUSED))]:
            pair = [self.names[side] for side in np.unravel_index(index, overlap.shape)]
            yield (
                f"{quoted(pair)} are often confused: {overlap.flat[index]:.0%} of the segments that fit either "
                "fit both. Merge them, or describe how they differ."
            )

    def _add_sentences(self, table: pa.Table, found: Mentions, kinds: np.ndarray, scores: np.ndarray) -> None:
        texts, lengths = table["text"], pc.utf8_length(table["text"]).to_numpy()
        awkward = (lengths < TELLING[0]) | (lengths > TELLING[1])
        mixed = pc.list_value_length(table["categories"]).to_numpy() > 1
        merit = table["confidence"].fill_null(0).to_numpy() - 0.3 * (awkward | mixed)
        is_first = np.diff(found.rows, prepend=-1) > 0
        first_rows, first_kinds = found.rows[is_first], kinds[is_first]
        for kind in np.unique(first_kinds):
            typical, rows = self._typical[self._kinds[kind]], first_rows[first_kinds == kind]
            better = rows[merit[rows] > typical.bar]
            for row in better[np.argsort(-merit[better], kind="stable")[: 4 * _SENTENCES]]:
                typical.offer(merit[row], texts[row].as_py())
        for name, row, sharpness in _sharpest_complaints(table, found, scores):
            if sharpness > self.complaints[name].bar:
                self.complaints[name].offer(sharpness - 0.3 * (awkward[row] | mixed[row]), texts[row].as_py())


def _sharpest_complaints(table: pa.Table, found: Mentions, scores: np.ndarray) -> Iterator[tuple[str, int, float]]:
    """Yield each category's rows that are surest to be both about it and against it, with that sureness."""
    if table["sentiments"].null_count:
        return
    if noted := (table.schema.metadata or {}).get(b"pcct.complaints"):  # Where the first release kept them.
        for name, rows in json.loads(noted).items():
            yield from ((name, row, sharpness) for row, sharpness in rows)
        return
    rows, columns, feelings = found
    if "sentiment_scores" in table.column_names and not table["sentiment_scores"].null_count:
        negative = pc.struct_field(pc.list_flatten(table["sentiment_scores"]), "negative").to_numpy()
    else:
        negative = (feelings == SENTIMENTS.index("negative")).astype(float)
    for column, field in enumerate(table["scores"].type):
        against = np.flatnonzero((columns == column) & (negative > 0.5))
        sharpness = negative[against] ** 4 * scores[rows[against], column]
        for index in np.argsort(-sharpness, kind="stable")[: 2 * _SENTENCES]:
            yield field.name, int(rows[against[index]]), float(sharpness[index])


def digest_labels(run: FinishedRun, mask: Mask = masked) -> Digest:
    """Return the digest of every segment in labels/."""
    digest = Digest(category_names(run), mask)
    for table in run.parts("labels").prefetched(_columns(run)):
        digest.add(table)
    return digest


def digest_counted(records: CountedRecords, mask: Mask) -> Digest:
    """Return the digest of the records that the findings count."""
    digest = Digest(records.names, mask)
    for batch in records.batches(_columns(records.run)):
        digest.add(batch.segments.replace_schema_metadata())  # What a part notes of its rows is not true of a batch.
    return digest


def _columns(run: FinishedRun) -> list[str]:
    return [name for name in run.parts("labels").schema().names if name in _READ]


def score_matrix(table: pa.Table) -> np.ndarray:
    return np.stack([column.to_numpy() for column in table["scores"].flatten()], axis=1)
