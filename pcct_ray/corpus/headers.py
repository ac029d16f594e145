"""Finding the header of a table, below its titles and above its records, and naming the columns from it."""

import re
from itertools import zip_longest
from statistics import multimode

from pcct_ray.corpus.cells import count_filled, count_words, is_blank, is_sentence, is_value
from pcct_ray.corpus.columns import HEADER_JOINT, match_text_columns
from pcct_ray.corpus.roles import Role, is_known_name, is_plain_text_name, names_reviews, role_of
from pcct_ray.corpus.sources import Source
from pcct_ray.errors import PcctError, quoted

Cells = list[str]

_MOST_TITLE_ROWS = 30
_MOST_FACTS_WITHOUT_GAP = 5
_MOST_WORDS_OF_A_NAME = 3
_PERIOD = re.compile(r"(?:19|20)\d\d(?:[-/]\d\d)?")
_QUESTION = re.compile(
    r"\?|^(?:any\w*|what|why|how|please|q\d+)\b|\b(?:your?|answer|remarks?|suggestions?)\b", re.IGNORECASE
)
_TITLE = re.compile(r"\b(?:export|report|survey|result|generated|20\d\d\b)", re.IGNORECASE)
_QUALTRICS_MARK = re.compile(r"""\{["']ImportId["']:""")
_SURVEY_MONKEY_MARKS = ("Response", "Open-Ended Response")


def find_header(head: list[Cells], source: Source, separator: str) -> tuple[list[str], int]:
    """Return the column names and the position of the first record, or raise an error if there seems to be no header.

    Args:
        head: The first rows, from the first that is filled or the one that --header-row names.
        source: The table, with what the user said about it.
        separator: What separates the cells, or nothing for a sheet.
    """
    if source.options.no_header:
        width = 1 if _is_split_prose(head, separator) else max(map(len, head))
        return _unique_names([""] * width), 0
    if _has_row_names(head):
        head = [["", *head[0]], *head[1:]]
    is_given = source.options.header_row is not None
    start = 0 if is_given else _header_position(head, source.text_column, separator)
    upper, lower, third = [*head[start : start + 3], [], []][:3]
    body = head[start + 2 :]
    if _QUALTRICS_MARK.match(_cell_at(lower, 0)):
        return _unique_names(upper), start + 2
    if _QUALTRICS_MARK.match(_cell_at(third, 0)):
        return _joined_names(upper, lower), start + 3
    is_marked = any(cell in _SURVEY_MONKEY_MARKS for cell in lower)
    if (is_marked or not is_given) and _is_sub_header(upper, lower, body):
        return _joined_names(upper, lower), start + 2
    if not is_given and _spells_out_codes(upper, lower, body):
        return _joined_names(upper, lower), start + 2
    if not is_given and not _has_columns(upper, source.text_column) and _is_record(upper, head[start + 1 :]):
        raise PcctError(
            f"{source.name} seems to have no header, as its first row is {quoted([', '.join(upper)])}. "
            "Give --no-header if that is a record, or else the header's number with --header-row."
        )
    return _unique_names(upper), start + 1


def is_heading(row: Cells, body: list[Cells]) -> bool:
    """Whether a row has several names and no values, and either names the text or stands over numbers."""
    if count_filled(row) < 2 or any(map(is_value, row)) or any(map(is_sentence, row)):
        return False
    names_text = any(role_of(cell) is Role.TEXT and is_known_name(cell) for cell in row)
    return names_text or bool(_names_over_values(row, body))


def _has_row_names(head: list[Cells]) -> bool:
    """Whether each record starts with a name of its own for which the header has no cell, as R writes a table."""
    header, *body = filter(None, head)
    if not body or any(len(row) != len(header) + 1 for row in body) or not any(row[-1] for row in body):
        return False
    row_names = {row[0] for row in body}
    if len(row_names) < len(body) or any(row[1].startswith(" ") for row in body[:1]):
        return False
    # A header that lacks its last name instead would have the text's name over the next column.
    if any(is_plain_text_name(name) for name in _names_over_values(["", *header], body)):
        return False
    return all(map(str.isdigit, row_names)) or (len(header) > 1 and _is_record(body[0], body[1:]))


