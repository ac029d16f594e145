"""`pcct inspect`: what a job would read."""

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

from pcct_ray.analysis.columns import Columns, read_columns
from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.analysis.values import Missing
from pcct_ray.cli.terminal import printable
from pcct_ray.corpus.categories import parents_of
from pcct_ray.corpus.columns import find_column
from pcct_ray.corpus.language import ENGLISH, count_languages, is_plainly_english, main_language
from pcct_ray.corpus.lists import read_categories
from pcct_ray.corpus.records import Corpus, Record, Table, record_table
from pcct_ray.corpus.segments import segment_table
from pcct_ray.corpus.sentences import sentence_spans
from pcct_ray.corpus.text import readable
from pcct_ray.errors import quoted
from pcct_ray.pipelines.config import InspectConfig
from pcct_ray.pipelines.job import open_input
from pcct_ray.pipelines.language import first_texts
from pcct_ray.preference import name_uses
from pcct_ray.preference.entities import read_entities
from pcct_ray.preference.mentions import Gazetteer

_MOST_SOURCES = 20
_MOST_COLUMNS = 60
_MOST_RECORDS = 20_000
_MOST_SPELLINGS = 6
_BATCH_RECORDS = 10_000


def run(flags: dict[str, Any]) -> None:
    config = InspectConfig.from_flags(flags)
    categories = read_categories(config.categories_file) if config.categories_file else []
    entities = read_entities(config.entities, alone=True) if config.entities else {}
    options = FindingsOptions(
        date_column=config.date_column, rating_column=config.rating_column, date_order=config.date_order
    )
    own_columns = [name for name in options.columns if find_column(name, config.keep) is None]
    corpus = open_input(config, [*config.keep, *own_columns])
    options.check(corpus.kept.names)
    tables = corpus.tables
    for warning in corpus.warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)
    columns = read_columns(partial(_usable_records, corpus), options, corpus.kept.names)
    if flags["dump"]:
        _dump(corpus, columns, split=not config.no_split)
        return
    shown = tables[:_MOST_SOURCES]
    texts = []
    for table in shown:
        texts += _describe(table, _MOST_RECORDS // len(shown), split=not config.no_split)
    if len(tables) > len(shown):
        print(f"and {len(tables) - len(shown):,} more")
    _describe_columns(columns)
    if categories:
        print(f"categories: {printable(', '.join(category.name for category in categories))}")
    parents = parents_of(categories)
    for parent in dict.fromkeys(parents.values()):
        print(printable(f"  under {parent}: {', '.join(name for name in parents if parents[name] == parent)}"))
    if entities:
        _describe_entities(entities, list(map(readable, texts)))


def _batches(corpus: Corpus) -> Iterator[list[Record]]:
    records = chain.from_iterable(table.records(corpus.kept) for table in corpus.tables)
    while batch := list(islice(records, _BATCH_RECORDS)):
        yield batch


def _usable_records(corpus: Corpus) -> Iterator[pa.Table]:
    for batch in _batches(corpus):
        if usable := [record for record in batch if not record.rejection]:
            yield record_table(usable, corpus.kept)


def _dump(corpus: Corpus, columns: Columns, *, split: bool) -> None:
    """Print every record as a job would read it. A rejected one has no segments, date or rating."""
    language = main_language(count_languages(list(first_texts(corpus)))) if split else ENGLISH
    for batch in _batches(corpus):
        table = record_table(batch, corpus.kept)
        values = columns.values(table)
        segments = defaultdict(list)
        for segment in segment_table(table, split=split, language=language)[0].to_pylist():
            if not segment["reason"]:
                segments[segment["source"], segment["row"]].append(segment["text"])
        for record, day, rating in zip(batch, values.days.tolist(), values.ratings.tolist(), strict=True):
            line: dict[str, Any] = {"source": record.source, "row": record.row, "text": record.text}
            line["segments"] = segments[record.source, record.row]
            if columns.dates:
                line["date"] = None if record.rejection else day
            if columns.ratings:
                line["rating"] = None if record.rejection or math.isnan(rating) else rating
            print(json.dumps(line, default=date.isoformat))


def _describe_columns(columns: Columns) -> None:
    if dates := columns.dates:
        print(f"dates: {dates.span[0]} to {dates.span[1]}{_left_out(dates.missing)}")
    if ratings := columns.ratings:
        seen = ratings.scales[0].counts
        print(f"ratings: {min(seen):g} to {max(seen):g}{_left_out(ratings.missing)}")


def _left_out(missing: Missing) -> str:
    example = f", such as {printable(quoted([missing.example]))}" if missing.unreadable else ""
    return f"; {missing.blank:,} blank and {missing.unreadable:,} unreadable{example}"


def _describe(table: Table, most: int, *, split: bool) -> list[str]:
    """Print what is in the table, and return the texts that were read for that."""
    records = list(islice(table.records(), most + 1))
    more, records = len(records) > most, records[:most]
    texts = [record.text for record in records if record.text and not record.rejection]
    language = ENGLISH if is_plainly_english(texts) else main_language(count_languages(texts))
    segments = [text[slice(*span)] for text in texts for span in sentence_spans(text, language)] if split else texts
    print(printable(table.source.name))
    print(f"  columns      {printable(quoted(table.columns, _MOST_COLUMNS))}")
    print(f"  text column  {printable(quoted(table.text_columns))}")
    if language != ENGLISH:
        print(f"  language     {language}, for which a fit takes multilingual models")
    counts = f"{len(records):,} records, {len(segments):,} segments, {len(records) - len(texts):,} rejected"
    print(f"  {'the first' if more else 'in all':<12} {counts}")
    for segment in segments[:3]:
        print(f"  > {printable(segment[:100])}")
    return texts


def _describe_entities(entities: dict[str, list[str]], texts: list[str]) -> None:
    gazetteer = Gazetteer(entities)
    uses = name_uses.uses_by_entity(gazetteer, entities, texts)
    print("entities, the most often named first:")
    for entity, found in uses.items():
        if found.matched or found.passed_over:
            print(printable(f"  {entity}: {found.matched.total():,}"))
        if found.matched:
            print(printable(f"    matched      {_counted(found.matched)}"))
            print(printable(f"    > {found.example}"))
        if found.passed_over:
            print(printable(f"    passed over  {_counted(found.passed_over)}"))
    if unseen := [entity for entity, found in uses.items() if not (found.matched or found.passed_over)]:
        print(printable(f"  never named: {quoted(unseen, _MOST_COLUMNS)}"))
    for warning in name_uses.warnings(gazetteer, name_uses.count_doubtful(gazetteer, texts)):
        print(f"warning: {printable(warning)}", file=sys.stderr)


def _counted(spellings: Counter[str]) -> str:
    return ", ".join(f"{spelling} ({count:,})" for spelling, count in spellings.most_common(_MOST_SPELLINGS))
