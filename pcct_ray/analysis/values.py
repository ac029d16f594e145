"""The values of a kept column as text, whatever type its file gave them. Each distinct one is parsed only once."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.corpus.cells import as_text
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
_ARABIC_DIGITS = str.maketrans("٠١٢٣٤٥٦٧٨٩", "0123456789")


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
    """Return the text caseless, without accents, and with the digits of ASCII."""
    return unicodedata.normalize("NFC", caseless(text).translate(_UNACCENTED).translate(_ARABIC_DIGITS))


def count_texts(texts: pa.Array) -> dict[str, int]:
    counted = texts.value_counts()
    return dict(zip(counted.field("values").to_pylist(), counted.field("counts").to_pylist(), strict=True))


def count_cells(scan: Scan, column: str, as_texts: Callable[[pa.Array], pa.Array]) -> Cells:
    """Return how many records of each source have each text, which `as_texts` makes of the column."""
    cells: Cells = defaultdict(Counter)
    for table in scan():
        for source, run in _by_source(table["source"], as_texts(table[column])):
            cells[source].update(count_texts(run))
    return cells


def look_up(readings: Readings, sources: pa.Array, texts: pa.Array, missing: np.generic) -> np.ndarray:
    """Return what each record's text means in its source, or `missing`, whose type the result has."""
    parts = []
    for source, run in _by_source(sources, texts):
        known = readings.get(source, {})
        encoded = run.dictionary_encode()
        values = [known.get(text, missing) for text in encoded.dictionary.to_pylist()]
        parts.append(np.array(values, missing.dtype)[encoded.indices])
    return np.concatenate(parts)


def _by_source(sources: pa.Array, texts: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """Yield each run of records that have one source, as that source and their texts."""
    runs = pc.run_end_encode(as_strings(sources))
    for source, (start, end) in zip(runs.values.to_pylist(), pairwise([0, *runs.run_ends.to_pylist()]), strict=True):
        yield source, texts[start:end]


class Missing(NamedTuple):
    """How many of a column's cells have no value. `example` is the first that is unreadable."""

    unreadable: int
    blank: int
    example: str


class Parsed(NamedTuple):
    readings: Readings
    counts: dict[str, Counter[Any]]  # For each source, how many of its records have each value.
    missing: Missing


def check_readable(cells: Cells, readable: Container[str], column: str, refusal: str, *, whole: bool) -> None:
    """Stop if so few cells can be read that this must be the wrong column.

    Args:
        cells: The column's texts.
        readable: Those that have a value.
        column: The column, as labels/ names it.
        refusal: The end of the message, which says what the column should hold.
        whole: Whether these are all its cells. If not, only many cells of which none is readable stop the job.
    """
    read = 0
    unread: Counter[tuple[str, str]] = Counter()
    for source, texts in cells.items():
        for text, count in texts.items():
            if text in readable:
                read += count
            elif text:
                unread[source, text] = count
    if whole:
        is_wrong = read == 0 or read < _LEAST_READABLE * (read + unread.total())
    else:
        is_wrong = read == 0 and unread.total() >= _ENOUGH_TO_JUDGE
    if is_wrong and unread:
        source, example = next(iter(unread))
        raise PcctError(f"{name_column(column, source)} holds values such as {quoted([example])}, {refusal}")
    if is_wrong:
        raise PcctError(f"{name_column(column, next(iter(cells), 'the input'))} holds nothing, {refusal}")


def tally(cells: Cells, readings: Readings) -> Parsed:
    """Count the records that have each value, and those that have none."""
    counts: dict[str, Counter[Any]] = defaultdict(Counter)
    unread: Counter[str] = Counter()
    for source, texts in cells.items():
        for text, count in texts.items():
            if text in readings[source]:
                counts[source][readings[source][text]] += count
            else:
                unread[text] += count
    blank = unread.pop("", 0)
    return Parsed(readings, counts, Missing(unread.total(), blank, example=next(iter(unread), "")))


def name_column(column: str, source: str = "the input") -> str:
    """Return the start of a message about a column."""
    return f"In {source}, the column {quoted([column.removeprefix('input_')])}"