def _header_position(head: list[Cells], wanted: str | None, separator: str) -> int:
    """Of the rows above the first sentence that span most of the table, the first with the most signs of a header."""
    if len(head[0]) == 1 and _is_split_prose(head[1:], separator):
        head = [[separator.join(row)] for row in head]
    width = max(multimode(filter(None, map(_extent, head))))
    best, *later = [position for position, row in enumerate(head) if 2 * _extent(row) > width]
    for position in later[:_MOST_TITLE_ROWS]:
        row, body = head[position], head[position + 1 :]
        if any(map(is_sentence, row)) or not any(map(count_filled, body)):
            break
        if position == best + 1 and _is_sub_header(head[best], row, body):
            break
        # Facts about an export, such as `Exported,2024-03-01`, are pairs unless a gap sets them off.
        is_set_off = _follows_gap(head, position) or _extent(row) > _extent(head[best])
        may_replace = is_set_off or (count_filled(head[best]) <= 2 and position - best <= _MOST_FACTS_WITHOUT_GAP)
        if not may_replace or any(map(is_value, row)):
            continue
        best = max(best, position, key=lambda at: (_has_columns(head[at], wanted), _header_signs(head, at, width)))
    return best


def _header_signs(head: list[Cells], position: int, width: int) -> int:
    """How strongly a row looks like the header of a table of this width."""
    row, body = head[position], head[position + 1 :]
    if _is_record(row, body):
        return 0
    has_title = any(_TITLE.search(cell) and role_of(cell) not in (Role.TEXT, Role.REPLY) for cell in head[0])
    follows_gap = _follows_gap(head, position)
    # Any other row may be a record, in which someone asks a question or answers "comment".
    is_expected = position == 0 or has_title or follows_gap
    signs = int(bool(_names_over_values(row, body)))
    signs += any(map(_QUESTION.search, row)) and (position == 0 or has_title or (follows_gap and "?" in "".join(row)))
    signs += position == 0 and width == 1 and not has_title and len(row[0].split()) == 1
    for column, name in enumerate(row):
        below = _column_cells(body, column)
        if name in below and position > 0 and row not in body:
            signs -= 1
        elif role_of(name) is not Role.TEXT:
            signs += is_known_name(name)
        elif is_expected or names_reviews(name):
            signs += is_known_name(name) and sum(map(count_words, below)) > 1.5 * len(below)
    signs += follows_gap and (signs > 0 or has_title)
    return signs + 2 * (_extent(row) >= width) + (count_filled(row) > 1 and width > 1)


def _follows_gap(head: list[Cells], position: int) -> bool:
    """A gap means nothing in a file that has one after every row, or among the records."""
    if position == 0 or count_filled(head[position - 1]) or not count_filled(head[position + 1]):
        return False
    body = head[position + 1 :]
    return not any(is_value(cell) for row in head[:position] for cell in _names_over_values(row, body))


def _is_split_prose(rows: list[Cells], separator: str) -> bool:
    """Whether the rows are texts that were cut at their commas, each of which has a space after it."""
    later_cells = [cell for row in rows for cell in row[1:]]
    spaced = sum(cell.startswith(" ") for cell in later_cells)
    if separator not in (",", ";") or spaced <= 0.75 * len(later_cells) or 0 in _value_columns(rows):
        return False
    return not any(is_plain_text_name(cell) for row in rows[:5] for cell in row)


def _is_record(row: Cells, body: list[Cells]) -> bool:
    """Whether a row looks like those below it, and has nothing of a header."""
    filled = [cell.strip() for cell in row if cell.strip()]
    if filled == [str(number) for number in range(len(filled))]:  # pandas numbers the columns that have no name.
        return False
    short = [cell for cell in filled if count_words(cell) <= _MOST_WORDS_OF_A_NAME and not is_sentence(cell)]
    if any(map(is_plain_text_name, short)):
        return False
    if over_values := _names_over_values(row, body):
        are_periods = all(map(_PERIOD.fullmatch, over_values))
        return all(map(is_value, over_values)) and (not are_periods or any(map(is_sentence, row)))
    if any(role_of(cell) is Role.TEXT or (cell.isalpha() and role_of(cell) is not Role.UNKNOWN) for cell in short):
        return False
    return row not in body and any(_is_like(cell, _column_cells(body, column)) for column, cell in enumerate(row))


