"""How much of a change over time is only a change in which groups were reviewed."""

from dataclasses import replace

import numpy as np

from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.findings import Finding, Scope
from pcct_ray.analysis.quotes import shortened
from pcct_ray.analysis.summary import Summary

_WORTH_TELLING = 1 / 3


def with_mix(finding: Finding, records: CountedRecords, summary: Summary) -> Finding:
    """Return a finding about time with a further sentence, if the mix of groups explains much of it."""
    if finding.kind != "trend" or not summary.groups:
        return finding
    shares = [_share_explained(counts) for counts in _counts(finding.scope, records, summary)]
    best = int(np.argmax(shares))
    if shares[best] < _WORTH_TELLING:
        return finding
    name = shortened(summary.columns.groups[best].name, 80)
    amount = "nearly all" if shares[best] >= 0.85 else f"about {round(shares[best], 1):.0%}"
    return replace(finding, after=f"{finding.after} A different mix of {name} accounts for {amount} of that.")


def _counts(scope: Scope, records: CountedRecords, summary: Summary) -> list[np.ndarray]:
    """Count the dated records of each column by group, by whether they are in the scope's periods, and by event."""
    columns = replace(summary.columns, ratings=None)
    # The last row takes the records whose group is too small to be counted, as their code is -1.
    tables = [np.zeros((len(groups.values) + 1, 2, 2), int) for groups in columns.groups]
    for batch in records.batches(columns.names):
        _, *groups, periods = columns.values(batch).codes
        dated = periods >= 0
        inside = (scope.rows[0] <= periods) & (periods <= scope.rows[1])
        events = batch.having(scope.sentiment)[:, scope.category]
        for table, codes in zip(tables, groups, strict=True):
            np.add.at(table, (codes[dated], inside[dated].astype(int), events[dated].astype(int)), 1)
    return tables


def _share_explained(counts: np.ndarray) -> float:
    """Return the part of the change that is left if each group keeps its rate of other times (standardisation)."""
    sizes, events = counts.sum(2), counts[..., 1]
    usual, then = events.sum(0) / sizes.sum(0)
    usual_by_group = np.where(sizes[:, 0] > 0, events[:, 0] / sizes[:, 0].clip(1), usual)
    expected = np.average(usual_by_group, weights=sizes[:, 1])
    return float((expected - usual) / (then - usual))
