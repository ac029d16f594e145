"""Finding the header of a table, below its titles and above its records, and naming the cells from it."""

import re
import sys
from collections.abc import Iterator
from itertools import chain, dropwhile, islice, zip_longest
from statistics import multimode

from pcct_ray.corpus.cells import HEADER_JOINER, Row, count_filled, count_words, is_blank, is_sentence, is_value
from pcct_ray.corpus.files.sources import Source, UnreadableRow
from pcct_ray.corpus.roles import Role, is_known_name, is_plain_text_name, is_text_name, role_of
from pcct_ray.corpus.text_column import match_text_columns
from pcct_ray.errors import PcctError, quoted

Cells = list[str]

HEADER_PROBE_ROWS = 50
MAX_TITLE_ROWS = 5
_MAX_NAME_WORDS = 4
_MIN_TEXT_WORDS = 1.5
_MIN_VALUE_SHARE = 0.8
_MIN_SPACED_SHARE = 0.75
_NAMES_THAT_MAY_BE_ANSWERS = ("comment", "feedback")
_PUNCTUATION = re.compile(r"[\W_]")
_QUESTION = re.compile(r"(?i)\?|^(any\w*|what|why|how|please|q\d+)\b|\b(your?|answer|notes|remarks?|suggestions?)\b")
_TITLE = re.compile(r"(?i)\b(export|report|survey|result|generated|20\d\d\b)")
_QUALTRICS_MARK = re.compile(r"""\{["']ImportId["']:""")


def table_rows(rows: Iterator[Cells], source: Source, separator: str) -> Iterator[Row | UnreadableRow]:
    """Skip the titles, the header and empty rows, and yield the cells of the rest by their column's name.

    Args:
        rows: Every row of the table.
        source: The table, with what the user said about it.
        separator: What separates the cells, or nothing for a sheet.
    """
    head = _read_head(rows, source)
    if not head:
        return
    names, first_record = _find_header(head, source, separator)
    header_lines = {"".join(row).strip().lower() for row in head[:first_record]} - {""}
    longest_header = max(map(len, header_lines), default=0)
    for row in chain(head[first_record:], rows):
        line = "".join(row).strip()
        # A line of just "" is a record with an empty cell in a table of one column.
        if not line and not (separator and row == [""] and len(names) == 1):
            continue
        if len(line) <= longest_header and line.lower() in header_lines:  # Concatenated files repeat their header.
            yield dict.fromkeys(names, "")
        elif len(names) == 1 and len(row) > 1:
            yield {names[0]: separator.join(row).rstrip(separator)}
        elif len(row) > len(names) and count_filled(row[len(names) :]):
            yield UnreadableRow("more cells than the header has; quote the text")
        else:
            yield dict(zip_longest(names, row[: len(names)], fillvalue=""))


def is_clear_header(row: Cells, body: list[Cells]) -> bool:
    """Return whether a row has no values or sentences, and either names the text or stands over numbers."""
    if any(map(is_value, row)) or any(map(is_sentence, row)):
        return False
    return any(map(is_text_name, row)) or bool(_cells_over_values(row, body))


def _read_head(rows: Iterator[Cells], source: Source) -> list[Cells]:
    """Return the first rows, from the one that --header-row names, or else from the first that is filled."""
    header_row = source.options.header_row
    if not header_row:
        rows = dropwhile(lambda row: not count_filled(row), rows)
        return list(islice(rows, 1 + HEADER_PROBE_ROWS))
    header = next(islice(rows, min(header_row - 1, sys.maxsize), None), [])
    if count_filled(header):
        return [header, *islice(rows, HEADER_PROBE_ROWS)]
    if source.sheet:
        return []
    raise PcctError(f"Row {header_row} of {source.name} is empty. Correct --header-row, which counts from 1.")


