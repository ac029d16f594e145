"""Time `pcct report` on output folders of random labels, with groups, timestamps and ratings. No model runs."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pcct_ray.corpus.labels.labelled import SENTIMENTS
from pcct_ray.corpus.records import REJECTED
from pcct_ray.runs.parts import part_name
from pcct_ray.runs.record import Counts, RunRecord
from pcct_ray.runs.storage import Location

NAMES = [f"category {number}" for number in range(10)]
KEPT = ["shop", "country", "time", "stars"]
FLAGS = ["--group-by", "shop", "--group-by", "country", "--date-column", "time", "--rating-column", "stars"]
_SEGMENTS_A_PART, _RECORDS_A_PART, _WORDS_A_SEGMENT = 2500, 1000, 14


def random_part(number: int, vocabulary: pa.Array) -> pa.Table:
    random = np.random.default_rng(number)
    extra = random.integers(_RECORDS_A_PART, size=_SEGMENTS_A_PART - _RECORDS_A_PART)
    owners = np.sort(np.concatenate([np.arange(_RECORDS_A_PART), extra]))
    words = [vocabulary.take(random.integers(len(vocabulary), size=len(owners))) for _ in range(_WORDS_A_SEGMENT)]
    seconds = np.datetime64("2022-01-01T00:00:00") + random.integers(3 * 365 * 86_400, size=_RECORDS_A_PART)
    kept = {
        "shop": random.integers(500, size=_RECORDS_A_PART).astype(str),
        "country": random.integers(20, size=_RECORDS_A_PART).astype(str),
        "time": np.char.add(seconds.astype(str), "+02:00"),
        "stars": np.char.add(random.integers(1, 6, _RECORDS_A_PART).astype(str), "/5"),
    }
    keys = {
        "source": ["in.csv"] * len(owners),
        "row": number * _RECORDS_A_PART + owners,
        "segment": np.arange(len(owners)) - np.searchsorted(owners, owners),
        "text": pc.binary_join_element_wise(*words, " "),
    }
    columns = {f"input_{name}": values[owners] for name, values in kept.items()}
    return pa.table(keys | columns | random_labels(random, len(owners)))


def random_labels(random: np.random.Generator, count: int) -> dict[str, pa.Array]:
    scores = random.random((count, len(NAMES)), np.float32) ** 10
    rows, chosen = np.nonzero(scores >= 0.4)
    offsets = pa.array(np.searchsorted(rows, np.arange(count + 1)), pa.int32())
    feelings = random.dirichlet([2, 1, 3], len(rows)).astype(np.float32)
    none = scores.max(1) < 0.4
    return {
        "category": pa.array(NAMES).take(pa.array(scores.argmax(1), mask=none)),
        "confidence": pa.array(scores.max(1), mask=none),
        "categories": pa.ListArray.from_arrays(offsets, pa.array(NAMES).take(chosen)),
        "sentiments": pa.ListArray.from_arrays(offsets, pa.array(SENTIMENTS).take(feelings.argmax(1))),
        "scores": pa.StructArray.from_arrays(list(scores.T), NAMES),
        "sentiment_scores": pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(list(feelings.T), SENTIMENTS)),
    }


def write_folder(folder: Path, segments: int) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for name in ("labels", "rejected"):
        (folder / name).mkdir(parents=True)
    letters = np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxyz"), (5000, 5))
    vocabulary = pa.array(map("".join, letters))
    parts = segments // _SEGMENTS_A_PART
    for number in range(parts):
        pq.write_table(random_part(number, vocabulary), folder / "labels" / part_name(0, number))
    pq.write_table(REJECTED.empty_table(), folder / "rejected" / "empty.parquet")
    record = RunRecord.new({"command": "label", "keep": KEPT, "no_split": False, "closed": False}, None)
    record.status = "complete"
    record.entries = ["labels", "rejected"]
    record.counts = Counts(records=parts * _RECORDS_A_PART, segments=parts * _SEGMENTS_A_PART, rejected={})
    record.counts.categories = {name: {} for name in NAMES}
    record.write(Location.parse(folder))


def measured_report(folder: Path) -> tuple[float, float]:
    """Return the command's seconds of CPU and its peak GiB."""
    command = [sys.executable, "-m", "pcct_ray", "report", str(folder), *FLAGS]
    process = subprocess.Popen(command, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the output folders")
    parser.add_argument("--segments", type=int, nargs="+", default=[100_000, 1_000_000, 3_000_000])
    arguments = parser.parse_args()
    print("| segments | seconds of CPU | peak GiB | page, MB |\n|---|---|---|---|")
    for segments in arguments.segments:
        folder = arguments.work / f"findings-{segments}"
        write_folder(folder, segments)
        seconds, memory = measured_report(folder)
        size = (folder / "report.html").stat().st_size / 1e6
        print(f"| {segments:,} | {seconds:.0f} | {memory:.2f} | {size:.1f} |", flush=True)


if __name__ == "__main__":
    main()
