"""Guessing which column holds the text, from the names and the first rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pcct_ray.corpus.cells import count_words, is_blank, is_value
from pcct_ray.corpus.columns import column_names, find_column, walk
from pcct_ray.corpus.roles import Role, is_plain_text_name, names_product, names_reviews, role_of
from pcct_ray.errors import PcctError, quoted

_WORDS_OF_PROSE = 5
_WORDS_OF_A_NAME = 2.5
_WORDS_OF_A_CODE = 1.5
_CLEAR_LEAD = 3
Item = TypeVar("Item")


@dataclass(frozen=True)
class Column:
    """What the first rows show of one column. `words` is the mean length of its `texts`."""

    name: str
    role: Role
    texts: tuple[str, ...]
    words: float
    total_words: float
    repeats: bool
    is_nested: bool
    is_empty: bool

    @property
    def is_named_text(self) -> bool:
        """Whether it is named like text, and holds more than codes or a few fixed answers."""
        return self.role is Role.TEXT and self.words >= (_WORDS_OF_A_NAME if self.repeats else _WORDS_OF_A_CODE)

    @property
    def may_be_text(self) -> bool:
        """Whether it holds more than a name does, and is not named as something else."""
        return self.is_named_text or (self.words >= _WORDS_OF_A_NAME and self.role not in (Role.PERSON, Role.DETAIL))

    @property
    def is_writers_prose(self) -> bool:
        return self.words >= _WORDS_OF_PROSE and self.role not in (Role.PERSON, Role.THIRD_PARTY)


def profile_columns(rows: Sequence[Mapping[str, Any]]) -> list[Column]:
    """Return each column of the rows, and each field of the objects within them."""
    filled: dict[str, list[Any]] = {}
    for row in rows:
        for name, value in walk(row):
            values = filled.setdefault(name, [])
            if value is not None and not (isinstance(value, str) and is_blank(value)):
                values.append(value)
    top_level = set().union(*rows)
    columns = []
    for name, values in filled.items():
        texts = tuple(value for value in values if isinstance(value, str))
        total = sum(count_words(text) for text in texts if not is_value(text))
        mean = total / max(len(texts), 1)
        repeats = 2 * len(set(texts)) <= len(texts)
        columns.append(Column(name, role_of(name), texts, mean, total, repeats, name not in top_level, not values))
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
    columns = [column for column in profile_columns(rows) if find_column(column.name, besides) is None]
    candidates = _candidates(columns)
    if not candidates:
        names = quoted(column_names(rows))
        raise PcctError(f"No column of {source} holds text. Its columns are {names}; see --text-column.")
    rivals = _rivals(candidates)
    best = rivals[0]
    empty = [column for column in columns if column.is_empty and column.role is Role.TEXT]
    if best.is_writers_prose and best.role is not Role.RESPONSE:  # Such as a title beside an empty `selftext`.
        empty = [column for column in empty if "review" in column.name.lower()]
    if empty and not best.is_named_text:
        raise PcctError(
            f"In {source}, {_listed(empty[:1])} is empty in the first {len(rows):,} rows, and {_listed(rivals)} could "
            "be the text instead. Choose one with --text-column."
        )
    if any(rival.texts != best.texts for rival in rivals):
        raise PcctError(
            f"In {source}, each of {_listed(rivals)} could be the text. "
            "Choose one with --text-column, or name several, joined by commas."
        )
    return best.name, _warning(best, columns, source)


def _candidates(columns: list[Column]) -> list[Column]:
    """Return the columns with words in them, less those that a better column shows to be something else."""
    candidates = [column for column in columns if column.words]
    named = [column for column in candidates if column.is_named_text]
    has_product = any(names_product(column.name) and not column.is_nested for column in columns)
    set_aside = set()
    if any(column.may_be_text and column.role is not Role.THIRD_PARTY for column in candidates):
        set_aside.add(Role.PERSON)
    if any(column.may_be_text and column.is_writers_prose for column in candidates):
        set_aside.add(Role.THIRD_PARTY)
    if named or any(names_reviews(column.name) for column in candidates):
        set_aside |= {Role.PERSON, Role.THIRD_PARTY, Role.RESPONSE}
    if any(names_reviews(column.name) or (has_product and not column.repeats) for column in named):
        set_aside |= {Role.DESCRIPTION, Role.DETAIL}
    candidates = [column for column in candidates if column.role not in set_aside]
    if any(not column.repeats for column in named):
        candidates = [column for column in candidates if column.role is Role.TEXT or not column.repeats]
    # What is nested may be a quotation or a rating's note, so the record's own fields win if its text is among them.
    own = [column for column in candidates if not column.is_nested]
    most_words = max((column.total_words for column in candidates), default=0)
    if any(column.is_named_text or (column.may_be_text and column.total_words == most_words) for column in own):
        return own
    return candidates


def _rivals(candidates: list[Column]) -> list[Column]:
    """Return the likeliest column, and after it those that could as well be the text."""
    longest = max(candidates, key=lambda column: column.words)
    close = [column for column in candidates if column.words * _CLEAR_LEAD >= longest.words]
    close = narrowed(close, lambda column: column.role is Role.TEXT)
    close = narrowed(close, lambda column: is_plain_text_name(column.name.rpartition(".")[2]))
    best = close[0]
    if is_plain_text_name(best.name) or names_reviews(best.name):
        return close
    shorter = [column for column in candidates if column.may_be_text and column not in close]
    if best.role is Role.TEXT:
        return close + [column for column in shorter if names_reviews(column.name)]
    # It has only its length to show, which counts for little if it is a stock text or is seldom filled.
    is_stock = best.repeats or best.role is Role.THIRD_PARTY
    for column in shorter:
        if column.is_named_text or (not column.repeats and (is_stock or column.total_words >= best.total_words)):
            close.append(column)
    return close


def _warning(best: Column, columns: list[Column], source: str) -> str | None:
    """Return what to say if the choice does not look like the writer's words, or leaves some of them out."""
    taken = f"In {source}, {_listed([best])} is taken for the text"
    if best.role in (Role.PERSON, Role.THIRD_PARTY) or (best.role is not Role.TEXT and best.words < _WORDS_OF_A_NAME):
        return (
            f"{taken}, but it seems to hold only a word or two, names, replies or descriptions. "
            "If that is meant, name it with --text-column."
        )
    beside = [column for column in columns if column.is_nested == best.is_nested and column.texts != best.texts]
    unread = [column for column in beside if column.is_writers_prose and column.may_be_text and not column.repeats]
    if unread:
        return f"{taken}, and not {_listed(unread)}. To read several, join their names by commas in --text-column."
    return None


def narrowed(items: list[Item], test: Callable[[Item], bool]) -> list[Item]:
    """Return the items that pass the test, or all of them if none does."""
    return list(filter(test, items)) or items


def _listed(columns: list[Column]) -> str:
    return quoted(column.name for column in columns)
