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
from pcct_ray.corpus.sources import PROBE_ROWS, Unreadable
from pcct_ray.errors import PcctError, quoted

SENTIMENTS = ("negative", "neutral", "positive")
_SUMMARY_COLUMNS = {"records", "low", "high"}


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
    """Return the rows of a gold or examples file, whose categories must be among those `known`."""
    columns = columns or LabelColumns()
    labelled = []
    sources = find_sources([name], None, options, columns.text, [columns.label or ""]).sources
    for source in sources:
        rows = []
        for position, row in enumerate(read_rows(source)):
            if isinstance(row, Unreadable):
                raise PcctError(f"Row {position} of {source.name} cannot be read ({row.why}). Mend or remove it.")
            rows.append(row)
        # In an exported workbook, sheets of findings follow the labels.
        is_summary = source.sheet and source is not sources[0] and _SUMMARY_COLUMNS.issubset(column_names(rows[:1]))
        if not is_summary:
            labelled += parse_labelled(rows, known, source.name, columns)
    if not labelled:
        raise PcctError(f"{name} has no labelled text. It needs the columns text and categories, and at least one row.")
    return labelled


def parse_labelled(
    rows: Iterable[Mapping[str, Any]], known: Sequence[str], source: str, columns: LabelColumns | None = None
) -> list[Labelled]:
    """Return the rows that have a text, with their categories spelt as in `known`."""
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
    labelled = []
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
        labelled.append(Labelled(text, names, sentiments if len(sentiments) == len(names) else []))
    return labelled


def digest(rows: Sequence[Labelled]) -> str | None:
    """Return a hash of the rows, or None if there are none."""
    return hashlib.sha256(json.dumps(list(map(astuple, rows))).encode()).hexdigest() if rows else None


def _text_columns(
    head: Sequence[Mapping[str, Any]], present: list[str], columns: LabelColumns, source: str, besides: list[str]
) -> list[str]:
    if columns.text and not columns.text_is_inputs:
        return require_text_columns(columns.text, present, source)
    if own := find_column("text", present):
        return [own]
    return match_text_columns(columns.text, present) or [guess_text_column(head, source, besides)[0]]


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
