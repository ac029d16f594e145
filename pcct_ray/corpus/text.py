"""Text as the models should read it."""

import html
import re

_TAG = re.compile(r"</?(?:a|b|br|div|em|i|li|ol|p|span|strong|u|ul)(?:\s[^<>]{0,500})?/?>", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|\w{2,8});")
_CLAUSE_BREAK = re.compile(r"(?<=[,;:.!?]) | -+ | (?=(?:but|and|although|though|however|while|yet)\b)")


def readable(text: str) -> str:
    """Without HTML markup, and with single spaces."""
    return " ".join(_TAG.sub(" ", _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)).split())


def clauses(text: str) -> list[str]:
    """A rough split of readable text at punctuation and conjunctions, into parts of at least two words."""
    found: list[str] = []
    for part in _CLAUSE_BREAK.split(text):
        if found and min(len(part.split()), len(found[-1].split())) < 2:
            found[-1] += f" {part}"
        else:
            found.append(part)
    return found


def pieces(text: str, characters: int) -> list[str]:
    """The readable text in pieces of about equal length, cut between words, none longer than `characters`."""
    text, found = readable(text), []
    start = 0
    while (left := len(text) - start) > characters:
        share = left // -(-left // characters)
        cut = text.rfind(" ", start + share // 2, start + share + 1)
        cut = cut if cut > start else start + share
        found.append(text[start:cut].strip())
        start = cut
    return [piece for piece in [*found, text[start:].strip()] if piece]
