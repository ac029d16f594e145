"""From records to segments."""

import re
from itertools import pairwise

import pyarrow as pa
import sentencex

_FIELDS = pa.schema([("segment", pa.int32()), ("start", pa.int32()), ("end", pa.int32()), ("text", pa.string())])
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


def segment_table(records: pa.Table, *, split: bool) -> tuple[pa.Table, dict[str, int]]:
    """From a table of records, one row a segment. A rejected record stays one row, with its `reason`."""
    rows = [
        (owner, number, start, end, (text or "")[start:end])
        for owner, text in enumerate(records["text"].to_pylist())
        for number, (start, end) in enumerate(sentence_spans(text) if split and text else [(0, len(text or ""))])
    ]
    owners, *columns = zip(*rows, strict=True)
    table = records.drop_columns("text").take(list(owners))
    for position, (field, column) in enumerate(zip(_FIELDS, columns, strict=True), 2):
        table = table.add_column(position, field, pa.array(column, field.type))
    return table, {}