def _find_header(head: list[Cells], source: Source, separator: str) -> tuple[list[str], int]:
    """Return the column names and the position of the first record, or raise an error if there is no header."""
    if (source.options.no_header or len(head[0]) == 1) and _is_split_prose(head, separator):
        head = [[separator.join(row)] for row in head]
    if source.options.no_header:
        return _unique_names([""] * max(map(len, head))), 0
    if _has_r_row_names(head):
        head = [["", *head[0]], *head[1:]]
    rows = _strip_and_pad([*head, [], []])  # The empty rows let every row look two ahead.
    is_given = source.options.header_row is not None
    start = 0 if is_given else _header_position(rows, source.text_column)
    header, second, third = rows[start : start + 3]
    if _QUALTRICS_MARK.match(second[0]):
        return _unique_names(header), start + 2
    if _QUALTRICS_MARK.match(third[0]):
        return _join_headers(header, second), start + 3
    body = rows[start + 2 :]
    if _has_surveymonkey_mark(second, body) or (not is_given and _has_names_over_values(second, body)):
        return _join_headers(header, second), start + 2
    names = header[: len(head[start])]
    if not is_given and not match_text_columns(source.text_column, header) and _is_record(header, [second, *body]):
        raise PcctError(
            f"{source.name} seems to have no header, as its first row is {quoted([', '.join(names)])}. "
            "Give --no-header if that is a record, or else the header's number with --header-row."
        )
    return _unique_names(names), start + 1


def _strip_and_pad(rows: list[Cells]) -> list[Cells]:
    width = max(map(len, rows))
    padded_rows = []
    for row in rows:
        padding = [""] * (width - len(row))
        padded_rows.append(list(map(str.strip, row)) + padding)
    return padded_rows


def _is_split_prose(rows: list[Cells], separator: str) -> bool:
    """Return whether the rows are texts that were cut at their commas, each of which has a space after it."""
    if separator not in (",", ";") or _are_values(_column(rows[1:], 0)):
        return False
    later_cells = spaced_cells = 0
    for position, row in enumerate(rows):
        if position < MAX_TITLE_ROWS and len(row) > 1 and any(map(is_plain_text_name, row)):
            return False
        for cell in row[1:]:
            later_cells += 1
            spaced_cells += cell.startswith(" ")
    return spaced_cells > _MIN_SPACED_SHARE * later_cells


def _has_r_row_names(head: list[Cells]) -> bool:
    """Return whether each record starts with a name for which the header has no cell, as R writes a table."""
    header, *body = filter(None, head)
    row_names = set()
    for row in body:
        if len(row) != len(header) + 1 or row[0] in row_names:
            return False
        row_names.add(row[0])
    if not any(row[-1] for row in body):
        return False
    # If shifting the header right puts the text's name over numbers, it is the last name that is missing.
    if any(map(is_plain_text_name, _cells_over_values(["", *header], body))):
        return False
    return all(map(str.isdigit, row_names)) or (len(header) > 1 and _is_record(body[0], body[1:]))


def _header_position(rows: list[Cells], text_column: str | None) -> int:
    """Return the header's position: the first wide row, unless a later row shows it to be a title or metadata."""
    widths = [_width(row) for row in rows]
    table_width = max(multimode(filter(None, widths)))
    best, *later = [position for position in range(len(rows)) if 2 * widths[position] > table_width]
    for position in later:
        top = rows[best]
        row, *body = rows[position:]
        if row == top or any(map(is_sentence, row)) or not any(map(any, body)):
            break
        if any(map(is_value, row)):
            continue
        may_be_second_header = not row[0] and count_filled(top) > 1
        if may_be_second_header and (_has_surveymonkey_mark(row, body) or _has_names_over_values(row, body)):
            continue
        is_wider = widths[position] > widths[best]
        if match_text_columns(text_column, top) and not is_wider:
            break
        has_gap = _follows_gap(rows, position)
        # Without a gap below it, an export's metadata is a few pairs such as `Exported,2024-03-01`.
        top_may_be_metadata = is_wider or has_gap or (count_filled(top) <= 2 and position - best <= MAX_TITLE_ROWS)
        if top_may_be_metadata and (match_text_columns(text_column, row) or _is_header_below(top, row, body, has_gap)):
            best = position
    return best


def _follows_gap(rows: list[Cells], position: int) -> bool:
    """Return whether an empty row separates this row from a title. Gaps between records do not count."""
    if any(rows[position - 1]) or not any(rows[position + 1]):
        return False
    cells_above = []
    for row in rows[:position]:
        cells_above += _cells_over_values(row, rows[position:])
    return not any(map(is_value, cells_above))


def _is_header_below(top: Cells, row: Cells, body: list[Cells], has_gap: bool) -> bool:
    """Return whether `row` is the header below a title, rather than a record below the header `top`."""
    top_is_title = count_filled(top) <= 2 and any(map(_is_title, top)) and not any(map(is_text_name, top))
    top_is_header = not top_is_title and any(is_plain_text_name(cell) or _QUESTION.search(cell) for cell in top)
    if _width(row) > _width(top) or (top_is_title and has_gap):
        return is_clear_header(row, body) or not (top_is_header or _is_record(row, body))
    if top_is_header:
        return has_gap and bool(_cells_over_values(row, body))
    if top_is_title or has_gap:
        return is_clear_header(row, body) or "?" in "".join(row)
    return _names_columns(row, top, body)


