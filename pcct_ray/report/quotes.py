"""Choosing the sentence that the page quotes under each finding, and marking the evidence in any quote."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pcct_ray.analysis.findings.analyse import Analysis
from pcct_ray.analysis.findings.wording import Scope
from pcct_ray.analysis.quotes import Quote, shortened
from pcct_ray.analysis.record_batches import SegmentKey
from pcct_ray.report.evidence import marked_parts
from pcct_ray.report.reviews import Review


class QuoteMarker:
    """Marks the evidence in quotes of these reviews. `any_category` is the index that stands for every category."""

    def __init__(self, reviews: Sequence[Review], any_category: int) -> None:
        self._reviews = {(review.source, review.row): review for review in reviews}
        self._any_category = any_category

    def __call__(self, text: str, origin: SegmentKey, category: int | None, sentiment: str | None = None) -> list[str]:
        """Cut a quote into parts, of which every second carries the category, if it has this sentiment."""
        source, row, segment = origin
        review = self._reviews.get((source, row))
        for passage in review.passages if review else []:
            if passage.segment == segment:
                spans = []
                for own_category, span in passage.evidence.items():
                    has_sentiment = sentiment is None or (own_category, sentiment) in passage.merits
                    if has_sentiment and category in (own_category, self._any_category):
                        spans.append(span)
                return marked_parts(text, passage.text, spans)
        return [text]


def best_quotes(analysis: Analysis, reviews: Sequence[Review]) -> Iterator[Quote[SegmentKey] | None]:
    """Yield the sentence that best shows each finding. One that an earlier finding has is a last resort."""
    taken: set[str] = set()
    for finding in analysis.findings:
        candidates = _candidate_quotes(finding.scope, reviews, analysis.summary.any_category)
        best = max(candidates, key=lambda quote: (quote.text not in taken, quote.score), default=None)
        if best:
            taken.add(best.text)
        yield best


def _candidate_quotes(scope: Scope, reviews: Sequence[Review], any_category: int) -> Iterator[Quote[SegmentKey]]:
    """Yield the sentences in a scope with their merits. A low rating bears out a complaint, and a high one praise."""
    within = [review for review in reviews if _is_within(review, scope)]
    stars = np.array([review.stars for review in within])
    rated = stars[~np.isnan(stars)]
    heights = np.zeros(len(stars))
    if len(rated):
        heights = np.nan_to_num((stars - rated.min()) / (np.ptp(rated) or 1), nan=0.5)
    agreements = heights if scope.sentiment == "positive" else 1 - heights
    for review, agreement in zip(within, agreements, strict=True):
        for passage in review.passages:
            for (category, sentiment), merit in passage.merits.items():
                if scope.sentiment in (None, sentiment) and scope.category in (category, any_category):
                    key = (review.source, review.row, passage.segment)
                    yield Quote(merit + 0.4 * agreement, shortened(passage.text), key)


def _is_within(review: Review, scope: Scope) -> bool:
    table, row = scope.place
    if review.codes[table] != row or (scope.is_rated and math.isnan(review.stars)):
        return False
    if scope.days is None:
        return True
    first_day, last_day = scope.days
    return first_day.isoformat() <= review.day <= last_day.isoformat()
