"""Finding the header of a table, among its titles, its survey rows and its records."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import zip_longest

from pcct_ray.corpus.cells import count_filled, count_words, is_sentence, is_value
from pcct_ray.corpus.columns import HEADER_JOINT, match_text_columns
from pcct_ray.corpus.roles import Role, is_plain_text_name, role_of
from pcct_ray.corpus.sources import Source
from pcct_ray.errors import PcctError, quoted

Cells = list[str]

_MOST_TITLE_ROWS = 30
_MOST_WORDS_OF_A_NAME = 3
_PERIOD = re.compile(r"(?:19|20)\d\d(?:[-/]\d\d)?")
_SURVEY_MONKEY_MARKS = ("Response", "Open-Ended Response")
_QUALTRICS_MARK = '{"ImportId":'


@dataclass(frozen=True)
class Header:
    names: list[str]
    end: int
    """The position of the first row below the header."""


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
        return Header(_unique_names([""] * width), first)
    if source.options.header_row:
        return _with_survey_rows(head, 0, certain_only=True)
    start = _header_position(head, first, source.text_column, separator)
    header = _with_survey_rows(head, start, certain_only=False)
    is_named = source.text_column and match_text_columns(source.text_column, _unique_names(head[start], ""))
    if not is_named and header.end == start + 1 and _is_record(head[start], head[start + 1 :]):
        raise PcctError(
            f"{source.name} seems to have no header, as its first row is {quoted([', '.join(head[start])])}. "
            "Give --no-header if that is a record, or else the header's number with --header-row."
        )
    return header


def has_header(head: list[Cells]) -> bool:
    """Whether one of the first rows is clearly a header of several columns."""
    return any(_is_heading(row, head[position + 1 :]) for position, row in enumerate(head[:5]))


def _header_position(head: list[Cells], first: int, wanted: str | None, separator: str) -> int:
    top = range(first, min(first + _MOST_TITLE_ROWS, len(head)))
    for position in top[:-1]:
        if _is_sub_header(head[position], head[position + 1], head[position + 2 :]):
            return position
        if any(map(is_value, head[position])) and count_filled(head[position]) > 2:
            break
    start = first if _is_one_column(head[first:], separator) else _first_full_row(head)
    above = [position for position in range(first, start) if count_filled(head[position])]
    # pandas leaves its index unnamed, and a pivot table leaves gaps, so a header can be much emptier than the records.
    if above and _is_record(head[start], head[start + 1 :]):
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
    above = [cells for cells in head[start:later] if count_filled(cells)]
    if not any(map(count_filled, body)) or any(map(is_value, row)) or any(map(is_sentence, row)):
        return False
    if wanted and match_text_columns(wanted, head[start]) and _extent(head[start]) >= _extent(row):
        return False
    if any(is_sentence(cell) for cells in above[1:] for cell in cells) and _extent(row) <= max(map(_extent, above)):
        return False
    is_named = bool(wanted and match_text_columns(wanted, row))
    is_wider = _extent(row) > max(map(_extent, above)) and not any(cell.startswith(" ") for cell in row)
    if is_wider and (is_named or _is_heading(row, body)):
        return True
    follows_gap = not count_filled(head[later - 1])
    if any(map(is_plain_text_name, head[start])) and not (follows_gap and len(above) > 1):
        return False
    if not follows_gap and max(map(count_filled, above)) > 2:
        return False
    if is_named or _names_prose(row, body):
        return follows_gap or len(above) <= 5
    numeric = _value_columns(body)
    has_records_above = any(_cell(cells, column) and is_value(cells[column]) for cells in above for column in numeric)
    return follows_gap and not has_records_above and _is_heading(row, body)


def _is_heading(row: Cells, body: list[Cells]) -> bool:
    """Whether a row has several names and no values, and either names the text or stands over numbers."""
    if count_filled(row) < 2 or any(map(is_value, row)) or any(map(is_sentence, row)):
        return False
    names_text = any(role_of(cell) is Role.TEXT and count_words(cell) <= _MOST_WORDS_OF_A_NAME for cell in row)
    return names_text or any(_cell(row, column) for column in _value_columns(body))


def _names_prose(row: Cells, body: list[Cells]) -> bool:
    """Whether a cell such as `review` stands over longer texts."""
    for column, name in enumerate(row):
        is_name = is_plain_text_name(name) or (count_filled(row) > 1 and role_of(name) is Role.TEXT)
        texts = _column(body, column)
        if is_name and texts and count_words(name) <= 2 < sum(map(count_words, texts)) / len(texts):
            return True
    return False


def _is_record(row: Cells, body: list[Cells]) -> bool:
    """Whether a row looks like those below it, and has nothing of a header."""
    filled = [cell.strip() for cell in row if cell.strip()]
    if filled == [str(number) for number in range(len(filled))]:  # pandas numbers the columns that have no name.
        return False
    short = [cell for cell in filled if count_words(cell) <= _MOST_WORDS_OF_A_NAME and not is_sentence(cell)]
    if any(map(is_plain_text_name, short)):
        return False
    over_values = [_cell(row, column) for column in _value_columns(body) if _cell(row, column)]
    if over_values:
        are_periods = all(map(_PERIOD.fullmatch, over_values))
        return all(map(is_value, over_values)) and (not are_periods or any(map(is_sentence, row)))
    if any(role_of(cell) is Role.TEXT or (cell.isalpha() and role_of(cell) is not Role.UNKNOWN) for cell in short):
        return False
    return any(_is_like_column(cell, _column(body, column)) for column, cell in enumerate(row) if row not in body)


def _is_like_column(cell: str, below: Cells) -> bool:
    """Whether a cell comes again in its column, or is prose that ends as the cells below it do."""
    cell = cell.strip()
    if not below or not cell or "?" in cell or cell.endswith(":"):
        return False
    if cell in below or is_sentence(cell):
        return True
    is_long = count_words(cell) > _MOST_WORDS_OF_A_NAME + 1 and not any(mark in cell for mark in "_(")
    return is_long and 2 * sum(map(is_sentence, below)) <= len(below)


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
    if separator not in (",", ";") or spaced <= 0.75 * len(later_cells) or 0 in _value_columns(rows):
        return False
    return not any(is_plain_text_name(cell) for row in rows[:5] for cell in row)


def _is_sub_header(upper: Cells, lower: Cells, body: list[Cells]) -> bool:
    """Whether a row names the parts of the questions above it, as SurveyMonkey and merged cells do."""
    if count_filled(upper) < 2 or _cell(lower, 0) or not count_filled(lower) or any(map(is_value, upper)):
        return False
    if any(cell in _SURVEY_MONKEY_MARKS and _cell(upper, column) for column, cell in enumerate(lower)):
        return True
    gaps = [column for column in range(1, _extent(lower)) if not _cell(upper, column)]
    fills_gaps = bool(gaps) and all(_cell(lower, column) for column in gaps)
    if not fills_gaps or any(map(is_value, lower)) or any(map(is_plain_text_name, lower)):
        return False
    return _cell(upper, 0) != "" and any(_cell(lower, column) for column in _value_columns(body))


def _labels_columns(upper: Cells, lower: Cells, body: list[Cells]) -> bool:
    """Whether a row spells out the codes above it, as the second row from Qualtrics does."""
    if any(map(is_value, upper + lower)) or any(map(is_sentence, upper)) or not _value_columns(body):
        return False
    echoes = sum(_letters(code) == _letters(label) != "" for code, label in zip(upper, lower, strict=False))
    over_values = [_cell(lower, column) for column in _value_columns(body)]
    return echoes >= 2 or (all(over_values) and len(set(over_values)) == len(over_values) >= 3)


def _with_survey_rows(head: list[Cells], start: int, *, certain_only: bool) -> Header:
    """The header at `start`, with the rows that survey tools add below it."""
    upper = head[start]
    lower, third = [*head[start + 1 : start + 3], [], []][:2]
    body = head[start + 2 :]
    if _is_import_ids(lower):
        return Header(_unique_names(upper), start + 2)
    if _is_import_ids(third):
        return Header(_joined_names(upper, lower), start + 3)
    is_marked = any(cell in _SURVEY_MONKEY_MARKS for cell in lower)
    if _is_sub_header(upper, lower, body) and (is_marked or not certain_only):
        return Header(_joined_names(upper, lower), start + 2)
    if not certain_only and _labels_columns(upper, lower, body):
        return Header(_joined_names(upper, lower), start + 2)
    return Header(_unique_names(upper), start + 1)


def _is_import_ids(row: Cells) -> bool:
    return bool(row) and row[0].replace("'", '"').startswith(_QUALTRICS_MARK)


def _joined_names(upper: Cells, lower: Cells) -> list[str]:
    """Name each column by both of its headers. A gap in the upper one continues the question on its left."""
    names = []
    question = ""
    for above, below in zip_longest(upper, lower, fillvalue=""):
        question, part = above.strip() or question, below.strip()
        if not part or _letters(part) == _letters(question):
            names.append(above)
        else:
            names.append(HEADER_JOINT.join(filter(None, [question, part])))
    return _unique_names(names)


def _unique_names(header: Cells, unnamed: str = "column_{}") -> list[str]:
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = cell.strip() or unnamed.format(position)
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)


def _value_columns(rows: list[Cells]) -> list[int]:
    """The positions of the columns that nearly always hold numbers, dates or the like."""
    found = []
    for position, column in enumerate(zip_longest(*rows, fillvalue="")):
        filled = [cell for cell in column if cell.strip()]
        if filled and sum(map(is_value, filled)) >= 0.8 * len(filled):
            found.append(position)
    return found


def _column(rows: list[Cells], position: int) -> Cells:
    return [_cell(row, position) for row in rows if _cell(row, position)]


def _cell(row: Cells, position: int) -> str:
    return row[position].strip() if position < len(row) else ""


def _extent(row: Cells) -> int:
    """The width of a row, up to its last filled cell."""
    return max((position for position, cell in enumerate(row, 1) if cell.strip()), default=0)


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name)).casefold()
