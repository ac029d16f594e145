"""Drawing a teacher's pool from the corpus, and running its stages on Ray."""

from collections.abc import Sequence

import pyarrow as pa
import ray.data

from pcct_ray.aspects.preview import Preview, preview_of
from pcct_ray.aspects.request import FitRequest
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.teachers.interface import LONGEST_TEXT, RunStage
from pcct_ray.aspects.teachers.pool import PROBE, embed_pool
from pcct_ray.aspects.teachers.teaching import affordable, complaint_names, teacher_for, without_praised_complaints
from pcct_ray.corpus.labels.categories import in_learning_order
from pcct_ray.corpus.labels.labelled import Labelled
from pcct_ray.corpus.text.cleaning import clean_text
from pcct_ray.engine.pools import map_in_memory, map_table
from pcct_ray.engine.preflight import check_cache
from pcct_ray.engine.resources import HEAVY_GIB
from pcct_ray.engine.sampling import draw_sample, learning_texts, sample_of
from pcct_ray.engine.steps import Build
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location


def draw_pool(
    dataset: ray.data.Dataset, column: str, size: int, examples: Sequence[Labelled], settings: Settings
) -> list[str]:
    """Return an even sample of at most `size` distinct texts, without those that the user has labelled."""
    size = min(size, settings.sample or size)
    drawn = draw_sample(learning_texts(dataset, column, LONGEST_TEXT), size, settings.seed)["text"].to_pylist()
    taken = {clean_text(example.text) for example in examples}
    return [text for text in drawn if text not in taken] or drawn


def preview_teacher(texts: list[str], request: FitRequest, progress: Progress) -> Preview:
    """Ask about the first `sample` texts of the pool that a fit would draw, so that a cache serves both."""
    settings = request.settings
    assert settings.sample is not None
    check_cache(settings.cache)

    def run(name: str, table: pa.Table, build: Build, rows: int, gib: float = HEAVY_GIB) -> pa.Table:
        return map_in_memory(table, build, rows, gib)

    with progress.stage("embed", "Embedding a sample"):
        drawn = sample_of(texts, max(PROBE, settings.sample), settings.seed)
        pool = embed_pool(drawn, [], in_learning_order(request.categories), settings, run)
    questions = min(settings.sample, affordable(pool, request))
    teacher = teacher_for(pool, request, questions, run, progress)
    with progress.stage("teach", f"The teacher reads {questions:,} texts"):
        answers = teacher.ask(pool.texts[:questions])
    complaints = complaint_names(answers, pool.sounds_bad)
    return preview_of(without_praised_complaints(answers, complaints), request.categories, pool.subject, complaints)


def stage_runner(work: Location) -> RunStage:
    def run(name: str, table: pa.Table, build: Build, rows: int, gib: float = HEAVY_GIB) -> pa.Table:
        return map_table(table, work / name, build, rows, gib)

    return run
