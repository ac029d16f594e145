"""Finding the header of a table, below its titles and above its records, and naming the columns from it."""

import re
from statistics import multimode

from pcct_ray.corpus.cells import count_filled, count_words, is_blank, is_sentence, is_value
from pcct_ray.corpus.columns import HEADER_JOINT, match_text_columns
from pcct_ray.corpus.roles import Role, is_known_name, is_plain_text_name, is_text_name, role_of
from pcct_ray.corpus.sources import Source
from pcct_ray.errors import PcctError, quoted

Cells = list[str]

_MOST_WORDS_OF_A_NAME = 4
_MOST_FACTS = 5
_ANSWERS = ("comment", "feedback")
_SPACING = re.compile(r"[\W_]")
_QUESTION = re.compile(r"(?i)\?|^(any\w*|what|why|how|please|q\d+)\b|\b(your?|answer|notes|remarks?|suggestions?)\b")
_TITLE = re.compile(r"(?i)\b(export|report|survey|result|generated|20\d\d\b)")
_QUALTRICS_MARK = re.compile(r"""\{["']ImportId["']:""")


def find_header(head: list[Cells], source: Source, separator: str) -> tuple[list[str], int]:
    """Return the column names and the position of the first record, or raise an error if there seems to be no header.

    Args:
        head: The first rows, from the first that is filled or the one that --header-row names.
        source: The table, with what the user said about it.
        separator: What separates the cells, or nothing for a sheet.
    """
    if (source.options.no_header or len(head[0]) == 1) and _is_split_prose(head, separator):
        head = [[separator.join(row)] for row in head]
    if source.options.no_header:
        return _unique_names([""] * max(map(len, head))), 0
    if _has_row_names(head):
        head = [["", *head[0]], *head[1:]]
    width = max(map(len, head))
    rows = [list(map(str.strip, row)) + [""] * (width - len(row)) for row in [*head, [], []]]
    is_given = source.options.header_row is not None
    start = 0 if is_given else _header_position(rows, source.text_column)
    upper, lower, third = rows[start : start + 3]
    if _QUALTRICS_MARK.match(lower[0]):
        return _unique_names(upper), start + 2
    if _QUALTRICS_MARK.match(third[0]):
        return _joined_names(upper, lower), start + 3
    if _is_second_header(lower, rows[start + 2 :], needs_mark=is_given):
        return _joined_names(upper, lower), start + 2
    names = upper[: len(head[start])]
    if not is_given and not match_text_columns(source.text_column, upper) and _is_record(upper, rows[start + 1 :]):
        raise PcctError(
            f"{source.name} seems to have no header, as its first row is {quoted([', '.join(names)])}. "
            "Give --no-header if that is a record, or else the header's number with --header-row."
        )
    return _unique_names(names), start + 1


def is_heading(row: Cells, body: list[Cells]) -> bool:
    """Return whether a row has no values or sentences, and either names the text or stands over numbers."""
    if any(map(is_value, row)) or any(map(is_sentence, row)):
        return False
    return any(map(is_text_name, row)) or bool(_cells_over_values(row, body))


def _is_split_prose(rows: list[Cells], separator: str) -> bool:
    """Return whether the rows are texts that were cut at their commas, each of which has a space after it."""
    later_cells = [cell for row in rows for cell in row[1:]]
    spaced = sum(cell.startswith(" ") for cell in later_cells)
    if separator not in (",", ";") or spaced <= 0.75 * len(later_cells) or _are_values(_column(rows[1:], 0)):
        return False
    return not any(len(row) > 1 and any(map(is_plain_text_name, row)) for row in rows[:5])


def _has_row_names(head: list[Cells]) -> bool:
    """Return whether each record starts with a name for which the header has no cell, as R writes a table."""
    header, *body = filter(None, head)
    if any(len(row) != len(header) + 1 for row in body) or not any(row[-1] for row in body):
        return False
    # A header that lacks its last name instead would have the text's name over the next column.
    if any(map(is_plain_text_name, _cells_over_values(["", *header], body))):
        return False
    row_names = {row[0] for row in body}
    are_names = all(map(str.isdigit, row_names)) or (len(header) > 1 and _is_record(body[0], body[1:]))
    return are_names and len(row_names) == len(body)


def _header_position(rows: list[Cells], wanted: str | None) -> int:
    """Return the first row that spans most of the table, or a later one that shows it to be a title or a fact."""
    width = max(multimode(filter(None, map(_extent, rows))))
    best, *later = [position for position, row in enumerate(rows) if 2 * _extent(row) > width]
    for position in later:
        top, row, body = rows[best], rows[position], rows[position + 1 :]
        if row == top or any(map(is_sentence, row)) or not any(map(any, body)):
            break
        if any(map(is_value, row)) or (not row[0] and count_filled(top) > 1 and _is_second_header(row, body)):
            continue
        is_wider = _extent(row) > _extent(top)
        if match_text_columns(wanted, top) and not is_wider:
            break
        has_gap = _follows_gap(rows, position)
        # Without a gap below them, facts about an export are a few pairs such as `Exported,2024-03-01`.
        may_be_facts = is_wider or has_gap or (count_filled(top) <= 2 and position - best <= _MOST_FACTS)
        if may_be_facts and (match_text_columns(wanted, row) or _is_header_below(top, row, body, has_gap)):
            best = position
    return best


