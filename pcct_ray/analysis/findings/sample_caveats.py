"""What a reader should know about the checked records that measure the model and correct its rates."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import binomtest

from pcct_ray.analysis.columns.dates import Dates, period_name
from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.findings.wording import Wording, percent
from pcct_ray.analysis.statistics.checked import MIN_CHECKS_TO_CORRECT, CheckedSample
from pcct_ray.analysis.statistics.summarise import Summary

_MIN_P_VALUE_OF_RANDOM_SAMPLE = 0.001


def sample_caveats(sample: CheckedSample, summary: Summary, records: CountedRecords) -> Iterator[str]:
    """Yield a warning for checked texts that were not used, and for a sample that is too small or is not random."""
    if sample.unmatched_gold:
        yield f"Gold texts that are not whole records of the job were not used: {sample.unmatched_gold:,}."
    if sample.unmatched_checks:
        yield (
            "Texts that were checked in pcct review, but are not among this job's records, were not used: "
            f"{sample.unmatched_checks:,}."
        )
    if not sample.positions:
        return
    if sample.checks_to_correct:
        yield (
            "The rates are the model's own, because a correction from so few checked records would add more error "
            f"than it removes. Check {sample.checks_to_correct:,} more with pcct review."
        )
    elif len(sample.gold) < min(MIN_CHECKS_TO_CORRECT, len(records)):
        yield (
            f"A correction from under {MIN_CHECKS_TO_CORRECT} checked records may add more error than it removes, "
            f"and this one rests on {len(sample.gold):,}. Check more with pcct review."
        )
    if unchecked := _unchecked_end(sample, summary, records):
        yield (
            f"No checked record is among {unchecked}. What the checks show holds for those only if the model errs "
            "there as it did before. Check more with pcct review."
        )
    if sample.gold:
        yield from _randomness_caveats(summary)


def _unchecked_end(sample: CheckedSample, summary: Summary, records: CountedRecords) -> str | None:
    """Describe the records that come after every checked one, if a random sample would hardly have missed them all."""
    positions = sample.sure_positions  # A checked "Good" may have been matched with a later writer's.
    if not positions:
        return None

    def is_beyond_chance(count: int) -> bool:
        return (1 - count / len(records)) ** len(positions) < _MIN_P_VALUE_OF_RANDOM_SAMPLE

    if summary.columns.dates:
        days = _days_after_checks(positions, summary.columns.dates, records)
        if is_beyond_chance(len(days)):
            return f"the {len(days):,} from {period_name(str(days.min()), 'day')} on"
    count = int(records.duplicates.is_counted[max(positions) + 1 :].sum())
    return f"the last {count:,} of the input" if is_beyond_chance(count) else None


def _days_after_checks(positions: list[int], dates: Dates, records: CountedRecords) -> np.ndarray:
    """Return the day of each record that is later than every checked one."""
    days = np.concatenate([dates.days(table) for table in records.scan()])
    is_checked = np.isin(np.flatnonzero(records.duplicates.is_counted), positions)
    last_checked_day = np.fmax.reduce(days[is_checked])
    return np.asarray(days[days > last_checked_day])


def _randomness_caveats(summary: Summary) -> Iterator[str]:
    checked = summary.checked_records
    checked_events = int(summary.overall.confusion[0, summary.any_category, 1].sum())
    usual_rate = summary.overall.events[0, summary.any_category] / summary.records
    if binomtest(checked_events, checked, usual_rate).pvalue < _MIN_P_VALUE_OF_RANDOM_SAMPLE:
        yield (
            f"What was checked does not look like a random sample: by the model, {percent(checked_events / checked)} "
            f"of it {Wording(summary).verb} something, against {percent(usual_rate)} of all the records. "
            "The corrected rates may be off. pcct review draws records to check at random."
        )
