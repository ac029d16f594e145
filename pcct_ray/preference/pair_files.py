"""Reading files of pairs, with or without labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from pcct_ray.corpus.cells import find_column
from pcct_ray.corpus.files.sources import ReadOptions
from pcct_ray.corpus.records import REJECTED, Corpus, open_corpus
from pcct_ray.corpus.text.cleaning import clean_text
from pcct_ray.errors import PcctError, quoted
from pcct_ray.preference.entities import MAX_NAME
from pcct_ray.preference.manifest import PreferenceManifest
from pcct_ray.preference.mentions import Gazetteer
from pcct_ray.preference.pairs import NONE, Pair, parse_label
from pcct_ray.runs.storage import Location

MAX_TRAINING_PAIRS = 1_000_000


@dataclass(frozen=True)
class TrainingSet:
    pairs: list[Pair]
    labels: list[int]
    unnamed: int
    """How many of the pairs' texts name neither entity."""
    records: int
    rejected: pa.Table

    @property
    def rejections(self) -> dict[str, int]:
        return Counter(self.rejected["reason"].to_pylist())


def open_pairs(
    inputs: Sequence[str],
    text_column: str | None,
    keep: Sequence[str],
    output: Location,
    options: ReadOptions,
    *,
    labelled: bool,
) -> Corpus:
    """Pair files, with their own columns kept as text ahead of the user's."""
    needed = ["a", "b", "label"] if labelled else ["a", "b"]
    corpus = open_corpus(inputs, text_column, keep, output, not_text=needed, options=options)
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


def read_training_set(corpus: Corpus, manifest: PreferenceManifest) -> TrainingSet:
    """Every row is checked, and the settings' `sample` of them is kept."""
    pairs, labels, rejected = [], [], []
    for record in (record for table in corpus.tables for record in table.records(corpus.kept)):
        if reason := record.rejection or entity_fault(record.kept["a"], record.kept["b"]):
            rejected.append({"source": record.source, "row": record.row, "reason": reason})
            continue
        pair = Pair(clean_text(record.text or ""), record.kept["a"].strip(), record.kept["b"].strip())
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
    settings, gazetteer, records = manifest.settings, Gazetteer(manifest.synonyms), len(pairs) + len(rejected)
    rows = sorted(np.random.default_rng(settings.seed).permutation(len(pairs))[: settings.sample])
    pairs, labels = [pairs[row] for row in rows], [labels[row] for row in rows]
    named = [a != b and bool(gazetteer.find(text, [a, b])) for text, a, b in pairs]
    if not any(found and label != NONE for found, label in zip(named, labels, strict=True)):
        raise PcctError("No text with a preference names its a or b. Give the names that writers use, with --synonyms.")
    return TrainingSet(pairs, labels, named.count(False), records, pa.Table.from_pylist(rejected, REJECTED))