def _is_like(cell: str, below: Cells) -> bool:
    """Whether a cell comes again in its column, or is prose that ends as the cells below it do."""
    cell = cell.strip()
    if not below or not cell or "?" in cell or cell.endswith(":"):
        return False
    if cell in below or is_sentence(cell):
        return True
    is_long = count_words(cell) > _MOST_WORDS_OF_A_NAME + 1 and not any(mark in cell for mark in "_(")
    return is_long and 2 * sum(map(is_sentence, below)) <= len(below)


def _is_sub_header(upper: Cells, lower: Cells, body: list[Cells]) -> bool:
    """Whether a row names the parts of the questions above it, as SurveyMonkey and merged cells do."""
    if count_filled(upper) < 2 or _cell_at(lower, 0) or not count_filled(lower) or any(map(is_value, upper)):
        return False
    has_identifiers = 0 in _value_columns(body) and all(_cell_at(row, 0) for row in body if count_filled(row))
    if "Open-Ended Response" not in lower and (not has_identifiers or any(map(is_value, lower))):
        return False
    if any(cell in _SURVEY_MONKEY_MARKS and _cell_at(upper, column) for column, cell in enumerate(lower)):
        return True
    under_gaps = [_cell_at(lower, column) for column in range(1, _extent(lower)) if not _cell_at(upper, column)]
    if not under_gaps or not all(under_gaps) or any(map(is_value, lower)) or any(map(is_plain_text_name, lower)):
        return False
    return bool(_cell_at(upper, 0) and _names_over_values(lower, body))


def _spells_out_codes(upper: Cells, lower: Cells, body: list[Cells]) -> bool:
    """Whether a row spells out the codes above it, as the second row from Qualtrics does."""
    if any(map(is_value, upper + lower)) or any(map(is_sentence, upper)) or not _value_columns(body):
        return False
    echoes = sum(_letters(code) == _letters(label) != "" for code, label in zip(upper, lower, strict=False))
    return echoes >= 2 or len(set(_names_over_values(lower, body))) == len(_value_columns(body)) >= 3


def _joined_names(upper: Cells, lower: Cells) -> list[str]:
    """Name each column by both of its headers. A gap in the upper one continues the question on its left."""
    names = []
    question = ""
    for above, below in zip_longest(upper, lower, fillvalue=""):
        question = above.strip() or question
        if not below.strip() or _letters(below) == _letters(question):
            names.append(above)
        else:
            names.append(HEADER_JOINT.join(filter(None, [question, below.strip()])))
    return _unique_names(names)


def _unique_names(header: Cells) -> list[str]:
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = cell.strip() or f"column_{position}"
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)


def _has_columns(row: Cells, wanted: str | None) -> bool:
    return wanted is not None and bool(match_text_columns(wanted, row))


def _value_columns(rows: list[Cells]) -> list[int]:
    """The positions of the columns that nearly always hold numbers, dates or the like."""
    positions = []
    for position in range(max(map(len, rows), default=0)):
        cells = _column_cells(rows, position)
        if cells and sum(map(is_value, cells)) >= 0.8 * len(cells):
            positions.append(position)
    return positions


def _names_over_values(row: Cells, body: list[Cells]) -> Cells:
    return [_cell_at(row, column) for column in _value_columns(body) if not is_blank(_cell_at(row, column))]


def _column_cells(rows: list[Cells], position: int) -> Cells:
    return [cell for row in rows if not is_blank(cell := _cell_at(row, position))]


def _cell_at(row: Cells, position: int) -> str:
    return row[position].strip() if position < len(row) else ""


def _extent(row: Cells) -> int:
    """The width of a row, up to its last filled cell."""
    return max((position for position, cell in enumerate(row, 1) if cell.strip()), default=0)


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name)).casefold()
