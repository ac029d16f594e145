"""Rewording verdicts on the whole product, such as "good service" about a taxi firm, or "worst app".

Every model takes those for opinions of a category such as "customer support" or "app bugs". So the teacher's models
read "good experience" in their place. The student reads the writer's own words, and learns that they name no category.
"""

import re
from collections import Counter
from collections.abc import Sequence

from pcct_ray.aspects.english.grammar import POINTED_AT, is_content_word
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.text.cleaning import words

_ADJECTIVES = (
    "amazing|awesome|awful|bad|best|brilliant|excellent|fantastic|good|great|horrible|lovely|nice|outstanding|pathetic|"
    "perfect|poor|rubbish|super|superb|terrible|useful|useless|wonderful|worst"
)
_OFFERINGS = ("app", "application", "company", "platform", "product", "service", "site", "website")
_MENTION = re.compile(rf"\b(the|this|your) ({'|'.join(_OFFERINGS)})\b")
_BETWEEN_TOPICS = re.compile(r" (?:and|or|&) |[,/]")
_MIN_POINTED_AT_RATE = 0.01
_MIN_OWN_SHARE = 0.15


def find_subject_nouns(texts: Sequence[str], categories: Sequence[Category]) -> list[str]:
    """Return the nouns by which these writers mean all that they review, and not a part of it.

    Writers say "this service" if the service is the product, and only "the service" if it is one aspect of it.
    A noun that names a category is left out.
    """
    corpus = "\n".join(texts).lower()
    pointed_at = Counter(filter(is_content_word, POINTED_AT.findall(corpus)))
    nouns = {noun for noun, count in pointed_at.items() if count > max(2, _MIN_POINTED_AT_RATE * len(texts))}

    mentions = Counter(_MENTION.findall(corpus))
    for noun in _OFFERINGS:
        own = mentions["this", noun] + mentions["your", noun]
        if own > max(1, _MIN_OWN_SHARE * (own + mentions["the", noun])):
            nouns.add(noun)

    named = _named_nouns(categories)
    return sorted(noun for noun in nouns if noun.removesuffix("s") not in named)


def with_plain_verdicts(text: str, nouns: Sequence[str]) -> str:
    """Return the text with "experience" for each of these nouns that a bare adjective judges."""
    if not nouns:
        return text
    noun = "|".join(nouns)
    after_adjective = rf"\b((?:{_ADJECTIVES}) )(?:{noun})s?(?: and (?:{noun}))?\b"
    before_adjective = rf"^((?:the |this |your )?)(?:{noun})(?= (?:is|was) (?:\w+ )?(?:{_ADJECTIVES})\b)"
    for pattern in (after_adjective, before_adjective):
        text = re.sub(pattern, r"\1experience", text, flags=re.IGNORECASE)
    return text


def _named_nouns(categories: Sequence[Category]) -> set[str]:
    """Return the nouns that the categories are about: "App bugs" gives "bug", and a description gives every word."""
    named = []
    for category in categories:
        named += words(category.description)
        for topic in _BETWEEN_TOPICS.split(category.phrase):
            named += words(topic)[-1:]
    return {word.removesuffix("s") for word in named}
