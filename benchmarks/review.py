"""Measure what a person's answers on the review page do to the default student, beside random order and SetFit.

The student is fitted from names alone, and labels the development texts. A simulated reviewer answers the page's queue
with their gold labels. The student is then trained as `--apply` trains it, in this process, and scored on the test
file. The peer needs `pip install setfit`.
"""

import logging
import random
import shutil
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

import pcct_ray
from benchmarks import harness
from benchmarks.aspects import Task, measure, student
from pcct_ray.aspects.manifest import text_key
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.student.reading import MAX_EMBEDDED_LENGTH, StudentReader
from pcct_ray.aspects.teachers.person import person_labels
from pcct_ray.corpus.labels.answers import Answer, Feedback, PersonsAnswers
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.labels.labelled import Labelled
from pcct_ray.corpus.text.cleaning import chunk_text
from pcct_ray.engine.datasets import sample_of
from pcct_ray.models.settings import DEFAULT_TEACHER
from pcct_ray.models.training_loop import Training
from pcct_ray.pipelines.categories.retrain import POOL_SIZE, plan_retraining
from pcct_ray.pipelines.categories.review import FolderReview
from pcct_ray.pipelines.config import ReviewConfig
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

METHODS = ("queue", "random", "SetFit")
_SETFIT_PAIRS_PER_TEXT = 5


def gold_answers(task: Task) -> dict[str, Answer]:
    """Return an answer for each development text, by its key."""
    answers = {}
    for record in harness.records(task.gold.with_name("dev.jsonl")):
        gold = Labelled(record["text"], record["labels"], record.get("sentiment") or [])
        answers[text_key(gold.text)] = Answer.from_labelled(gold, text_key(gold.text), task.names)
    return answers


def answer_the_queue(task: Task, model: Path, count: int, work: Path) -> list[Answer]:
    """Return the first `count` answers of a reviewer who takes each text that the page offers."""
    gold = gold_answers(task)
    folder = work / "reviews" / task.name
    texts = pd.Series([answer.text for answer in gold.values()])
    pcct_ray.run(texts, model=model, output=folder, no_split=True)
    shutil.rmtree(folder / "answers", ignore_errors=True)
    config = ReviewConfig.from_flags({"folder": folder, "cache": work / "cache"})
    with closing(FolderReview(config, Progress())) as review:
        for _ in range(count):
            card = review.next_card("teach")
            assert card is not None
            review.answer("teach", card.key, gold[card.key].labels)
    return PersonsAnswers(Location.parse(folder), task.names).feedback().answers


def retrain(task: Task, model: Path, answers: list[Answer], cache: Path, output: Path) -> None:
    settings = Settings.build({"cache": str(cache)})
    feedback = Feedback(answers=answers)
    pieces = [piece for text in task.corpus() for piece in chunk_text(text, MAX_EMBEDDED_LENGTH)]
    reader = StudentReader(Location.parse(model), settings)
    answered = reader.read(person_labels(feedback, list(map(Category, task.names))).texts.tolist())
    pool = reader.read(sample_of(pieces, POOL_SIZE, settings.seed))
    build_student, schedule = plan_retraining(Location.parse(model), feedback, answered, pool, settings)
    objective = build_student()
    list(Training(objective, schedule).steps())
    output.mkdir(parents=True)
    objective.export(output)


def setfit_predictions(task: Task, answers: list[Answer], texts: list[str], work: Path) -> list[dict[str, Any]]:
    """Train SetFit on the student's own encoder, and cut its scores where that is best on the test file."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments
    from sklearn.metrics import f1_score

    names = np.array(task.names)
    labels = [np.isin(names, list(answer.labels or {})).astype(int).tolist() for answer in answers]
    dataset = Dataset.from_dict({"text": [answer.text for answer in answers], "label": labels})
    model = SetFitModel.from_pretrained(Settings.encoder, multi_target_strategy="one-vs-rest")
    arguments = TrainingArguments(
        output_dir=str(work / "setfit"), num_iterations=_SETFIT_PAIRS_PER_TEXT, save_strategy="no", report_to="none"
    )
    Trainer(model=model, args=arguments, train_dataset=dataset).train()
    scores = np.asarray(model.predict_proba(texts))
    truth = [np.isin(names, record["labels"]) for record in harness.records(task.gold)]
    cut = max(np.arange(0.05, 0.6, 0.05), key=lambda cut: f1_score(truth, scores >= cut, average="micro"))
    return [{"category": names[row.argmax()], "categories": names[row >= cut].tolist()} for row in scores]


def micro_f1(task: Task, method: str, answers: list[Answer], model: Path, work: Path) -> float:
    output = work / method / f"{task.name}-{len(answers)}"

    def predict(texts: list[str]) -> list[dict[str, Any]]:
        torch.manual_seed(0)
        if method == "SetFit":
            return setfit_predictions(task, answers, texts, work)
        if not (output / "model").exists():
            retrain(task, model, answers, work / "cache", output / "model")
        return pcct_ray.load(output).predict(texts)

    return measure(task, output, predict)["micro_f1"]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=["fabsa", "nhs_survey"])
    parser.add_argument("--answers", nargs="+", type=int, default=[50, 100, 200, 400])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    work = arguments.work.resolve()
    print(f"| set | answers | {' | '.join(arguments.methods)} |\n|---|---|{'---|' * len(arguments.methods)}")
    for name in arguments.sets:
        task = Task(arguments.data, name)
        print(f"| {name} | 0 | {student(task, DEFAULT_TEACHER, work)['micro_f1']} |", flush=True)
        model = work / Path(DEFAULT_TEACHER).name / "fits" / name / "model"
        at_random = list(gold_answers(task).values())
        random.Random(0).shuffle(at_random)
        orders = {"random": at_random, "SetFit": at_random}
        if "queue" in arguments.methods:
            orders["queue"] = answer_the_queue(task, model, max(arguments.answers), work)
        for count in arguments.answers:
            scores = [micro_f1(task, method, orders[method][:count], model, work) for method in arguments.methods]
            print(f"| {name} | {count} | {' | '.join(map(str, scores))} |", flush=True)


if __name__ == "__main__":
    main()