def _is_header_below(top: Cells, row: Cells, body: list[Cells], has_gap: bool) -> bool:
    """Return whether `row` is the header below a title, rather than a record below the header `top`."""
    top_is_title = count_filled(top) <= 2 and any(map(_is_title, top)) and not any(map(is_text_name, top))
    top_is_header = not top_is_title and any(is_plain_text_name(cell) or _QUESTION.search(cell) for cell in top)
    if _extent(row) > _extent(top) or (top_is_title and has_gap):
        return is_heading(row, body) or not (top_is_header or _is_record(row, body))
    if top_is_header:
        return has_gap and bool(_cells_over_values(row, body))
    if top_is_title or has_gap:
        return is_heading(row, body) or "?" in "".join(row)
    return _names_columns(row, top, body)


def _is_title(cell: str) -> bool:
    return bool(_TITLE.search(cell)) and "?" not in cell and role_of(cell) not in (Role.TEXT, Role.RESPONSE)


def _follows_gap(rows: list[Cells], position: int) -> bool:
    """Return whether an empty row sets this one off, which it does not among records or after every row."""
    if any(rows[position - 1]) or not any(rows[position + 1]):
        return False
    return not any(is_value(cell) for row in rows[:position] for cell in _cells_over_values(row, rows[position:]))


def _names_columns(row: Cells, top: Cells, body: list[Cells]) -> bool:
    """Return whether a row names the columns below it, rather than being a record whose writer answered "comment"."""
    if any(map(is_known_name, _cells_over_values(row, body))):
        return True
    top_is_name = role_of(top[0]) is Role.TEXT or " " not in top[0]
    for position, cell in enumerate(row):
        below = _column(body, position)
        if is_text_name(cell) and sum(map(count_words, below)) > 1.5 * len(below):
            if _extent(row) > 1:
                return cell.lower() not in _ANSWERS or bool(_cells_over_values(row, body))
            return not (cell in _ANSWERS and top_is_name)
    return False


def _is_record(row: Cells, body: list[Cells]) -> bool:
    """Return whether a row looks like those below it, and has nothing of a header."""
    filled = list(filter(None, row))
    is_numbering = filled == [str(number) for number in range(len(filled))]  # As pandas names columns by default.
    if is_numbering or any(map(is_plain_text_name, filled)):
        return False
    if over_values := _cells_over_values(row, body):
        return all(map(is_value, over_values))
    short = [cell for cell in filled if count_words(cell) < _MOST_WORDS_OF_A_NAME and not is_sentence(cell)]
    if row in body or any(is_known_name(cell) or role_of(cell) is Role.TEXT for cell in short):
        return False
    return any(_is_like(cell, _column(body, position)) for position, cell in enumerate(row))


def _is_like(cell: str, below: Cells) -> bool:
    """Return whether a cell comes again in its column, or is prose that ends as the cells below it do."""
    if not below or "?" in cell or cell.endswith(":"):
        return False
    is_long = count_words(cell) > _MOST_WORDS_OF_A_NAME and not any(mark in cell for mark in "_(")
    return cell in below or is_sentence(cell) or (is_long and 2 * sum(map(is_sentence, below)) <= len(below))


def _is_second_header(row: Cells, body: list[Cells], needs_mark: bool = False) -> bool:
    """Return whether a row has SurveyMonkey's mark, or has only names where the records have numbers."""
    if "Open-Ended Response" in row or ("Response" in row and not row[0] and _are_values(_column(body, 0))):
        return True
    return not needs_mark and not any(map(is_value, row)) and len(set(_cells_over_values(row, body))) >= 2


def _joined_names(upper: Cells, lower: Cells) -> Cells:
    """Return each column's name from both headers. A gap in the upper one continues the question on its left."""
    names = []
    question = ""
    for above, below in zip(upper, lower, strict=True):
        question = above or question
        if not below or _SPACING.sub("", below.lower()) == _SPACING.sub("", question.lower()):
            names.append(above)
        else:
            names.append(HEADER_JOINT.join(filter(None, [question, below])))
    return _unique_names(names[: max(_extent(upper), _extent(lower))])


def _unique_names(header: Cells) -> list[str]:
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = cell or f"column_{position}"
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)


def _cells_over_values(row: Cells, body: list[Cells]) -> Cells:
    """Return the row's filled cells in the columns that nearly always hold numbers, dates or the like."""
    return [cell for position, cell in enumerate(row) if not is_blank(cell) and _are_values(_column(body, position))]


def _are_values(cells: Cells) -> bool:
    return bool(cells) and sum(map(is_value, cells)) >= 0.8 * len(cells)


def _column(rows: list[Cells], position: int) -> Cells:
    return [row[position] for row in rows if position < len(row) and not is_blank(row[position])]


def _extent(row: Cells) -> int:
    """Return the width of a row, up to its last filled cell."""
    return max((position for position, cell in enumerate(row, 1) if cell), default=0)
