"""`pcct inspect`: what a job would read."""

import json
import sys
from collections import Counter
from itertools import islice
from typing import Any

from pcct_ray.cli.terminal import printable
from pcct_ray.corpus.categories import parents_of
from pcct_ray.corpus.language import ENGLISH, count_languages, is_plainly_english, main_language
from pcct_ray.corpus.lists import read_categories
from pcct_ray.corpus.records import Table
from pcct_ray.corpus.sentences import sentence_spans
from pcct_ray.corpus.text import readable
from pcct_ray.errors import quoted
from pcct_ray.pipelines.config import InspectConfig
from pcct_ray.pipelines.job import open_input
from pcct_ray.preference import name_uses
from pcct_ray.preference.entities import read_entities
from pcct_ray.preference.mentions import Gazetteer

_MOST_SOURCES = 20
_MOST_COLUMNS = 60
_MOST_RECORDS = 20_000
_MOST_SPELLINGS = 6


def run(flags: dict[str, Any]) -> None:
    config = InspectConfig.from_flags(flags)
    categories = read_categories(config.categories_file) if config.categories_file else []
    entities = read_entities(config.entities, alone=True) if config.entities else {}
    corpus = open_input(config)
    tables = corpus.tables
    for warning in corpus.warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)
    if flags["dump"]:
        for record in (record for table in tables for record in table.records()):
            print(json.dumps({"source": record.source, "row": record.row, "text": record.text}))
        return
    shown = tables[:_MOST_SOURCES]
    texts = []
    for table in shown:
        texts += _describe(table, _MOST_RECORDS // len(shown), split=not config.no_split)
    if len(tables) > len(shown):
        print(f"and {len(tables) - len(shown):,} more")
    if categories:
        print(f"categories: {printable(', '.join(category.name for category in categories))}")
    parents = parents_of(categories)
    for parent in dict.fromkeys(parents.values()):
        print(printable(f"  under {parent}: {', '.join(name for name in parents if parents[name] == parent)}"))
    if entities:
        _describe_entities(entities, list(map(readable, texts)))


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
