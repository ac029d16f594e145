"""Text as the models should read it."""

import html
import math
import re
import unicodedata

import ftfy
import regex

COLUMN_BREAK = "\u2029"
"""Unicode's paragraph separator. It stands between joined columns, and always ends a segment."""
# Garbled text has a letter and then a sign, as in "Ã©". This search spares clean text ftfy's far slower one.
_MAY_BE_GARBLED = re.compile(
    r"[\x80-\u25ff\ud800-\udfff]"
    r"(?:[\x80-\u02ff\u0402-\u040f\u0452-\u045f\u2010-\u25ff\ufffd]|(?<=[\x80-\x9fÂÃ\ud800-\udfff]))"
)
_TAG = re.compile(r"</?(?:a|b|br|div|em|i|li|ol|p|span|strong|u|ul)(?:\s[^<>]{0,500})?/?>", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|\w{2,8});")
_CLAUSE_BREAK = re.compile(
    r"(?<=[,;:.!?]) | -+ | (?=(?:but|and|although|though|however|while|yet)\b)"
    r"|(?<=[\uff0c\uff1b\uff01\uff1f\u3001\u3002\u0964]) ?(?=\S)"  # The marks of Chinese, Japanese and Hindi.
)
UNSPACED = r"\p{Han}\p{Katakana}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
"""The scripts that put no spaces between their words, as a part of a character class."""
UNSPACED_LETTER = regex.compile(f"[{UNSPACED}]")
# Vowel signs, as in Hindi, are marks and not letters.
_WORD = regex.compile(rf"(?V1)[[\p{{L}}\p{{M}}]--[{UNSPACED}]]{{2,30}}|\p{{Katakana}}[\p{{Katakana}}ー]+")
# The ideographs that are left out are Chinese grammar.
_HAN_PAIR = regex.compile(r"(?V1)[\p{Han}--[的了很是也和都不在我就还有这那个非常太吗呢把被]]{2}")


def words(text: str) -> list[str]:
    """Return the words in lower case. In Chinese and Japanese, each two ideographs in a row count as a word."""
    found: list[str] = _WORD.findall(text.lower())
    return found if text.isascii() else found + _HAN_PAIR.findall(text, overlapped=True)


def mended(text: str) -> str:
    """Return a text as it was before it was once read in the wrong encoding, as `café` for `cafÃ©`."""
    if text.isascii() or not _MAY_BE_GARBLED.search(text):
        return text
    # JSON can hold half of an emoji, which neither Arrow nor a tokenizer accepts.
    return ftfy.fix_encoding(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def readable(text: str) -> str:
    """Return the text mended, without HTML markup, and with composed accents and single spaces."""
    unescaped = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return " ".join(_TAG.sub(" ", unicodedata.normalize("NFC", mended(unescaped))).split())


def clauses(text: str) -> list[str]:
    """Return readable text split roughly at punctuation and conjunctions, in parts of at least two words."""
    parts: list[str] = []
    for part in _CLAUSE_BREAK.split(text):
        if parts and min(_word_count(part), _word_count(parts[-1])) < 2:
            parts[-1] += f" {part}"
        else:
            parts.append(part)
    return parts


def _word_count(text: str) -> float:
    return max(len(text.split()), len(UNSPACED_LETTER.findall(text)) / 2)


def pieces(text: str, characters: int) -> list[str]:
    """Return the readable text in pieces of about equal length, cut between words, none longer than `characters`."""
    text = readable(text)
    parts = []
    start = 0
    while (left := len(text) - start) > characters:
        share = left // math.ceil(left / characters)
        space = text.rfind(" ", start + share // 2, start + share + 1)
        cut = space if space > start else start + share
        parts.append(text[start:cut].strip())
        start = cut
    return list(filter(None, [*parts, text[start:].strip()]))
