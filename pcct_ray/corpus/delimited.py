"""Rows of a CSV or TSV file, whatever its separator and however loosely it is quoted."""

import csv
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

_SEPARATORS = ",\t;|"
_PROBE_LINES = 200


def split_rows(lines: Iterable[str]) -> tuple[str, Iterator[list[str]]]:
    """The separator, and the rows."""
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 26))
    lines = iter(lines)
    head = list(islice(lines, _PROBE_LINES))
    if head and len(hint := head[0].rstrip("\n")) == 5 and hint.lower().startswith("sep="):
        return hint[4], _rows(chain(head[1:], lines), hint[4])
    separator = max(_SEPARATORS, key=lambda candidate: _regularity(head, candidate))
    return separator, _rows(chain(head, lines), separator)


def _regularity(head: list[str], separator: str) -> tuple[int, int]:
    """How many rows share the commonest width above one, and that width."""
    widths = [len(row) for row in _rows(head, separator) if row]
    wide = Counter(width for width in widths if width > 1)
    width, rows = max(wide.items(), key=lambda item: item[::-1], default=(0, 0))
    # A separator seen in a minority of the rows is punctuation in a file of one column.
    return (rows, width) if 2 * wide.total() > len(widths) else (0, 0)


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Parse strictly. Where a quote is stray, take that one line literally, so that it swallows no later row."""
    lines = iter(lines)
    again: deque[str] = deque()
    taken: list[str] = []
    again.extend(islice(lines, 1))
    # In a file typed as "id, text", the space is part of the separator. Anywhere else it is part of the text.
    spaced = any(0 < line.count(separator) == line.count(f"{separator} ") for line in again)

    def feed() -> Iterator[str]:
        while (line := again.popleft() if again else next(lines, None)) is not None:
            taken.append(line)
            yield line

    while True:
        try:
            for row in csv.reader(feed(), delimiter=separator, strict=True, skipinitialspace=spaced):
                taken.clear()
                yield row
            return
        except csv.Error:
            yield taken[0].rstrip("\n").split(separator)
            again.extendleft(reversed(taken[1:]))
            taken.clear()
