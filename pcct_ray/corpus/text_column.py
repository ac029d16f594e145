"""Choosing the columns that hold the text: those that --text-column names, or else a guess from the first rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from pcct_ray.corpus.cells import (
    column_names,
    count_words,
    find_column,
    is_blank,
    is_value,
    match_column,
    require_column,
    walk,
)
from pcct_ray.corpus.roles import Role, is_plain_text_name, names_product, names_reviews, role_of
from pcct_ray.errors import PcctError, quoted

Item = TypeVar("Item")

_MIN_PROSE_WORDS = 5
_MIN_PHRASE_WORDS = 2.5  # A person's name has fewer words.
_MIN_NAMED_TEXT_WORDS = 1.5  # A code or an id has fewer words.
_MAX_RIVAL_LENGTH_RATIO = 3


class Guess(NamedTuple):
    column: str
    warning: str | None


@dataclass(frozen=True)
class ColumnProfile:
    """What the first rows show of one column. It is repetitive if at most half of its `texts` are distinct."""

    name: str
    role: Role
    texts: list[str]
    total_words: float
    is_repetitive: bool
    is_nested: bool
    is_empty: bool

    @property
    def mean_words(self) -> float:
        return self.total_words / max(len(self.texts), 1)

    @property
    def is_named_text(self) -> bool:
        """Whether it is named like text, and holds more than codes or a few fixed answers."""
        min_words = _MIN_PHRASE_WORDS if self.is_repetitive else _MIN_NAMED_TEXT_WORDS
        return self.role is Role.TEXT and self.mean_words >= min_words

    @property
    def may_be_text(self) -> bool:
        """Whether it is named like text, or holds phrases and is not named like a person or a detail."""
        holds_phrases = self.mean_words >= _MIN_PHRASE_WORDS
        return self.is_named_text or (holds_phrases and self.role not in (Role.PERSON, Role.DETAIL))

    @property
    def is_writers_prose(self) -> bool:
        return self.mean_words >= _MIN_PROSE_WORDS and self.role not in (Role.PERSON, Role.THIRD_PARTY)


def match_text_columns(text_column: str | None, columns: Sequence[str]) -> list[str]:
    """Return the columns that a --text-column names, or none unless all of them are there."""
    if not text_column:
        return []
    matches = []
    for name in _split_names(text_column, columns):
        column = match_column(name, columns)
        if column is None:
            return []
        matches.append(column)
    return matches


def require_text_columns(text_column: str, columns: Sequence[str], source: str) -> list[str]:
    """Return the columns that a --text-column names, or raise an error about the `source`."""
    names = _split_names(text_column, columns)
    return [require_column(name, columns, source, "choose one with --text-column") for name in names]


def guess_text_column(rows: Sequence[Mapping[str, Any]], source: str, not_text: Sequence[str] = ()) -> Guess:
    """Return the text column and any warning about it, or raise an error that lists the candidates.

    Args:
        rows: The first rows of the table.
        source: The table's name, for messages.
        not_text: Columns that are known not to be the text.
    """
    columns = [column for column in profile_columns(rows) if find_column(column.name, not_text) is None]
    candidates = _candidates(columns)
    if not candidates:
        names = quoted(column_names(rows))
        raise PcctError(f"No column of {source} holds text. Its columns are {names}; see --text-column.")
    rivals = _rivals(candidates)
    best = rivals[0]
    for column in columns:
        if _is_empty_text_column(column, best):
            raise PcctError(
                f"In {source}, {_quoted_names([column])} is empty in the first {len(rows):,} rows, and "
                f"{_quoted_names(rivals)} could be the text instead. Choose one with --text-column."
            )
    for rival in rivals:
        if rival.texts != best.texts:
            raise PcctError(
                f"In {source}, each of {_quoted_names(rivals)} could be the text. "
                "Choose one with --text-column, or name several, joined by commas."
            )
    return Guess(best.name, _warning(best, columns, source))


def profile_columns(rows: Sequence[Mapping[str, Any]]) -> list[ColumnProfile]:
    """Return a profile of each column of the rows, and of each field of the objects within them."""
    filled_cells: dict[str, list[Any]] = {}
    for row in rows:
        for name, value in walk(row):
            values = filled_cells.setdefault(name, [])
            if value is not None and not (isinstance(value, str) and is_blank(value)):
                values.append(value)
    top_level_names = set().union(*rows)
    profiles = []
    for name, values in filled_cells.items():
        texts = [value for value in values if isinstance(value, str)]
        total_words = 0.0
        for text in texts:
            if not is_value(text):
                total_words += count_words(text)
        is_repetitive = 2 * len(set(texts)) <= len(texts)
        is_nested = name not in top_level_names
        profiles.append(ColumnProfile(name, role_of(name), texts, total_words, is_repetitive, is_nested, not values))
    return profiles


def prefer(items: list[Item], condition: Callable[[Item], bool]) -> list[Item]:
    """Return the items that meet the condition, or all of them if none does."""
    return [item for item in items if condition(item)] or items


def _split_names(text_column: str, columns: Sequence[str]) -> list[str]:
    """Split a --text-column at its commas, except at those within the name of one of the `columns`."""
    parts = text_column.split(",")
    names = []
    while parts:
        count = len(parts)
        while count > 1 and not match_column(",".join(parts[:count]), columns):
            count -= 1
        name = ",".join(parts[:count])
        if name.strip():
            names.append(name)
        del parts[:count]
    return names or [text_column]


def _candidates(columns: list[ColumnProfile]) -> list[ColumnProfile]:
    """Return the columns with words in them, less those that a better column shows to be something else."""
    excluded_roles = _excluded_roles(columns)
    has_varied_text = any(column.is_named_text and not column.is_repetitive for column in columns)
    candidates = []
    most_words = 0.0
    for column in columns:
        is_boilerplate = has_varied_text and column.is_repetitive and column.role is not Role.TEXT
        if column.total_words and column.role not in excluded_roles and not is_boilerplate:
            candidates.append(column)
            most_words = max(most_words, column.total_words)
    # A nested field may be a quotation or a note on a rating, so top-level columns win if one looks like the text.
    top_level = [column for column in candidates if not column.is_nested]
    for column in top_level:
        if column.is_named_text or (column.may_be_text and column.total_words == most_words):
            return top_level
    return candidates


def _excluded_roles(columns: list[ColumnProfile]) -> set[Role]:
    """Return the roles that cannot be the text's, because a column has a better claim."""
    has_product = any(names_product(column.name) and not column.is_nested for column in columns)
    roles = set()
    for column in columns:
        if column.may_be_text and column.role is not Role.THIRD_PARTY:
            roles.add(Role.PERSON)
        if column.may_be_text and column.is_writers_prose:
            roles.add(Role.THIRD_PARTY)
        if column.is_named_text or (column.total_words and names_reviews(column.name)):
            roles |= {Role.PERSON, Role.THIRD_PARTY, Role.RESPONSE}
        if column.is_named_text and (names_reviews(column.name) or (has_product and not column.is_repetitive)):
            roles |= {Role.DESCRIPTION, Role.DETAIL}
    return roles


