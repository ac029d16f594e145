"""Emoji and emoticons as words, because to the models' tokenizers every emoji is the same unknown token."""

import re

import emoji

_EMOTICONS = {
    "smiling face": re.compile(r"(?<![\d:])[:;]-?(?:\)+|D\b)"),
    "frowning face": re.compile(r"(?<![\d:]):'?-?\(+(?![\w(])"),
}
_REPEATED = re.compile(r"(\([^()]+\))(?: \1)+")
_SKIN_TONE = re.compile(r"_(?:light|medium|dark)[\w-]*_skin_tone")


def spelt_out(text: str) -> str:
    """Return the text with each emoji's name in brackets in its place. A run of one emoji is named once."""
    spelt = text
    for name, pattern in _EMOTICONS.items():
        spelt = pattern.sub(f" ({name}) ", spelt)
    if not spelt.isascii():
        spelt = emoji.replace_emoji(spelt, _name)
    return text if spelt == text else _REPEATED.sub(r"\1", " ".join(spelt.split()))


def _name(_characters: str, entry: dict[str, str]) -> str:
    return f" ({_SKIN_TONE.sub('', entry['en'].strip(':')).replace('_', ' ')}) "
