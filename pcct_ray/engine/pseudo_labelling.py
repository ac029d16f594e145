"""Choosing the teacher's sample, and running the teacher over it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import ray.data

from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.teachers.signal_reader import Teacher
from pcct_ray.aspects.teachers.signals import Signals
from pcct_ray.corpus.categories import Category
from pcct_ray.corpus.labelled import Labelled
from pcct_ray.corpus.text import readable
from pcct_ray.engine.pools import map_table
from pcct_ray.engine.sampling import draw_sample, learning_texts
from pcct_ray.runs.storage import Location

_PIECE = 250
_SENTENCE = 100
"""A text of this many characters spends one unit of the budget, so that long texts take no longer than short ones."""
_POOL = 4
_PROBE = 500
_READ_A_PART = 256


@dataclass(frozen=True)
class Consultation:
    signals: Signals
    """The rows of the labelled texts come first."""
    subject: str


def consult_teacher(
    dataset: ray.data.Dataset,
    column: str,
    categories: list[Category],
    labelled: Sequence[Labelled],
    templates: Sequence[str],
    settings: Settings,
    work: Location,
) -> Consultation:
    """The teacher's signals for the `labelled` texts and for a sample, kept in `work` for a job that resumes."""
    pool, share = _pool(dataset, column, labelled, settings)
    names = [category.name for category in categories]
    given = [[names.index(name) for name in row.categories] for row in labelled]
    rows = pa.table(
        {
            "text": [readable(row.text)[: 2 * _PIECE] for row in labelled] + pool,
            "given": pa.array(given + [None] * len(pool), pa.list_(pa.int32())),
        }
    )
    teacher = partial(Teacher, categories, pool[:_PROBE], share, templates, settings)
    found = map_table(rows, work / "signals", teacher, round(_READ_A_PART / share))
    return Consultation(Signals.from_table(found), found["subject"][0].as_py())


def _pool(
    dataset: ray.data.Dataset, column: str, labelled: Sequence[Labelled], settings: Settings
) -> tuple[list[str], float]:
    """The texts that the teacher may choose from, and the share of them that its budget pays for."""
    assert settings.teacher_budget is not None
    size = min(_POOL * settings.teacher_budget, settings.sample or _POOL * settings.teacher_budget)
    drawn = draw_sample(learning_texts(dataset, column, _PIECE), size, settings.seed)["text"].to_pylist()
    taken = {readable(row.text) for row in labelled}
    pool = [text for text in drawn if text not in taken] or drawn
    affordable = settings.teacher_budget / max(1.0, float(np.mean([len(text) for text in pool])) / _SENTENCE)
    pool = pool[: max(1, round(_POOL * affordable))]
    return pool, min(1.0, affordable / len(pool))
