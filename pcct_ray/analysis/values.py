"""The values of a kept column as text, whatever type its file gave them. Each distinct one is parsed only once."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.corpus.records import as_text
from pcct_ray.errors import PcctError, quoted

Scan = Callable[[], Iterable[pa.Table]]
"""Starts a new pass over a table that has a row for each record, with its `source`."""
Cells = dict[str, Counter[str]]
"""For each source, how many of its records have each text in one column."""
Readings = dict[str, dict[str, Any]]
"""For each source, what each of its readable texts means."""

# A column in which fewer of the filled cells can be read is taken to be the wrong column.
_LEAST_READABLE = 0.2
_ENOUGH_TO_JUDGE = 1000
# Dashes and apostrophes become those of ASCII, and zero-width characters go.
_PLAIN = str.maketrans("\u2010\u2013\u2014\u2212\u2019", "----'", "\u200b\u200c\u200d\u200e\u200f\ufe0f\ufeff")
_UNACCENTED = dict.fromkeys(range(0x300, 0x370)) | {ord("\u0131"): "i"}


def as_strings(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return the values as trimmed text. A missing one is empty."""
    try:
        texts = column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        texts = pa.array([as_text(value) for value in column.to_pylist()], pa.string())
    if pa.types.is_floating(column.type):
        texts = pc.if_else(pc.is_nan(column), "", texts)
    texts = pc.utf8_trim_whitespace(texts.fill_null(""))
    return texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts


def caseless(text: str) -> str:
    """Return the text in lower case, with single spaces, and with one form of each character."""
    return " ".join(unicodedata.normalize("NFKD", text).casefold().translate(_PLAIN).split())


def folded(text: str) -> str:
    """Return the text caseless, and without accents."""
    return unicodedata.normalize("NFC", caseless(text).translate(_UNACCENTED))


def count_texts(texts: pa.Array) -> dict[str, int]:
    counted = texts.value_counts()
    return dict(zip(counted.field("values").to_pylist(), counted.field("counts").to_pylist(), strict=True))


def count_cells(scan: Scan, column: str, as_texts: Callable[[pa.Array], pa.Array]) -> Cells:
    cells: Cells = defaultdict(Counter)
    for table in scan():
        for source, run in _by_source(table["source"], as_texts(table[column])):
            cells[source].update(count_texts(run))
    return cells


def look_up(readings: Readings, sources: pa.Array, texts: pa.Array, missing: np.generic) -> np.ndarray:
    """Return what each record's text means in its source, or `missing`, whose type the result has."""
    parts = []
    for source, run in _by_source(sources, texts):
        known, encoded = readings.get(source, {}), run.dictionary_encode()
        values = [known.get(text, missing) for text in encoded.dictionary.to_pylist()]
        parts.append(np.array(values, missing.dtype)[encoded.indices])
    return np.concatenate(parts)


def _by_source(sources: pa.Array, texts: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    runs = pc.run_end_encode(as_strings(sources))
    for source, (start, end) in zip(runs.values.to_pylist(), pairwise([0, *runs.run_ends.to_pylist()]), strict=True):
        yield source, texts[start:end]


class Legibility(NamedTuple):
    """How many of a column's cells could not be read, and how many are blank. `example` is the first of the former."""

    unreadable: int
    blank: int
    example: str


class Parsed(NamedTuple):
    readings: Readings
    counts: dict[str, Counter[Any]]  # For each source, how many of its records have each value.
    legibility: Legibility


def tally_readings(cells: Cells, readings: Readings, column: str, refusal: str, *, whole: bool) -> Parsed:
    """Count what was read, and stop if this must be the wrong column. `whole` says that these are all its cells."""
    counts: dict[str, Counter[Any]] = defaultdict(Counter)
    unread: Counter[tuple[str, str]] = Counter()
    for source, texts in cells.items():
        for text, count in texts.items():
            if text in readings[source]:
                counts[source][readings[source][text]] += count
            elif text:
                unread[source, text] = count
    read = sum(values.total() for values in counts.values())
    source, example = next(iter(unread), (next(iter(cells), "the input"), ""))
    too_few = not read or read < _LEAST_READABLE * (read + unread.total())
    if too_few and (whole or (not read and unread.total() >= _ENOUGH_TO_JUDGE)):
        content = f"values such as {quoted([example])}" if example else "nothing"
        raise PcctError(f"{describe_column(column, source)} holds {content}, {refusal}")
    blank = sum(texts[""] for texts in cells.values())
    return Parsed(readings, counts, Legibility(unread.total(), blank, example))


def describe_column(column: str, source: str) -> str:
    return f"In {source}, the column {quoted([column.removeprefix('input_')])}"
