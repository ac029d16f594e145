"""Telling the header of a list of names from its first name, and the names' column from the others."""

import re
from collections.abc import Collection

from pcct_ray.corpus.cells import count_filled, vocabulary
from pcct_ray.corpus.roles import name_words

Cells = list[str]

# Each pair of sets has the words that are enough by themselves, and then those that may also be real entries.
_ONLY_NAME_TITLES = vocabulary("category categories topic topics aspect aspects themes labels entity entities")
_NAME_TITLES = _ONLY_NAME_TITLES | vocabulary("name theme label class tag code issue intent brand product company item")
_ONLY_REMARK_TITLES = vocabulary("description desc definition meaning keyword alias aliases synonym known aka")
_REMARK_TITLES = _ONLY_REMARK_TITLES | vocabulary("explanation detail note comment example variant spelling nickname")
_NUMBER_TITLES = vocabulary("id no nr number index")
_THINGS = vocabulary("name brand product company item code class issue")
_MOST_TITLE_ROWS = 5


def split_header(rows: list[Cells], headers: Collection[str]) -> tuple[Cells, list[Cells]]:
    """The header, which is empty if there is none, and the rows below it."""
    for position, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        below = rows[position + 1 :]
        if below and all(_is_title(title, row) for title in rows[:position]) and is_header(row, headers, below):
            return row, below
    return [], rows


def is_header(row: Cells, headers: Collection[str], below: list[Cells]) -> bool:
    """Whether a row of a table has the titles of its columns. A first cell among the `headers` settles it."""
    cells = [cell.strip() for cell in row if cell.strip()]
    if not cells or any(":" in cell for cell in cells):
        return False
    if cells[0].casefold() in {*headers, *_ONLY_NAME_TITLES}:
        return True
    is_name = [_has_word(cell, _NAME_TITLES) for cell in cells]
    stands_out = cells[0][0].isupper() and not any("".join(other)[:1].isupper() for other in below)
    if is_name[0] and (stands_out or name_words(cells[0])[1:] in (["name"], ["names"])):
        return True
    if len(cells) == 1:
        return False
    if _is_number_title(cells[0]) or _has_word(cells[1], _ONLY_REMARK_TITLES) or cells[1].casefold() == "name":
        return True
    if cells[0].casefold() in _NAME_TITLES - _THINGS or (is_name[1] and _has_word(cells[0], _ONLY_REMARK_TITLES)):
        return True
    return is_name[0] and any(_has_word(cell, _REMARK_TITLES) or _is_number_title(cell) for cell in cells[1:])


def is_header_line(name: str, remark: str, headers: Collection[str]) -> bool:
    """Whether the first line of a plain list is a header. Few lists have one, so `brand` alone is a name."""
    if remark:
        return _has_word(name, _NAME_TITLES) and " " not in remark and _has_word(remark, _ONLY_REMARK_TITLES)
    return name.casefold() in {*headers, *_ONLY_NAME_TITLES} - _THINGS and bool(headers)


def column_order(header: Cells, rows: list[Cells]) -> list[int]:
    """The positions of the names' column and then of the remarks', without those that only number the rows."""
    titles = [*header, *[""] * max(map(len, rows))]
    columns = list(range(max(map(len, rows))))
    columns = [column for column in columns if not _numbers_rows(titles[column], column, rows)] or columns
    titled = [column for column in columns if not _has_word(titles[column], _REMARK_TITLES)]
    named = [column for column in titled if _has_word(titles[column], _NAME_TITLES - {"code"})]
    if not named:
        return columns
    first = next((column for column in named if "name" in name_words(titles[column])), named[0])
    others = [column for column in columns if column != first and titles[column].casefold() != "code"]
    remarks = [column for column in others if column not in titled or not titles[column]]
    return [first, *(remarks if set(others) - set(titled) else others)]


def _is_title(row: Cells, header: Cells) -> bool:
    """Whether a row above a header is a title. Above a header of one cell, a single word is rather a name."""
    return count_filled(row) < count_filled(header) or (count_filled(row) == 1 and len("".join(row).split()) > 1)


def _numbers_rows(title: str, column: int, rows: list[Cells]) -> bool:
    """Whether a column identifies the rows. Numbers beside a name are its synonyms, as "737" is."""
    if _is_number_title(title):
        return True
    cells = [row[column] for row in rows if column < len(row) and row[column]]
    return column == 0 and not _has_word(title, {"name"}) and all(re.fullmatch(r"\d+[.)]?", cell) for cell in cells)


def _is_number_title(title: str) -> bool:
    return title == "#" or title.casefold().rstrip(".") in _NUMBER_TITLES or name_words(title)[-1:] == ["id"]


def _has_word(title: str, known: Collection[str]) -> bool:
    """Whether a short title has one of the words, in the singular or the plural."""
    words = name_words(title)
    return len(words) <= 3 and any(word in known or word.removesuffix("s") in known for word in words)
