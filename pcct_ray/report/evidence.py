"""Finding the words that carry a category in a text that the page shows, which is cleaned, masked and shortened."""

from collections.abc import Sequence

import numpy as np

from pcct_ray.analysis.record_batches import Row
from pcct_ray.corpus.text.cleaning import clean_text
from pcct_ray.corpus.text.spans import Units, carried_over, rewritten_units, units_of

Span = tuple[int, int]

_ENDING_LENGTH = 10


def shown_evidence(segment: Row, shown: str) -> dict[str, Span]:
    """Return, by category, where a segment's evidence lies in the text shown for it. What is not shown is left out."""
    if not segment.get("evidence"):
        return {}
    spans = [(span["start"], span["end"]) for span in segment["evidence"]]
    if shown != segment["text"]:
        stored_units = rewritten_units(segment["text"], clean_text)
        spans = carried_over(np.array(spans), stored_units, _whole_units(shown, segment["text"])).tolist()
    evidence = {}
    for name, (start, end) in zip(segment["categories"], spans, strict=True):
        if start < end:
            evidence[name] = start, end
    return evidence


def marked_parts(quote: str, passage: str, spans: Sequence[Span]) -> list[str]:
    """Cut a quote into parts, of which every second is evidence.

    Args:
        quote: The passage, or a shortened copy of it.
        passage: A segment as the reader shows it.
        spans: The evidence in the passage.
    """
    shared_length = len(quote) if quote == passage else len(quote.removesuffix("…"))
    parts = []
    position = 0
    for span_start, span_end in sorted(spans):
        start = max(span_start, position)
        end = min(span_end, shared_length)
        if start < end:
            parts += [quote[position:start], quote[start:end]]
            position = end
    return [*parts, quote[position:]]


def _whole_units(shown: str, stored: str) -> Units:
    """Return a shown text's units. A word that was cut short is left out, or it would stand for all that was cut."""
    words, spans = units_of(shown)
    if shown.endswith("…") and not stored.endswith(shown[-_ENDING_LENGTH:]):
        return Units(words[:-2], spans[:-2])
    return Units(words, spans)
