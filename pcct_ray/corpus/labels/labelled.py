"""Reading texts that already have labels: examples to learn from, and gold to be scored against."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any

from pcct_ray.corpus.cells import (
    as_text,
    column_names,
    find_column,
    get_cell,
    joined_text,
    require_column,
    unescape_formulas,
)
from pcct_ray.corpus.files.sources import PROBE_ROWS, ReadOptions, UnreadableRow
from pcct_ray.corpus.labels.categories import canonical_name
from pcct_ray.corpus.readers.formats import find_sources, read_rows
from pcct_ray.corpus.text_column import guess_text_column, match_text_columns, require_text_columns
from pcct_ray.errors import PcctError, quoted

SENTIMENTS = ("negative", "neutral", "positive")
_FINDINGS_COLUMNS = {"records", "low", "high"}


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
        text_is_optional: Whether this file may lack the column `text`, which the user named for the job's input.
    """

    label: str | None = None
    text: str | None = None
    text_is_optional: bool = False


def read_labelled(
    name: str, categories: Sequence[str], columns: LabelColumns | None = None, options: ReadOptions | None = None
) -> list[Labelled]:
    """Return the labelled texts of a gold or examples file.

    Args:
        name: The file.
        categories: The only category names that it may use.
        columns: Its columns, where the user named them.
        options: Its encoding and its header's place, where the user gave them.
    """
    columns = columns or LabelColumns()
    labelled = []
    sources = find_sources([name], options=options, text_column=columns.text, keep=[columns.label or ""]).sources
    exported_workbook = None
    for source in sources:
        if source.sheet and source.container is exported_workbook:
            continue
        rows = []
        for position, row in enumerate(read_rows(source)):
            if isinstance(row, UnreadableRow):
                raise PcctError(f"Row {position} of {source.name} cannot be read ({row.reason}). Mend or remove it.")
            rows.append(row)
        # In an exported workbook, sheets of findings follow the labels, and the first of them has these columns.
        if source.sheet and source is not sources[0] and _FINDINGS_COLUMNS.issubset(column_names(rows[:1])):
            exported_workbook = source.container
            continue
        labelled += parse_labelled(rows, categories, source.name, columns)
    if not labelled:
        raise PcctError(f"{name} has no labelled text. It needs the columns text and categories, and at least one row.")
    return labelled


def parse_labelled(
    rows: Iterable[Mapping[str, Any]], categories: Sequence[str], source: str, columns: LabelColumns | None = None
) -> list[Labelled]:
    """Return the rows that have a text, with their labels spelt as in `categories`. Messages name the `source`."""
    columns = columns or LabelColumns()
    rows = list(rows)
    names = column_names(rows)
    if not names:
        return []
    label_column = columns.label or _first_present(["categories", "labels", "category", "label"], names)
    label_column = require_column(label_column, names, source, "name the one with the categories with --label-column")
    sentiment_column = _first_present(["sentiments", "sentiment"], names)
    if columns.text and not columns.text_is_optional:
        text_columns = require_text_columns(columns.text, names, source)
    elif column_named_text := find_column("text", names):
        text_columns = [column_named_text]
    else:
        text_columns = match_text_columns(columns.text, names)
    if not text_columns:
        text_columns = [guess_text_column(rows[:PROBE_ROWS], source, [label_column, sentiment_column]).column]
    spellings = {canonical_name(category): category for category in categories}
    labelled = []
    for position, row in enumerate(rows):
        text_cells = [get_cell(row, column) for column in text_columns]
        text = unescape_formulas(joined_text(text_cells) or "").strip()
        if not text:
            continue
        labels = _match_labels(_split_cell(get_cell(row, label_column)), spellings, f"Row {position} of {source}")
        sentiments = [sentiment.lower() for sentiment in _split_cell(get_cell(row, sentiment_column))]
        if len(sentiments) != len(labels):
            sentiments = []
        labelled.append(Labelled(text, labels, sentiments))
    return labelled


def hash_labelled(rows: Sequence[Labelled]) -> str | None:
    """Return a digest of the rows, or None if there are none."""
    if not rows:
        return None
    content = json.dumps(list(map(astuple, rows)))
    return hashlib.sha256(content.encode()).hexdigest()


def _first_present(names: list[str], columns: list[str]) -> str:
    """Return the column with the first of these names that any column has, or else the first name."""
    for name in names:
        if column := find_column(name, columns):
            return column
    return names[0]


def _match_labels(labels: list[str], spellings: dict[str, str], row_name: str) -> list[str]:
    """Return the category that each label names. `spellings` has the categories by their canonical names."""
    if len(labels) == 1 and canonical_name(labels[0]) == "none" and "none" not in spellings:
        return []
    categories = []
    for label in labels:
        if canonical_name(label) not in spellings:
            raise PcctError(
                f"{row_name} has the unknown category {quoted([label])}. "
                f'Use {quoted(spellings.values())}, joined by ";", or leave it empty for none.'
            )
        categories.append(spellings[canonical_name(label)])
    return categories


def _split_cell(value: Any) -> list[str]:
    """Return the items of a list, of a list written as JSON or as Python prints it, or of a text joined by ";"."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            value = [item.strip(" '\"") for item in value.strip("[] ").split(",")]
    if not isinstance(value, list | tuple):
        value = unescape_formulas(as_text(value) or "").split(";")
    items = []
    for item in value:
        text = (as_text(item) or "").strip()
        if text:
            items.append(text)
    return items
