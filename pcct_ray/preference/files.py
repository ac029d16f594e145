"""Reading the files that a user brings: labelled pairs, and entities with their synonyms."""

import csv
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from pcct_ray.corpus.columns import find_column
from pcct_ray.corpus.decoding import read_small_text
from pcct_ray.corpus.lists import read_list
from pcct_ray.corpus.records import REJECTED, Corpus, open_corpus
from pcct_ray.encoding.text import readable
from pcct_ray.errors import PcctError, quoted
from pcct_ray.preference.mentions import merged, spelling_key
from pcct_ray.preference.pairs import NONE, Pair, parse_label
from pcct_ray.storage import Location

MAX_ENTITIES = 2000
MAX_NAMES = 20_000
MAX_NAME = 200
MAX_TRAINING_PAIRS = 1_000_000
_ENTITY_HEADERS = ("entity", "entities", "name", "names")


@dataclass(frozen=True)
class TrainingSet:
    pairs: list[Pair]
    labels: list[int]
    rejected: pa.Table


def open_pairs(
    inputs: Sequence[str], text_column: str | None, keep: Sequence[str], output: Location, *, labelled: bool
) -> Corpus:
    """Pair files, with their own columns kept as text ahead of the user's."""
    needed = ["a", "b", "label"] if labelled else ["a", "b"]
    corpus = open_corpus(inputs, text_column, keep, output, besides=needed)
    for table in corpus.tables:
        if missing := [name for name in needed if find_column(name, table.columns) is None]:
            raise PcctError(
                f"{table.source.name} has no column {quoted(missing[:1])}. Its columns are {quoted(table.columns)}; "
                + ("it needs text, a, b and label." if labelled else "it needs text, a and b, or else give --entities.")
            )
    own = [pa.field(name, pa.string()) for name in needed]
    return replace(corpus, kept=pa.schema([*own, *(field for field in corpus.kept if field.name not in needed)]))


def entity_fault(a: str | None, b: str | None) -> str | None:
    if not (a and a.strip() and b and b.strip()):
        return "unreadable: a or b is empty"
    return f"unreadable: a or b is over {MAX_NAME} characters" if max(len(a), len(b)) > MAX_NAME else None


def read_training_set(corpus: Corpus) -> TrainingSet:
    pairs, labels, rejected = [], [], []
    for record in (record for table in corpus.tables for record in table.records(corpus.kept)):
        if reason := record.rejection or entity_fault(record.kept["a"], record.kept["b"]):
            rejected.append({"source": record.source, "row": record.row, "reason": reason})
            continue
        pair = Pair(readable(record.text or ""), record.kept["a"].strip(), record.kept["b"].strip())
        written = record.kept["label"] or ""
        if (label := parse_label(written, pair)) is None:
            raise PcctError(
                f"Row {record.row} of {record.source} has the unknown label {quoted([written])}. "
                "Write a, b or none; better or worse; or A>B, A<B or A=B."
            )
        pairs.append(pair)
        labels.append(label)
        if len(pairs) > MAX_TRAINING_PAIRS:
            raise PcctError(f"There are over {MAX_TRAINING_PAIRS:,} labelled pairs, the limit. Train on some of them.")
    if all(label == NONE for label in labels):
        raise PcctError("No usable row has the label a or b, so there is nothing to learn. Check the label column.")
    return TrainingSet(pairs, labels, pa.Table.from_pylist(rejected, REJECTED))


def read_synonyms(name: str, what: str) -> dict[str, list[str]]:
    """From JSON `{name: [synonyms]}`, or lines of `name: synonym, synonym`. A repeated name adds to its synonyms."""
    entries = _entries(name, what)
    if not all(spelling_key(entity) for entity, _ in entries):
        raise PcctError(f"The {what} {name} has synonyms without a name. Write name: synonym, synonym.")
    found = merged(*({entity.strip(): [*filter(spelling_key, map(str.strip, others))]} for entity, others in entries))
    spellings = [spelling for entity, synonyms in found.items() for spelling in (entity, *synonyms)]
    if len(spellings) > MAX_NAMES:
        raise PcctError(f"The {what} {name} has over {MAX_NAMES:,} names and synonyms, the limit. Split it.")
    if long := [spelling for spelling in spellings if len(spelling) > MAX_NAME]:
        raise PcctError(
            f"In {name}, {quoted(long[:1])} is over {MAX_NAME} characters. Check that it is the right file."
        )
    return found


def read_entities(name: str) -> dict[str, list[str]]:
    found = read_synonyms(name, "entities file")
    if len(found) < 2:
        raise PcctError(f"{name} must name at least two entities. Write one a line, as name: synonym, synonym.")
    if len(found) > MAX_ENTITIES:
        raise PcctError(f"{name} has {len(found):,} entities, over the limit of {MAX_ENTITIES:,}. Rank fewer at once.")
    return found


def _entries(name: str, what: str) -> list[tuple[str, list[str]]]:
    if (
        not name.lower().endswith((".xlsx", ".xls", ".ods"))
        and (text := read_small_text(name, what).strip())[:1] == "{"
    ):
        try:
            content = json.loads(text)
        except ValueError as error:
            raise PcctError(f'{name} is not valid JSON ({error}). Write {{"name": ["synonym"]}}.') from None
        entries = [(key, _split(value) if isinstance(value, str) else value or []) for key, value in content.items()]
        for key, synonyms in entries:
            if not isinstance(synonyms, list) or not all(isinstance(synonym, str) for synonym in synonyms):
                raise PcctError(f'In {name}, the synonyms of {quoted([key])} must be a list, such as ["one", "two"].')
        return entries
    return [(entity, _split(rest)) for entity, rest in read_list(name, what, _ENTITY_HEADERS)]


def _split(synonyms: str) -> list[str]:
    separator = next(iter(re.findall(r"[;\t]", synonyms)), ",")
    return next(csv.reader([synonyms.replace("\n", separator)], delimiter=separator, skipinitialspace=True), [])
