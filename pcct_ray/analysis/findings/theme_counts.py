"""Counting the themes that a job found in a sample of its segments."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.quotes import quotable, shortened
from pcct_ray.analysis.record_batches import Row, record_key, segment_key
from pcct_ray.runs.parts import read_part

THEMES = "themes.parquet"


class Theme(NamedTuple):
    """A recurring reason. Its `category` is empty for the complaints that have none.

    The `members` are its segments in the sample, the best to quote first. Each stands for `weight` of the corpus's.
    """

    category: str
    sentiment: str
    name: str
    members: list[Row]

    @property
    def segments(self) -> int:
        return round(sum(member["weight"] for member in self.members))

    @property
    def records(self) -> int:
        weight_by_record = {record_key(member): member["weight"] for member in self.members}
        return round(sum(weight_by_record.values()))

    @property
    def is_estimate(self) -> bool:
        return self.segments > len(self.members)

    @property
    def quote(self) -> str:
        return shortened(self.members[0]["text"])


def count_themes(records: CountedRecords) -> list[Theme] | None:
    """Return the themes of the records that the findings count, or None if the job sought none."""
    if records.run.record.themes is None:
        return None
    mask = records.options.mask
    stored = read_part(records.run.folder / THEMES).to_pylist()
    # The stored texts are masked as the job asked, and this report may ask otherwise.
    texts = {}
    for batch in records.batches(["text"]):
        for segment in batch.select(batch.is_among(stored)).segments.to_pylist():
            texts[segment_key(segment)] = segment["text"]
    members = []
    for member in stored:
        if segment_key(member) in texts:
            text = quotable(texts[segment_key(member)], mask)
            members.append(member | {"text": text, "theme": mask(member["theme"])})
    return group_into_themes(members, records.names)


def group_into_themes(members: Sequence[Row], categories: Sequence[str]) -> list[Theme]:
    """Return the themes in the order of their categories, with complaints before praise, and the largest first."""
    members_by_theme: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
    for member in sorted(members, key=lambda member: member["rank"]):
        members_by_theme[member["category"], member["sentiment"], member["theme"]].append(member)
    themes = [Theme(*key, own_members) for key, own_members in members_by_theme.items()]
    order = [*categories, ""]
    return sorted(themes, key=lambda theme: (order.index(theme.category), theme.sentiment, -theme.segments, theme.name))
