"""The parts of a post that can say which of two entities is preferred."""

from bisect import bisect
from collections.abc import Mapping, Sequence

from pcct_ray.corpus.text.cleaning import chunk_text
from pcct_ray.corpus.text.segments import sentence_spans
from pcct_ray.preference.mentions import Gazetteer, Mention
from pcct_ray.preference.pairs import Pair


def renamed(text: str, mentions: Sequence[Mention], names: Mapping[str, str]) -> str:
    """The text with each mention replaced by its entity's entry in `names`."""
    parts, reached = [], 0
    for mention in mentions:
        parts += [text[reached : mention.start], names[mention.entity]]
        reached = mention.end
    return "".join([*parts, text[reached:]])


def passages(text: str, names: Sequence[str], characters: int) -> list[str]:
    """Every sentence that holds one of `names`, in as few passages of `characters` as possible.

    What room is left goes to the sentences that follow those, where the pronouns are, and then to the others.
    """
    if len(text) <= characters:
        return [text]
    sentences = [piece for start, end in sentence_spans(text) for piece in chunk_text(text[start:end], characters)]
    groups: list[list[int]] = []
    for row, sentence in enumerate(sentences):
        if any(name in sentence for name in names):
            if not groups or _length(sentences, [*groups[-1], row]) > characters:
                groups.append([])
            groups[-1].append(row)
    return [_filled(sentences, group, characters) for group in groups or [[0]]]


def _filled(sentences: list[str], group: list[int], characters: int) -> str:
    chosen = set(group)
    for offset in (1, -1, 2, -2, 3, 4):
        for row in (row + offset for row in group):
            if 0 <= row < len(sentences) and _length(sentences, [*{*chosen, row}]) <= characters:
                chosen.add(row)
    return " ".join(sentences[row] for row in sorted(chosen))


def _length(sentences: list[str], rows: list[int]) -> int:
    return sum(len(sentences[row]) + 1 for row in rows) - 1


def evidence(pair: Pair, gazetteer: Gazetteer) -> str:
    """The sentences that name both entities, or else those that name either, or else the whole text."""
    mentions, spans = gazetteer.find(pair.text, [pair.a, pair.b]), sentence_spans(pair.text)
    named: dict[int, set[str]] = {}
    for mention in mentions:
        named.setdefault(max(0, bisect(spans, (mention.start, len(pair.text))) - 1), set()).add(mention.entity)
    most = max(map(len, named.values()), default=0)
    return " ".join(pair.text[slice(*spans[row])] for row in named if len(named[row]) == most) or pair.text
