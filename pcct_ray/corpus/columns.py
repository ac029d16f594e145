"""Which column is meant: by name in any letter case, or by guessing the one that holds the text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pcct_ray.errors import PcctError, quoted

_TEXT_NAMES = {"text", "review", "comment", "body", "content", "message", "sentence", "feedback", "post"}
_FEWEST_WORDS_OF_PROSE = 5


def find_column(wanted: str, columns: Sequence[str]) -> str | None:
    if wanted in columns:
        return wanted
    return next((column for column in columns if column.strip().casefold() == wanted.strip().casefold()), None)


def require_column(wanted: str, columns: Sequence[str], source: str, remedy: str) -> str:
    if (found := find_column(wanted, columns)) is None:
        raise PcctError(f"{source} has no column {quoted([wanted])}. Its columns are {quoted(columns)}; {remedy}.")
    return found


def column_names(rows: Iterable[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def named_like_text(column: str) -> bool:
    return column.strip().casefold().removesuffix("s") in _TEXT_NAMES


def is_doubtful(rows: Sequence[Mapping[str, Any]], column: str) -> bool:
    """Whether a guessed column looks more like names than like text."""
    return not named_like_text(column) and _mean_words(row.get(column) for row in rows) < _FEWEST_WORDS_OF_PROSE / 2


def guess_text_column(rows: Sequence[Mapping[str, Any]], source: str, besides: Sequence[str] = ()) -> str:
    """The column with far more words than any other; among close rivals, the only one named like text."""
    columns = column_names(rows)
    words = {name: _mean_words(row.get(name) for row in rows) for name in columns}
    words |= dict.fromkeys(filter(None, (find_column(name, columns) for name in besides)), 0.0)
    most = max(words.values())
    named = [name for name in columns if named_like_text(name)]
    rivals = [name for name in columns if words[name] >= most / 3 and (words[name] or name in named)]
    # Where the column named like text is empty at the top of a file, a column of names must not quietly stand in.
    if empty := [name for name in named if not words[name] and 0 < most < _FEWEST_WORDS_OF_PROSE]:
        raise PcctError(
            f"In {source}, {quoted(empty[:1])} is empty in the first {len(rows):,} rows, and {quoted(rivals)} could be "
            "the text instead. Choose one with --text-column."
        )
    for choice in (rivals, [name for name in rivals if name in named]):
        if len(choice) == 1:
            return choice[0]
    if rivals:
        raise PcctError(f"In {source}, each of {quoted(rivals)} could be the text. Choose one with --text-column.")
    raise PcctError(f"No column of {source} holds text. Its columns are {quoted(columns)}; see --text-column.")


def _mean_words(values: Iterable[Any]) -> float:
    counts = [
        sum(any(map(str.isalpha, word)) for word in re.sub(r"\w+://\S+", "", value[:2000]).split())
        for value in values
        if isinstance(value, str) and value.strip()
    ]
    return sum(counts) / len(counts) if counts else 0.0
