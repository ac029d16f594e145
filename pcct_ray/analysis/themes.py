"""Counting the themes that a job found in a sample of its segments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.quotes import quotable, shortened
from pcct_ray.analysis.records import RecordBatch, Row
from pcct_ray.corpus.text.masking import Mask
from pcct_ray.runs.parts import read_part

THEMES = "themes.parquet"
THEME_COLUMNS = ["category", "sentiment", "theme", "segments", "example"]
_FOR_A_THEME = 10

RecordKey = tuple[str, int]


@dataclass(frozen=True)
class Theme:
    category: str
    """Empty for the complaints that have none."""
    sentiment: str
    name: str
    members: list[Row]
    """Its segments in the sample, the best to quote first. Each stands for `weight` segments of the corpus."""

    @property
    def segments(self) -> int:
        return round(sum(member["weight"] for member in self.members))

    @property
    def records(self) -> int:
        return round(sum({_record_key(member): member["weight"] for member in self.members}.values()))

    @property
    def is_estimate(self) -> bool:
        return self.segments > len(self.members)

    @property
    def quote(self) -> str:
        return shortened(self.members[0]["text"])


@dataclass
class Themes:
    """A job's themes, and the way from a segment to those that it has."""

    found: list[Theme]
    _by_segment: dict[tuple[RecordKey, int], list[int]] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        for index, theme in enumerate(self.found):
            for member in theme.members:
                self._by_segment.setdefault((_record_key(member), member["segment"]), []).append(index)

    def of_segment(self, segment: Row) -> list[int]:
        return self._by_segment.get((_record_key(segment), segment["segment"]), [])

    def needed(self, batch: RecordBatch) -> list[int]:
        """Return the batch's records that hold the best few quotes of a theme."""
        wanted = {_record_key(member) for theme in self.found for member in theme.members[:_FOR_A_THEME]}
        return _among(batch, wanted)


def count_themes(records: CountedRecords, mask: Mask) -> Themes | None:
    """Return the themes of the records that the findings count, or None if the job sought none."""
    if records.run.record.themes is None:
        return None
    stored = read_part(records.run.folder / THEMES).to_pylist()
    wanted = set(map(_record_key, stored))
    texts = {}
    for batch in records.batches(["text"]):
        is_wanted = np.zeros(len(batch), bool)
        is_wanted[_among(batch, wanted)] = True
        for segment in batch.select(is_wanted).segments.select(["source", "row", "segment", "text"]).to_pylist():
            texts[_record_key(segment), segment["segment"]] = quotable(segment["text"], mask)
    members = []
    for member in stored:
        text = texts.get((_record_key(member), member["segment"]))
        if text is not None:
            members.append(member | {"text": text, "theme": mask(member["theme"])})
    return Themes(grouped(members, records.names))


def grouped(members: Sequence[Row], categories: Sequence[str]) -> list[Theme]:
    """Return the themes in the order of their categories, with complaints before praise, and the largest first."""
    found: dict[tuple[str, str, str], list[Row]] = {}
    for member in sorted(members, key=lambda member: member["rank"]):
        found.setdefault((member["category"], member["sentiment"], member["theme"]), []).append(member)
    places = {name: place for place, name in enumerate([*categories, ""])}
    themes = [Theme(*key, members) for key, members in found.items()]
    return sorted(themes, key=lambda theme: (places[theme.category], theme.sentiment, -theme.segments, theme.name))


def theme_rows(themes: Sequence[Theme]) -> Iterator[Row]:
    for theme in themes:
        values = theme.category, theme.sentiment, theme.name, theme.segments, theme.quote
        yield dict(zip(THEME_COLUMNS, values, strict=True))


def _record_key(segment: Row) -> RecordKey:
    return segment["source"], segment["row"]


def _among(batch: RecordBatch, wanted: set[RecordKey]) -> list[int]:
    """Return the indices in the batch of the wanted records."""
    likely = np.flatnonzero(np.isin(batch.column("row").to_numpy(), [row for _, row in wanted]))
    keys = pa.table({name: batch.column(name).take(likely) for name in ("source", "row")}).to_pylist()
    return [index for index, key in zip(likely.tolist(), keys, strict=True) if _record_key(key) in wanted]
