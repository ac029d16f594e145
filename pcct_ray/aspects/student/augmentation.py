"""Composing further training sentences from the categories' names and from the teacher's labels."""

from collections.abc import Collection, Sequence

import numpy as np

from pcct_ray.aspects.english import grammar
from pcct_ray.aspects.english.composing import (
    CONTRASTS,
    JOINTS,
    as_typed,
    compose,
    general_opinions,
    stored,
)
from pcct_ray.aspects.soft_labels import SoftLabels, mean_sentiment
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.labels.labelled import SENTIMENTS
from pcct_ray.corpus.text.cleaning import words

_SHORT = 70
_NEGATIVE, _NEUTRAL, _POSITIVE = range(3)
_MOST_TERMS, _LEAST_LIFT = 16, 0.45
_MOST_COPIES = 8
_ALL_ALIKE = 0.25
_READINGS = 2
_COMPOSED = 2000


def training_rows(
    answers: SoftLabels,
    extended: SoftLabels,
    examples: SoftLabels,
    categories: Sequence[Category],
    complaints: Collection[str],
    seed: int,
) -> SoftLabels:
    """Return all that the student reads, once.

    The corpus's texts come several times. No composed one does, since a new one costs no more and teaches more.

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
    size = max(_COMPOSED, 12 * len(categories))
    terms = _terms(taught, categories)
    topics = [column for column, category in enumerate(categories) if category.name not in complaints]
    stated = _stated_opinions(categories, terms, complaints, size, random)
    several = _several_opinions(categories, terms, topics, size // 2, random)
    # From too many of these, the student would learn that a category is no more than its name.
    naming = max(size // 6, 4 * len(categories))
    listing = len(several) // 2
    rows = stated[:naming] + several[:listing] + (stated[naming:] + several[listing:]).sentiments_only()
    rows += _joined(answers + stated[: size // 16], size // 2, random)
    empty = [as_typed(text, random) for text in stored("wordings")["empty"]["texts"]]
    for _ in range(_READINGS):
        opinions, sentiments = zip(*general_opinions(random), strict=True)
        texts = [as_typed(text, random) for text in opinions]
        rows += SoftLabels.of_sentiments(texts, list(map(SENTIMENTS.index, sentiments)), len(categories))
        rows += SoftLabels.certain(empty, [{}] * len(empty), len(categories))
        rows += taught + answers + _rare_again(taught, random) + _repeated(examples, len(taught))
    return rows


def _repeated(examples: SoftLabels, taught: int) -> SoftLabels:
    """A handful of examples must outweigh the teacher's view of the sentences around them."""
    repeats = int(np.clip(taught // 4 // max(len(examples), 1), 2, 8))
    return examples[np.tile(np.arange(len(examples)), repeats)]


def _rare_again(taught: SoftLabels, random: np.random.Generator) -> SoftLabels:
    """Return further copies of the texts of rare categories, which the student would otherwise learn to ignore."""
    members = taught.applies > 0.5
    sizes = members.sum(0).clip(1)
    copies = (members * np.sqrt(sizes.max() / sizes)).max(1).clip(1, _MOST_COPIES) - 1
    return taught[np.repeat(np.arange(len(taught)), (copies + random.random(len(taught))).astype(int))]


def _terms(taught: SoftLabels, categories: Sequence[Category]) -> list[list[str]]:
    """Return the nouns that writers use for each category, as in "the waiter was"."""
    rows: dict[str, list[int]] = {
        noun: [] for text in taught.texts for noun in grammar.JUDGED_NOUN.findall(text.lower())
    }
    for row, text in enumerate(taught.texts):
        for noun in rows.keys() & words(text):
            rows[noun].append(row)
    rows = {noun: found for noun, found in rows.items() if len(found) > 2}
    terms: list[list[str]] = [[] for _ in categories]
    usual = taught.applies.mean(0)
    for noun in sorted(rows, key=lambda noun: (-len(rows[noun]), noun)):
        # A noun that goes with anything has each category at its usual rate, so that is taken off.
        lifts = (taught.applies[rows[noun]].mean(0) - usual) / (1 - usual).clip(1e-6)
        second, first = np.sort(lifts)[-2:]
        if first > max(_LEAST_LIFT, 1.5 * second):
            terms[lifts.argmax()].append(noun)
    return [nouns[:_MOST_TERMS] for nouns in terms]


def _stated_opinions(
    categories: Sequence[Category],
    terms: list[list[str]],
    complaints: Collection[str],
    count: int,
    random: np.random.Generator,
) -> SoftLabels:
    """Return an opinion of each category in many wordings.

    They give a foothold to a category, however rare it is in the sample. They also show negation, wishes, plain facts
    and emoji, of which a sample has too few to learn from.
    """
    texts, labels = [], list[dict[int, int | None]]()
    for number in range(count):
        column, turn = number % len(categories), number // len(categories)
        category = categories[column]
        if category.name in complaints:
            if turn < 8:
                texts.append(category.phrase)
                labels.append({column: _NEGATIVE})
            continue
        feeling = (_NEGATIVE, _POSITIVE, _NEGATIVE, _POSITIVE, _NEUTRAL)[turn % 5]
        texts.append(as_typed(compose(_term(category, terms[column], random), SENTIMENTS[feeling], random), random))
        labels.append({column: feeling})
    return SoftLabels.certain(texts, labels, len(categories))


def _several_opinions(
    categories: Sequence[Category], terms: list[list[str]], topics: list[int], count: int, random: np.random.Generator
) -> SoftLabels:
    """Return sentences about two or three of the `topics`, most of them with a different sentiment for each."""
    texts, labels = [], list[dict[int, int | None]]()
    for _ in range(count if len(topics) > 1 else 0):
        columns = random.permutation(topics)[: 3 if random.random() < 0.3 else 2].tolist()
        feelings = random.permutation([_NEGATIVE, _POSITIVE, random.choice([_NEGATIVE, _NEUTRAL, _POSITIVE])])
        if random.random() < _ALL_ALIKE:
            feelings[:] = random.choice([_NEGATIVE, _POSITIVE])
        felt = dict(zip(columns, feelings.tolist(), strict=False))
        kind = "phrases" if random.random() < 0.3 and _NEUTRAL not in felt.values() else "clauses"
        parts = []
        for column, feeling in felt.items():
            parts.append(compose(_term(categories[column], terms[column], random), SENTIMENTS[feeling], random, kind))
        frames = stored("wordings")["contrasts"]["frames"] if kind == "phrases" else (*CONTRASTS, *JOINTS)
        frames = frames if len(set(felt.values())) > 1 else JOINTS
        text = ", ".join(parts) if len(parts) > 2 else str(random.choice(frames)).format(*parts)
        texts.append(as_typed(text, random))
        labels.append(felt)
    return SoftLabels.certain(texts, labels, len(categories))


def _term(category: Category, nouns: list[str], random: np.random.Generator) -> str:
    return str(random.choice(nouns)) if nouns and random.random() < 0.6 else category.phrase


def _joined(labels: SoftLabels, count: int, random: np.random.Generator) -> SoftLabels:
    """Return pairs of short, clear sentences about different categories, each made into one.

    Sentences with two opinions are scarce in a sample, and the teacher often gives both the same sentiment.
    """
    top = labels.applies.argmax(1)
    feeling = labels.sentiment[np.arange(len(labels)), top]
    short = np.array([len(text) <= _SHORT for text in labels.texts])
    clear = np.flatnonzero(short & (labels.applies.max(1) > 0.6) & (feeling.max(1) > 0.7))
    if not len(clear):
        return labels[:0]
    chances = np.bincount(top[clear])[top[clear]] ** -0.5  # Or a rare category would hardly ever be the second.
    first, second = random.choice(clear, (2, 20 * count), p=chances / chances.sum())
    opposed = feeling[first].argmax(1) != feeling[second].argmax(1)
    distinct = (labels.applies[first, top[second]] < 0.3) & (labels.applies[second, top[first]] < 0.3)
    kept = np.flatnonzero(distinct & (opposed | (random.random(len(first)) < 0.25)))[:count]
    a, b = labels[first[kept]], labels[second[kept]]
    texts = []
    for left, right, contrast in zip(a.texts, b.texts, opposed[kept], strict=True):
        texts.append(str(random.choice(CONTRASTS if contrast else JOINTS)).format(left.rstrip(" .!"), right))
    applies = np.maximum(a.applies, b.applies)
    sentiment = np.where((a.applies >= b.applies)[..., None], a.sentiment, b.sentiment)
    overall = mean_sentiment(applies, sentiment)
    return SoftLabels(np.array(texts, dtype=object), applies, (a.best + b.best) / 2, sentiment, overall)
