"""Splitting records into segments, with sentencex and with rules for the informal writing that it does not know."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import pyarrow as pa
import regex
import sentencex

from pcct_ray.corpus.text.cleaning import COLUMN_BREAK, clean_text, vocabulary
from pcct_ray.corpus.text.languages import ENGLISH, SEVERAL_LANGUAGES, language_of

Span = tuple[int, int]
"""The start and the end of a part of a text."""

_SCHEMA = pa.schema([("segment", pa.int32()), ("start", pa.int32()), ("end", pa.int32()), ("text", pa.string())])
_BREAK = re.compile(r"(\r\n?|\n|\u2028|\u2029|</?(?i:br|p|li|ul|ol|div|h[1-6]|tr|blockquote)(?:\s[^<>]{0,500})?/?>)")
_MIN_FULL_LINE_LENGTH = 50
_MIN_WRAPPED_LINE_LENGTH = 20
_MAX_LOOKBEHIND = 50
_NEVER_LAST_WORDS = vocabulary(
    "a an the my our your their his its i we they he she and or but because that which who if than of to for with "
    "from at by in on as is are was were be been has have had will would not very really too so just please"
)
_NEVER_FIRST_WORDS = vocabulary("and or but of to with is are was were")
_EMOTICON = r"(?<![\d(])[:;=]['-]?[()]++|(?<!\w):-?[DP](?!\w)|(?<!\w)<3++(?!\w)"
_EMOJI = r"(?![©®™])[\p{Extended_Pictographic}\p{Regional_Indicator}][\p{Emoji_Modifier}\u200d\ufe0f]*+"
_EMOJI_RUN = regex.compile(rf"(?:{_EMOJI}|{_EMOTICON})(?: ?(?:{_EMOJI}|{_EMOTICON}))*+")
# One quick search rules out emoji, list numbers and false brackets, which most texts do not have.
_MAY_BE_INFORMAL = re.compile(
    r"[\d:;=<>'\-\u203c-\U0001faff]"
    r"(?:(?<=1)[.)]|(?<=\d)['\"”]|(?<=')\d|(?<=-)-|(?<=[:;=])['\-()DP]|(?<=[<>\u203c-\U0001faff]))"
)
_NEXT_CHARACTER = re.compile(r"\s*(.?)")
_LIST_MARKER = re.compile(r"\s*(?:\d{1,2}|[a-z])(?:\.?\)|\.(?!\d|\w\.))")
_INLINE_LIST_NUMBER = re.compile(r"(?<!\S)\(?(\d{1,2})(?:\.?\)|\.)(?=\s+[^\W\d])")
# sentencex takes these apostrophes, angle brackets and dashes for brackets, inside which it never splits.
# The pattern starts with the character itself and looks around afterwards, which makes the search quick.
_FALSE_BRACKET = re.compile(
    r"['<>-](?:(?<=\d')'?(?!\w)|(?<=')(?<!\w')(?=\d)|(?<=<)(?![a-zA-Z/<])|(?<=[\s=-]>)|(?<=\s-)-(?=\s))"
)
# sentencex wrongly ends a sentence after these abbreviations, even where a number or a small letter follows.
_AFTER_ABBREVIATION = "|".join(rf"(?<=\b{word}\.)" for word in ("approx", "appt", "incl", "excl", "esp", "avg"))
_FALSE_STOP = re.compile(rf"\.(?= [a-z\d$£€])(?i:{_AFTER_ABBREVIATION})")
_QUOTE = re.compile('["“”]')


def segment_table(records: pa.Table, *, split: bool, language: str = ENGLISH) -> tuple[pa.Table, dict[str, int]]:
    """Return a row for each segment, and an empty dict, because every `Splitter` also returns counts.

    Args:
        records: What `record_table` gives. A rejected record stays one row, with its `reason`.
        split: Whether a segment is a sentence, rather than a whole record.
        language: The language whose rules split the sentences.
    """
    record_positions = []
    columns: dict[str, list[int | str]] = defaultdict(list)
    for position, text in enumerate(records["text"].fill_null("").to_pylist()):
        for number, (start, end) in enumerate(segment_spans(text, split=split, language=language)):
            record_positions.append(position)
            columns["segment"].append(number)
            columns["start"].append(start)
            columns["end"].append(end)
            columns["text"].append(text[start:end].replace(COLUMN_BREAK, "\n"))
    table = records.drop_columns("text").take(record_positions)
    for position, field in enumerate(_SCHEMA, start=2):  # After `source` and `row`.
        table = table.add_column(position, field, pa.array(columns[field.name], field.type))
    return table, {}


def segment_spans(text: str, *, split: bool, language: str) -> list[Span]:
    """Return the spans of the sentences, or without `split`, the span of the whole text."""
    return sentence_spans(text, language) if split and text else [(0, len(text))]


def sentence_spans(text: str, language: str = ENGLISH) -> list[Span]:
    """Return the spans of the sentences, in order. There is always at least one."""
    if language == SEVERAL_LANGUAGES:
        language = language_of(text) or ENGLISH
    spans: list[Span] = []
    for start, end in _candidate_spans(text, language):
        if spans and not _has_words(text[start:end]):
            previous_start, previous_end = spans[-1]
            if COLUMN_BREAK not in text[previous_end:start]:  # A smiley or "4/5" belongs to the sentence before it.
                spans[-1] = (previous_start, end)
                continue
        spans.append((start, end))
    if len(spans) > 1:
        (first_start, first_end), (_, second_end) = spans[:2]
        if text[first_start] in "<&" and not clean_text(text[first_start:first_end]):
            spans[:2] = [(first_start, second_end)]  # An opening tag belongs to the sentence after it.
    return spans or [_strip_span(text, 0, len(text))]


def _candidate_spans(text: str, language: str) -> Iterator[Span]:
    """Yield the sentences of each block. Only their starts are searched for, so no character can fall between two."""
    for block_start, block_end in _blocks(text):
        block = text[block_start:block_end]
        for left, right in pairwise([0, *_sentence_starts(block, language), len(block)]):
            start, end = _strip_span(text, block_start + left, block_start + right)
            if start < end:
                yield start, end


def _strip_span(text: str, start: int, end: int) -> Span:
    part = text[start:end]
    start += len(part) - len(part.lstrip())
    return start, start + len(part.strip())


def _has_words(text: str) -> bool:
    """Return whether a text has any letters outside its emoticons and markup."""
    if text[0].isalpha():
        return True
    without_emoji = _EMOJI_RUN.sub("", clean_text(text))
    return any(map(str.isalpha, without_emoji))


def _blocks(text: str) -> Iterator[Span]:
    """Yield the lines, paragraphs and list items of a text, without the breaks and tags between them."""
    parts = _BREAK.split(text)
    lines = parts[::2]
    breaks = parts[1::2]
    block_start = line_start = 0
    for line, line_break, next_line in zip(lines, breaks, lines[1:], strict=False):
        line_end = line_start + len(line)
        line_start = line_end + len(line_break)
        if line_break.startswith(("<", COLUMN_BREAK)) or not _is_wrapped(line, next_line):
            if block_start < line_end:
                yield block_start, line_end
            block_start = line_start
    yield block_start, len(text)


def _is_wrapped(line: str, next_line: str) -> bool:
    """Return whether a line break only wraps a sentence, rather than ending an item of a list in lower case."""
    if not "a" <= next_line[:1] <= "z" or not line.strip() or _LIST_MARKER.match(next_line):
        return False
    if len(line) >= _MIN_FULL_LINE_LENGTH or _is_never_last(line.split()[-1]):
        return True
    if next_line.split()[0] in _NEVER_FIRST_WORDS:
        return True
    return len(line) >= _MIN_WRAPPED_LINE_LENGTH and any(mark in next_line for mark in ".!?")


def _is_never_last(word: str) -> bool:
    return word.endswith(",") or word.lower() in _NEVER_LAST_WORDS


def _sentence_starts(block: str, language: str) -> list[int]:
    """Return where each sentence of a block starts, but for the first."""
    if not (_MAY_BE_INFORMAL.search(block) or _FALSE_STOP.search(block) or _LIST_MARKER.match(block)):
        return _sentencex_starts(block, language)
    emoji_runs = [match.span() for match in _EMOJI_RUN.finditer(block)]
    list_markers = _list_markers(block)
    plain_block = _hide_false_punctuation(block, emoji_runs + list_markers)
    starts = set(_sentencex_starts(plain_block, language))
    for start, _ in list_markers:
        starts.add(start)
    bullet = _emoji_bullet(block, emoji_runs)
    for start, end in emoji_runs:
        # A bullet opens its sentence. Any other emoji ends the sentence that it follows.
        if block[start : end + 1] == bullet:
            if _is_between_sentences(block, start, end):
                starts.add(start)
        elif start in starts or _is_between_sentences(block, start, end):
            starts.discard(start)
            starts.add(end)
    return sorted(starts - {0})


def _sentencex_starts(block: str, language: str) -> list[int]:
    boundaries = sentencex.get_sentence_boundaries(language, block)
    return [boundary["start_index"] for boundary in boundaries[1:]]


def _list_markers(block: str) -> list[Span]:
    """Return the spans of a list marker that opens the block, and of inline markers that count up from 1."""
    markers: list[Span] = []
    for match in _INLINE_LIST_NUMBER.finditer(block):
        before = block[max(match.start() - 3, 0) : match.start()].strip()
        can_open_list = not before or before[-1] in ":.!?,;-"
        if int(match[1]) == len(markers) + 1 and (markers or can_open_list):
            markers.append(match.span())
    if len(markers) == 1:
        markers.clear()
    if opening := _LIST_MARKER.match(block):
        markers.append(_strip_span(block, opening.start(), opening.end()))
    return markers


def _hide_false_punctuation(block: str, spans: list[Span]) -> str:
    """Overwrite the spans, and whatever else sentencex would wrongly take for quotes, brackets or full stops."""
    hidden = list(spans)
    for match in [*_FALSE_BRACKET.finditer(block), *_FALSE_STOP.finditer(block)]:
        hidden.append(match.span())
    is_quoted = False
    for quote in _QUOTE.finditer(block):
        means_inches = not is_quoted and block[quote.start() - 1 : quote.start()].isdecimal()
        if means_inches:
            hidden.append(quote.span())
        else:
            is_quoted = not is_quoted
    characters = list(block)
    for start, end in hidden:
        characters[start:end] = "~" * (end - start)
    return "".join(characters)


def _emoji_bullet(block: str, emoji_runs: list[Span]) -> str | None:
    """Return the emoji that opens a block, with a space after it, unless an emoji closes the block too."""
    if not emoji_runs:
        return None
    first_start, first_end = emoji_runs[0]
    _, last_end = emoji_runs[-1]
    if block[:first_start].strip() or not block[last_end:].strip():
        return None
    return block[first_start:first_end] + " "


def _is_between_sentences(block: str, start: int, end: int) -> bool:
    """Return whether an emoji stands between two sentences, unlike the heart in "we ❤️ Paris"."""
    words_before = block[max(start - _MAX_LOOKBEHIND, 0) : start].split()
    next_character = _NEXT_CHARACTER.match(block, end)
    if not words_before or next_character is None:
        return False
    last_word = words_before[-1]
    if last_word.endswith(("!", "?", ".")) and not last_word.endswith(".."):
        return True
    return next_character[1].isupper() and not _is_never_last(last_word)
