"""The page of a job of preferences: who leads, the ranking, and the sentences behind it."""

from itertools import chain
from typing import Any

from pcct_ray.analysis.standings import Preference, Rank, Standings, most_compared, nearest_rival
from pcct_ray.corpus.text.masking import Mask
from pcct_ray.report.page import PAGE, Reader, render
from pcct_ray.report.views import address, unique_names
from pcct_ray.runs.finished import FinishedRun

_MAX_RANKED = 100
_MAX_LEADERS = 3


def write_preferences_report(run: FinishedRun, standings: Standings, mask: Mask) -> None:
    """Write the page, which shows the leaders and the most compared entities."""
    leads = [(group, nearest_rival(group)) for group in standings.ranked[:_MAX_LEADERS]]
    wanted = []
    for group, rival in leads:
        wanted += [group[0].entity, rival.entity]
    wanted = list(dict.fromkeys([*wanted, *most_compared(standings.ranked)]))
    shown = set(wanted[:_MAX_RANKED])

    groups: dict[int, list[Rank]] = {}
    reach = 0.0
    for number, group in enumerate(standings.ranked, 1):
        for rank in group:
            if rank.entity in shown:
                groups.setdefault(number, []).append(rank)
                reach = max(reach, abs(rank.low or 0), abs(rank.high or 0))

    entities = list(dict.fromkeys(chain.from_iterable(standings.wins)))
    names = dict(zip(entities, unique_names(map(mask, entities)), strict=True))
    reviews = (_preference_data(preference, names, mask) for preference in standings.preferences)
    page = render(
        "preferences.html",
        run,
        mask,
        Reader("preferences.js", {"records": standings.wins.total()}, reviews),
        caveats=[warning for warning in standings.warnings() if warning not in run.record.warnings],
        standings=standings,
        leads=leads,
        groups=groups,
        unshown=len(wanted) - len(shown),
        reach=reach,
        names=names,
        choices=sorted((names[entity] for entity in shown), key=str.casefold),
        categories=sorted({preference.category for preference in standings.preferences} - {""}),
        address=address,
    )
    (run.folder / PAGE).write_text(page)


def _preference_data(preference: Preference, names: dict[str, str], mask: Mask) -> list[Any]:
    """Return a preference as a list, which takes less room than an object. preferences.js names the items again."""
    texts = [preference.before, preference.sentences, preference.after]
    outcome = [names[preference.winner], names[preference.loser]]
    return [mask(preference.source), preference.row, texts, *outcome, preference.category]
