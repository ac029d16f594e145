"""Fit each teacher's student on each evaluation set from its names alone, and print the table of scores."""

import logging
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import pcct_ray
from benchmarks import harness
from pcct_ray.models.settings import DEFAULT_TEACHER, SMALL_TEACHER

CORPUS_LINES = 20_000
OPOSUM = [f"oposum_{name}" for name in ("bags_and_cases", "bluetooth", "boots", "keyboards", "tv", "vacuums")]
OWN_CORPUS = ["fabsa", "nhs_survey", "app_intents"]
MEASURES = {
    "restaurant": ("closed", "accuracy", "macro_f1"),
    "laptop": ("closed", "accuracy", "macro_f1"),
    "citysearch": ("closed", "accuracy", "macro_f1"),
    "citysearch_open": ("open", "micro_f1", "none_f1"),
    "restaurant_open": ("open", "micro_f1", "none_f1", "sentiment_accuracy"),
    "mams": ("open", "micro_f1", "sentiment_accuracy", "sentiment_macro_f1"),
    **dict.fromkeys(OWN_CORPUS, ("open", "micro_f1", "macro_f1")),
    "mcdonalds": ("records", "micro_f1", "macro_f1"),
    **dict.fromkeys(OPOSUM, ("closed", "weighted_f1")),
}
Predict = Callable[[list[str]], list[dict[str, Any]]]


@dataclass(frozen=True)
class Task:
    data: Path
    name: str

    @property
    def gold(self) -> Path:
        return self.data / "aspects" / self.name / "test.jsonl"

    @property
    def names(self) -> list[str]:
        return sorted(self.gold.with_name("categories.txt").read_text().strip().split("\n"))

    @property
    def closed(self) -> bool:
        return MEASURES[self.name][0] == "closed"

    def corpus(self) -> list[str]:
        if self.name in OWN_CORPUS:
            return harness.lines(self.gold.with_name("corpus.txt.gz"), CORPUS_LINES)
        if self.name in OPOSUM:
            return harness.gold_texts(self.gold.with_name("dev.jsonl")) + harness.gold_texts(self.gold)
        return harness.corpus_lines(self.data, "laptop" if self.name == "laptop" else "restaurant", CORPUS_LINES)


def student(task: Task, teacher: str, work: Path) -> dict[str, float]:
    """Fit with this teacher, and return the saved student's scores."""
    folder = work / Path(teacher).name
    settings: dict[str, Any] = {"teacher": teacher, "cache": work / "cache"}
    if MEASURES[task.name][0] == "records":
        texts = pd.Series(harness.gold_texts(task.gold))
        pcct_ray.run(texts, task.names, output=folder / task.name, **settings)
        return harness.score(task.data, "records", task.gold, folder / task.name)
    # The two SemEval restaurant sets have the same names and corpus, and so the same model.
    output = folder / "fits" / task.name.replace("restaurant_open", "restaurant")
    if not (output / "model").exists():
        start = time.monotonic()
        pcct_ray.fit(task.corpus(), task.names, output, **settings)
        logging.info("%s: fitted in %.0f s", task.name, time.monotonic() - start)
    return measure(task, folder / task.name, partial(pcct_ray.load(output).predict, closed=task.closed))


def zero_shot(task: Task, model: str) -> Predict:
    """What transformers' zero-shot pipeline computes with a two-way model, batched by length."""
    from pcct_ray.models.encoders import Entailment

    def predict(texts: list[str]) -> list[dict[str, Any]]:
        names = task.names
        hypotheses = [f"This example is about {name}." for name in names]
        odds = Entailment(model)([text for text in texts for _ in names], hypotheses * len(texts)).reshape(
            len(texts), -1
        )
        return [
            {"category": names[row.argmax()], "categories": [name for name, x in zip(names, row, strict=True) if x > 0]}
            for row in odds
        ]

    return predict


def measure(task: Task, output: Path, predict: Predict) -> dict[str, float]:
    part = output / "labels" / "part.parquet"
    if not part.exists():
        gold = harness.records(task.gold)
        # The scorer leaves out a closed set's rows that have no label, so no time is spent on them.
        rows = [row for row, record in enumerate(gold) if record["labels"] or not task.closed]
        found = dict(zip(rows, predict([gold[row]["text"] for row in rows]), strict=True))
        blank = dict.fromkeys(found[rows[0]])
        part.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist([{"row": row, **found.get(row, blank)} for row in range(len(gold))]), part)
    scores = harness.score(task.data, MEASURES[task.name][0], task.gold, output)
    logging.info("%s: %s", output, scores)
    return scores


def calibration(task: Task, output: Path) -> str:
    """How often the best category is right where its confidence is about 0.9."""
    gold = [record["labels"] for record in harness.records(task.gold)]
    rows = pq.read_table(output / "labels").to_pylist()
    right = [row["category"] in gold[row["row"]] for row in rows if 0.85 <= (row["confidence"] or 0) <= 0.95]
    return f"{task.name}: of {len(right)} segments with a confidence of 0.85 to 0.95, {sum(right)} are right"


def print_table(results: dict[str, dict[str, dict[str, float]]], sets: list[str]) -> None:
    print("| set | measures | " + " | ".join(results) + " |\n|---|---|" + "---|" * len(results))
    for name in sets:
        measures = MEASURES[name][1:]
        cells = [" / ".join(str(found.get(name, {}).get(key, "-")) for key in measures) for found in results.values()]
        print(f"| {name} | {' / '.join(measures)} | {' | '.join(cells)} |")
    if set(OPOSUM) <= set(sets):
        means = [statistics.mean(found[name]["weighted_f1"] for name in OPOSUM) for found in results.values()]
        print(f"| OPOSUM | mean weighted_f1 | {' | '.join(f'{mean:.1f}' for mean in means)} |")


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=list(MEASURES), default=list(MEASURES))
    parser.add_argument(
        "--baseline", default="MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33", help='an NLI model, or ""'
    )
    parser.add_argument("--teachers", nargs="+", default=[SMALL_TEACHER, DEFAULT_TEACHER])
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    tasks, work = [Task(arguments.data, name) for name in arguments.sets], arguments.work.resolve()
    results = {teacher: {task.name: student(task, teacher, work) for task in tasks} for teacher in arguments.teachers}
    if baseline := arguments.baseline:
        folder = work / Path(baseline).name
        unsplit = [task for task in tasks if MEASURES[task.name][0] != "records"]
        results["zero-shot"] = {
            task.name: measure(task, folder / task.name, zero_shot(task, baseline)) for task in unsplit
        }
    print_table(results, arguments.sets)
    for task in tasks:
        if MEASURES[task.name][0] == "open":
            print(calibration(task, work / Path(arguments.teachers[0]).name / task.name))


if __name__ == "__main__":
    main()
