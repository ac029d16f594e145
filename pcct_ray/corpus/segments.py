"""From records to segments."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

import pyarrow as pa
import sentencex

from pcct_ray.corpus.records import Record

KEY_FIELDS = [("source", pa.string()), ("row", pa.int64())]
SEGMENT_FIELDS = [("segment", pa.int32()), ("start", pa.int32()), ("end", pa.int32()), ("text", pa.string())]
REJECTED = pa.schema([*KEY_FIELDS, ("reason", pa.string())])

# A line break ends a sentence unless the next line carries on in lower case, as wrapped text does.
_BREAK = re.compile(r"(?:\r\n|[\n\r\u2028\u2029])(?![a-z])|(?i:<br\s*/?>|</?p>)")


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Offsets of the sentences, in order. Text that is not blank has at least one."""
    spans: list[tuple[int, int]] = []
    edges = [0, *(edge for match in _BREAK.finditer(text) for edge in match.span()), len(text)]
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        # Only the starts are used, so no character can fall between two sentences.
        starts = [start + found["start_index"] for found in sentencex.get_sentence_boundaries("en", text[start:end])]
        cuts = [start, *starts[1:], end]
        for span in (trimmed(text, left, right) for left, right in pairwise(cuts)):
            if span[0] == span[1]:
                continue
            if spans and not any(map(str.isalpha, text[span[0] : span[1]])):
                spans[-1] = (spans[-1][0], span[1])  # A smiley or "4/5" belongs to the sentence before it.
            else:
                spans.append(span)
    return spans or [trimmed(text, 0, len(text))]


def trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    piece = text[start:end]
    start += len(piece) - len(piece.lstrip())
    return start, start + len(piece.strip())


def segment_table(records: Iterable[Record], kept: pa.Schema, *, split: bool) -> pa.Table:
    """One row a segment, and one row with a `reason` for each record that gives none."""
    carried = [column.with_name(f"input_{column.name}") for column in kept]
    schema = pa.schema([*KEY_FIELDS, *SEGMENT_FIELDS, *carried, ("reason", pa.string())])
    return pa.Table.from_pylist([row for record in records for row in _rows(record, split)], schema)


def _rows(record: Record, split: bool) -> Iterator[dict[str, object]]:
    key = {"source": record.source, "row": record.row}
    if reason := record.rejection:
        yield key | {"reason": reason}
        return
    assert record.text is not None
    carried = {f"input_{name}": value for name, value in record.kept.items()}
    for number, (start, end) in enumerate(sentence_spans(record.text) if split else [(0, len(record.text))]):
        yield key | carried | {"segment": number, "start": start, "end": end, "text": record.text[start:end]}
