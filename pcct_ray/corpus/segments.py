"""From records to segments."""

import pyarrow as pa

from pcct_ray.corpus.language import ENGLISH
from pcct_ray.corpus.sentences import Span, sentence_spans
from pcct_ray.corpus.text import COLUMN_BREAK

_FIELDS = pa.schema([("segment", pa.int32()), ("start", pa.int32()), ("end", pa.int32()), ("text", pa.string())])


def segment_spans(text: str, *, split: bool, language: str) -> list[Span]:
    return sentence_spans(text, language) if split and text else [(0, len(text))]


def segment_table(records: pa.Table, *, split: bool, language: str = ENGLISH) -> tuple[pa.Table, dict[str, int]]:
    """Return a row for each segment of the records. A rejected record stays one row, with its `reason`."""
    rows = []
    for owner, text in enumerate(records["text"].fill_null("").to_pylist()):
        for number, (start, end) in enumerate(segment_spans(text, split=split, language=language)):
            rows.append((owner, number, start, end, text[start:end].replace(COLUMN_BREAK, "\n")))
    owners, *columns = zip(*rows, strict=True)
    table = records.drop_columns("text").take(list(owners))
    for position, (field, column) in enumerate(zip(_FIELDS, columns, strict=True), 2):
        table = table.add_column(position, field, pa.array(column, field.type))
    return table, {}
