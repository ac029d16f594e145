"""Telling a name from the English word that is spelt like it, by case and context."""

import re
import tomllib
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from pcct_ray.corpus.text.segments import Span

WORDS_FILE = Path(__file__).with_suffix(".toml")
WordKind = Literal["common", "ordinary"]
"""A "common" English word, such as "case", is seldom meant as a name. An "ordinary" one, such as "rust", often is."""

_CONTEXT_CHARACTERS = 40
_MAX_SHORT_WORD_LENGTH = 2
_DETERMINERS = "the|a|an|this|that|these|those|my|your|our|his|her|their|its|any|some|each|every|no|which|either"
_AFFIXES = re.compile(r"anti|non|pro|ex|pre|post|based|like|style|only|specific|bound|made|powered|owned|vs?|or", re.I)


def _ending(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{pattern})\s*$", re.IGNORECASE)


_AFTER_SUBJECT = _ending(r"\b(?:i|you|we|they|would|will|should|could|can|must|might|gonna|let's)|'(?:d|ll)|n't")
_AFTER_DETERMINER = _ending(rf"\b(?:{_DETERMINERS})")
_AFTER_INDEFINITE = _ending(r"\b(?:a|an|some|any|of)")
_AFTER_COMPARISON = _ending(
    r"\b(?:than|vs\.?|versus|over|prefers?|picked|choose|chose|beats|recommend|(?:go|went|going) with"
    r"|(?:switched|moved|migrated|compared|back) (?:to|from))(?: the| an?)?|[<>]"
)
_SENTENCE_START = _ending(r"""^|[.!?:\]*•]["')\s]*|["“(]""")
_CLAUSE_START = _ending(r"^|[.!?:;,(]|\b(?:and|but|because|since|while|if|think|imo|honestly)")
_BEFORE_COMPARISON = re.compile(r"\s*(?:(?:vs|versus|beats|wins)\b|[<>])", re.IGNORECASE)
_BEFORE_VERB = re.compile(
    r"'s\b|\s+(?:is|was|has|had|does|did|will|would|can|could|should|may|might)(?:n't)?\b|\s+(?:can't|won't)", re.I
)
_BEFORE_STATEMENT = re.compile(
    r"\s*(?:$|[.,!?:;/)]|- )|\s+(?:[a-z]{2,}(?:[^sui\W]s|es|ed|ly)|over|all the way|for me)\b"
)
_LIST_SEPARATOR = re.compile(r"\s*(?:[,/&-]|,?\s*\b(?:and|or|to)\b)\s*", re.IGNORECASE)
_CAPITAL_WITHIN = re.compile(r"[a-z,] [A-Z][a-z]")
_HYPHENATED_BEFORE = re.compile(r"(\w+)-$")
_HYPHENATED_AFTER = re.compile(r"-(\w+)")


class _Context(NamedTuple):
    """The text on each side of a word, and whether it is listed with a name there, as in "Go or Rust"."""

    before: str
    after: str
    follows_name: bool
    precedes_name: bool


def word_kind(spelling: str) -> WordKind | None:
    """Return the kind of English word that a spelling is, if any. One or two letters always make a word."""
    is_short = len(spelling) <= _MAX_SHORT_WORD_LENGTH and spelling.isascii() and spelling.isalpha()
    default: WordKind | None = "ordinary" if is_short else None
    return _word_kinds().get(spelling.lower(), default)


def is_used_as_name(text: str, spans: Sequence[Span], index: int, user_spellings: Collection[str]) -> bool:
    """Return whether a span that spells a name is used as that name.

    Args:
        text: The text.
        spans: All the spans that spell any name, in order.
        index: The position of the span in question among them.
        user_spellings: The ways in which the user wrote that name.
    """
    start, end = spans[index]
    word = text[start:end]
    context = _Context(
        before=text[max(0, start - _CONTEXT_CHARACTERS) : start].replace("\u2019", "'"),
        after=text[end : end + _CONTEXT_CHARACTERS].replace("\u2019", "'"),
        follows_name=index > 0 and bool(_LIST_SEPARATOR.fullmatch(text, spans[index - 1][1], start)),
        precedes_name=index + 1 < len(spans) and bool(_LIST_SEPARATOR.fullmatch(text, end, spans[index + 1][0])),
    )
    is_all_capitals = len(word) > 1 and word.isupper()
    is_abbreviation = is_all_capitals and word in user_spellings and not (context.before + context.after).isupper()
    kind = None if is_abbreviation else word_kind(word)
    # A user who lists a name in lower case, such as "tea", means the English word itself.
    means_plain_word = word.lower() in user_spellings and len(word) > _MAX_SHORT_WORD_LENGTH

    if _is_in_longer_name(context, is_english_word=kind is not None and not means_plain_word):
        return False
    if kind is None:
        return True
    is_seldom_a_name = kind == "common"
    if not word.islower() and not is_all_capitals:
        return not is_seldom_a_name or _capital_marks_name(context)
    if is_seldom_a_name and _AFTER_SUBJECT.search(context.before):  # It is a verb.
        return False
    return means_plain_word or _context_marks_name(context, kind)


@cache
def _word_kinds() -> dict[str, WordKind]:
    stored = tomllib.loads(WORDS_FILE.read_text(encoding="utf-8"))
    kinds: dict[str, WordKind] = dict.fromkeys(stored["common"].split(), "common")
    kinds.update(dict.fromkeys(stored["ordinary"].split(), "ordinary"))
    return kinds


def _is_in_longer_name(context: _Context, is_english_word: bool) -> bool:
    """Return whether a hyphen joins the word to a longer name, as in Objective-C or Rolls-Royce, but not non-Apple."""
    prefix = None if context.follows_name else _HYPHENATED_BEFORE.search(context.before)
    suffix = None if context.precedes_name else _HYPHENATED_AFTER.match(context.after)
    if prefix and not _AFFIXES.fullmatch(prefix[1]) and (is_english_word or prefix[1].istitle()):
        return True
    # Mercedes-Benz does name Mercedes, but go-kart does not name Go.
    return is_english_word and suffix is not None and not _AFFIXES.fullmatch(suffix[1])


def _capital_marks_name(context: _Context) -> bool:
    """Return whether a capital marks a name, as in "Go compiles faster", or only opens a sentence: "Go with Rust"."""
    if context.precedes_name or not _SENTENCE_START.search(context.before):
        return True
    return any(pattern.match(context.after) for pattern in (_BEFORE_COMPARISON, _BEFORE_VERB, _BEFORE_STATEMENT))


def _context_marks_name(context: _Context, kind: WordKind) -> bool:
    """Return whether the surrounding words show that a word in lower case or in all capitals is a name."""
    before, after, follows_name, precedes_name = context
    if kind == "common" and _AFTER_DETERMINER.search(before):
        return False
    if _AFTER_COMPARISON.search(before) or _BEFORE_COMPARISON.match(after):
        return True
    if _CLAUSE_START.search(before) and _BEFORE_VERB.match(after):
        return True
    if kind == "ordinary":
        writer_capitalises = bool(_CAPITAL_WITHIN.search(before + after))
        return follows_name or precedes_name or not (writer_capitalises or _AFTER_INDEFINITE.search(before))
    if follows_name:  # "Rust or go?" lists two names, but "pick Rust and go with it" does not.
        return bool(_BEFORE_STATEMENT.match(after) or _BEFORE_VERB.match(after))
    # "From go to Rust" lists two names, but "go to Duke" does not.
    return precedes_name and (before.lower().endswith("from ") or not after.lower().startswith(" to "))
