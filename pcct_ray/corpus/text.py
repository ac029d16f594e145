"""Text as the models should read it."""

import html
import re

import regex

_TAG = re.compile(r"</?(?:a|b|br|div|em|i|li|ol|p|span|strong|u|ul)(?:\s[^<>]{0,500})?/?>", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|\w{2,8});")
_CLAUSE_BREAK = re.compile(r"(?<=[,;:.!?]) | -+ | (?=(?:but|and|although|though|however|while|yet)\b)")
_UNSPACED = r"\p{Han}\p{Katakana}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
UNSPACED = regex.compile(f"[{_UNSPACED}]")
"""A letter of a script that puts no spaces between its words."""
# Vowel signs, as in Hindi, are marks and not letters.
_WORD = regex.compile(rf"(?V1)[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]{{2,30}}|\p{{Katakana}}[\p{{Katakana}}ー]+")
_HAN_PAIR = regex.compile(r"\p{Han}{2}")


def words(text: str) -> list[str]:
    """Return the words in lower case. In Chinese and Japanese, each two ideographs in a row count as a word."""
    found: list[str] = _WORD.findall(text.lower())
    return found if text.isascii() else found + _HAN_PAIR.findall(text, overlapped=True)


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
