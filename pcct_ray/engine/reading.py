"""Reading a corpus into a Dataset of segments."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import ray.data

from pcct_ray.corpus.records import Corpus
from pcct_ray.corpus.segments import REJECTED, segment_table
from pcct_ray.engine.pools import tables

BLOCK_ROWS = 2048
_RECORDS_AT_ONCE = 1024


@dataclass(frozen=True)
class Segmented:
    segments: ray.data.Dataset
    rejected: ray.data.Dataset
    records: int
    segment_count: int
    rejections: dict[str, int]


def read_segments(corpus: Corpus, *, split: bool) -> Segmented:
    """Read once into Ray's object store, which spills to disk, in blocks small enough to spread one file widely."""

    def read(numbers: pa.Table) -> Iterator[pa.Table]:
        for number in numbers["number"].to_pylist():
            records = corpus.tables[number].records(corpus.kept)
            while chunk := list(islice(records, _RECORDS_AT_ONCE)):
                yield segment_table(chunk, corpus.kept, split=split)

    numbers = ray.data.from_items([{"number": number} for number in range(len(corpus.tables))])
    rows = (
        numbers.map_batches(read, batch_format="pyarrow", batch_size=None)
        .repartition(target_num_rows_per_block=BLOCK_ROWS)
        .materialize()
    )
    records, rejections = 0, Counter[str]()
    for keys in tables(rows.select_columns(["segment", "reason"])):
        records += pc.sum(pc.equal(keys["segment"].fill_null(0), 0)).as_py()
        rejections.update(keys["reason"].drop_null().to_pylist())
    return Segmented(
        segments=rows.map_batches(_segments, batch_format="pyarrow", batch_size=None),
        rejected=rows.map_batches(_rejected, batch_format="pyarrow", batch_size=None),
        records=records,
        segment_count=rows.count() - rejections.total(),
        rejections=dict(rejections),
    )


def _segments(rows: pa.Table) -> pa.Table:
    return rows.filter(rows["reason"].is_null()).drop_columns("reason")


def _rejected(rows: pa.Table) -> pa.Table:
    return rows.filter(rows["reason"].is_valid()).select(REJECTED.names)
