"""Cutting one large file into stretches that can be read side by side.

A stretch of text is read behind a copy of the file's top, so that its header, separator and nesting come out as they
would for the whole file. The top's own rows are then skipped.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from pcct_ray.corpus.decoding import reading
from pcct_ray.corpus.formats import parquet_file, read_rows
from pcct_ray.corpus.nested import is_json_lines
from pcct_ray.corpus.sources import PROBE_ROWS, CannotCut, Source, Stretch
from pcct_ray.runs.retries import retried

STRETCH_BYTES = 8 << 20
_WINDOW = 1 << 18
_TOP_LINES = 2 * PROBE_ROWS
_FEWEST_TOP_ROWS = 100
_FILLED_LINE = re.compile(rb"\S[^\n]*+\n?")
# A lone quote after a cell's text can only close that cell. The row then ends at a line feed outside quotes.
_CLOSING_QUOTE = re.compile(rb'[^"\s,;|]"(?=[^"])')
_REST_OF_ROW = re.compile(rb'(?:[^"\n]|"[^"]*+")*+\n')


@retried
def stretches(source: Source, size: int = STRETCH_BYTES) -> list[Source]:
    """Return the source in stretches of about `size` bytes, or by itself if it is small or cannot be cut.

    Each must be `aligned` before it is read.
    """
    if source.codec or source.member or source.format == "workbook" or source.location.info.size < 1.5 * size:
        return [source]
    try:
        with reading(source):
            found = list(_row_groups(source, size) if source.format == "parquet" else _byte_ranges(source, size))
    except CannotCut:
        return [source]
    return [replace(source, stretch=stretch) for stretch in found] if len(found) > 1 else [source]


def aligned(source: Source) -> Source:
    """Move both ends of a stretch of bytes on to the start of a row. Its neighbours find the same places."""
    stretch = source.stretch
    if stretch is None or source.format == "parquet":
        return source
    with reading(source):
        start = stretch.start and _row_start(source, stretch.start)
        end = stretch.end and _row_start(source, stretch.end)
    if start < stretch.top or (end is not None and end < start):
        raise CannotCut
    return replace(source, stretch=replace(stretch, start=start, end=end))


def _row_groups(source: Source, size: int) -> Iterator[Stretch]:
    metadata = parquet_file(source).metadata
    start = held = 0
    for group in range(metadata.num_row_groups):
        held += metadata.row_group(group).total_byte_size
        if held >= size or group == metadata.num_row_groups - 1:
            yield Stretch(start, group + 1)
            start, held = group + 1, 0


def _byte_ranges(source: Source, size: int) -> Iterator[Stretch]:
    if not '\n"'.encode(source.options.encoding or "utf-8").endswith(b'\n"'):
        raise CannotCut  # In UTF-16, the byte of a line feed can be half of a letter.
    if source.format == "json" and not is_json_lines(source):
        raise CannotCut
    lines = _FILLED_LINE.finditer(source.location.read_range(0, size))
    last = next(islice(lines, _TOP_LINES + (source.options.header_row or 0), None), None)
    if last is None:
        raise CannotCut
    top = _row_start(source, last.start())
    top_rows = sum(1 for _ in read_rows(replace(source, stretch=Stretch(0, top))))
    if top_rows < _FEWEST_TOP_ROWS:
        raise CannotCut
    total = source.location.info.size
    count = round(total / max(size, 8 * top))
    cuts = [total * number // count for number in range(1, count)]
    for start, end in zip([0, *cuts], [*cuts, None], strict=True):
        yield Stretch(start, end, top, top_rows) if start else Stretch(0, end)


def _row_start(source: Source, offset: int) -> int:
    """Return where a row starts, soon after `offset`. In a CSV file this is a guess, which its reader checks."""
    window = source.location.read_range(offset, _WINDOW)
    closing = _CLOSING_QUOTE.search(window) if source.format == "delimited" else None
    rest = closing and _REST_OF_ROW.match(window, closing.end())
    length = rest.end() if rest else window.find(b"\n") + 1
    if not length:
        raise CannotCut
    return offset + length