def _is_title(cell: str) -> bool:
    return bool(_TITLE.search(cell)) and "?" not in cell and role_of(cell) not in (Role.TEXT, Role.RESPONSE)


def _names_columns(row: Cells, top: Cells, body: list[Cells]) -> bool:
    """Return whether a row names the columns below it, rather than being a record whose writer answered "comment"."""
    over_values = _cells_over_values(row, body)
    if any(map(is_known_name, over_values)):
        return True
    top_is_name = role_of(top[0]) is Role.TEXT or " " not in top[0]
    for position, cell in enumerate(row):
        below = _column(body, position)
        if is_text_name(cell) and sum(map(count_words, below)) > _MIN_TEXT_WORDS * len(below):
            if _width(row) > 1:
                return cell.lower() not in _NAMES_THAT_MAY_BE_ANSWERS or bool(over_values)
            return not (cell in _NAMES_THAT_MAY_BE_ANSWERS and top_is_name)
    return False


def _is_record(row: Cells, body: list[Cells]) -> bool:
    """Return whether a row looks like those below it, and has nothing of a header."""
    filled = list(filter(None, row))
    default_pandas_names = [str(number) for number in range(len(filled))]
    if filled == default_pandas_names or any(map(is_plain_text_name, filled)):
        return False
    if over_values := _cells_over_values(row, body):
        return all(map(is_value, over_values))
    if row in body:
        return False
    for cell in filled:
        is_short = count_words(cell) < _MAX_NAME_WORDS and not is_sentence(cell)
        if is_short and (is_known_name(cell) or role_of(cell) is Role.TEXT):
            return False
    return any(_resembles(cell, _column(body, position)) for position, cell in enumerate(row))


def _resembles(cell: str, below: Cells) -> bool:
    """Return whether a cell comes again in its column, or is prose that ends as the cells below it do."""
    if not below or "?" in cell or cell.endswith(":"):
        return False
    if cell in below or is_sentence(cell):
        return True
    is_prose = count_words(cell) > _MAX_NAME_WORDS and "_" not in cell and "(" not in cell
    return is_prose and 2 * sum(map(is_sentence, below)) <= len(below)


def _has_surveymonkey_mark(row: Cells, body: list[Cells]) -> bool:
    return "Open-Ended Response" in row or ("Response" in row and not row[0] and _are_values(_column(body, 0)))


def _has_names_over_values(row: Cells, body: list[Cells]) -> bool:
    """Return whether a row has only names where the records have two or more columns of numbers or dates."""
    return not any(map(is_value, row)) and len(set(_cells_over_values(row, body))) >= 2


def _join_headers(upper: Cells, lower: Cells) -> list[str]:
    """Return each column's name from both headers. A gap in the upper one continues the question on its left."""
    names = []
    question = ""
    for above, below in zip(upper, lower, strict=True):
        question = above or question
        if not below or _PUNCTUATION.sub("", below.lower()) == _PUNCTUATION.sub("", question.lower()):
            names.append(above)
        elif question:
            names.append(question + HEADER_JOINER + below)
        else:
            names.append(below)
    return _unique_names(names[: max(_width(upper), _width(lower))])


def _unique_names(header: Cells) -> list[str]:
    names: dict[str, None] = {}
    for position, cell in enumerate(header, start=1):
        name = cell or f"column_{position}"
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)


def _cells_over_values(row: Cells, body: list[Cells]) -> Cells:
    """Return the row's filled cells in the columns that nearly always hold numbers, dates or the like."""
    cells = []
    for position, cell in enumerate(row):
        if not is_blank(cell) and _are_values(_column(body, position)):
            cells.append(cell)
    return cells


def _are_values(cells: Cells) -> bool:
    return bool(cells) and sum(map(is_value, cells)) >= _MIN_VALUE_SHARE * len(cells)


def _column(rows: list[Cells], position: int) -> Cells:
    """Return the filled cells of one column."""
    cells = []
    for row in rows:
        if position < len(row) and not is_blank(row[position]):
            cells.append(row[position])
    return cells


def _width(row: Cells) -> int:
    """Return the number of cells up to the last that is filled."""
    width = len(row)
    while width and not row[width - 1]:
        width -= 1
    return width
