"""Splitting a text into sentences: sentencex, and the boundaries of informal writing that it does not know."""

import re
from collections.abc import Iterator
from itertools import pairwise

import regex
import sentencex

from pcct_ray.corpus.cells import vocabulary
from pcct_ray.corpus.language import ENGLISH, SEVERAL, language_of
from pcct_ray.corpus.text import COLUMN_BREAK, readable

Span = tuple[int, int]

_BREAK = re.compile(r"(\r\n?|\n|\u2028|\u2029|</?(?i:br|p|li|ul|ol|div|h[1-6]|tr|blockquote)(?:\s[^<>]{0,500})?/?>)")
_FULL_LINE = 50
_SHORT_LINE = 20
_UNFINISHED = vocabulary(
    "a an the my our your their his its i we they he she and or but because that which who if than of to for with "
    "from at by in on as is are was were be been has have had will would not very really too so just please"
)
_EMOTICON = r"(?<![\d(])[:;=]['-]?[()]++|(?<!\w):-?[DP](?!\w)|(?<!\w)<3++(?!\w)"
_EMOJI = r"(?![©®™])[\p{Extended_Pictographic}\p{Regional_Indicator}][\p{Emoji_Modifier}\u200d\ufe0f]*+"
_FACES = regex.compile(rf"(?:{_EMOJI}|{_EMOTICON})(?: ?(?:{_EMOJI}|{_EMOTICON}))*+")
# Most text has no face, list number or false mark, and this says so in one quick pass.
_INFORMAL = re.compile(
    r"[\d:;=<>'\-\u203c-\U0001faff]"
    r"(?:(?<=1)[.)]|(?<=\d)['\"”]|(?<=')\d|(?<=-)-|(?<=[:;=])['\-()DP]|(?<=[<>\u203c-\U0001faff]))"
)
_NEXT_CHARACTER = re.compile(r"\s*(.?)")
_LINE_MARK = re.compile(r"\s*(?:\d{1,2}|[a-z])(?:\.?\)|\.(?!\d|\w\.))")
_INLINE_NUMBER = re.compile(r"(?<!\S)\(?(\d{1,2})(?:\.?\)|\.)(?=\s+[^\W\d])")
# sentencex never splits between a pair of these. Each starts with its own character, which makes the search quick.
_FALSE_MARKS = re.compile(
    r"['<>-](?:(?<=\d')'?(?!\w)|(?<=')(?<!\w')(?=\d)|(?<=<)(?![a-zA-Z/<])|(?<=[\s=-]>)|(?<=\s-)-(?=\s))"
)
# It ends a sentence after these abbreviations, even where a number or a small letter follows.
_ABBREVIATED = "|".join(rf"(?<=\b{word}\.)" for word in ("approx", "appt", "incl", "excl", "esp", "avg"))
_FALSE_STOPS = re.compile(rf"\.(?= [a-z\d$£€])(?i:{_ABBREVIATED})")
_QUOTE = re.compile('["“”]')
_MASK = "~"


def sentence_spans(text: str, language: str = ENGLISH) -> list[Span]:
    """Return the offsets of the sentences, in order. Text that is not blank has at least one."""
    if language == SEVERAL:
        language = language_of(text) or ENGLISH
    spans: list[Span] = []
    for start, end in _blocks(text):
        # Only the starts are found, so no character can fall between two sentences.
        cuts = [start + cut for cut in _sentence_starts(text[start:end], language)]
        for left, right in pairwise([start, *cuts, end]):
            left, right = _trimmed(text, left, right)
            if left == right:
                continue
            if spans and not _has_words(text[left:right]) and COLUMN_BREAK not in text[spans[-1][1] : left]:
                spans[-1] = (spans[-1][0], right)  # A smiley or "4/5" belongs to the sentence before it.
            else:
                spans.append((left, right))
    if len(spans) > 1 and text[spans[0][0]] in "<&" and not readable(text[slice(*spans[0])]):
        spans[:2] = [(spans[0][0], spans[1][1])]  # An opening tag belongs to the sentence after it.
    return spans or [_trimmed(text, 0, len(text))]


def _trimmed(text: str, start: int, end: int) -> Span:
    piece = text[start:end]
    start += len(piece) - len(piece.lstrip())
    return start, start + len(piece.strip())


