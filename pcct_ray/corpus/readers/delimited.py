"""Splitting the lines of a CSV or TSV file into cells, whatever its separator and however loosely it is quoted."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from pcct_ray.corpus.cells import is_value
from pcct_ray.corpus.files.sources import CannotCut, ReadOptions

_SEPARATORS = ",\t;|"
_SEPARATOR_HINT = re.compile(r"sep=(.)\n", re.IGNORECASE)
_R_TABLE_TOP = re.compile(r'(?:"\w[^"]*" )+"\w[^"]*"\n|"[^"]*"\n"1" ')  # R's write.table separates by spaces.
_PROBE_LINES = 200
_MAX_TITLE_LINES = 10_000
_MAX_CELL_LENGTH = 1 << 26
# This replaces the backslashes that escape something. It is a lone surrogate, so decoded text cannot contain it.
_ESCAPE = "\ud800"
_ESCAPE_SEQUENCE = re.compile(r'\\([\\"])')
_SURELY_ESCAPED_QUOTE = re.compile(r'\\"[^",\t;|\n]')  # This quote is neither doubled nor at the end of a cell.


def split_rows(
    lines: Iterable[str], options: ReadOptions | None = None, *, is_cut: bool = False
) -> tuple[str, Iterator[list[str]]]:
    """Return the separator, and the cells of each row.

    Args:
        lines: The lines of the file, with their line feeds.
        options: What the user said about the header.
        is_cut: Whether the file goes on after these lines, so that they must not end inside a quoted cell.
    """
    options = options or ReadOptions()
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_LENGTH))
    title_lines = min((options.header_row or 1) - 1, _MAX_TITLE_LINES)
    lines = iter(lines)
    head = list(islice(lines, title_lines + _PROBE_LINES))
    if head and (hint := _SEPARATOR_HINT.fullmatch(head[0])):
        separator = hint[1]
        del head[0]
    else:
        separator = _guess_separator(head[title_lines:])
    skip_spaces = _has_space_after_separator(head[title_lines:], separator)
    if options.no_header and len(_count_widths(head, separator, skip_spaces)) > 1:
        skip_spaces = False
    return separator, _parse(chain(head, lines), separator, skip_spaces, is_cut)


def _guess_separator(head: list[str]) -> str:
    """Return the separator that gives the most rows of one width, and of two that tie, the wider rows."""
    if _R_TABLE_TOP.match("".join(head[:2])):
        return " "
    scores = {}
    for separator in _SEPARATORS:
        widths = _count_widths(head, separator, _has_space_after_separator(head, separator))
        unsplit_rows = widths.pop(1, 0)
        # A separator seen in a minority of the rows is punctuation in a file of one column.
        if widths.total() > unsplit_rows:
            scores[separator] = max((count, width) for width, count in widths.items())
    if scores:
        return max(scores, key=lambda separator: scores[separator])
    # In a lone header such as "Overall, how was it?", the comma is punctuation too. Choosing a tab keeps it whole.
    if _has_space_after_separator(head, ",") and head[0].rstrip().endswith(("?", ".", "!")):
        return "\t"
    return ","


def _count_widths(lines: list[str], separator: str, skip_spaces: bool) -> Counter[int]:
    """Return how many rows have each number of cells."""
    widths = Counter(map(len, _parse(lines, separator, skip_spaces)))
    del widths[0]
    return widths


def _has_space_after_separator(lines: list[str], separator: str) -> bool:
    """Return whether the first line was typed as "id, text", so that the space is part of the separator."""
    first_line = "".join(lines[:1])
    return separator in first_line and first_line.count(separator) == first_line.count(f"{separator} ")


class _LineFeed:
    """Feeds lines to `csv.reader`, and keeps those of the current row so that it can be parsed again."""

    def __init__(self, lines: Iterable[str]) -> None:
        self.unread = iter(lines)
        self.put_back: deque[str] = deque()
        self.row_lines: list[str] = []
        self.backslash_escapes = False

    def __iter__(self) -> Iterator[str]:
        for line in chain(self._take_put_back(), self.unread):
            self.row_lines.append(line)
            yield _ESCAPE_SEQUENCE.sub(_ESCAPE + r"\1", line) if self.backslash_escapes else line

    def _take_put_back(self) -> Iterator[str]:
        while self.put_back:
            yield self.put_back.popleft()

    def rewind(self) -> None:
        """Let the next reader start at the current row."""
        self.put_back.extendleft(reversed(self.row_lines))
        self.row_lines.clear()


def _parse(lines: Iterable[str], separator: str, skip_spaces: bool, is_cut: bool = False) -> Iterator[list[str]]:
    """Yield each row's cells, trying first the quoting (doubled quotes or backslashes) that worked last.

    If neither works, the line has a stray quote. It is split without regard to quotes, so it swallows no later row.
    """
    feed = _LineFeed(lines)
    width = 0
    is_retry = False
    while True:
        reader = csv.reader(feed, delimiter=separator, escapechar=_ESCAPE, skipinitialspace=skip_spaces, strict=True)
        try:
            for row in reader:
                raw_row = "".join(feed.row_lines)
                if '\\"' in raw_row and not is_retry:
                    seems_escaped = raw_row.count('"') % 2 == 1 or _SURELY_ESCAPED_QUOTE.search(raw_row)
                    if len(row) != width or (seems_escaped and not feed.backslash_escapes):
                        raise csv.Error("the other kind of quoting")
                if len(feed.row_lines) > 1 and _are_whole_rows(feed.row_lines, separator, width or len(row)):
                    raise csv.Error("two stray quotes")
                feed.row_lines.clear()
                width = len(row) or width
                is_retry = False
                yield row
            return
        except csv.Error as error:
            if is_cut and str(error) == "unexpected end of data":
                raise CannotCut from None
        # Try the other kind of quoting, or if that has just failed too, go back to the first.
        if is_retry or '\\"' in "".join(feed.row_lines):
            feed.backslash_escapes = not feed.backslash_escapes
            is_retry = not is_retry
        if not is_retry:
            yield _split_literally(feed.row_lines.pop(0), separator, width)
        feed.rewind()


def _split_literally(line: str, separator: str, width: int) -> list[str]:
    """Split a line without regard to quotes. Cells beyond the table's width belong to the text with the stray quote."""
    cells = line.rstrip("\n").split(separator)
    surplus = len(cells) - width
    if surplus > 0 and line.count('"') == 1:
        for start, cell in enumerate(cells[:width]):
            if cell.startswith('"'):
                end = start + surplus + 1
                return [*cells[:start], separator.join(cells[start:end]), *cells[end:]]
    return cells


def _are_whole_rows(lines: list[str], separator: str, width: int) -> bool:
    """Return whether the lines of one quoted cell are each a row of the table, caught between two stray quotes."""
    if width < 2 or separator not in lines[0]:
        return False
    # A space after a separator makes it punctuation, and the text can have any number of those.
    cell_end = "\t" if separator == "\t" else re.escape(separator) + "(?! )"
    rows = [_split_literally(lines[0], separator, width)]
    for line in lines[1:]:
        rows.append(re.split(cell_end, line.rstrip("\n")))
        if len(rows[0]) != width or len(rows[-1]) != width:
            return False
    if separator == "\t":
        return all(row[0].strip() for row in rows[1:])
    if len(rows) == 2 and width == 2:  # The second line could be text with a price, such as "4,50 for a tea".
        return False
    return any(all(map(is_value, column)) for column in zip(*rows, strict=True))
