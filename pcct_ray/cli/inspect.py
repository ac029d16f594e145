"""`pcct inspect`: what a job would read."""

import json
import sys
from itertools import islice
from typing import Any

from pcct_ray.cli.terminal import printable
from pcct_ray.corpus.categories import parents_of
from pcct_ray.corpus.language import ENGLISH, count_languages, is_plainly_english, main_language
from pcct_ray.corpus.lists import read_categories
from pcct_ray.corpus.records import Table
from pcct_ray.corpus.sentences import sentence_spans
from pcct_ray.errors import quoted
from pcct_ray.pipelines.config import InspectConfig
from pcct_ray.pipelines.job import open_input

_MOST_SOURCES = 20
_MOST_COLUMNS = 60
_MOST_RECORDS = 20_000


def run(flags: dict[str, Any]) -> None:
    config = InspectConfig.from_flags(flags)
    categories = read_categories(config.categories_file) if config.categories_file else []
    corpus = open_input(config)
    tables = corpus.tables
    for warning in corpus.warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)
    if flags["dump"]:
        for record in (record for table in tables for record in table.records()):
            print(json.dumps({"source": record.source, "row": record.row, "text": record.text}))
        return
    shown = tables[:_MOST_SOURCES]
    for table in shown:
        _describe(table, _MOST_RECORDS // len(shown), split=not config.no_split)
    if len(tables) > len(shown):
        print(f"and {len(tables) - len(shown):,} more")
    if categories:
        print(f"categories: {printable(', '.join(category.name for category in categories))}")
    parents = parents_of(categories)
    for parent in dict.fromkeys(parents.values()):
        print(printable(f"  under {parent}: {', '.join(name for name in parents if parents[name] == parent)}"))


def _describe(table: Table, most: int, *, split: bool) -> None:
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
