"""Counting the themes that a job found in a sample of its segments."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pcct_ray.analysis.columns.kept_columns import Columns
from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.quotes import quotable, shortened
from pcct_ray.analysis.record_batches import Row, record_key, segment_key
from pcct_ray.analysis.statistics.contradictions import Mean, RatingNorms
from pcct_ray.runs.parts import read_part

THEMES = "themes.parquet"


class Theme(NamedTuple):
    """A recurring reason. Its `category` is empty for the complaints that have none.

    The `members` are its segments in the sample, the best to quote first. Each stands for `weight` of the corpus's.
    With ratings, `mean` is that of their records, and `is_contradicted` says whether it belies the sentiment.
    """

    category: str
    sentiment: str
    name: str
    members: list[Row]
    mean: Mean | None = None
    is_contradicted: bool = False

    @property
    def segments(self) -> int:
        return round(sum(member["weight"] for member in self.members))

    @property
    def records(self) -> int:
        weight_by_record = {record_key(member): member["weight"] for member in self.members}
        return round(sum(weight_by_record.values()))

    @property
    def is_estimate(self) -> bool:
        """Whether the counts are scaled up from a sample."""
        return any(member["weight"] > 1 for member in self.members)

    @property
    def quote(self) -> str:
        return shortened(self.members[0]["text"])


def count_themes(records: CountedRecords, columns: Columns, norms: RatingNorms | None) -> list[Theme] | None:
    """Return the themes of the records that the findings count, or None if the job sought none.

    Args:
        records: The records.
        columns: How their ratings are read.
        norms: What a theme's ratings are judged against, if there are any.
    """
    if records.run.record.themes is None:
        return None
    mask = records.options.mask
    stored = read_part(records.run.folder / THEMES).to_pylist()
    # The stored texts are masked as the job asked, and this report may ask otherwise.
    texts = {}
    ratings = {}
    for batch in records.batches(["text", *columns.names]):
        sampled = batch.select(batch.is_among(stored))
        if not len(sampled):
            continue
        for segments, rating in zip(sampled.records(), columns.values(sampled).ratings.tolist(), strict=True):
            ratings[record_key(segments[0])] = rating
            for segment in segments:
                texts[segment_key(segment)] = segment["text"]
    members = []
    for member in stored:
        if segment_key(member) in texts:
            text = quotable(texts[segment_key(member)], mask)
            members.append(member | {"text": text, "theme": mask(member["theme"])})
    themes = group_into_themes(members, records.names)
    if norms is None:
        return themes
    return [_with_ratings(theme, ratings, norms) for theme in themes]


def group_into_themes(members: Sequence[Row], categories: Sequence[str]) -> list[Theme]:
    """Return the themes in the order of their categories, with complaints before praise, and the largest first."""
    members_by_theme: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
    for member in sorted(members, key=lambda member: member["rank"]):
        members_by_theme[member["category"], member["sentiment"], member["theme"]].append(member)
    themes = [Theme(*key, own_members) for key, own_members in members_by_theme.items()]
    order = [*categories, ""]
    return sorted(themes, key=lambda theme: (order.index(theme.category), theme.sentiment, -theme.segments, theme.name))


def _with_ratings(theme: Theme, ratings: Mapping[tuple[str, int], float], norms: RatingNorms) -> Theme:
    keys = dict.fromkeys(map(record_key, theme.members))
    known = [ratings[key] for key in keys if not math.isnan(ratings[key])]
    if not known:
        return theme
    mean = Mean(len(known), sum(known) / len(known))
    return theme._replace(mean=mean, is_contradicted=norms.contradict(theme.sentiment, mean))
