"""Guessing which column holds the text, from the names and the first rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pcct_ray.corpus.cells import count_words, is_blank, is_value
from pcct_ray.corpus.columns import column_names, find_column, walk
from pcct_ray.corpus.roles import Role, is_plain_text_name, names_another_writer, names_product, names_reviews, role_of
from pcct_ray.errors import PcctError, quoted

_WORDS_OF_PROSE = 5
_WORDS_OF_A_NAME = 2.5
_WORDS_OF_A_CODE = 1.5
_CLEAR_LEAD = 3
Item = TypeVar("Item")


@dataclass(frozen=True)
class Column:
    """What the first rows show of one column."""

    name: str
    texts: tuple[str, ...]
    total_words: float
    nested: bool
    empty: bool

    @property
    def role(self) -> Role:
        return role_of(self.name)

    @property
    def words(self) -> float:
        """The mean length of the cells that hold text."""
        return self.total_words / len(self.texts) if self.texts else 0.0

    @property
    def repeats(self) -> bool:
        return 2 * len(set(self.texts)) <= len(self.texts)

    @property
    def is_plainly_named(self) -> bool:
        return is_plain_text_name(self.name.rpartition(".")[2] if self.nested else self.name)

    @property
    def is_writers(self) -> bool:
        return not names_another_writer(self.name)

    @property
    def is_prose(self) -> bool:
        return self.words >= _WORDS_OF_PROSE

    @property
    def is_named_text(self) -> bool:
        """Whether it is named like text, and holds more than codes or a few fixed answers."""
        return self.role is Role.TEXT and self.words >= (_WORDS_OF_A_NAME if self.repeats else _WORDS_OF_A_CODE)

    @property
    def may_be_text(self) -> bool:
        """Whether it holds more than a name does, and is not named as something else."""
        return self.is_named_text or (self.words >= _WORDS_OF_A_NAME and self.role not in (Role.PERSON, Role.DETAIL))


def profile_columns(rows: Sequence[Mapping[str, Any]]) -> list[Column]:
    texts: dict[str, list[str]] = {}
    filled: set[str] = set()
    top_level: set[str] = set()
    for row in rows:
        top_level.update(row)
        for name, value in walk(row):
            found = texts.setdefault(name, [])
            if value is None or (isinstance(value, str) and is_blank(value)):
                continue
            filled.add(name)
            if isinstance(value, str):
                found.append(value)
    columns = []
    for name, found in texts.items():
        words = sum(count_words(text) for text in found if not is_value(text))
        columns.append(Column(name, tuple(found), words, name not in top_level, name not in filled))
    return columns


def guess_text_column(
    rows: Sequence[Mapping[str, Any]], source: str, besides: Sequence[str] = ()
) -> tuple[str, str | None]:
    """Return the text column and any warning about it, or raise an error that lists the candidates.

    Args:
        rows: The first rows of the table.
        source: The table's name, for messages.
        besides: Columns that are known not to be the text.
    """
    names = column_names(rows)
    excluded = {find_column(name, names) for name in besides}
    columns = [column for column in profile_columns(rows) if column.name not in excluded]
    candidates = _candidates(columns)
    if not candidates:
        raise PcctError(f"No column of {source} holds text. Its columns are {quoted(names)}; see --text-column.")
    rivals = _rivals(candidates)
    empty = _empty_text_columns(columns, rivals)
    if empty:
        raise PcctError(
            f"In {source}, {quoted(empty[:1])} is empty in the first {len(rows):,} rows, and {_listed(rivals)} could "
            "be the text instead. Choose one with --text-column."
        )
    if len(rivals) > 1:
        raise PcctError(
            f"In {source}, each of {_listed(rivals)} could be the text. "
            "Choose one with --text-column, or name several, joined by commas."
        )
    return rivals[0].name, _warning(rivals[0], columns, source)


def _warning(best: Column, columns: list[Column], source: str) -> str | None:
    """What to say if the choice looks like names, or leaves out more of the writer's words."""
    taken = f"In {source}, {quoted([best.name])} is taken for the text"
    if best.role is Role.PERSON or (best.role is not Role.TEXT and best.words < _WORDS_OF_A_NAME):
        return (
            f"{taken}, but it holds only a word or two, or names. "
            "Check that the file has the text, and name it with --text-column."
        )
    if not best.is_writers:
        return (
            f"{taken}, though it seems to hold replies or descriptions. If that is meant, name it with --text-column."
        )
    beside = [column for column in columns if column.nested == best.nested and column.texts != best.texts]
    prose = [column for column in beside if column.is_prose and column.may_be_text and not column.repeats]
    others = [column for column in prose if column.is_writers]
    if others:
        return f"{taken}, and not {_listed(others)}. To read several, join their names by commas in --text-column."
    return None


