"""Rows of a CSV or TSV file, whatever its separator and however loosely it is quoted."""

import csv
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from pcct_ray.corpus.cells import is_value
from pcct_ray.corpus.options import ReadOptions
from pcct_ray.corpus.sources import CannotCut

_SEPARATORS = ",\t;|"
_PROBE_LINES = 200
_MOST_SKIPPED = 10_000


def split_rows(
    lines: Iterable[str], options: ReadOptions | None = None, *, is_cut: bool = False
) -> tuple[str, Iterator[list[str]]]:
    """Find the separator, and return it with the rows. `is_cut` says that the file goes on after these lines."""
    options = options or ReadOptions()
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 26))
    above = min((options.header_row or 1) - 1, _MOST_SKIPPED)
    lines = iter(lines)
    head = list(islice(lines, above + _PROBE_LINES))
    hint = "".join(head[:1]).rstrip("\n")
    if len(hint) == 5 and hint.lower().startswith("sep="):
        separator, head = hint[4], head[1:]
    else:
        separator = _likeliest_separator(head[above:])
    spaced = _is_spaced(head[above:], separator)
    if options.no_header and len({len(row) for row in _rows(head, separator, spaced) if row}) > 1:
        spaced = False
    return separator, _rows(chain(head, lines), separator, spaced, is_cut)


def _likeliest_separator(head: list[str]) -> str:
    regularity = {separator: _regularity(head, separator) for separator in _SEPARATORS}
    # In a file of one column, the comma of a header such as "Overall, how was it?" separates nothing.
    if max(regularity.values()) == (0, 0) and _is_spaced(head, ",") and head[0].rstrip().endswith(("?", ".", "!")):
        return "\t"
    return max(regularity, key=regularity.__getitem__)


def _is_spaced(lines: list[str], separator: str) -> bool:
    """In a file typed as "id, text", the space is part of the separator. Anywhere else it is part of the text."""
    return any(0 < line.count(separator) == line.count(f"{separator} ") for line in lines[:1])


def _regularity(head: list[str], separator: str) -> tuple[int, int]:
    """How many rows share the commonest width above one, and that width."""
    widths = [len(row) for row in _rows(head, separator, _is_spaced(head, separator)) if row]
    wide = Counter(width for width in widths if width > 1)
    width, rows = max(wide.items(), key=lambda item: item[::-1], default=(0, 0))
    # A separator seen in a minority of the rows is punctuation in a file of one column.
    return (rows, width) if 2 * wide.total() > len(widths) else (0, 0)


def _rows(lines: Iterable[str], separator: str, spaced: bool, is_cut: bool = False) -> Iterator[list[str]]:
    """Parse strictly. Where a quote is stray, take that one line literally, so that it swallows no later row."""
    lines = iter(lines)
    again: deque[str] = deque()
    taken: list[str] = []
    width = 0

    def feed() -> Iterator[str]:
        while (line := again.popleft() if again else next(lines, None)) is not None:
            taken.append(line)
            yield line

    while True:
        try:
            for row in csv.reader(feed(), delimiter=separator, strict=True, skipinitialspace=spaced):
                if len(taken) > 1 and _are_whole_rows(taken, separator, width or len(row)):
                    raise csv.Error("two stray quotes")
                taken.clear()
                width = len(row) or width
                yield row
            return
        except csv.Error as error:
            if is_cut and str(error) == "unexpected end of data":
                raise CannotCut from None  # The cut lies inside a quoted cell.
            yield _literal_cells(taken[0], separator, width)
            again.extendleft(reversed(taken[1:]))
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
    """Whether the lines of one quoted cell are each a row of the table, caught between two stray quotes."""
    if width < 2:
        return False
    rows = [_literal_cells(lines[0], separator, width)]
    for line in lines[1:]:
        rows.append(line.rstrip("\n").split(separator))
        # A space after a separator makes it punctuation, and the text can have any number of those.
        if separator != "\t":
            rows[-1] = _without_punctuation(rows[-1], separator)
    if any(len(row) != width for row in rows):
        return False
    if separator == "\t":
        return all(row[0].strip() for row in rows[1:])
    has_values = any(all(map(is_value, column)) for column in zip(*rows, strict=True))
    # Two lines of two cells are too little to tell a row from a price, such as "4,50 for a tea".
    return has_values and (len(rows) > 2 or width > 2)


def _without_punctuation(cells: list[str], separator: str) -> list[str]:
    joined = cells[:1]
    for cell in cells[1:]:
        if cell.startswith(" "):
            joined[-1] += separator + cell
        else:
            joined.append(cell)
    return joined
