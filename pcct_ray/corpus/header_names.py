"""Naming the columns from a header of one row, or of the two or three that survey tools write."""

from dataclasses import dataclass
from itertools import zip_longest

from pcct_ray.corpus.cells import count_filled, is_sentence, is_value
from pcct_ray.corpus.columns import HEADER_JOINT
from pcct_ray.corpus.roles import is_plain_text_name
from pcct_ray.corpus.shapes import Cells, cell_at, extent, value_columns

_SURVEY_MONKEY_MARKS = ("Response", "Open-Ended Response")
_QUALTRICS_MARK = '{"ImportId":'


@dataclass(frozen=True)
class Header:
    names: list[str]
    end: int
    """The position of the first row below the header."""


def header_at(head: list[Cells], start: int, *, certain_only: bool) -> Header:
    """The header at `start`, with the rows that survey tools add below it.

    With `certain_only`, a further row is taken only if it has one of those tools' own marks.
    """
    upper = head[start]
    lower, third = [*head[start + 1 : start + 3], [], []][:2]
    body = head[start + 2 :]
    if _is_import_ids(lower):
        return Header(unique_names(upper), start + 2)
    if _is_import_ids(third):
        return Header(_joined_names(upper, lower), start + 3)
    is_marked = any(cell in _SURVEY_MONKEY_MARKS for cell in lower)
    if is_sub_header(upper, lower, body) and (is_marked or not certain_only):
        return Header(_joined_names(upper, lower), start + 2)
    if not certain_only and _labels_columns(upper, lower, body):
        return Header(_joined_names(upper, lower), start + 2)
    return Header(unique_names(upper), start + 1)


def unique_names(header: Cells, unnamed: str = "column_{}") -> list[str]:
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = cell.strip() or unnamed.format(position)
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)


def is_sub_header(upper: Cells, lower: Cells, body: list[Cells]) -> bool:
    """Whether a row names the parts of the questions above it, as SurveyMonkey and merged cells do."""
    if count_filled(upper) < 2 or cell_at(lower, 0) or not count_filled(lower) or any(map(is_value, upper)):
        return False
    has_identifiers = 0 in value_columns(body) and all(cell_at(row, 0) for row in body if count_filled(row))
    if "Open-Ended Response" not in lower and (not has_identifiers or any(map(is_value, lower))):
        return False
    if any(cell in _SURVEY_MONKEY_MARKS and cell_at(upper, column) for column, cell in enumerate(lower)):
        return True
    gaps = [column for column in range(1, extent(lower)) if not cell_at(upper, column)]
    fills_gaps = bool(gaps) and all(cell_at(lower, column) for column in gaps)
    if not fills_gaps or any(map(is_value, lower)) or any(map(is_plain_text_name, lower)):
        return False
    return cell_at(upper, 0) != "" and any(cell_at(lower, column) for column in value_columns(body))


def _labels_columns(upper: Cells, lower: Cells, body: list[Cells]) -> bool:
    """Whether a row spells out the codes above it, as the second row from Qualtrics does."""
    if any(map(is_value, upper + lower)) or any(map(is_sentence, upper)) or not value_columns(body):
        return False
    echoes = sum(_letters(code) == _letters(label) != "" for code, label in zip(upper, lower, strict=False))
    over_values = [cell_at(lower, column) for column in value_columns(body)]
    return echoes >= 2 or (all(over_values) and len(set(over_values)) == len(over_values) >= 3)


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
    return unique_names(names)


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name)).casefold()
