"""Files of texts that already have labels: examples to learn from, and gold to be scored against."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any

from pcct_ray.corpus.categories import canonical
from pcct_ray.corpus.cells import as_text, joined_text
from pcct_ray.corpus.columns import (
    cell,
    column_names,
    find_column,
    match_text_columns,
    require_column,
    require_text_columns,
)
from pcct_ray.corpus.formats import find_sources, read_rows
from pcct_ray.corpus.formulas import restored
from pcct_ray.corpus.guessing import guess_text_column
from pcct_ray.corpus.options import ReadOptions
from pcct_ray.corpus.sources import PROBE_ROWS, Source, Unreadable
from pcct_ray.errors import PcctError, quoted

SENTIMENTS = ("negative", "neutral", "positive")


@dataclass(frozen=True)
class Labelled:
    text: str
    categories: list[str]
    sentiments: list[str]
    """One for each category, or empty where the file gives none."""


@dataclass(frozen=True)
class LabelColumns:
    """The columns of a labelled file, where the user named them.

    Args:
        label: The column of categories.
        text: The text's column.
        text_is_inputs: Whether `text` was named for the job's input, so that this file may well call it otherwise.
    """

    label: str | None = None
    text: str | None = None
    text_is_inputs: bool = False


def read_labelled(
    name: str, known: Sequence[str], columns: LabelColumns | None = None, options: ReadOptions | None = None
) -> list[Labelled]:
    """Read a gold or examples file, whose categories must be among those `known`."""
    columns = columns or LabelColumns()
    found = []
    sources = find_sources([name], None, options, columns.text, [columns.label or ""]).sources
    for source in sources:
        if source is not sources[0] and _is_summary(source):
            continue
        rows = []
        for position, row in enumerate(read_rows(source)):
            if isinstance(row, Unreadable):
                raise PcctError(f"Row {position} of {source.name} cannot be read ({row.why}). Mend or remove it.")
            rows.append(row)
        found += parse_labelled(rows, known, source.name, columns)
    if not found:
        raise PcctError(f"{name} has no labelled text. It needs the columns text and categories, and at least one row.")
    return found


def parse_labelled(
    rows: Iterable[Mapping[str, Any]], known: Sequence[str], source: str, columns: LabelColumns | None = None
) -> list[Labelled]:
    """Rows with their categories spelt as in `known`. Rows without text are passed over."""
    columns = columns or LabelColumns()
    rows = list(rows)
    present = column_names(rows)
    if not present:
        return []
    category_column = columns.label or _first_of(["categories", "labels", "category", "label"], present)
    remedy = "name the one with the categories with --label-column"
    category_column = require_column(category_column or "categories", present, source, remedy)
    sentiment_column = _first_of(["sentiments", "sentiment"], present) or "sentiments"
    text_columns = _text_columns(rows[:PROBE_ROWS], present, columns, source, [category_column, sentiment_column])
    spelling = {canonical(name): name for name in known}
    found = []
    for position, row in enumerate(rows):
        text = restored(joined_text([cell(row, column) for column in text_columns]) or "").strip()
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


def _is_summary(source: Source) -> bool:
    """Whether this is one of the sheets of findings that follow the labels in an exported workbook."""
    if source.sheet not in ("categories", "groups", "trends", "drivers"):
        return False
    first = next(read_rows(source), None)
    return first is None or (isinstance(first, dict) and {"records", "low", "high"} <= first.keys())


def _text_columns(
    head: Sequence[Mapping[str, Any]], present: list[str], columns: LabelColumns, source: str, besides: list[str]
) -> list[str]:
    if columns.text and not columns.text_is_inputs:
        return require_text_columns(columns.text, present, source)
    if own := find_column("text", present):
        return [own]
    as_in_the_input = match_text_columns(columns.text, present) if columns.text else []
    return as_in_the_input or [guess_text_column(head, source, besides)[0]]


def _first_of(names: list[str], columns: list[str]) -> str | None:
    return next((found for name in names if (found := find_column(name, columns))), None)


def _items(value: Any) -> list[str]:
    if isinstance(value, str) and value.lstrip().startswith("["):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            value = [item.strip(" '\"") for item in value.strip("[] ").split(",")]
    items = value if isinstance(value, list | tuple) else restored(as_text(value) or "").split(";")
    return [text for item in items if (text := (as_text(item) or "").strip())]
