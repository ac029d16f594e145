"""Cutting one large file into ranges of bytes, or of Parquet row groups, that can be read side by side."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from pcct_ray.corpus.files.sources import MEGABYTE, PROBE_ROWS, ByteRange, CannotCut, Source, explain_read_errors
from pcct_ray.corpus.readers.formats import open_parquet, read_rows
from pcct_ray.corpus.readers.json_records import is_json_lines
from pcct_ray.runs.storage import retried

RANGE_BYTES = 8 * MEGABYTE
_MAX_ROW_SEARCH_BYTES = MEGABYTE // 4
_PREFIX_LINES = 2 * PROBE_ROWS
_MIN_PREFIX_ROWS = 100
_MIN_RANGE_TO_PREFIX_RATIO = 8
_FILLED_LINE = re.compile(rb"\S[^\n]*+\n?")
# A lone quote after a cell's text can only close that cell. The row then ends at a line feed outside quotes.
_CLOSING_QUOTE = re.compile(rb'[^"\s,;|]"(?=[^"])')
_REST_OF_ROW = re.compile(rb'(?:[^"\n]|"[^"]*+")*+\n')


@retried
def cut_into_ranges(source: Source, size: int = RANGE_BYTES) -> list[Source]:
    """Return the source in ranges of about `size` bytes, or by itself if it is small or cannot be cut.

    Each range must go through `align_to_rows` before it is read.
    """
    if source.codec or source.member or source.format == "workbook" or source.location.info.size < 1.5 * size:
        return [source]
    cut = _cut_row_groups if source.format == "parquet" else _cut_bytes
    try:
        with explain_read_errors(source):
            ranges = list(cut(source, size))
    except CannotCut:
        return [source]
    return ranges if len(ranges) > 1 else [source]


def align_to_rows(source: Source) -> Source:
    """Move both ends of a byte range forward to the start of a row. Adjacent ranges arrive at the same boundary."""
    byte_range = source.byte_range
    if byte_range is None:
        return source
    with explain_read_errors(source):
        if byte_range.start > 0:
            byte_range = replace(byte_range, start=_next_row_start(source, byte_range.start))
        if byte_range.end is not None:
            byte_range = replace(byte_range, end=_next_row_start(source, byte_range.end))
    if byte_range.start < byte_range.prefix_bytes or (byte_range.end is not None and byte_range.end < byte_range.start):
        raise CannotCut
    return replace(source, byte_range=byte_range)


def _cut_row_groups(source: Source, size: int) -> Iterator[Source]:
    metadata = open_parquet(source).metadata
    first_group = range_size = 0
    for group in range(metadata.num_row_groups):
        range_size += metadata.row_group(group).total_byte_size
        if range_size >= size or group == metadata.num_row_groups - 1:
            yield replace(source, row_groups=range(first_group, group + 1))
            first_group = group + 1
            range_size = 0


def _cut_bytes(source: Source, size: int) -> Iterator[Source]:
    """Yield a text file's byte ranges, each of which is read after a copy of the file's first rows, the prefix."""
    if not '\n"'.encode(source.options.encoding or "utf-8").endswith(b'\n"'):
        raise CannotCut  # In UTF-16, the byte of a line feed can be half of a letter.
    if source.format == "json" and not is_json_lines(source):
        raise CannotCut
    lines = _FILLED_LINE.finditer(source.location.read_range(0, size))
    prefix_lines = _PREFIX_LINES + (source.options.header_row or 0)
    last_prefix_line = next(islice(lines, prefix_lines, None), None)
    if last_prefix_line is None:
        raise CannotCut
    prefix_bytes = _next_row_start(source, last_prefix_line.start())
    prefix = replace(source, byte_range=ByteRange(0, prefix_bytes))
    prefix_rows = len(list(read_rows(prefix)))
    if prefix_rows < _MIN_PREFIX_ROWS:
        raise CannotCut
    file_size = source.location.info.size
    count = round(file_size / max(size, _MIN_RANGE_TO_PREFIX_RATIO * prefix_bytes))
    for number in range(count):
        start = file_size * number // count
        end = file_size * (number + 1) // count if number + 1 < count else None
        if start == 0:
            yield replace(source, byte_range=ByteRange(0, end))
        else:
            yield replace(source, byte_range=ByteRange(start, end, prefix_bytes, prefix_rows))


def _next_row_start(source: Source, offset: int) -> int:
    """Return where a row starts, soon after `offset`. In a CSV file this is a guess, which its reader checks."""
    window = source.location.read_range(offset, _MAX_ROW_SEARCH_BYTES)
    if source.format == "delimited" and (closing_quote := _CLOSING_QUOTE.search(window)):
        rest_of_row = _REST_OF_ROW.match(window, closing_quote.end())
        if rest_of_row:
            return offset + rest_of_row.end()
    if b"\n" not in window:
        raise CannotCut
    return offset + window.index(b"\n") + 1
