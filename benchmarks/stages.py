"""Score each of the teacher's models, the teacher, the head and the student on the same development rows.

A fit's steps run in this process, without Ray. WORK keeps the models' answers, so a second run takes seconds.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from sklearn.metrics import average_precision_score, f1_score

import pcct_ray
from benchmarks import dev_sets, harness
from pcct_ray.aspects.scores import discount_long_records, record_lengths
from pcct_ray.aspects.settings import THRESHOLD, Settings
from pcct_ray.aspects.soft_labels import from_examples
from pcct_ray.aspects.teachers import head
from pcct_ray.aspects.teachers.interface import Stage
from pcct_ray.aspects.teachers.local import LocalTeacher, prior_logits
from pcct_ray.aspects.teachers.pool import embed_pool
from pcct_ray.aspects.teachers.teaching import TeacherLabels, make_teacher, pool_size, question_count, teach
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.engine.datasets import sample_of
from pcct_ray.engine.resources import Hardware
from pcct_ray.models.settings import DEFAULT_TEACHER
from pcct_ray.models.training_loop import Training
from pcct_ray.pipelines.categories.fit_student import plan_training
from pcct_ray.pipelines.categories.request import FitRequest
from pcct_ray.runs.progress import Progress

SETS = [*dev_sets.CLOSED, "restaurant_open", "mams", "fabsa", "nhs_survey", "app_intents", "oposum_keyboards"]
SETS += dev_sets.WHOLE_REVIEWS
_TWO_CORES = Hardware(node_cpus=(2,), gpus=0)
_UNASKED = -99


def run_here(name: str, table: pa.Table, load: Callable[[], Stage], max_rows: int, gib: float) -> pa.Table:
    stage = load()
    return pa.concat_tables(stage(table.slice(start, max_rows)) for start in range(0, len(table), max_rows))


def train_student(teaching: TeacherLabels, request: FitRequest, folder: Path) -> None:
    build_student, schedule = plan_training(request, teaching, examples=teaching.answers[:0])
    torch.manual_seed(schedule.seed)
    objective = build_student()
    list(Training(objective, schedule).steps())
    folder.mkdir(parents=True)
    objective.export(folder)


def stage_scores(
    dev: dev_sets.DevSet, texts: list[str], settings: Settings, model: Path, closed: bool
) -> dict[str, np.ndarray]:
    """Fit on the set's corpus, and return each stage's scores for these texts, by text and category."""
    request = FitRequest(list(map(Category, dev.names)), settings)
    corpus = [sentence for text in dev.corpus for sentence in dev_sets.sentences(text)]
    pool = embed_pool(
        sample_of(corpus, pool_size(settings), settings.seed), texts, request.categories, settings, run_here
    )
    pool, judged = replace(pool, examples=pool.examples[:0]), pool.examples

    questions = question_count(pool, settings, None)
    teacher = make_teacher(pool, request.categories, settings, None, questions, run_here, Progress())
    assert isinstance(teacher, LocalTeacher)
    teaching = teach(teacher, pool, from_examples([], request.categories), questions, settings.seed, Progress())
    if not model.exists():
        train_student(teaching, request, model)

    choice = teacher.choice(judged)
    nli = teacher.nli_scores(judged, prior_logits(judged.similarity, choice))
    rows = np.array([pool.texts.text.tolist().index(text) for text in teaching.answers.texts])
    predicted = pcct_ray.load(model).predict(texts, closed=closed)
    return {
        "embedders": judged.similarity,
        "chooser": choice,
        "NLI": np.nan_to_num(nli.about, nan=_UNASKED),
        "teacher": teacher.ask(judged).applies,
        "head": head.predict(pool.texts + judged, rows, teaching.answers).applies[len(pool.texts) :],
        "student": np.array([[row["scores"][name] for name in dev.names] for row in predicted]),
    }


def figures(data: Path, name: str, settings: Settings, work: Path) -> dict[str, str]:
    """Return accuracy for a closed set. For an open one, return average precision, and micro-F1 for a probability."""
    dev, closed = dev_sets.load(data, name), name in dev_sets.CLOSED
    split = [[record["text"]] for record in dev.records]
    if name in dev_sets.WHOLE_REVIEWS:
        split = [dev_sets.sentences(record["text"]) for record in dev.records]
    starts = np.cumsum([0, *map(len, split[:-1])])
    truth = np.array([[category in record["labels"] for category in dev.names] for record in dev.records])
    model = work / Path(settings.teacher).name / "students" / name.replace("restaurant_open", "restaurant")
    cells = {}
    by_stage = stage_scores(dev, list(chain(*split)), settings, model, closed)
    segments = pa.table({"segment": np.concatenate([np.arange(len(texts)) for texts in split])})
    by_stage["by review"] = by_stage["student"].copy()
    discount_long_records(by_stage["by review"][..., None], record_lengths(segments))
    for stage, by_text in by_stage.items():
        scores = np.maximum.reduceat(by_text, starts)
        if closed:
            cells[stage] = f"{100 * truth[np.arange(len(truth)), scores.argmax(1)].mean():.0f}"
            continue
        cells[stage] = f"{100 * average_precision_score(truth.ravel(), scores.ravel()):.0f}"
        if stage in ("teacher", "head", "student", "by review"):
            cells[stage] += f" / {100 * f1_score(truth.ravel(), scores.ravel() >= THRESHOLD):.0f}"
    return cells


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--teacher", default=DEFAULT_TEACHER)
    arguments = parser.parse_args()
    settings = Settings.build({"teacher": arguments.teacher, "cache": str(arguments.work / "cache")})
    settings = settings.with_budgets(FitRequest([], settings).derive_budgets(_TWO_CORES))
    for name in arguments.sets:
        cells = figures(arguments.data, name, settings, arguments.work)
        if name == arguments.sets[0]:
            print(f"| set | {' | '.join(cells)} |\n|---|{'---|' * len(cells)}")
        print(f"| {name} | {' | '.join(cells.values())} |", flush=True)


if __name__ == "__main__":
    main()