def _rivals(candidates: list[ColumnProfile]) -> list[ColumnProfile]:
    """Return the likeliest column, and after it those that could as well be the text."""
    longest = max(candidates, key=lambda column: column.mean_words)
    rivals = [column for column in candidates if column.mean_words * _MAX_RIVAL_LENGTH_RATIO >= longest.mean_words]
    rivals = prefer(rivals, lambda column: column.role is Role.TEXT)
    rivals = prefer(rivals, lambda column: is_plain_text_name(column.name.rpartition(".")[2]))
    for column in candidates:
        if column not in rivals and column.may_be_text and _is_short_rival(column, rivals[0]):
            rivals.append(column)
    return rivals


def _is_short_rival(column: ColumnProfile, best: ColumnProfile) -> bool:
    """Return whether a column could be the text, though the best one is much longer or better named."""
    if is_plain_text_name(best.name) or names_reviews(best.name):
        return False
    if best.role is Role.TEXT:
        return names_reviews(column.name)
    # The best column leads only by its length, which means little if it is boilerplate or is seldom filled.
    best_is_weak = best.is_repetitive or best.role is Role.THIRD_PARTY or best.total_words <= column.total_words
    return column.is_named_text or (best_is_weak and not column.is_repetitive)


def _is_empty_text_column(column: ColumnProfile, best: ColumnProfile) -> bool:
    """Return whether a column is empty, but by its name is likelier to be the text than the best filled one."""
    if not column.is_empty or column.role is not Role.TEXT or best.is_named_text:
        return False
    if best.is_writers_prose and best.role is not Role.RESPONSE:  # Such as a title beside an empty `selftext`.
        return "review" in column.name.lower()
    return True


def _warning(best: ColumnProfile, columns: list[ColumnProfile], source: str) -> str | None:
    """Return what to say if the choice does not look like the writer's words, or leaves some of them out."""
    choice = f"In {source}, {_quoted_names([best])} is taken for the text"
    is_too_short = best.role is not Role.TEXT and best.mean_words < _MIN_PHRASE_WORDS
    if is_too_short or best.role in (Role.PERSON, Role.THIRD_PARTY):
        return (
            f"{choice}, but it seems to hold only a word or two, names, replies or descriptions. "
            "If that is meant, name it with --text-column."
        )
    unread = []
    for column in columns:
        is_prose = column.is_writers_prose and column.may_be_text and not column.is_repetitive
        if is_prose and column.is_nested == best.is_nested and column.texts != best.texts:
            unread.append(column)
    if not unread:
        return None
    return f"{choice}, and not {_quoted_names(unread)}. To read several, join their names by commas in --text-column."


def _quoted_names(columns: list[ColumnProfile]) -> str:
    return quoted(column.name for column in columns)
