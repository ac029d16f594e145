"""Embedding the pool, which is the sample of the corpus from which a teacher's questions are chosen.

A name alone is often ambiguous: "support" means one thing for a shoe and another for a router. So this first finds what
the corpus is about, its subject, and embeds each name in that light.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.english import grammar, phrases
from pcct_ray.aspects.english.verdicts import find_subject_nouns, with_plain_verdicts
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.teachers.interface import MAX_TEXT_LENGTH, EmbeddedTexts, RunStage, unit
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.text.cleaning import clauses, clean_text, spell_out_emoji, words
from pcct_ray.models.answer_cache import CachedModel
from pcct_ray.models.encoders import Embedder

Embed = Callable[[Sequence[str]], np.ndarray]

PROBE_SIZE = 500
"""This many texts show what a corpus is about."""

_TEXTS_PER_PART = 256
_EMBEDDERS_GIB = 2
_MIN_COMPLAINT_LEAN = 0.03
"""How much nearer to COMPLAINT_NAMES than to TOPIC_NAMES a name is, if it sounds like a complaint."""
_MAX_SUBJECT_CANDIDATES = 100
_POINTED_AT_WEIGHT = 3
_MIN_SUBJECT_COSINE = 0.15
_MAX_COSINE_TO_A_NAME = 0.75
_MAX_COSINE_TO_AN_OPINION = 0.5


@dataclass(frozen=True)
class Pool:
    texts: EmbeddedTexts
    """In random order, so that any prefix is an even sample."""
    examples: EmbeddedTexts
    """The texts that the user has labelled."""
    subject: str
    """What the corpus is about, or "" if it has no one subject."""
    sounds_like_complaint: np.ndarray
    """For each category, whether its name sounds like a complaint, as "late delivery" does."""
    subject_nouns: Sequence[str] = ()
    """The nouns by which the writers mean all that they review."""


def embed_pool(
    texts: Sequence[str], examples: Sequence[str], categories: list[Category], settings: Settings, run_stage: RunStage
) -> Pool:
    """Embed the pool's texts and the user's examples on the workers, and compare each with the names."""
    subject_nouns = find_subject_nouns(texts, categories)
    load = partial(_PoolEmbedder, categories, texts[:PROBE_SIZE], subject_nouns, settings)
    shortened_examples = [clean_text(text)[: 2 * MAX_TEXT_LENGTH] for text in examples]
    table = pa.table({"text": [*texts, *shortened_examples]})
    table = run_stage("embeddings", table, load, _TEXTS_PER_PART, _EMBEDDERS_GIB)

    # A name that resembles the whole corpus would win every vague text. Half of that likeness is taken away.
    embedded = EmbeddedTexts.from_table(table)
    mean_similarity = embedded.similarity[: len(texts)].mean(0)
    embedded = replace(embedded, similarity=embedded.similarity - mean_similarity / 2)
    return Pool(
        texts=embedded[: len(texts)],
        examples=embedded[len(texts) :],
        subject=table["subject"][0].as_py(),
        sounds_like_complaint=np.array(table["sounds_like_complaint"][0].as_py()),
        subject_nouns=subject_nouns,
    )


def cached_embedder(name: str, settings: Settings) -> Embed:
    """Return an embedder that keeps its results in the settings' cache, if there is one."""
    model = CachedModel(partial(Embedder, name, int8=True), name, "embeddings-int8", settings.cache)
    width = len(model(["a"])[0])
    return lambda texts: np.array(model(texts), np.float32).reshape(len(texts), width)


def as_models_read(text: str, subject_nouns: Sequence[str]) -> str:
    """Return the text with words for its emoji, and with its verdicts on the whole made plain."""
    return with_plain_verdicts(spell_out_emoji(text), subject_nouns)


def find_subject(texts: Sequence[str], categories: Sequence[Category], embed: Embed) -> str:
    """Return the frequent noun nearest in meaning to the texts as a whole, or "" where they share no subject.

    Writers say "this hotel", but "the pool". So a noun that often follows "this" counts for more.
    """
    corpus = "\n".join(texts).lower()
    noun_counts = Counter(grammar.NOUN.findall(corpus))
    pointed_counts = Counter(grammar.POINTED_AT.findall(corpus))
    names = {category.phrase.removesuffix("s") for category in categories}
    weights = {}
    for noun, count in noun_counts.most_common(_MAX_SUBJECT_CANDIDATES):
        if count > 1 and noun.removesuffix("s") not in names:
            weights[noun] = np.log(1 + count)
            if pointed_counts[noun] > 2:
                weights[noun] *= _POINTED_AT_WEIGHT
    if not weights:
        return ""

    nouns = list(weights)
    embeddings = embed(nouns)
    centre = embed(texts).mean(0)
    nearness = (embeddings - embeddings.mean(0) / 2) @ centre
    best = int((nearness * list(weights.values())).argmax())
    return nouns[best] if embeddings[best] @ centre >= _MIN_SUBJECT_COSINE else ""


