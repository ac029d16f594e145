"""Embedding the pool: the corpus's texts from which a teacher's questions are chosen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.english.phrases import COMPLAINT_NAMES, TOPIC_NAMES
from pcct_ray.aspects.english.verdicts import nouns_for_the_whole, with_plain_verdicts
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.teachers import naming
from pcct_ray.aspects.teachers.interface import LONGEST_TEXT, EmbeddedTexts, RunStage
from pcct_ray.aspects.teachers.small_models import cached_embedder
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.text.cleaning import clauses, clean_text, spell_out_emoji

PROBE = 500
"""This many texts show what a corpus is about."""

_TEXTS_PER_PART = 256
_GIB = 2
_SOUNDS_BAD = 0.03
"""How much nearer to COMPLAINT_NAMES than to TOPIC_NAMES a name is, if it sounds like a complaint."""


@dataclass(frozen=True)
class Pool:
    texts: EmbeddedTexts
    """In random order, so that any prefix is an even sample."""
    examples: EmbeddedTexts
    """The texts that the user has labelled."""
    subject: str
    """What the corpus is about, or "" if it has no one subject."""
    sounds_bad: np.ndarray
    """By category: whether its name sounds like a complaint."""
    wholes: Sequence[str] = ()
    """The nouns by which the writers mean all that they review."""


def embed_pool(
    texts: Sequence[str], examples: Sequence[str], categories: list[Category], settings: Settings, run: RunStage
) -> Pool:
    """Embed the pool's texts and the user's examples on the workers, and compare each with the names."""
    wholes = nouns_for_the_whole(texts, categories)
    build = partial(_PoolEmbedder, categories, texts[:PROBE], wholes, settings)
    beginnings = [clean_text(text)[: 2 * LONGEST_TEXT] for text in examples]
    table = run("embeddings", pa.table({"text": [*texts, *beginnings]}), build, _TEXTS_PER_PART, _GIB)
    embedded = EmbeddedTexts.from_table(table)
    # A name that resembles the whole corpus would win every vague text. Half of that likeness is taken away.
    similarity = embedded.similarity - embedded.similarity[: len(texts)].mean(0) / 2
    embedded = replace(embedded, similarity=similarity)
    sounds_bad = np.array(table["sounds_bad"][0].as_py())
    return Pool(embedded[: len(texts)], embedded[len(texts) :], table["subject"][0].as_py(), sounds_bad, wholes)


def as_models_read(text: str, wholes: Sequence[str]) -> str:
    """Return the text with words for its emoji, and with its verdicts on the whole made plain."""
    return with_plain_verdicts(spell_out_emoji(text), wholes)


class _PoolEmbedder:
    """Returns EmbeddedTexts. Two more columns repeat what it found of the whole corpus."""

    def __init__(self, categories: list[Category], probe: Sequence[str], wholes: list[str], settings: Settings) -> None:
        self.wholes = wholes
        self.embedders = [cached_embedder(name, settings) for name in settings.embedders]
        if settings.subject is not None:
            self.subject = settings.subject
        elif not settings.is_english:
            self.subject = naming.find_subject_by_meaning(probe, categories, self.embedders[0])
        else:
            self.subject = naming.find_subject(probe, categories, self.embedders[0])
        self.prototypes = [naming.prototypes(categories, self.subject, embed) for embed in self.embedders]
        self.sounds_bad = self._sounds_bad(categories)

    def __call__(self, table: pa.Table) -> pa.Table:
        written = table["text"].to_pylist()
        texts = [as_models_read(text, self.wholes) for text in written]
        embeddings = [embed(texts) for embed in self.embedders]
        cosines = [embedding @ names.T for embedding, names in zip(embeddings, self.prototypes, strict=True)]
        similarity = np.mean(cosines, axis=0) + self._clause_gain(texts, cosines[0])
        result = EmbeddedTexts(np.array(written, dtype=object), np.hstack(embeddings), similarity).to_table()
        result = result.append_column("subject", pa.array([self.subject] * len(texts)))
        return result.append_column("sounds_bad", pa.array([self.sounds_bad] * len(texts)))

    def _clause_gain(self, texts: list[str], whole: np.ndarray) -> np.ndarray:
        """Return how much nearer to each name the nearest clause is. A list's later items hardly show in the whole."""
        rows, parts = [], []
        for row, text in enumerate(texts):
            for clause in clauses(text):
                rows.append(row)
                parts.append(clause)
        nearest = whole.copy()
        np.maximum.at(nearest, rows, self.embedders[0](parts) @ self.prototypes[0].T)
        return nearest - whole

    def _sounds_bad(self, categories: list[Category]) -> np.ndarray:
        names = [category.phrase for category in categories]
        leans = [
            embed(names) @ (embed(COMPLAINT_NAMES).mean(0) - embed(TOPIC_NAMES).mean(0)) for embed in self.embedders
        ]
        return np.asarray(np.mean(leans, axis=0) > _SOUNDS_BAD)
