"""Finding the header of a table, below its titles and above its records."""

from collections import Counter
from itertools import chain, product

from pcct_ray.corpus.cells import count_filled, is_sentence, is_value
from pcct_ray.corpus.columns import match_text_columns
from pcct_ray.corpus.header_names import Header, header_at, is_sub_header, unique_names
from pcct_ray.corpus.roles import is_plain_text_name, is_text_title
from pcct_ray.corpus.shapes import Cells, cell_at, extent, is_heading, is_record, names_prose, value_columns
from pcct_ray.corpus.sources import Source
from pcct_ray.errors import PcctError, quoted

_MOST_TITLE_ROWS = 30
_MOST_FACTS_WITHOUT_GAP = 5
_LONGEST_FACT = 80


def find_header(head: list[Cells], source: Source, separator: str) -> Header:
    """Find the column names, or raise an error if the table seems to have none.

    Args:
        head: The first rows, at least one of them filled. With --header-row, they start at that row.
        source: The table, with what the user said about it.
        separator: What separates the cells, or nothing for a sheet.
    """
    first = next(position for position, row in enumerate(head) if count_filled(row))
    if source.options.no_header:
        width = 1 if _is_split_prose(head, separator) else max(map(len, head))
        return Header(unique_names([""] * width), first)
    if source.options.header_row:
        return header_at(head, 0, certain_only=True)
    start = _header_position(head, first, source.text_column, separator)
    header = header_at(head, start, certain_only=False)
    is_named = source.text_column and match_text_columns(source.text_column, unique_names(head[start], ""))
    if not is_named and header.end == start + 1 and is_record(head[start], head[start + 1 :]):
        raise PcctError(
            f"{source.name} seems to have no header, as its first row is {quoted([', '.join(head[start])])}. "
            "Give --no-header if that is a record, or else the header's number with --header-row."
        )
    return header


def has_header(head: list[Cells]) -> bool:
    """Whether one of the first rows is clearly a header of several columns."""
    return any(is_heading(row, head[position + 1 :]) for position, row in enumerate(head[:5]))


def _header_position(head: list[Cells], first: int, wanted: str | None, separator: str) -> int:
    top = range(first, min(first + _MOST_TITLE_ROWS, len(head)))
    for position in top[:-1]:
        if is_sub_header(head[position], head[position + 1], head[position + 2 :]):
            return position
        if count_filled(head[position]) > 2:
            break
    start = first if _is_one_column(head[first:], separator) else _first_full_row(head)
    above = [position for position in range(first, start) if count_filled(head[position])]
    # pandas leaves its index unnamed, and a pivot table leaves gaps, so a header can be much emptier than the records.
    if above and is_record(head[start], head[start + 1 :]):
        sparse = head[above[-1]]
        if count_filled(sparse) > 1 or not sparse[0].strip():
            return above[-1]
    for position in top:
        if position > start and _replaces(head, position, start, wanted):
            return position
    return start


def _first_full_row(head: list[Cells]) -> int:
    """The first row that is nearly as full as the usual row. Titles above it fill a cell or two."""
    filled = [count_filled(row) for row in head]
    usual = max(Counter(filter(None, filled)).items(), key=lambda item: item[::-1])[0]
    needed = usual // 2 + 1 if usual > 2 else usual
    return next(position for position, count in enumerate(filled) if count >= needed)


def _replaces(head: list[Cells], later: int, start: int, wanted: str | None) -> bool:
    """Whether a later row is the header, below facts about the export such as `Exported,2024-03-01`."""
    row, body = head[later], head[later + 1 :]
    if not any(map(count_filled, body)) or any(map(is_value, row)) or any(map(is_sentence, row)):
        return False
    above = [cells for cells in head[start:later] if count_filled(cells)]
    is_wider = extent(row) > max(map(extent, above)) and not any(cell.startswith(" ") for cell in row)
    if wanted and match_text_columns(wanted, head[start]):
        return is_wider and bool(match_text_columns(wanted, row))
    is_named = bool(wanted and match_text_columns(wanted, row))
    if is_wider:
        return is_named or is_heading(row, body)
    # A gap means nothing in a file that has one after every row.
    follows_gap = not count_filled(head[later - 1]) and count_filled(body[0]) > 0
    has_gaps = count_filled(row) < min(map(count_filled, above)) and count_filled(row) < extent(row)
    if has_gaps or not _are_facts(above, follows_gap):
        return False
    if is_named or names_prose(row, body):
        return True
    has_records_above = any(is_value(cell_at(cells, column)) for cells, column in product(above, value_columns(body)))
    return follows_gap and not has_records_above and is_heading(row, body)


def _are_facts(rows: list[Cells], end_in_gap: bool) -> bool:
    """Whether the first rows of a table could be facts about it, rather than its header and its first records."""
    if any(is_sentence(cell) or len(cell) > _LONGEST_FACT for cell in chain.from_iterable(rows[1:])):
        return False
    if any(is_text_title(cell) or "?" in cell for cell in rows[0]):
        return end_in_gap and len(rows) > 1
    if end_in_gap or len(rows) == 1:
        return end_in_gap or count_filled(rows[0]) <= 2
    fullest = max(map(count_filled, rows))
    are_pairs = fullest == 2 or (fullest == 1 and all(":" in "".join(row) for row in rows[1:]))
    return are_pairs and len(rows) <= _MOST_FACTS_WITHOUT_GAP


def _is_one_column(rows: list[Cells], separator: str) -> bool:
    """Whether a first row of one cell is the header, and the separators below it are only punctuation."""
    if len(rows[0]) > 1:
        return False
    if _is_split_prose(rows[1:], separator):
        return True
    return len(rows[0][0].split()) == 1 and not any(map(_is_names, rows[1:6]))


def _is_names(row: Cells) -> bool:
    return count_filled(row) > 1 and all(len(cell.split()) <= 3 and not cell.endswith((".", "!")) for cell in row)


def _is_split_prose(rows: list[Cells], separator: str) -> bool:
    """Whether the rows are texts that were cut at their commas, each of which has a space after it."""
    later_cells = [cell for row in rows for cell in row[1:]]
    spaced = sum(cell.startswith(" ") for cell in later_cells)
    if separator not in (",", ";") or spaced <= 0.75 * len(later_cells) or 0 in value_columns(rows):
        return False
    return not any(is_plain_text_name(cell) for row in rows[:5] for cell in row)
