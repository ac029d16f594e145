"""`pcct inspect`: show what a job would read."""

import json
import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date
from functools import partial
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from pcct_ray.analysis.columns.kept_columns import Columns, read_columns
from pcct_ray.analysis.columns.values import Missing
from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.cli.console import printable
from pcct_ray.corpus.cells import find_column
from pcct_ray.corpus.labels.categories import Category, parents_of
from pcct_ray.corpus.labels.lists import read_categories
from pcct_ray.corpus.records import Corpus, Record, Table, record_table
from pcct_ray.corpus.text.cleaning import clean_text
from pcct_ray.corpus.text.languages import ENGLISH, count_languages, main_language
from pcct_ray.corpus.text.segments import segment_spans, segment_table
from pcct_ray.errors import quoted
from pcct_ray.pipelines.config import InspectConfig
from pcct_ray.pipelines.job import first_texts, open_input
from pcct_ray.preference.entities.mentions import Gazetteer
from pcct_ray.preference.entities.name_lists import (
    ambiguity_warnings,
    count_ambiguous_names,
    read_entities,
    uses_by_entity,
)

_MAX_TABLES = 20
_MAX_NAMES = 60
_MAX_RECORDS = 20_000
_MAX_SPELLINGS = 6
_RECORDS_PER_BATCH = 10_000


def inspect(config: InspectConfig) -> None:
    """Describe the input and any categories or entities file, or with --dump, print every record."""
    categories = read_categories(config.categories_file) if config.categories_file else []
    entities = read_entities(config.entities, alone=True) if config.entities else {}
    options = FindingsOptions(
        date_column=config.date_column, rating_column=config.rating_column, date_order=config.date_order
    )
    not_yet_kept = [name for name in options.columns if find_column(name, config.keep) is None]
    corpus = open_input(config, [*config.keep, *not_yet_kept])
    options.check(corpus.kept.names)
    for warning in corpus.warnings:
        _warn(warning)
    columns = read_columns(partial(_usable_records, corpus), options, corpus.kept.names)
    if config.dump:
        _dump(corpus, columns, split=not config.no_split)
        return

    shown_tables = corpus.tables[:_MAX_TABLES]
    texts = []
    for table in shown_tables:
        texts += _describe_table(table, _MAX_RECORDS // len(shown_tables), split=not config.no_split)
    if len(corpus.tables) > _MAX_TABLES:
        print(f"and {len(corpus.tables) - _MAX_TABLES:,} more")
    _describe_columns(columns)
    if categories:
        _describe_categories(categories)
    if entities:
        _describe_entities(entities, list(map(clean_text, texts)))


def _batches(corpus: Corpus) -> Iterator[list[Record]]:
    records = chain.from_iterable(table.records(corpus.kept) for table in corpus.tables)
    while batch := list(islice(records, _RECORDS_PER_BATCH)):
        yield batch


def _usable_records(corpus: Corpus) -> Iterator[pa.Table]:
    for batch in _batches(corpus):
        usable = [record for record in batch if not record.rejection]
        if usable:
            yield record_table(usable, corpus.kept)


def _dump(corpus: Corpus, columns: Columns, *, split: bool) -> None:
    """Print every record as a job would read it. A rejected one has no segments, date or rating."""
    language = ENGLISH
    if split:
        language = main_language(count_languages(list(first_texts(corpus))))
    for batch in _batches(corpus):
        records = record_table(batch, corpus.kept)
        values = columns.values(records)
        segments, _ = segment_table(records, split=split, language=language)
        texts_by_record = defaultdict(list)
        for segment in segments.to_pylist():
            if not segment["reason"]:
                texts_by_record[segment["source"], segment["row"]].append(segment["text"])
        for record, day, rating in zip(batch, values.days.tolist(), values.ratings.tolist(), strict=True):
            line: dict[str, Any] = {"source": record.source, "row": record.row, "text": record.text}
            line["segments"] = texts_by_record[record.source, record.row]
            if record.rejection:
                day = None
            if record.rejection or math.isnan(rating):
                rating = None
            if columns.dates:
                line["date"] = day
            if columns.ratings:
                line["rating"] = rating
            print(json.dumps(line, default=date.isoformat))


def _describe_table(table: Table, max_records: int, *, split: bool) -> list[str]:
    """Print what is in the table, and return the texts that were read for that."""
    records = list(islice(table.records(), max_records + 1))
    extent = "the first" if len(records) > max_records else "in all"
    records = records[:max_records]
    texts = []
    for record in records:
        if record.text and not record.rejection:
            texts.append(record.text)
    language = main_language(count_languages(texts))
    segments = []
    for text in texts:
        for start, end in segment_spans(text, split=split, language=language):
            segments.append(text[start:end])
    _show(table.source.name)
    _show(f"  columns      {quoted(table.columns, _MAX_NAMES)}")
    _show(f"  text column  {quoted(table.text_columns)}")
    if language != ENGLISH:
        print(f"  language     {language}, for which a fit takes multilingual models")
    rejected_count = len(records) - len(texts)
    print(f"  {extent:<12} {len(records):,} records, {len(segments):,} segments, {rejected_count:,} rejected")
    for segment in segments[:3]:
        _show(f"  > {segment[:100]}")
    return texts


def _describe_columns(columns: Columns) -> None:
    if dates := columns.dates:
        _show(f"dates: {dates.span[0]} to {dates.span[1]}; {_missing_summary(dates.missing)}")
    if ratings := columns.ratings:
        values = ratings.scales[0].counts
        _show(f"ratings: {min(values):g} to {max(values):g}; {_missing_summary(ratings.missing)}")


def _missing_summary(missing: Missing) -> str:
    summary = f"{missing.blank:,} blank and {missing.unreadable:,} unreadable"
    if missing.unreadable:
        summary += f", such as {quoted([missing.example])}"
    return summary


def _describe_categories(categories: list[Category]) -> None:
    names = [category.name for category in categories]
    _show(f"categories: {', '.join(names)}")
    children = defaultdict(list)
    for name, parent in parents_of(categories).items():
        children[parent].append(name)
    for parent in children:
        _show(f"  under {parent}: {', '.join(children[parent])}")


def _describe_entities(entities: dict[str, list[str]], texts: list[str]) -> None:
    gazetteer = Gazetteer(entities)
    never_named = []
    print("entities, the most often named first:")
    for entity, uses in uses_by_entity(gazetteer, entities, texts).items():
        if not uses.matched and not uses.passed_over:
            never_named.append(entity)
            continue
        _show(f"  {entity}: {uses.matched.total():,}")
        if uses.matched:
            _show(f"    matched      {_commonest(uses.matched)}")
            _show(f"    > {uses.example}")
        if uses.passed_over:
            _show(f"    passed over  {_commonest(uses.passed_over)}")
    if never_named:
        _show(f"  never named: {quoted(never_named, _MAX_NAMES)}")
    for warning in ambiguity_warnings(gazetteer, count_ambiguous_names(gazetteer, texts)):
        _warn(warning)


def _commonest(spellings: Counter[str]) -> str:
    return ", ".join(f"{spelling} ({count:,})" for spelling, count in spellings.most_common(_MAX_SPELLINGS))


def _show(line: str) -> None:
    print(printable(line))


def _warn(warning: str) -> None:
    print(f"warning: {printable(warning)}", file=sys.stderr)
