"""A text with two entities, its label, and files of labelled pairs."""

import re
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pcct_ray.corpus.records import REJECTED, Corpus
from pcct_ray.corpus.text.cleaning import clean_text
from pcct_ray.errors import PcctError, quoted
from pcct_ray.preference.entities.mentions import Gazetteer, spelling_key
from pcct_ray.preference.entities.name_lists import MAX_NAME_LENGTH
from pcct_ray.preference.settings import PreferenceManifest

LABELS = ("a", "b", "none")
A, B, NONE = range(3)
MIRRORED = [B, A, NONE]
"""What each label becomes when a and b are swapped."""

_MAX_TRAINING_PAIRS = 1_000_000
_LABEL_SPELLINGS = {
    A: "a a>b b<a > better abetter aisbetter prefera prefersa apreferred awins first left",
    B: "b b>a a<b < worse bbetter bisbetter preferb prefersb bpreferred bwins second right",
    NONE: "none neither nopreference nopref no equal same tie both neutral a=b b=a = a~b na n/a",
}


class Pair(NamedTuple):
    text: str
    a: str
    b: str

    def alphabetical(self) -> "Pair":
        return Pair(self.text, *sorted([self.a, self.b]))


class TrainingSet(NamedTuple):
    pairs: list[Pair]
    labels: list[int]
    unnamed: int
    """How many of the pairs' texts name neither entity."""
    records: int
    rejected: pa.Table


def clean_pair(text: str, a: str, b: str) -> Pair:
    return Pair(clean_text(text), a.strip(), b.strip())


def pairs_in(table: pa.Table) -> list[Pair]:
    return [clean_pair(**row) for row in table.select(Pair._fields).to_pylist()]


def entities_by_text(pairs: Iterable[Pair]) -> dict[str, set[str]]:
    entities: dict[str, set[str]] = {}
    for text, a, b in pairs:
        entities.setdefault(text, set()).update((a, b))
    return entities


def decide(probabilities: np.ndarray) -> np.ndarray:
    """Return each row's likeliest label. An exact tie is no preference, or swapping a and b would not mirror it."""
    is_tied = probabilities[:, A] == probabilities[:, B]
    return np.where(is_tied, NONE, probabilities.argmax(1))


def pair_rejection(a: str | None, b: str | None) -> str | None:
    """Return the reason to reject a row with these entities, if there is one."""
    if not (a and a.strip() and b and b.strip()):
        return "unreadable: a or b is empty"
    if max(len(a), len(b)) > MAX_NAME_LENGTH:
        return f"unreadable: a or b is over {MAX_NAME_LENGTH} characters"
    return None


def parse_label(written: str, pair: Pair) -> int | None:
    """Return an index into LABELS, or None for an unknown label. The preferred entity's own name is a label too."""
    key = spelling_key(written)
    names = [spelling_key(pair.a), spelling_key(pair.b)]
    if key in names and key not in LABELS:
        return names.index(key)
    compact = re.sub(r"[\s_.-]", "", key).replace("≻", ">").replace("≺", "<")
    for label, spellings in _LABEL_SPELLINGS.items():
        if compact in spellings.split():
            return label
    return None


def read_training_set(corpus: Corpus, manifest: PreferenceManifest) -> TrainingSet:
    """Check every row of labelled pairs, and return a random `sample` of them, or all."""
    all_pairs, all_labels, rejected = _read_rows(corpus)
    if set(all_labels) <= {NONE}:
        raise PcctError("No usable row has the label a or b, so there is nothing to learn. Check the label column.")
    shuffled_rows = np.random.default_rng(manifest.settings.seed).permutation(len(all_pairs))
    rows = sorted(shuffled_rows[: manifest.settings.sample])
    pairs = [all_pairs[row] for row in rows]
    labels = [all_labels[row] for row in rows]
    gazetteer = Gazetteer(manifest.synonyms)
    labels_of_named = []
    for (text, a, b), label in zip(pairs, labels, strict=True):
        if a != b and gazetteer.find(text, [a, b]):
            labels_of_named.append(label)
    if set(labels_of_named) <= {NONE}:
        raise PcctError("No text with a preference names its a or b. Give the names that writers use, with --synonyms.")
    return TrainingSet(pairs, labels, len(pairs) - len(labels_of_named), len(all_pairs) + len(rejected), rejected)


def _read_rows(corpus: Corpus) -> tuple[list[Pair], list[int], pa.Table]:
    """Return the usable pairs, their labels, and the rejected rows."""
    pairs = []
    labels = []
    rejected = []
    for record in chain.from_iterable(table.records(corpus.kept) for table in corpus.tables):
        if reason := record.rejection or pair_rejection(record.kept["a"], record.kept["b"]):
            rejected.append({"source": record.source, "row": record.row, "reason": reason})
            continue
        pair = clean_pair(record.text or "", record.kept["a"], record.kept["b"])
        written = record.kept["label"] or ""
        label = parse_label(written, pair)
        if label is None:
            raise PcctError(
                f"Row {record.row} of {record.source} has the unknown label {quoted([written])}. "
                "Write a, b or none; better or worse; or A>B, A<B or A=B."
            )
        pairs.append(pair)
        labels.append(label)
        if len(pairs) > _MAX_TRAINING_PAIRS:
            raise PcctError(f"There are over {_MAX_TRAINING_PAIRS:,} labelled pairs, the limit. Train on some of them.")
    return pairs, labels, pa.Table.from_pylist(rejected, REJECTED)
