"""Files of texts that already have labels: examples to learn from, and gold to be scored against."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any

from pcct_ray.corpus.categories import canonical
from pcct_ray.corpus.columns import column_names, find_column, require_column
from pcct_ray.corpus.formats import Unreadable, find_sources, read_rows
from pcct_ray.corpus.formulas import restored
from pcct_ray.corpus.records import as_text, cell
from pcct_ray.errors import PcctError, quoted

SENTIMENTS = ("negative", "neutral", "positive")


@dataclass(frozen=True)
class Labelled:
    text: str
    categories: list[str]
    sentiments: list[str]
    """One for each category, or empty where the file gives none."""


def read_labelled(name: str, known: Sequence[str]) -> list[Labelled]:
    found = []
    for source in find_sources([name]):
        rows = []
        for position, row in enumerate(read_rows(source)):
            if isinstance(row, Unreadable):
                raise PcctError(f"Row {position} of {source.name} cannot be read ({row.why}). Mend or remove it.")
            rows.append(row)
        found += parse_labelled(rows, known, source.name)
    if not found:
        raise PcctError(f"{name} has no labelled text. It needs the columns text and categories, and at least one row.")
    return found


def parse_labelled(rows: Iterable[Mapping[str, Any]], known: Sequence[str], source: str) -> list[Labelled]:
    """Rows with their categories spelt as in `known`. Rows without text are passed over."""
    rows = list(rows)
    if not (columns := column_names(rows)):
        return []
    remedy = "it needs the columns text and categories"
    require_column("text", columns, source, remedy)
    category_column = _first_of(["categories", "labels", "category", "label"], columns)
    category_column = require_column(category_column or "categories", columns, source, remedy)
    sentiment_column = _first_of(["sentiments", "sentiment"], columns) or "sentiments"
    spelling = {canonical(name): name for name in known}
    found = []
    for position, row in enumerate(map(dict, rows)):
        text = restored(as_text(cell(row, "text")) or "").strip()
        if not text:
            continue
        names = _items(cell(row, category_column))
        if [canonical(name) for name in names] == ["none"] and "none" not in spelling:
            names = []
        if unknown := [name for name in names if canonical(name) not in spelling]:
            raise PcctError(
                f"Row {position} of {source} has the unknown category {quoted(unknown[:1])}. "
                f'Use {quoted(known)}, joined by ";", or leave it empty for none.'
            )
        sentiments = [value.lower() for value in _items(cell(row, sentiment_column))]
        names = [spelling[canonical(name)] for name in names]
        found.append(Labelled(text, names, sentiments if len(sentiments) == len(names) else []))
    return found


def digest(rows: Sequence[Labelled]) -> str | None:
    return hashlib.sha256(json.dumps(list(map(astuple, rows))).encode()).hexdigest() if rows else None


def _first_of(names: list[str], columns: list[str]) -> str | None:
    return next((found for name in names if (found := find_column(name, columns))), None)


def _items(value: Any) -> list[str]:
    if isinstance(value, str) and value.lstrip().startswith("["):
        try:
            value = json.loads(value)
        except ValueError:
            value = [item.strip(" '\"") for item in value.strip("[] ").split(",")]
    items = value if isinstance(value, list | tuple) else restored(as_text(value) or "").split(";")
    return [text for item in items if (text := (as_text(item) or "").strip())]