def _candidates(columns: list[Column]) -> list[Column]:
    """The columns with words in them, less those that a better column shows to be something else."""
    by_texts: dict[tuple[str, ...], Column] = {}  # A copy is no rival, so of equal columns only the best named stays.
    for column in sorted(
        columns, key=lambda column: (column.nested, not column.is_plainly_named, column.role is not Role.TEXT)
    ):
        by_texts.setdefault(column.texts, column)
    found = [column for column in columns if column.words and by_texts[column.texts] is column]
    named = [column for column in found if column.is_named_text]
    set_aside = set()
    if named or any(names_reviews(column.name) for column in found):
        set_aside |= {Role.REPLY, Role.PERSON}
    if any(names_reviews(column.name) for column in named):
        set_aside |= {Role.DESCRIPTION, Role.DETAIL}
    if named and any(names_product(column.name) and not column.nested for column in columns):
        set_aside.add(Role.DESCRIPTION)
    found = [column for column in found if column.role not in set_aside]
    if any(not column.repeats for column in named):
        found = [column for column in found if column.role is Role.TEXT or not column.repeats]
    if named or any(column.is_writers and column.is_prose and column.may_be_text for column in found):
        found = [column for column in found if column.is_writers]
    if any(column.may_be_text for column in found):
        found = [column for column in found if column.role is not Role.PERSON]
    # What is nested may be a quotation or a rating's note, so the record's own fields win if its text is among them.
    own = [column for column in found if not column.nested]
    nested_words = max((column.total_words for column in found if column.nested), default=0)
    if any(column.is_named_text or (column.may_be_text and column.total_words >= nested_words) for column in own):
        return own
    return found


def _rivals(candidates: list[Column]) -> list[Column]:
    """The longest column and those that could as well be the text, narrowed by their names."""
    longest = max(candidates, key=lambda column: column.words)
    close = [column for column in candidates if column.words * _CLEAR_LEAD >= longest.words]
    close = narrowed(close, lambda column: column.role is Role.TEXT)
    close = narrowed(close, lambda column: column.is_plainly_named)
    if len(close) > 1 or close[0].is_plainly_named or names_reviews(close[0].name):
        return close
    if close[0].role is Role.TEXT:
        return close + [column for column in candidates if column.is_named_text and names_reviews(column.name)]
    # The longest has nothing but length to show, so a much shorter column could still be the text.
    is_second_hand = longest.repeats or not longest.is_writers
    rivals = []
    for column in candidates:
        is_varied = column.may_be_text and not column.repeats
        outweighs = is_second_hand or column.total_words >= longest.total_words
        if column is longest or column.is_named_text or (is_varied and outweighs):
            rivals.append(column)
    return rivals


def _empty_text_columns(columns: list[Column], rivals: list[Column]) -> list[str]:
    """The columns named like text that are empty so far, if names or replies would quietly stand in for them."""
    if any(column.is_named_text for column in rivals):
        return []
    empty = [column.name for column in columns if column.empty and column.role is Role.TEXT]
    if all(column.role in (Role.REPLY, Role.PERSON) or not column.is_writers for column in rivals):
        return empty
    if any(column.is_prose for column in rivals):
        return [name for name in empty if "review" in name.lower()]
    return [name for name in empty if is_plain_text_name(name) or "review" in name.lower()]


def narrowed(items: list[Item], test: Callable[[Item], bool]) -> list[Item]:
    """The items that pass the test, or all of them if none does."""
    return list(filter(test, items)) or items


def _listed(columns: list[Column]) -> str:
    return quoted(column.name for column in columns)
