"""Whether a row of a table looks like a header or like a record, given the rows below it."""

import re
from itertools import zip_longest

from pcct_ray.corpus.cells import count_filled, count_words, is_sentence, is_value
from pcct_ray.corpus.roles import Role, is_plain_text_name, is_text_title, role_of

Cells = list[str]

_MOST_WORDS_OF_A_NAME = 3
_PERIOD = re.compile(r"(?:19|20)\d\d(?:[-/]\d\d)?")


def is_heading(row: Cells, body: list[Cells]) -> bool:
    """Whether a row has several names and no values, and either names the text or stands over numbers."""
    if count_filled(row) < 2 or any(map(is_value, row)) or any(map(is_sentence, row)):
        return False
    names_text = any(map(is_text_title, row))
    return names_text or any(cell_at(row, column) for column in value_columns(body))


def names_prose(row: Cells, body: list[Cells]) -> bool:
    """Whether a cell such as `review` stands over longer texts."""
    for column, name in enumerate(row):
        is_name = is_plain_text_name(name) or (count_filled(row) > 1 and is_text_title(name))
        texts = column_cells(body, column)
        if is_name and texts and count_words(name) <= 2 < sum(map(count_words, texts)) / len(texts):
            return True
    return False


def is_record(row: Cells, body: list[Cells]) -> bool:
    """Whether a row looks like those below it, and has nothing of a header."""
    filled = [cell.strip() for cell in row if cell.strip()]
    if filled == [str(number) for number in range(len(filled))]:  # pandas numbers the columns that have no name.
        return False
    short = [cell for cell in filled if count_words(cell) <= _MOST_WORDS_OF_A_NAME and not is_sentence(cell)]
    if any(map(is_plain_text_name, short)):
        return False
    over_values = [cell_at(row, column) for column in value_columns(body) if cell_at(row, column)]
    if over_values:
        are_periods = all(map(_PERIOD.fullmatch, over_values))
        return all(map(is_value, over_values)) and (not are_periods or any(map(is_sentence, row)))
    if any(role_of(cell) is Role.TEXT or (cell.isalpha() and role_of(cell) is not Role.UNKNOWN) for cell in short):
        return False
    return any(_is_like_column(cell, column_cells(body, column)) for column, cell in enumerate(row) if row not in body)


def _is_like_column(cell: str, below: Cells) -> bool:
    """Whether a cell comes again in its column, or is prose that ends as the cells below it do."""
    cell = cell.strip()
    if not below or not cell or "?" in cell or cell.endswith(":"):
        return False
    if cell in below or is_sentence(cell):
        return True
    is_long = count_words(cell) > _MOST_WORDS_OF_A_NAME + 1 and not any(mark in cell for mark in "_(")
    return is_long and 2 * sum(map(is_sentence, below)) <= len(below)


def value_columns(rows: list[Cells]) -> list[int]:
    """The positions of the columns that nearly always hold numbers, dates or the like."""
    found = []
    for position, column in enumerate(zip_longest(*rows, fillvalue="")):
        filled = [cell for cell in column if cell.strip()]
        if filled and sum(map(is_value, filled)) >= 0.8 * len(filled):
            found.append(position)
    return found


def column_cells(rows: list[Cells], position: int) -> Cells:
    return [cell_at(row, position) for row in rows if cell_at(row, position)]


def cell_at(row: Cells, position: int) -> str:
    return row[position].strip() if position < len(row) else ""


def extent(row: Cells) -> int:
    """The width of a row, up to its last filled cell."""
    return max((position for position, cell in enumerate(row, 1) if cell.strip()), default=0)
