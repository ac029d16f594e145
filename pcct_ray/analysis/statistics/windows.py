"""Finding the window of dates in which a series differs most from its other dates: a scan statistic.

A series has a count for each step of a grid of dates. A window is lasting if it runs to the last step. Any other window
is a peak, and is sought only where things were worse, because one good week is no news.
"""

from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy import stats
from scipy.special import xlogy

from pcct_ray.analysis.statistics.rates import MIN_EVENTS, MIN_RECORDS

# A peak has one more parameter than a lasting change, and tells the reader that the trouble is over.
_PEAK_PENALTY = 4
_PEAK_STARTS_PER_LENGTH = 4


class Windows(NamedTuple):
    """Ranges of steps. Each runs from its start to just before its end."""

    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, steps: range) -> Self:
        return cls(np.array([steps.start]), np.array([steps.stop]))

    def split(self, counts: np.ndarray) -> np.ndarray:
        """Return two rows: the sum of the counts inside each window, and their sum outside it."""
        sums = np.append(0, counts.cumsum())
        inside = sums[self.ends] - sums[self.starts]
        return np.array([inside, sums[-1] - inside])


class Window(NamedTuple):
    """A window that differs from the other steps. Its `evidence` is the log likelihood ratio for that."""

    steps: range
    is_lasting: bool
    is_worse: bool
    evidence: float


class Series(Protocol):
    def evidence(self, windows: Windows) -> np.ndarray:
        """Return each window's log likelihood ratio, with a minus sign where things were better inside it."""

    def p_value(self, window: Window) -> float:
        """Return the chance of a difference this large in the window's direction, if nothing had changed."""


class RateSeries(NamedTuple):
    """By step, the records and the events among them. A higher rate is worse."""

    records: np.ndarray
    events: np.ndarray

    def evidence(self, windows: Windows) -> np.ndarray:
        records = windows.split(self.records)
        events = windows.split(self.events)
        unchanged = _log_likelihood(self.events.sum(), self.records.sum())
        ratios = _log_likelihood(events, records).sum(0) - unchanged
        rates = events / records
        is_higher = rates[0] > rates[1]
        has_enough = np.where(is_higher, events[0], events[1]) >= MIN_EVENTS
        return np.asarray(np.where(is_higher, ratios, -ratios) * has_enough)

    def p_value(self, window: Window) -> float:
        """Return the one-sided p-value of Fisher's exact test."""
        records = self.records[window.steps].sum()
        events = self.events[window.steps].sum()
        if window.is_worse:
            return float(stats.hypergeom.sf(events - 1, self.records.sum(), self.events.sum(), records))
        return float(stats.hypergeom.cdf(events, self.records.sum(), self.events.sum(), records))


class RatingSeries(NamedTuple):
    """By step, the rated records, the sum of their ratings and the sum of the squares. A lower mean is worse."""

    records: np.ndarray
    sums: np.ndarray
    squares: np.ndarray

    def evidence(self, windows: Windows) -> np.ndarray:
        falls, pooled_variances, _ = self._compare(windows)
        return np.asarray(np.sign(falls) * falls**2 / pooled_variances / 2)

    def p_value(self, window: Window) -> float:
        """Return the one-sided p-value of a t-test, with the larger of the pooled and Welch's standard errors.

        Ratings are skewed, so each error is too small on one side.
        """
        windows = Windows.of(window.steps)
        falls, pooled_variances, welch_variances = self._compare(windows)
        statistic = falls[0] / np.sqrt(max(pooled_variances[0], welch_variances[0]))
        freedom = windows.split(self.records).min() - 1
        if window.is_worse:
            return float(stats.t.sf(statistic, freedom))
        return float(stats.t.cdf(statistic, freedom))

    def _compare(self, windows: Windows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return how much lower each window's mean is than the rest's, and two estimates of that fall's variance."""
        records = windows.split(self.records)
        means = windows.split(self.sums) / records
        variances = windows.split(self.squares) / records - means**2
        overall_mean = self.sums.sum() / self.records.sum()
        overall_variance = max(self.squares.sum() / self.records.sum() - overall_mean**2, 1e-6)
        return means[1] - means[0], (overall_variance / records).sum(0), (variances / (records - 1)).sum(0)


class Scanner:
    """Searches the windows of one set of records.

    Args:
        records: How many there are at each step. A window starts and ends at steps that have some.
    """

    def __init__(self, records: np.ndarray) -> None:
        self._records = records
        self._steps = np.flatnonzero(records)
        starts = self._steps[1:]
        self._lasting = self._large_enough(Windows(starts, np.full(len(starts), len(records))))
        self._peaks = self._coarse_peaks()

    def scan(self, series: Series, with_duplicates: Series, alpha: float) -> Window | None:
        """Return the window that differs most, if it does so beyond chance both without and with the duplicates.

        Args:
            series: The counts without the duplicates that may be one writer's.
            with_duplicates: The counts of all the records.
            alpha: The greatest chance of finding a window where nothing changed. Half of it goes to the peaks.
        """
        window = _strongest(series, self._lasting, is_lasting=True)
        peak = _strongest(series, self._peaks, is_lasting=False)
        test_count = 2 * len(self._lasting.starts)
        if peak and (window is None or peak.evidence > window.evidence + _PEAK_PENALTY):
            window = peak
            test_count = len(self._peaks.starts)
        if window is None:
            return None
        for counts in (series, with_duplicates):
            if counts.p_value(window) >= alpha / 2 / test_count:
                return None
        if window.is_lasting:
            return window
        return _strongest(series, self._every_peak(), is_lasting=False)

    def _coarse_peaks(self) -> Windows:
        """Return peaks of 1, 2, 4 and more steps. They are few enough to test, and one is near to any peak."""
        inner = self._steps[1:-1]
        firsts: list[int] = []
        lasts: list[int] = []
        length = 1
        while length <= len(inner):
            stride = max(length // _PEAK_STARTS_PER_LENGTH, 1)
            firsts.extend(range(0, len(inner) - length + 1, stride))
            lasts.extend(range(length - 1, len(inner), stride))
            length *= 2
        return self._large_enough(Windows(inner[firsts], inner[lasts] + 1))

    def _every_peak(self) -> Windows:
        inner = self._steps[1:-1]
        firsts, lasts = np.triu_indices(len(inner))
        return self._large_enough(Windows(inner[firsts], inner[lasts] + 1))

    def _large_enough(self, windows: Windows) -> Windows:
        is_large = windows.split(self._records).min(0) >= MIN_RECORDS
        return Windows(windows.starts[is_large], windows.ends[is_large])


def _strongest(series: Series, windows: Windows, *, is_lasting: bool) -> Window | None:
    if not len(windows.starts):
        return None
    evidence = series.evidence(windows)
    strengths = np.abs(evidence) if is_lasting else evidence
    best = int(strengths.argmax())
    if strengths[best] <= 0:
        return None
    steps = range(windows.starts[best], windows.ends[best])
    return Window(steps, is_lasting, bool(evidence[best] > 0), float(strengths[best]))


def _log_likelihood(events: np.ndarray, records: np.ndarray) -> np.ndarray:
    """Return the binomial log likelihood at the observed rate."""
    rates = events / records
    return np.asarray(xlogy(events, rates) + xlogy(records - events, 1 - rates))
