"""Telling a name from the English word that is spelt like it, by case and context."""

import re
import tomllib
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from pcct_ray.preference.spellings import Span

WORDS_FILE = Path(__file__).with_suffix(".toml")
Kind = Literal["common", "ordinary"]
"""A common word, such as "case", is seldom a name. An ordinary one, such as "rust", often is."""

_REACH = 40
_SHORT = 2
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
_LISTED_WITH = re.compile(r"\s*(?:[,/&-]|,?\s*\b(?:and|or|to)\b)\s*", re.IGNORECASE)
_CAPITAL_WITHIN = re.compile(r"[a-z,] [A-Z][a-z]")
_HYPHENED_BEFORE, _HYPHENED_AFTER = re.compile(r"(\w+)-$"), re.compile(r"-(\w+)")


@cache
def _kinds() -> dict[str, Kind]:
    stored = tomllib.loads(WORDS_FILE.read_text(encoding="utf-8"))
    kinds: tuple[Kind, ...] = ("common", "ordinary")
    return {word: kind for kind in kinds for word in stored[kind].split()}


def kind_of(spelling: str) -> Kind | None:
    """Return how readily the spelling is read as a plain word. Any word of one or two letters can be."""
    is_short = len(spelling) <= _SHORT and spelling.isascii() and spelling.isalpha()
    return _kinds().get(spelling.lower(), "ordinary" if is_short else None)


def is_name(text: str, spans: Sequence[Span], which: int, listed: Collection[str]) -> bool:
    """Say whether one of the spans that spell a name is used as that name.

    Args:
        text: The text.
        spans: All that spell any name, in order.
        which: The number of the span in question.
        listed: How the user wrote that name.
    """
    start, end = spans[which]
    word, kind = text[start:end], kind_of(text[start:end])
    before, after = (
        part.replace("\u2019", "'") for part in (text[max(0, start - _REACH) : start], text[end : end + _REACH])
    )
    follows_name = which > 0 and bool(_LISTED_WITH.fullmatch(text, spans[which - 1][1], start))
    precedes_name = which + 1 < len(spans) and bool(_LISTED_WITH.fullmatch(text, end, spans[which + 1][0]))
    if len(word) > 1 and word.isupper() and word in listed and not (before + after).isupper():
        kind = None  # An abbreviation, in its own capitals.
    is_meant_plainly = word.lower() in listed and len(word) > _SHORT  # As in tea against coffee.
    if _is_in_longer_name(
        "" if follows_name else before, "" if precedes_name else after, None if is_meant_plainly else kind
    ):
        return False
    if kind is None:
        return True

    if not word.islower() and not (word.isupper() and len(word) > 1):
        if kind == "ordinary" or not _SENTENCE_START.search(before):
            return True
        return precedes_name or any(
            found.match(after) for found in (_BEFORE_COMPARISON, _BEFORE_VERB, _BEFORE_STATEMENT)
        )
    if kind == "common" and _AFTER_SUBJECT.search(before):
        return False
    if is_meant_plainly:
        return True
    if kind == "common" and _AFTER_DETERMINER.search(before):
        return False
    is_compared = _AFTER_COMPARISON.search(before) or _BEFORE_COMPARISON.match(after)
    is_subject = _CLAUSE_START.search(before) and _BEFORE_VERB.match(after)
    is_listed = (follows_name or precedes_name) and (kind == "ordinary" or _is_whole_item(before, after, follows_name))
    if is_compared or is_subject or is_listed:
        return True
    return kind == "ordinary" and not _CAPITAL_WITHIN.search(before + after) and not _AFTER_INDEFINITE.search(before)


def _is_whole_item(before: str, after: str, follows_name: bool) -> bool:
    """A question such as "Rust or go?" lists two names, but "pick Rust and go with it" and "go to Duke" do not."""
    if follows_name:
        return bool(_BEFORE_STATEMENT.match(after) or _BEFORE_VERB.match(after))
    return not after.lower().startswith(" to ") or before.lower().endswith("from ")


def _is_in_longer_name(before: str, after: str, kind: Kind | None) -> bool:
    """Objective-C is not C, nor Rolls-Royce Royce. But "non-Apple" names Apple, and Mercedes-Benz Mercedes."""
    first, last = _HYPHENED_BEFORE.search(before), _HYPHENED_AFTER.match(after)
    if first and not _AFFIXES.fullmatch(first[1]) and (kind or first[1].istitle()):
        return True
    return bool(kind and last and not _AFFIXES.fullmatch(last[1]))
