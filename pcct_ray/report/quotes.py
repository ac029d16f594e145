"""The sentences that the page quotes, each with the review that it comes from."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pcct_ray.analysis.findings.analyse import Analysis
from pcct_ray.analysis.findings.headlines import Scope
from pcct_ray.analysis.quotes import shortened
from pcct_ray.report.reviews import Review


class Quote(NamedTuple):
    text: str
    review: Review
    segment: int
    merit: float = 0


def find_quotes(texts: Collection[str], reviews: Sequence[Review]) -> dict[str, Quote]:
    """Return, for each of these texts that a review has, the first place where it stands."""
    quotes: dict[str, Quote] = {}
    for review in reviews:
        for passage in review.passages:
            text = shortened(passage.text)
            if passage.merits and text in texts:
                quotes.setdefault(text, Quote(text, review, passage.segment))
    return quotes


def best_quotes(analysis: Analysis, reviews: Sequence[Review]) -> Iterator[Quote | None]:
    """Yield the sentence that best shows each finding. One that an earlier finding has is a last resort."""
    taken: set[str] = set()
    for finding in analysis.findings:
        candidates = _candidate_quotes(finding.scope, reviews, analysis.summary.any_category)
        best = max(candidates, key=lambda quote: (quote.text not in taken, quote.merit), default=None)
        if best:
            taken.add(best.text)
        yield best


def _candidate_quotes(scope: Scope, reviews: Sequence[Review], any_category: int) -> Iterator[Quote]:
    """Yield the sentences in a scope with their merits. A low rating bears out a complaint, and a high one praise."""
    within = [review for review in reviews if review.codes[scope.table] in scope.rows]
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
                    yield Quote(shortened(passage.text), review, passage.segment, merit + 0.4 * agreement)
