"""Telling when records that are labelled as complaints are rated like praise, or the other way round."""

import math
from typing import NamedTuple

_MIN_RECORDS = 5
_MIN_STANDARD_ERRORS = 3
# These are places on the scale, from 0 to 1. People rate kindly, so a real complaint often has middling stars.
_HIGH_FOR_A_COMPLAINT = 0.75
_LOW_FOR_PRAISE = 0.5
# A harmless complaint is rated like any record. A contradicted one is this far from their mean to the scale's end.
_MIN_SHARE_OF_THE_WAY = 0.25


class Mean(NamedTuple):
    """The mean `rating` of some rated `records`."""

    records: int
    rating: float


class RatingNorms(NamedTuple):
    """How a job's records are rated.

    Args:
        worst: The lowest rating.
        best: The highest.
        mean: The mean of all the ratings.
        deviation: Their standard deviation.
        of_complaints: The mean rating that goes with a complaint about a category.
        of_praise: Likewise, with praise.
    """

    worst: float
    best: float
    mean: float
    deviation: float
    of_complaints: float
    of_praise: float

    def contradict(self, sentiment: str, mean: Mean) -> bool:
        """Return whether a mean lies at the wrong end of the scale for a sentiment, and further than chance allows."""
        if mean.records < _MIN_RECORDS or not self.deviation:
            return False
        place = (mean.rating - self.worst) / (self.best - self.worst)
        margin = _MIN_STANDARD_ERRORS * self.deviation / math.sqrt(mean.records)
        if sentiment == "negative":
            bar = self.mean + _MIN_SHARE_OF_THE_WAY * (self.best - self.mean)
            is_wrong = place >= _HIGH_FOR_A_COMPLAINT and mean.rating >= bar
            return is_wrong and mean.rating - margin > min(self.mean, self.of_complaints)
        bar = self.mean - _MIN_SHARE_OF_THE_WAY * (self.mean - self.worst)
        is_wrong = place < _LOW_FOR_PRAISE and mean.rating <= bar
        return is_wrong and mean.rating + margin < max(self.mean, self.of_praise)
