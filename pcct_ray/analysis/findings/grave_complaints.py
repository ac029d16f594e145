"""The gravest complaints: choosing those that a job rates, and reading its ratings back."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.quotes import quotable
from pcct_ray.analysis.record_batches import find_mentions, record_key, segment_key
from pcct_ray.corpus.labels.labelled import SENTIMENTS
from pcct_ray.runs.parts import read_part

SEVERITY_FILE = "severity.parquet"
SEVERITY_SCHEMA = pa.schema(
    {"source": pa.string(), "row": pa.int64(), "segment": pa.int32(), "harm": pa.string(), "severity": pa.float32()}
)

_SEGMENT_SCHEMA = pa.schema({"source": pa.string(), "row": pa.int64(), "segment": pa.int32(), "text": pa.string()})
_MIN_BYTES = 20
"""A shorter complaint, such as "Not safe", tells of no incident."""
_MAX_CHARACTERS = 400
_MIN_SEVERITY = 0.3


class GraveComplaint(NamedTuple):
    """A segment that tells of a `harm`, with a `severity` from 0 to 1. Its `text` and `shown_source` are masked."""

    source: str
    row: int
    segment: int
    harm: str
    severity: float
    text: str
    shown_source: str


def distinct_complaints(records: CountedRecords, max_count: int) -> pa.Table:
    """Return the place and the text of each distinct negative segment. Of too many, the latest in the input stay."""
    by_text: dict[str, dict[str, object]] = {}
    for batch in records.batches(["text", "sentiment"]):
        segments = batch.segments
        is_negative = np.array(pc.equal(segments["sentiment"], "negative").fill_null(False))
        mentions = find_mentions(segments, records.names)
        is_negative[mentions.rows[mentions.sentiments == SENTIMENTS.index("negative")]] = True
        is_long_enough = pc.binary_length(segments["text"]).to_numpy() >= _MIN_BYTES

        for segment in segments.filter(is_negative & is_long_enough).select(_SEGMENT_SCHEMA.names).to_pylist():
            segment["text"] = segment["text"][:_MAX_CHARACTERS]
            by_text.setdefault(segment["text"], segment)
        for text in list(by_text)[:-max_count]:
            del by_text[text]
    return pa.Table.from_pylist(list(by_text.values()), _SEGMENT_SCHEMA)


def gravest_complaints(records: CountedRecords) -> list[GraveComplaint] | None:
    """Return each counted record's gravest complaint if it is grave, the gravest first. None if no job rated any."""
    if records.run.record.severity is None:
        return None
    ratings = read_part(records.run.folder / SEVERITY_FILE).sort_by([("severity", "descending")])
    grave = ratings.filter(pc.field("severity") >= _MIN_SEVERITY).to_pylist()
    texts = {}
    for batch in records.batches(["text"]):
        for segment in batch.select(batch.is_among(grave)).segments.to_pylist():
            texts[segment_key(segment)] = segment["text"]

    mask = records.options.mask
    by_record: dict[tuple[str, int], GraveComplaint] = {}
    for rating in grave:
        if segment_key(rating) in texts:
            text = quotable(texts[segment_key(rating)], mask)
            complaint = GraveComplaint(**rating, text=text, shown_source=mask(rating["source"]))
            by_record.setdefault(record_key(rating), complaint)
    return list(by_record.values())
