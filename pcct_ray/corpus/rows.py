"""What every reader yields."""

from dataclasses import dataclass
from typing import Any

PROBE_ROWS = 500
"""How many rows at the top of a source decide how it is read."""


@dataclass(frozen=True)
class Unreadable:
    """Stands in for a row that could not be parsed, so that it keeps its place."""

    why: str


Row = dict[str, Any] | Unreadable