def find_subject_by_meaning(texts: Sequence[str], categories: Sequence[Category], embed: Embed) -> str:
    """Do as `find_subject` does in any language, where grammar cannot show the nouns.

    Words near a category's name or a bare opinion are left out. That removes most function words too.
    """
    text_counts: Counter[str] = Counter()
    for text in texts:
        text_counts.update(dict.fromkeys(words(text), 1))
    common = {word: count for word, count in text_counts.most_common(_MAX_SUBJECT_CANDIDATES) if count > 1}
    if not common:
        return ""

    embeddings = embed(list(common))
    centre = embed(texts).mean(0)
    is_name = (embeddings @ embed([category.phrase for category in categories]).T).max(1) > _MAX_COSINE_TO_A_NAME
    is_opinion = (embeddings @ embed(phrases.BARE_OPINIONS).T).max(1) > _MAX_COSINE_TO_AN_OPINION
    is_allowed = ~is_name & ~is_opinion & (embeddings @ centre >= _MIN_SUBJECT_COSINE)
    if not is_allowed.any():
        return ""
    merits = (embeddings - embeddings.mean(0) / 2) @ centre * np.log1p(list(common.values()))
    return list(common)[np.where(is_allowed, merits, -np.inf).argmax()]


def prototypes(categories: Sequence[Category], subject: str, embed: Embed) -> np.ndarray:
    """Return a unit vector for each category, without what all the names have in common."""
    by_form = []
    for form in phrases.name_forms(subject):
        by_form.append(embed([form.replace("{}", category.phrase) for category in categories]))
    vectors = np.mean(by_form, axis=0)
    described = [row for row, category in enumerate(categories) if category.description]
    vectors[described] = (vectors[described] + embed([categories[row].definition for row in described])) / 2
    return unit(vectors - vectors.mean(0))


class _PoolEmbedder:
    """The stage that returns EmbeddedTexts. Two more columns repeat what it found of the whole corpus."""

    def __init__(
        self, categories: list[Category], probe: Sequence[str], subject_nouns: list[str], settings: Settings
    ) -> None:
        self.subject_nouns = subject_nouns
        self.embedders = [cached_embedder(name, settings) for name in settings.embedders]
        if settings.subject is not None:
            self.subject = settings.subject
        elif settings.is_english:
            self.subject = find_subject(probe, categories, self.embedders[0])
        else:
            self.subject = find_subject_by_meaning(probe, categories, self.embedders[0])
        self.prototypes = [prototypes(categories, self.subject, embed) for embed in self.embedders]
        self.sounds_like_complaint = self._lean_to_complaints(categories) > _MIN_COMPLAINT_LEAN

    def __call__(self, table: pa.Table) -> pa.Table:
        written = table["text"].to_pylist()
        texts = [as_models_read(text, self.subject_nouns) for text in written]
        embeddings = []
        cosines = []
        for embed, names in zip(self.embedders, self.prototypes, strict=True):
            embeddings.append(embed(texts))
            cosines.append(embeddings[-1] @ names.T)
        similarity = np.mean(cosines, axis=0) + self._clause_gain(texts, cosines[0])

        result = EmbeddedTexts(np.array(written, dtype=object), np.hstack(embeddings), similarity).to_table()
        result = result.append_column("subject", pa.array([self.subject] * len(texts)))
        return result.append_column("sounds_like_complaint", pa.array([self.sounds_like_complaint] * len(texts)))

    def _clause_gain(self, texts: list[str], whole_cosines: np.ndarray) -> np.ndarray:
        """Return how much nearer each name is to a text's nearest clause than to the whole, which blurs its topics."""
        rows = []
        all_clauses = []
        for row, text in enumerate(texts):
            for clause in clauses(text):
                rows.append(row)
                all_clauses.append(clause)
        nearest = whole_cosines.copy()
        np.maximum.at(nearest, rows, self.embedders[0](all_clauses) @ self.prototypes[0].T)
        return nearest - whole_cosines

    def _lean_to_complaints(self, categories: list[Category]) -> np.ndarray:
        """Return how much nearer each name is to words of blame than to neutral ones, over all the embedders."""
        names = [category.phrase for category in categories]
        leans = []
        for embed in self.embedders:
            direction = embed(phrases.COMPLAINT_NAMES).mean(0) - embed(phrases.TOPIC_NAMES).mean(0)
            leans.append(embed(names) @ direction)
        return np.asarray(np.mean(leans, axis=0))
