"""The addresses of the reader's views. They hold names and days, so that a link outlives the report that made it."""

import re
from collections.abc import Iterable, Mapping
from datetime import date
from urllib.parse import quote_plus

from pcct_ray.analysis.quotes import MAX_NAME_LENGTH, shortened

_RESERVED = re.compile(r"[^\w.]")  # Letters of any script stay as they are, which takes a third of the room.

Filter = str | float | date | None


def address(filters: Mapping[str, Filter]) -> str:
    """Return the address of the reviews that pass these filters, each of which is named as its control is."""
    pairs = []
    for name, value in filters.items():
        if value not in (None, ""):
            pairs.append(f"{_quoted(name)}={_quoted(str(value))}")
    return "#" + ("&".join(pairs) or "at=reviews")


def unique_names(names: Iterable[str]) -> list[str]:
    """Return the names shortened, with a number after any that would otherwise equal an earlier one."""
    unique: dict[str, None] = {}
    for place, name in enumerate(names, 1):
        short_name = shortened(name, MAX_NAME_LENGTH)
        while short_name in unique:
            short_name += f" ({place})"
        unique[short_name] = None
    return list(unique)


def _quoted(text: str) -> str:
    return _RESERVED.sub(lambda match: quote_plus(match[0]), text)
