"""Rows of a CSV or TSV file, whatever its separator and however loosely it is quoted."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from pcct_ray.corpus.cells import is_value
from pcct_ray.corpus.options import ReadOptions
from pcct_ray.corpus.sources import CannotCut

_SEPARATORS = ",\t;|"
_SEPARATOR_HINT = re.compile(r"sep=(.)\n", re.IGNORECASE)
_SEPARATED_BY_SPACES = re.compile(r'(?:"\w[^"]*" )+"\w[^"]*"\n|"[^"]*"\n"1" ')  # The top of R's write.table.
_PROBE_LINES = 200
_MOST_SKIPPED = 10_000
# Decoding never gives half of a surrogate pair, so this marks the backslashes that escape, and no others.
_ESCAPE = "\ud800"
_BACKSLASH = re.compile(r'\\([\\"])')
_ESCAPED = re.compile(r'\\"[^",\t;|\n]')  # This quote is neither doubled nor at the end of a cell.


def split_rows(
    lines: Iterable[str], options: ReadOptions | None = None, *, is_cut: bool = False
) -> tuple[str, Iterator[list[str]]]:
    """Return the separator and the rows. `is_cut` says that the file goes on after these lines."""
    options = options or ReadOptions()
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 26))
    above = min((options.header_row or 1) - 1, _MOST_SKIPPED)
    lines = iter(lines)
    head = list(islice(lines, above + _PROBE_LINES))
    hint = _SEPARATOR_HINT.fullmatch("".join(head[:1]))
    if hint:
        del head[0]
    separator = hint[1] if hint else _likeliest_separator(head[above:])
    spaced = _is_spaced(head[above:], separator)
    if options.no_header and len({len(row) for row in _rows(head, separator, spaced) if row}) > 1:
        spaced = False
    return separator, _rows(chain(head, lines), separator, spaced, is_cut)


def _likeliest_separator(head: list[str]) -> str:
    """Return the separator that gives the most rows of one width, and of two that tie, the wider rows."""
    if _SEPARATED_BY_SPACES.match("".join(head[:2])):
        return " "
    regularity = {}
    for separator in _SEPARATORS:
        widths = [len(row) for row in _rows(head, separator, _is_spaced(head, separator)) if row]
        wide = Counter(width for width in widths if width > 1)
        # A separator seen in a minority of the rows is punctuation in a file of one column.
        if 2 * wide.total() > len(widths):
            regularity[separator] = max((rows, width) for width, rows in wide.items())
    # So is the comma of a header such as "Overall, how was it?".
    if not regularity and _is_spaced(head, ",") and head[0].rstrip().endswith(("?", ".", "!")):
        return "\t"
    return max(regularity, key=regularity.__getitem__, default=",")


def _is_spaced(lines: list[str], separator: str) -> bool:
    """Return whether the file was typed as "id, text", so that the space is part of the separator."""
    return any(0 < line.count(separator) == line.count(f"{separator} ") for line in lines[:1])


def _rows(lines: Iterable[str], separator: str, spaced: bool, is_cut: bool = False) -> Iterator[list[str]]:
    """Parse strictly, with quotes doubled or escaped by a backslash, whichever fitted last.

    Where neither fits, a quote is stray. That one line is taken literally, so that it swallows no later row.
    """
    lines = iter(lines)
    again: deque[str] = deque()
    taken: list[str] = []
    width = 0
    with_escapes = is_retry = False

    def feed() -> Iterator[str]:
        while (line := again.popleft() if again else next(lines, None)) is not None:
            taken.append(line)
            yield _BACKSLASH.sub(_ESCAPE + r"\1", line) if with_escapes else line

    while True:
        reader = csv.reader(feed(), delimiter=separator, escapechar=_ESCAPE, skipinitialspace=spaced, strict=True)
        try:
            for row in reader:
                written = "".join(taken)
                if '\\"' in written and not is_retry:
                    seems_escaped = written.count('"') % 2 or _ESCAPED.search(written)
                    if len(row) != width or (seems_escaped and not with_escapes):
                        raise csv.Error("the other kind of quoting")
                if len(taken) > 1 and _are_whole_rows(taken, separator, width or len(row)):
                    raise csv.Error("two stray quotes")
                taken.clear()
                width = len(row) or width
                is_retry = False
                yield row
            return
        except csv.Error as error:
            if is_cut and str(error) == "unexpected end of data":
                raise CannotCut from None  # The cut lies inside a quoted cell.
            if is_retry or '\\"' in "".join(taken):
                with_escapes, is_retry = not with_escapes, not is_retry
            if not is_retry:
                yield _literal_cells(taken.pop(0), separator, width)
            again.extendleft(reversed(taken))
            taken.clear()


def _literal_cells(line: str, separator: str, width: int) -> list[str]:
    """Split a line without regard to quotes. Cells beyond the table's width belong to the text with the stray quote."""
    cells = line.rstrip("\n").split(separator)
    surplus = len(cells) - width
    opening = next((position for position, cell in enumerate(cells) if cell.startswith('"')), width)
    if surplus > 0 and opening < width and line.count('"') == 1:
        cells[opening : opening + surplus + 1] = [separator.join(cells[opening : opening + surplus + 1])]
    return cells


def _are_whole_rows(lines: list[str], separator: str, width: int) -> bool:
    """Return whether the lines of one quoted cell are each a row of the table, caught between two stray quotes."""
    if width < 2 or any(separator not in line for line in lines):
        return False
    # A space after a separator makes it punctuation, and the text can have any number of those.
    cell_end = "\t" if separator == "\t" else re.escape(separator) + "(?! )"
    rows = [_literal_cells(lines[0], separator, width), *(re.split(cell_end, line.rstrip("\n")) for line in lines[1:])]
    if any(len(row) != width for row in rows):
        return False
    if separator == "\t":
        return all(row[0].strip() for row in rows[1:])
    has_values = any(all(map(is_value, column)) for column in zip(*rows, strict=True))
    # Two lines of two cells are too little to tell a row from a price, such as "4,50 for a tea".
    return has_values and (len(rows) > 2 or width > 2)
