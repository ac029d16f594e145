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
CellCounts = dict[str, Counter[str]]
"""For each source, how many of its records have each text in one column."""
ParsedTexts = dict[str, dict[str, Any]]
"""For each source, the value of each of its readable texts."""

_MIN_READABLE_SHARE = 0.2
_MIN_CELLS_TO_REFUSE_EARLY = 1000
# Dashes and apostrophes become those of ASCII, and zero-width characters go.
_ASCII_PUNCTUATION = str.maketrans(
    "\u2010\u2013\u2014\u2212\u2019", "----'", "\u200b\u200c\u200d\u200e\u200f\ufe0f\ufeff"
)
_UNACCENTED = dict.fromkeys(range(0x300, 0x370)) | {ord("\u0131"): "i"}
_ARABIC_DIGITS = str.maketrans("٠١٢٣٤٥٦٧٨٩", "0123456789")


class Missing(NamedTuple):
    """How many of a column's cells have no value. `example` is the first that is unreadable."""

    unreadable: int
    blank: int
    example: str


class ParsedColumn(NamedTuple):
    """A column's values. `counts` has, for each source, how many of its records have each value."""

    texts: ParsedTexts
    counts: dict[str, Counter[Any]]
    missing: Missing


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
    return " ".join(unicodedata.normalize("NFKD", text).casefold().translate(_ASCII_PUNCTUATION).split())


def folded(text: str) -> str:
    """Return the text caseless, without accents, and with the digits of ASCII."""
    return unicodedata.normalize("NFC", caseless(text).translate(_UNACCENTED).translate(_ARABIC_DIGITS))


def count_texts(texts: pa.Array) -> dict[str, int]:
    counts = texts.value_counts()
    return dict(zip(counts.field("values").to_pylist(), counts.field("counts").to_pylist(), strict=True))


def count_cells(scan: Scan, column: str, as_texts: Callable[[pa.Array], pa.Array]) -> CellCounts:
    """Return how many records of each source have each text, which `as_texts` makes of the column."""
    cells: CellCounts = defaultdict(Counter)
    for table in scan():
        for source, texts in _split_by_source(table["source"], as_texts(table[column])):
            cells[source].update(count_texts(texts))
    return cells


def check_readable(cells: CellCounts, readable: Container[str], column: str, refusal: str, *, whole: bool) -> None:
    """Stop if so few cells can be read that this must be the wrong column.

    Args:
        cells: The column's texts.
        readable: Those that have a value.
        column: The column, as labels/ names it.
        refusal: The end of the message, which says what the column should hold.
        whole: Whether these are all its cells. If not, only many cells of which none is readable stop the job.
    """
    readable_count = 0
    unreadable: Counter[tuple[str, str]] = Counter()
    for source, counts in cells.items():
        for text, count in counts.items():
            if text in readable:
                readable_count += count
            elif text:
                unreadable[source, text] = count
    if whole:
        is_wrong = not readable_count or readable_count < _MIN_READABLE_SHARE * (readable_count + unreadable.total())
    else:
        is_wrong = not readable_count and unreadable.total() >= _MIN_CELLS_TO_REFUSE_EARLY
    if is_wrong and unreadable:
        source, example = next(iter(unreadable))
        raise column_error(column, f"holds values such as {quoted([example])}, {refusal}", source)
    if is_wrong:
        raise column_error(column, f"holds nothing, {refusal}", next(iter(cells), "the input"))


def count_values(cells: CellCounts, parsed: ParsedTexts) -> ParsedColumn:
    """Count the records that have each value, and those that have none."""
    value_counts: dict[str, Counter[Any]] = defaultdict(Counter)
    unreadable: Counter[str] = Counter()
    for source, counts in cells.items():
        for text, count in counts.items():
            if text in parsed[source]:
                value_counts[source][parsed[source][text]] += count
            else:
                unreadable[text] += count
    blank = unreadable.pop("", 0)
    return ParsedColumn(parsed, value_counts, Missing(unreadable.total(), blank, example=next(iter(unreadable), "")))


def values_of(texts: pa.Array, sources: pa.Array, parsed: ParsedTexts, missing: np.generic) -> np.ndarray:
    """Return the value that each record's text has in its source, or `missing`, whose type the result has."""
    pieces = []
    for source, own_texts in _split_by_source(sources, texts):
        value_by_text = parsed.get(source, {})
        encoded = own_texts.dictionary_encode()
        values = [value_by_text.get(text, missing) for text in encoded.dictionary.to_pylist()]
        pieces.append(np.array(values, missing.dtype)[encoded.indices])
    return np.concatenate(pieces)


def column_error(column: str, problem: str, source: str = "the input") -> PcctError:
    return PcctError(f"In {source}, the column {quoted([column.removeprefix('input_')])} {problem}")


def _split_by_source(sources: pa.Array, texts: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """Yield each run of records that have one source, as that source and their texts."""
    runs = pc.run_end_encode(as_strings(sources))
    bounds = pairwise([0, *runs.run_ends.to_pylist()])
    for source, (start, end) in zip(runs.values.to_pylist(), bounds, strict=True):
        yield source, texts[start:end]
