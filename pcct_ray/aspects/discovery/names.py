"""The product's names, which are masked, and the names that a category can take from the corpus or from a server."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self, TypedDict

import numpy as np
import regex

from pcct_ray.aspects.english import grammar
from pcct_ray.aspects.english.phrases import GENERAL_TOPICS
from pcct_ray.corpus.labels.categories import Category, canonical_name
from pcct_ray.corpus.text.cleaning import spell_out_emoji
from pcct_ray.models.endpoint.messages import Prompt, object_schema

if TYPE_CHECKING:
    from pcct_ray.models.endpoint.endpoint import Endpoint

_WORD = re.compile(r"[^\W\d_]{2,30}")
_WORD_INSIDE_A_SENTENCE = re.compile(r"(?<=[a-z,] )[^\W\d_]{2,30}")
_NOT_NOUNS = {"is", "was", "are", "were", "has", "for", "to", "in", "as", "and", "on", "with"}
_MIN_PRODUCT_NAME_USES = 8
_MIN_CAPITALISED = 0.35  # This and the next are shares of a word's uses.
_MIN_AFTER_THIS = 0.25

_TOKEN = re.compile(r"\w+(?:['\u2019-]\w+)*|\S")
_WORD_OF_A_NAME = re.compile(r"[^\W\d_]{2,20}(?:-[^\W\d_]{2,10})?")
_MAX_PHRASE_WORDS = 3
_MAX_PHRASES = 800
_MIN_NOUN_SHARE = 0.09

_INSTRUCTIONS = """You name a category for sorting reviews, tickets or posts. Its texts often use these words: {words}.
Read one of them. Name the category in one to three words, in the text's language, as an analyst would.
Name what writers talk about: not how they feel, and not what the product is called.
If one of those words does that well, use it. If the text has no topic, give an empty name.
Answer with JSON alone: {{"name": "..."}}"""
_VALID_NAME = regex.compile(r"(?=.{2,40}$)\w[\w-]*(?: \w[\w-]*){0,3}")


@dataclass(frozen=True)
class ProductNames:
    """What writers call the thing that they review. It is in every kind of remark, and so it is no category."""

    proper: set[str]
    """Frequent words that are often written with a capital, such as a brand."""
    common: set[str]
    """Nouns that often follow "this". Writers say "this hotel", but "the pool"."""

    @classmethod
    def from_texts(cls, texts: Sequence[str], subject: str | None = None) -> Self:
        corpus = "\n".join(texts)
        proper = _proper_names(corpus, max(_MIN_PRODUCT_NAME_USES, 0.01 * len(texts)))
        common = _common_names(corpus, max(_MIN_PRODUCT_NAME_USES, 0.002 * len(texts)))
        if subject:
            common.update(_WORD.findall(subject.lower()))
        return cls(proper, common)

    def masked(self, text: str) -> str:
        """Return the text with "it" for each name, so that texts are not grouped by which name they use."""
        return self._pattern.sub("it", text)

    def embedder_inputs(self, texts: Iterable[str]) -> list[str]:
        return [spell_out_emoji(self.masked(text)) for text in texts]

    def names_the_product(self, phrase: str) -> bool:
        """Return whether the phrase has a proper name in it, or is no more than a common one."""
        words = singulars(phrase.split())
        return bool(words & singulars(self.proper)) or words <= singulars(self.common)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        never = "(?!)"  # This pattern matches nothing.
        proper = "|".join(sorted(self.proper)) or never
        common = "|".join(sorted(self.common)) or never
        named = rf"(?:(?:the|this|my|our|an?) )?(?:{proper})s?(?: (?:{proper})s?)*"
        return re.compile(rf"\b(?:{named}|(?:this|these) (?:{common}))\b", re.IGNORECASE)


class CandidateNames:
    """Possible category names: the commonest noun phrases, less opinions and product names, plus GENERAL_TOPICS."""

    def __init__(self, texts: Sequence[str], product_names: ProductNames) -> None:
        rows: dict[str, set[int]] = defaultdict(set)
        noun_uses = Counter[str]()
        for row, text in enumerate(texts):
            for phrase, is_noun in _phrases_in(text):
                rows[phrase].add(row)
                noun_uses[phrase] += is_noun

        noun_shares = {}
        for phrase in sorted(rows, key=lambda phrase: (-len(rows[phrase]), phrase)):
            words = phrase.split()
            # "Top up" is whole, because "top" seldom comes without "up". "Staff in" and "app works" are not.
            if words[-1] in grammar.PARTICLES:
                is_whole = 2 * len(rows[phrase]) >= len(rows[words[0]])
            else:
                is_whole = noun_uses[words[-1]] > 1
            noun_share = noun_uses[phrase] / (len(rows[phrase]) + 1)
            is_usable = is_whole and len(rows[phrase]) > 2 and noun_share >= _MIN_NOUN_SHARE
            if is_usable and phrase not in grammar.VAGUE and not product_names.names_the_product(phrase):
                noun_shares[phrase] = noun_share
            if len(noun_shares) == _MAX_PHRASES:
                break
        for phrase in GENERAL_TOPICS:
            if not product_names.names_the_product(phrase):
                noun_shares[phrase] = 1

        self.phrases = np.array(list(noun_shares), str)
        self.noun_scores = (3 * np.array(list(noun_shares.values()))).clip(max=1)
        self.occurrences = np.zeros((len(texts), len(noun_shares)), np.float32)
        for column, phrase in enumerate(noun_shares):
            self.occurrences[list(rows[phrase]), column] = 1
        self.text_counts = self.occurrences.sum(0)

    def usage_scores(self, rows: np.ndarray) -> np.ndarray:
        """Return how well each phrase would name these texts, going by its use alone, on the scale of a cosine.

        A good name is a short noun that these texts use and others do not, and that is not rare beside their number.
        """
        uses = self.occurrences[rows].sum(0)
        is_general = np.isin(self.phrases, GENERAL_TOPICS)
        distinctness = np.sqrt(uses / len(rows) * uses / (self.text_counts + 2))
        frequency = np.maximum(self.text_counts / len(rows), 0.2 * is_general).clip(1e-3, 1)
        brevity = np.where(is_general, 0.06, -0.04 * np.char.count(self.phrases, " "))
        return 0.4 * distinctness + 0.07 * np.log(frequency) + 0.15 * self.noun_scores + brevity


class Proposal(TypedDict):
    """A proposed category, with its `rows` of the sample and their `sentiments`."""

    category: str
    description: str
    examples: list[str]
    typical: list[str]
    """Texts from all over the category, for a server to name it by."""
    rows: list[int]
    sentiments: list[str]


def named_by_server(proposals: Sequence[Proposal], given: Sequence[Category], endpoint: "Endpoint") -> list[Proposal]:
    """Rename each proposal by a vote of its typical texts, and merge those that get the same name.

    A name needs two votes, so no one text decides it. A proposal is dropped if most of its texts have no topic.
    """
    given_names = {category.phrase for category in given}
    named: dict[str, Proposal] = {}
    votes_by_name = _ask_for_names(proposals, endpoint)
    for proposal in proposals:
        name = proposal["category"]
        votes = votes_by_name[name]
        for suggestion, count in votes.most_common():
            if count > 1 and _VALID_NAME.fullmatch(suggestion):
                name = suggestion
                break
        if name in named:
            named[name]["rows"] += proposal["rows"]
            named[name]["sentiments"] += proposal["sentiments"]
        elif name not in given_names and votes[""] <= votes.total() / 2:
            named[name] = deepcopy(proposal) | {"category": name}
    return list(named.values())


def singulars(words: Iterable[str]) -> set[str]:
    return {word.removesuffix("s") for word in words}


def _proper_names(corpus: str, min_uses: float) -> set[str]:
    """Return the frequent words that often have a capital in the middle of a sentence."""
    uses = Counter[str]()
    capitalised = Counter[str]()
    for word in _WORD_INSIDE_A_SENTENCE.findall(corpus):
        uses[word.lower()] += 1
        capitalised[word.lower()] += word.istitle()
    return {word for word, count in uses.items() if count >= min_uses and capitalised[word] >= _MIN_CAPITALISED * count}


def _common_names(corpus: str, min_uses: float) -> set[str]:
    """Return the nouns that often follow "this" or "these"."""
    uses = Counter[str]()
    after_this = Counter[str]()
    for determiner, noun in grammar.DETERMINED.findall(corpus.lower()):
        uses[noun] += 1
        after_this[noun] += determiner in ("this", "these")
    return {noun for noun in uses if after_this[noun] >= max(min_uses, _MIN_AFTER_THIS * uses[noun])} - _NOT_NOUNS


def _phrases_in(text: str) -> Iterator[tuple[str, bool]]:
    """Yield each phrase of up to three words, and whether the words around it mark it as a noun."""
    # The empty strings pad the text, so that every phrase has a token before it and one after it.
    tokens = ["", *_TOKEN.findall(text.lower()), ""]
    for start in range(1, len(tokens) - 1):
        for end in range(start + 1, min(start + _MAX_PHRASE_WORDS + 1, len(tokens))):
            if _is_phrase(tokens[start:end]):
                ends_here = not _is_content_word(tokens[end]) and tokens[end] not in grammar.opinion_words()
                is_introduced = tokens[start - 1] in grammar.BEFORE_A_NOUN and ends_here
                yield " ".join(tokens[start:end]), is_introduced or tokens[end] in grammar.AFTER_A_NOUN


def _is_phrase(words: list[str]) -> bool:
    """Return whether the words could form a name, as "battery life", "ease of use" and "top up" do."""
    if len(words) == 3 and not _is_content_word(words[1]) and words[1] not in grammar.JOINING:
        return False
    ends_in_a_particle = len(words) == 2 and words[-1] in grammar.PARTICLES
    return _is_content_word(words[0]) and (ends_in_a_particle or _is_content_word(words[-1]))


def _is_content_word(word: str) -> bool:
    is_excluded = word in grammar.stop_words() or word in grammar.opinion_words()
    return not is_excluded and bool(_WORD_OF_A_NAME.fullmatch(word))


def _ask_for_names(proposals: Sequence[Proposal], endpoint: "Endpoint") -> dict[str, Counter[str]]:
    """Return, by each proposal's present name, how many of its typical texts the server gives each name."""
    texts_each = max(1, endpoint.affordable // max(len(proposals), 1))
    owners = []
    prompts = []
    for proposal in proposals:
        words = f"{proposal['category']}, {proposal['description']}".rstrip(", ")
        for text in proposal["typical"][:texts_each]:
            owners.append(proposal["category"])
            prompts.append(Prompt(_INSTRUCTIONS.format(words=words), text, object_schema(name={"type": "string"})))
    endpoint.announce(prompts, min(len(prompts), endpoint.affordable))
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for owner, answer in zip(owners, endpoint.ask(prompts), strict=True):
        if answer:
            votes[owner][canonical_name(answer["name"])] += 1
    return votes
