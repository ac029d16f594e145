"""Cleaning a text for the models, and cutting it into words, clauses or chunks."""

import html
import math
import re
import unicodedata
from collections.abc import Sequence

import emoji
import ftfy
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

COLUMN_BREAK = "\u2029"
"""Unicode's paragraph separator. It stands between joined columns, and always ends a segment."""
UNSPACED = r"\p{Han}\p{Katakana}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
"""The scripts that put no spaces between their words, as a part of a character class."""
UNSPACED_LETTER = regex.compile(f"[{UNSPACED}]")
UNSPACED_LETTERS_PER_WORD = 2

# Mojibake has a letter and then a sign, as in "Ã©". Calling ftfy on every text would more than halve reading speed.
_MAY_BE_MOJIBAKE = re.compile(
    r"[\x80-\u25ff\ud800-\udfff]"
    r"(?:[\x80-\u02ff\u0402-\u040f\u0452-\u045f\u2010-\u25ff\ufffd]|(?<=[\x80-\x9fÂÃ\ud800-\udfff]))"
)
HTML_TAG = re.compile(r"</?(?:a|b|br|div|em|i|li|ol|p|span|strong|u|ul)(?:\s[^<>]{0,500})?/?>", re.IGNORECASE)
HTML_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|\w{2,8});")
_SMILE = re.compile(r"(?<![\d:])[:;]-?(?:\)+|D\b)")
_FROWN = re.compile(r"(?<![\d:]):'?-?\(+(?![\w(])")
_EMOJI_CHARACTERS = frozenset(
    character for character in "".join([*emoji.EMOJI_DATA, "\ufe0e"]) if not character.isascii()
)
# In ASCII: a tag, an entity, an emoticon, or any white space but single spaces between words.
_MAY_NEED_CLEANING = r"<|&#?\w+;|[:;]'?-?[()D]|[\x00-\x1f]|^ |  | $"
_REPEATED_NAME = re.compile(r"(\([^()]+\))(?: \1)+")
_SKIN_TONE = re.compile(r"_(?:light|medium|dark)[\w-]*_skin_tone")
# Vowel signs, as in Hindi, are marks and not letters.
_WORD = regex.compile(rf"(?V1)[[\p{{L}}\p{{M}}]--[{UNSPACED}]]{{2,30}}|\p{{Katakana}}[\p{{Katakana}}ー]+")
# The ideographs that are left out are Chinese function words.
_HAN_PAIR = regex.compile(r"(?V1)[\p{Han}--[的了很是也和都不在我就还有这那个非常太吗呢把被]]{2}")
_CLAUSE_BREAK = re.compile(
    r"(?<=[,;:.!?]) | -+ | (?=(?:but|and|although|though|however|while|yet)\b)"
    r"|(?<=[\uff0c\uff1b\uff01\uff1f\u3001\u3002\u0964]) ?(?=\S)"  # The marks of Chinese, Japanese and Hindi.
)


def fix_mojibake(text: str) -> str:
    """Repair a text that was decoded with the wrong encoding, so that `cafÃ©` becomes `café`."""
    if text.isascii() or not _MAY_BE_MOJIBAKE.search(text):
        return text
    # JSON can hold half of an emoji, which neither Arrow nor a tokenizer accepts.
    return ftfy.fix_encoding(ftfy.fixes.fix_surrogates(text))


def clean_text(text: str) -> str:
    """Return the text without mojibake or HTML markup, and with composed accents and single spaces."""
    text = HTML_ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    text = unicodedata.normalize("NFC", fix_mojibake(text))
    return " ".join(HTML_TAG.sub(" ", text).split())


def spell_out_emoji(text: str) -> str:
    """Replace each run of one emoji or emoticon by its name, since tokenizers read every emoji as the same token."""
    spelt = _SMILE.sub(" (smiling face) ", text)
    spelt = _FROWN.sub(" (frowning face) ", spelt)
    if not _EMOJI_CHARACTERS.isdisjoint(spelt):
        spelt = emoji.replace_emoji(spelt, _emoji_name)
    if spelt == text:
        return text
    return _REPEATED_NAME.sub(r"\1", " ".join(spelt.split()))


def clean_with_emoji_names(text: str) -> str:
    return clean_text(spell_out_emoji(text))


def may_need_cleaning(texts: Sequence[str]) -> np.ndarray:
    """Return which texts `clean_text` or `spell_out_emoji` might change. It is far quicker than calling them."""
    # Only ASCII goes to Arrow, which would refuse half of an emoji.
    ascii_texts = pa.array([text if text.isascii() else None for text in texts], pa.large_string())
    return np.asarray(pc.match_substring_regex(ascii_texts, _MAY_NEED_CLEANING).fill_null(True))


def words(text: str) -> list[str]:
    """Return the words in lower case. In Chinese and Japanese, each two ideographs in a row count as a word."""
    matches: list[str] = _WORD.findall(text.lower())
    if not text.isascii():
        matches += _HAN_PAIR.findall(text, overlapped=True)
    return matches


def clauses(text: str) -> list[str]:
    """Split a clean text roughly at punctuation and conjunctions, into parts of at least two words."""
    parts: list[str] = []
    for part in _CLAUSE_BREAK.split(text):
        if parts and (_is_under_two_words(part) or _is_under_two_words(parts[-1])):
            parts[-1] += f" {part}"
        else:
            parts.append(part)
    return parts


def chunk_text(text: str, max_length: int) -> list[str]:
    """Clean a text, and cut it between words into chunks of about equal length and at most `max_length` characters."""
    text = clean_text(text)
    chunks = []
    start = 0
    while len(text) - start > max_length:
        remaining = len(text) - start
        length = remaining // math.ceil(remaining / max_length)
        end = text.rfind(" ", start + length // 2, start + length + 1)
        if end <= start:
            end = start + length
        chunks.append(text[start:end].strip())
        start = end
    chunks.append(text[start:].strip())
    return [chunk for chunk in chunks if chunk]


def vocabulary(spaced_words: str) -> frozenset[str]:
    """Return a set of words that are written with spaces between them."""
    return frozenset(spaced_words.split())


def _emoji_name(_characters: str, entry: dict[str, str]) -> str:
    name = _SKIN_TONE.sub("", entry["en"].strip(":"))
    return f" ({name.replace('_', ' ')}) "


def _is_under_two_words(text: str) -> bool:
    return len(text.split()) < 2 and len(UNSPACED_LETTER.findall(text)) < 2 * UNSPACED_LETTERS_PER_WORD
