"""Compare the fast student with the full one: against gold labels, and in the complaint rates of a real export."""

import shutil
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

import pcct_ray
from benchmarks import harness
from pcct_ray.aspects.manifest import FAST_STUDENT
from pcct_ray.aspects.scorer import Labeller
from pcct_ray.aspects.settings import THRESHOLD
from pcct_ray.runs.storage import Location

GOLD_NAMES = {
    "restaurant_open": {"food": "food", "service": "service", "ambience": "ambience"},
    "citysearch_open": {"food": "food", "service": "staff", "ambience": "ambience", "price": "price"},
}
"""By set: what it calls each of the model's categories that it has."""


def predictions(labeller: Labeller, records: list[dict[str, Any]]) -> list[dict[str, str]]:
    """Return each record's categories with their sentiments."""
    rows = labeller(pa.table({"text": [record["text"] for record in records]})).to_pylist()
    return [dict(zip(row["categories"], row["sentiments"], strict=True)) for row in rows]


def gold_scores(labeller: Labeller, data: Path, name: str, output: Path) -> dict[str, float]:
    gold = data / "aspects" / name / "test.jsonl"
    rows = []
    for row, labels in enumerate(predictions(labeller, harness.records(gold))):
        kept = [category for category in labels if category in GOLD_NAMES[name]]
        names = [GOLD_NAMES[name][category] for category in kept]
        rows.append({"row": row, "categories": names, "sentiments": [labels[category] for category in kept]})
    (output / "labels").mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), output / "labels/part.parquet")
    return harness.score(data, "open", gold, output)


def right_cases(labeller: Labeller, data: Path) -> int:
    """Return how many of the hard sentences get just their categories and sentiments."""
    cases = harness.records(data.resolve().parent / "cases/aspects.jsonl")
    right = 0
    for case, labels in zip(cases, predictions(labeller, cases), strict=True):
        for arguable in case.get("may_add", []):
            labels.pop(arguable, None)
        right += labels == dict(zip(case["labels"], case["sentiment"], strict=True))
    return right


def complaint_counts(data: Path, model: Path, student: str, output: Path) -> dict[str, int]:
    shutil.rmtree(output, ignore_errors=True)
    flags = ("--text-column", "content", "--model", model, "--student", student, "--output", output)
    harness.pcct("label", data / "exports/ride_app_reviews.csv", *flags)
    table = pcct_ray.results(output).summary("categories")
    return dict(zip(table["category"], table["complaints"], strict=True))


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("model", type=Path, help="the model that benchmarks.speed was given, with the same work folder")
    parser.add_argument("--rides", type=Path, help="a model of the ride app's categories")
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    for student, file in (("full", None), ("fast", Location.parse(work / "speed" / FAST_STUDENT))):
        labeller = Labeller(Location.parse(arguments.model), "text", THRESHOLD, "auto", fast_student=file)
        for name in GOLD_NAMES:
            print(student, name, gold_scores(labeller, arguments.data, name, work / f"{student}-{name}"))
        print(student, "hard sentences", right_cases(labeller, arguments.data), flush=True)
        if arguments.rides:
            print(student, complaint_counts(arguments.data, arguments.rides, student, work / f"{student}-rides"))


if __name__ == "__main__":
    main()