def _has_words(piece: str) -> bool:
    return piece[0].isalpha() or any(map(str.isalpha, _FACES.sub("", readable(piece))))


def _blocks(text: str) -> Iterator[Span]:
    """Yield the lines, paragraphs and list items of a text, without the breaks and tags between them."""
    parts = _BREAK.split(text)  # Lines, with the breaks between them.
    start = position = 0
    for line, joint, next_line in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
        end = position + len(line)
        position = end + len(joint)
        if joint.startswith(("<", COLUMN_BREAK)) or not _is_wrapped(line, next_line):
            if start < end:
                yield start, end
            start = position
    yield start, len(text)


def _is_wrapped(line: str, next_line: str) -> bool:
    """Return whether a line break is inside a sentence, as against between the short lines of a list in lower case."""
    if not "a" <= next_line[:1] <= "z" or not line.strip() or _LINE_MARK.match(next_line):
        return False
    words = line.split()
    if len(line) >= _FULL_LINE or words[-1].endswith(",") or words[-1].lower() in _UNFINISHED:
        return True
    continues = next_line.split()[0] in ("and", "or", "but", "of", "to", "with", "is", "are", "was", "were")
    return continues or (len(line) >= _SHORT_LINE and any(mark in next_line for mark in ".!?"))


def _sentence_starts(block: str, language: str) -> list[int]:
    """Return where each sentence of a block starts, but for the first."""
    if not _INFORMAL.search(block) and not _FALSE_STOPS.search(block) and not _LINE_MARK.match(block):
        return _formal_starts(block, language)
    faces = [match.span() for match in _FACES.finditer(block)]
    numbers = _list_numbers(block)
    masked = _masked(block, [*faces, *numbers])
    starts = set(_formal_starts(masked, language))
    starts.update(start for start, _ in numbers)
    # Faces that open a block, and do not close it, are its bullets. Otherwise they end what they follow.
    are_bullets = bool(faces) and not block[: faces[0][0]].strip() and bool(block[faces[-1][1] :].strip())
    for start, end in faces:
        is_bullet = are_bullets and block[start:end] == block[slice(*faces[0])] and block[end : end + 1] == " "
        if start in starts and not is_bullet:
            starts.remove(start)
            starts.add(end)
        elif _ends_sentence(block, start, end):
            starts.add(start if is_bullet else end)
    return sorted(start for start in starts if start)


def _formal_starts(block: str, language: str) -> list[int]:
    return [found["start_index"] for found in sentencex.get_sentence_boundaries(language, block)[1:]]


def _ends_sentence(block: str, start: int, end: int) -> bool:
    """Return whether a face stands between two sentences, unlike the heart in "we ❤️ Paris"."""
    before = block[max(start - _FULL_LINE, 0) : start].split()
    following = _NEXT_CHARACTER.match(block, end)
    if not before or following is None:
        return False
    if before[-1].endswith(("!", "?", ".")) and not before[-1].endswith(".."):
        return True
    return following[1].isupper() and before[-1].lower() not in _UNFINISHED and not before[-1].endswith(",")


def _list_numbers(block: str) -> list[Span]:
    """Return the mark at the start of a list's item, and those of a list within a line, which count up from 1."""
    run: list[Span] = []
    for match in _INLINE_NUMBER.finditer(block):
        before = block[max(match.start() - 3, 0) : match.start()].strip()
        can_open = not before or before[-1] in ":.!?,;-"
        if int(match[1]) == len(run) + 1 and (run or can_open):
            run.append(match.span())
    mark = _LINE_MARK.match(block)
    first = [_trimmed(block, *mark.span())] if mark else []
    return first + run if len(run) > 1 else first


def _masked(block: str, spans: list[Span]) -> str:
    """Return the block, at the same length, without what sentencex would take for quotes, brackets or full stops."""
    spans = spans + [match.span() for match in [*_FALSE_MARKS.finditer(block), *_FALSE_STOPS.finditer(block)]]
    is_quoted = False
    for quote in _QUOTE.finditer(block):
        if not is_quoted and block[quote.start() - 1 : quote.start()].isdecimal():
            spans.append(quote.span())  # It stands for inches.
        else:
            is_quoted = not is_quoted
    characters = list(block)
    for start, end in spans:
        characters[start:end] = _MASK * (end - start)
    return "".join(characters)
