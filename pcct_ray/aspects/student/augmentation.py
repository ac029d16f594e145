"""Composing further training sentences from the categories' names and from the teacher's labels."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from pcct_ray.aspects.english import grammar
from pcct_ray.aspects.english.composing import CONJUNCTIONS, CONTRASTS, as_typed, compose, general_opinions, load_table
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.soft_labels import NEGATIVE, NEUTRAL, POSITIVE, SoftLabels, mean_sentiment
from pcct_ray.corpus.labels.categories import Category, in_learning_order
from pcct_ray.corpus.labels.labelled import SENTIMENTS
from pcct_ray.corpus.text.cleaning import words

_EPOCHS = 2
_MIN_COMPOSED = 2000
_MAX_COPIES_OF_RARE = 8
_COMMON_SIZE_WHEN_FAST = 500
_MAX_TERMS = 16
_MAX_TEXTS_FOR_TERMS = 5000
_MIN_TERM_LIFT = 0.45
_MAX_JOINED_LENGTH = 70
_SAME_SENTIMENT_SHARE = 0.25
_SENTIMENT_CYCLE = (NEGATIVE, POSITIVE, NEGATIVE, POSITIVE, NEUTRAL)
_COPIES_OF_COMPLAINT_NAME = 8


def training_rows(
    answers: SoftLabels,
    extended: SoftLabels,
    examples: SoftLabels,
    categories: Sequence[Category],
    complaints: Collection[str],
    seed: int,
) -> SoftLabels:
    """Return all the rows for the student's single pass of training.

    The corpus's texts are repeated. Composed opinions of the categories are not, since a new one teaches more.

    Args:
        answers: The teacher's own labels.
        extended: The head's labels for other texts.
        examples: The user's labels.
        categories: In learning order.
        complaints: The names that can never be praised.
        seed: Decides the composed sentences.
    """
    random = np.random.default_rng(seed)
    taught = answers + extended
    composer = _Composer(categories, _aspect_terms(taught, len(categories)), complaints, random)
    count = max(_MIN_COMPOSED, 12 * len(categories))
    single = composer.single_opinions(count)
    mixed = composer.mixed_opinions(count // 2)

    # Most composed rows teach only sentiment, or the student would learn to know a category by its name alone.
    single_with_category = max(count // 6, 4 * len(categories))
    mixed_with_category = len(mixed) // 2
    rows = single[:single_with_category] + mixed[:mixed_with_category]
    rows += (single[single_with_category:] + mixed[mixed_with_category:]).sentiments_only()
    rows += _joined_pairs(answers + single[: count // 16], count // 2, random)

    without_content = composer.texts_without_content()
    for _ in range(_EPOCHS):
        rows += composer.opinions_of_other_domains() + without_content
        rows += taught + answers + _oversample_rare(taught, random) + _oversample_examples(examples, len(taught))
    return rows


def fast_training_rows(labelled: SoftLabels, manifest: Manifest, seed: int) -> SoftLabels:
    """Return the rows that the fast student learns.

    It has no pre-training from which to know negation and contrast, so it reads far more composed sentences.

    Args:
        labelled: The full student's labels for a sample of the corpus.
        manifest: The full student's.
        seed: Decides the composed sentences.
    """
    random = np.random.default_rng(seed)
    categories = in_learning_order(manifest.categories)
    terms = _aspect_terms(labelled[:_MAX_TEXTS_FOR_TERMS], len(categories))
    composer = _Composer(categories, terms, manifest.complaints, random)
    count = math.ceil(len(labelled) / 3)
    composed = composer.single_opinions(count) + composer.mixed_opinions(count // 2)
    composed += _joined_pairs(labelled, count, random)
    # These favour the rare categories, so if they taught which apply, those would be overcounted.
    rows = composed.sentiments_only() + composer.opinions_of_other_domains()
    return rows + labelled + _oversample_rare(labelled, random, common_size=_COMMON_SIZE_WHEN_FAST)


@dataclass(frozen=True)
class _Composer:
    """Writes labelled sentences. They show negation, wishes, plain facts and emoji, of which a sample has too few."""

    categories: Sequence[Category]
    terms: list[list[str]]
    """By category: the nouns that writers use for it."""
    complaints: Collection[str]
    random: np.random.Generator

    def single_opinions(self, count: int) -> SoftLabels:
        """Return an opinion of each category in many wordings, which give even a rare category a foothold."""
        texts = []
        labels = []
        for number in range(count):
            turn, column = divmod(number, len(self.categories))
            category = self.categories[column]
            if category.name not in self.complaints:
                sentiment = _SENTIMENT_CYCLE[turn % len(_SENTIMENT_CYCLE)]
                texts.append(as_typed(self._opinion(column, sentiment, "sentences"), self.random))
                labels.append({column: sentiment})
            elif turn < _COPIES_OF_COMPLAINT_NAME:
                texts.append(category.phrase)
                labels.append({column: NEGATIVE})
        return SoftLabels.certain(texts, labels, len(self.categories))

    def mixed_opinions(self, count: int) -> SoftLabels:
        """Return sentences about two or three categories, most of them with a different sentiment for each."""
        topics = [column for column, category in enumerate(self.categories) if category.name not in self.complaints]
        if len(topics) < 2:
            count = 0
        texts = []
        labels = []
        for _ in range(count):
            label = self._draw_mixed_label(topics)
            texts.append(as_typed(self._mixed_opinion(label), self.random))
            labels.append(label)
        return SoftLabels.certain(texts, labels, len(self.categories))

    def opinions_of_other_domains(self) -> SoftLabels:
        opinions, sentiments = zip(*general_opinions(self.random), strict=True)
        texts = [as_typed(opinion, self.random) for opinion in opinions]
        return SoftLabels.of_sentiments(texts, list(map(SENTIMENTS.index, sentiments)), len(self.categories))

    def texts_without_content(self) -> SoftLabels:
        texts = [as_typed(text, self.random) for text in load_table("wordings")["empty"]["texts"]]
        return SoftLabels.certain(texts, [{}] * len(texts), len(self.categories))

    def _draw_mixed_label(self, topics: list[int]) -> dict[int, int]:
        random = self.random
        shuffled = random.permutation(topics).tolist()
        size = 3 if random.random() < 0.3 else 2
        sentiments = random.permutation([NEGATIVE, POSITIVE, random.choice([NEGATIVE, NEUTRAL, POSITIVE])])
        if random.random() < _SAME_SENTIMENT_SHARE:
            sentiments[:] = random.choice([NEGATIVE, POSITIVE])
        return dict(zip(shuffled[:size], sentiments.tolist(), strict=False))

    def _mixed_opinion(self, label: dict[int, int]) -> str:
        as_phrases = self.random.random() < 0.3 and NEUTRAL not in label.values()
        kind = "phrases" if as_phrases else "clauses"
        parts = [self._opinion(column, sentiment, kind) for column, sentiment in label.items()]
        if len(parts) > 2:
            return ", ".join(parts)
        frames: Sequence[str]
        if len(set(label.values())) == 1:
            frames = CONJUNCTIONS
        elif as_phrases:
            frames = load_table("wordings")["contrasts"]["frames"]
        else:
            frames = CONTRASTS + CONJUNCTIONS
        return str(self.random.choice(frames)).format(*parts)

    def _opinion(self, column: int, sentiment: int, kind: str) -> str:
        """Return an opinion of a category, which is called by its name or by one of its terms."""
        term = self.categories[column].phrase
        if self.terms[column] and self.random.random() < 0.6:
            term = str(self.random.choice(self.terms[column]))
        return compose(term, SENTIMENTS[sentiment], self.random, kind)


def _aspect_terms(taught: SoftLabels, category_count: int) -> list[list[str]]:
    """Return the nouns that writers use for each category, as in "the waiter was", the commonest first."""
    rows_by_noun: dict[str, list[int]] = {}
    for text in taught.texts:
        for noun in grammar.JUDGED_NOUN.findall(text.lower()):
            rows_by_noun[noun] = []
    for row, text in enumerate(taught.texts):
        for noun in rows_by_noun.keys() & words(text):
            rows_by_noun[noun].append(row)

    terms: list[list[str]] = [[] for _ in range(category_count)]
    base_rates = taught.applies.mean(0)
    for noun, rows in sorted(rows_by_noun.items(), key=lambda item: (-len(item[1]), item[0])):
        if len(rows) <= 2:
            break
        # A noun that goes with anything has each category at its base rate, so that is taken off.
        lifts = (taught.applies[rows].mean(0) - base_rates) / (1 - base_rates).clip(1e-6)
        second, first = np.sort(lifts)[-2:]
        if first > max(_MIN_TERM_LIFT, 1.5 * second) and len(terms[lifts.argmax()]) < _MAX_TERMS:
            terms[lifts.argmax()].append(noun)
    return terms


def _joined_pairs(labels: SoftLabels, count: int, random: np.random.Generator) -> SoftLabels:
    """Return pairs of short, clear sentences about different categories, each made into one.

    Sentences with two opinions are scarce in a sample, and the teacher often gives both the same sentiment.
    """
    category = labels.applies.argmax(1)
    sentiment = labels.sentiment[np.arange(len(labels)), category]
    is_short = np.array([len(text) <= _MAX_JOINED_LENGTH for text in labels.texts])
    clear_rows = np.flatnonzero(is_short & (labels.applies.max(1) > 0.6) & (sentiment.max(1) > 0.7))
    if not len(clear_rows):
        return labels[:0]

    # A rare category is drawn more often, or it would hardly ever be the second.
    weights = np.bincount(category[clear_rows])[category[clear_rows]] ** -0.5
    first, second = random.choice(clear_rows, (2, 20 * count), p=weights / weights.sum())
    is_contrast = sentiment[first].argmax(1) != sentiment[second].argmax(1)
    is_distinct = (labels.applies[first, category[second]] < 0.3) & (labels.applies[second, category[first]] < 0.3)
    is_wanted = is_contrast | (random.random(len(first)) < _SAME_SENTIMENT_SHARE)
    kept = np.flatnonzero(is_distinct & is_wanted)[:count]

    left = labels[first[kept]]
    right = labels[second[kept]]
    texts = []
    for left_text, right_text, contrasts in zip(left.texts, right.texts, is_contrast[kept], strict=True):
        frames = CONTRASTS if contrasts else CONJUNCTIONS
        texts.append(str(random.choice(frames)).format(left_text.rstrip(" .!"), right_text))
    applies = np.maximum(left.applies, right.applies)
    sentiments = np.where((left.applies >= right.applies)[..., None], left.sentiment, right.sentiment)
    best = (left.best + right.best) / 2
    return SoftLabels(np.array(texts, dtype=object), applies, best, sentiments, mean_sentiment(applies, sentiments))


def _oversample_rare(taught: SoftLabels, random: np.random.Generator, common_size: float = np.inf) -> SoftLabels:
    """Return further copies of the texts of rare categories, which the student would otherwise learn to ignore.

    The largest category gets none, and nor does one with `common_size` texts.
    """
    is_member = taught.applies > 0.5
    sizes = is_member.sum(0).clip(1)
    wanted = (is_member * np.sqrt(min(sizes.max(), common_size) / sizes)).max(1).clip(1, _MAX_COPIES_OF_RARE)
    further_copies = (wanted - 1 + random.random(len(taught))).astype(int)  # Rounded up or down at random.
    return taught[np.repeat(np.arange(len(taught)), further_copies)]


def _oversample_examples(examples: SoftLabels, taught_count: int) -> SoftLabels:
    """Return the user's examples several times, since a handful must outweigh the teacher's view of similar texts."""
    copies = int(np.clip(taught_count // 4 // max(len(examples), 1), 2, 8))
    return examples[np.tile(np.arange(len(examples)), copies)]
