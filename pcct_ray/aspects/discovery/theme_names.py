"""Naming themes: by what the summariser writes, by an earlier job's names, or else by a typical remark."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pcct_ray.analysis.quotes import MAX_NAME_LENGTH, shortened
from pcct_ray.analysis.record_batches import Row
from pcct_ray.aspects.discovery.summaries import SEPARATOR, Request

MAX_NAMES_WRITTEN = 150
_MAX_REMARK_LENGTH = 130


class FoundTheme(NamedTuple):
    """A theme's `members` in the sample, the best to quote first, and its most typical `remarks`."""

    members: list[Row]
    remarks: list[str]

    def request(self) -> Request:
        text = SEPARATOR.join(shortened(remark, _MAX_REMARK_LENGTH) for remark in self.remarks)
        return Request("theme", text, "Complaint" if self.members[0]["sentiment"] == "negative" else "Praise")


def inherited_names(themes: Sequence[FoundTheme], earlier_members: Sequence[Row]) -> list[str]:
    """Return for each theme the name that over half of its members had before, or else nothing."""
    earlier_name = {_key(member): member["theme"] for member in earlier_members}
    names = []
    for theme in themes:
        [(name, count)] = Counter(earlier_name.get(_key(member), "") for member in theme.members).most_common(1)
        names.append(name if count > len(theme.members) / 2 else "")
    return names


def named_members(themes: Sequence[FoundTheme], names: Sequence[str]) -> list[Row]:
    """Return all the members, each with its `theme` and its `rank` as a quote. An empty name gives way to a remark."""
    members = []
    for theme, line in zip(themes, names, strict=True):
        written = line.partition(SEPARATOR)[0].strip(' .,"')
        name = shortened(written or theme.remarks[0], MAX_NAME_LENGTH)
        members += [member | {"theme": name, "rank": rank} for rank, member in enumerate(theme.members)]
    return members


def _key(member: Row) -> tuple[str, str, str]:
    return member["category"], member["sentiment"], member["text"]
