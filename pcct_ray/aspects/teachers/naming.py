"""Putting a category into words that the teacher's models understand.

A name alone is often ambiguous: "support" means one thing for a shoe and another for a router. So the teacher first
finds what the corpus is about, its subject, and reads each name in that light.
"""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from pcct_ray.aspects.english import grammar, phrases
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.text.cleaning import words

Embed = Callable[[Sequence[str]], np.ndarray]

_NOUNS_TRIED = 100
_POINTING = 3
_CLEAR_SUBJECT = 0.15
_SAME_AS_A_NAME, _SAME_AS_AN_OPINION = 0.75, 0.5


def find_subject(texts: Sequence[str], categories: Sequence[Category], embed: Embed) -> str:
    """Return the frequent noun nearest in meaning to the texts as a whole, or "" where they share no subject.

    Writers say "this hotel", but "the pool". A noun that they point at in this way counts for more.
    """
    names = {category.phrase.removesuffix("s") for category in categories}
    counts = Counter(word for text in texts for word in grammar.NOUN.findall(text.lower()))
    nouns = [
        word for word, count in counts.most_common(_NOUNS_TRIED) if count > 1 and word.removesuffix("s") not in names
    ]
    if not nouns:
        return ""
    embeddings, centre = embed(nouns), embed(texts).mean(0)
    nearness = (embeddings - embeddings.mean(0) / 2) @ centre
    pointed = Counter(word for text in texts for word in grammar.POINTED_AT.findall(text.lower()))
    weights = [np.log(1 + counts[noun]) * (_POINTING if pointed[noun] > 2 else 1) for noun in nouns]
    best = int((nearness * weights).argmax())
    return nouns[best] if embeddings[best] @ centre >= _CLEAR_SUBJECT else ""


def find_subject_by_meaning(texts: Sequence[str], categories: Sequence[Category], embed: Embed) -> str:
    """Do as `find_subject` does in any language, where grammar cannot show the nouns.

    What is near to a category's name or to a bare opinion is left out. So are most small words, being near to all.
    """
    counts = Counter(word for text in texts for word in dict.fromkeys(words(text)))
    common = [word for word, count in counts.most_common(_NOUNS_TRIED) if count > 1]
    if not common:
        return ""
    embeddings, centre = embed(common), embed(texts).mean(0)
    is_name = (embeddings @ embed([category.phrase for category in categories]).T).max(1) > _SAME_AS_A_NAME
    is_opinion = (embeddings @ embed(phrases.BARE_OPINIONS).T).max(1) > _SAME_AS_AN_OPINION
    allowed = ~is_name & ~is_opinion & (embeddings @ centre >= _CLEAR_SUBJECT)
    merits = (embeddings - embeddings.mean(0) / 2) @ centre * np.log1p([counts[word] for word in common])
    return common[np.where(allowed, merits, -np.inf).argmax()] if allowed.any() else ""


def prototypes(categories: Sequence[Category], subject: str, embed: Embed) -> np.ndarray:
    """A direction for each category, without what all the names have in common."""
    forms = phrases.name_forms(subject)
    found = np.mean([embed([form.replace("{}", category.phrase) for category in categories]) for form in forms], axis=0)
    described = [row for row, category in enumerate(categories) if category.description]
    found[described] = (found[described] + embed([categories[row].definition for row in described])) / 2
    return unit(found - found.mean(0))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)
