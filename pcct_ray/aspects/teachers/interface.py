"""What a teacher is: something that turns a sample of texts into soft labels for the student."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.student.recipes import Recipe
from pcct_ray.corpus.labelled import Labelled

LONGEST_TEXT = 250
"""A longer text reaches a teacher in pieces of at most this many characters."""

PROBE = 500
"""This many texts show what a corpus is about."""

Stage = Callable[[pa.Table], pa.Table]


def cost_per_text(pool: Sequence[str]) -> float:
    """A text of 100 characters spends one unit of a budget, so that long texts take no longer than short ones."""
    return max(1.0, sum(map(len, pool)) / len(pool) / 100)


class RunStage(Protocol):
    def __call__(self, name: str, table: pa.Table, build: Callable[[], Stage], rows: int, gib: float = 3) -> pa.Table:
        """Apply a stage to a table on the job's workers, and return its results in order.

        Args:
            name: Names the results, so that a job that resumes finds those that are done.
            table: The stage's input.
            build: Makes the stage, once on each worker. This is where models are loaded.
            rows: The most rows that the stage is given at a time.
            gib: The memory that a worker needs for it on a CPU.
        """


@dataclass(frozen=True)
class Teaching:
    labels: SoftLabels
    """For the texts of the pool that the teacher chose to label."""
    examples: SoftLabels
    """For each of the user's examples, which supplies the sentiments that the user left out."""
    subject: str
    """What the corpus is about, or "" if it has no one subject."""
    complaints: Sequence[str] = ()
    """The categories whose names are complaints, and so can never be praised."""
    warnings: Sequence[str] = ()
    held_out: SoftLabels | None = None
    """Labels that had no part in the others, to measure the student by. If there are none, some of `labels` serve."""
    certain: SoftLabels | None = None
    """Those of the labels that the student should trust as it does the user's examples."""


class Teacher(Protocol):
    """A teacher is made from the categories, in learning order, and the settings."""

    @property
    def recipe(self) -> Recipe:
        """How the student should learn from it."""

    @property
    def pool_size(self) -> int:
        """How many of the corpus's texts the teacher wants to choose from."""

    def teach(self, pool: list[str], examples: Sequence[Labelled], run: RunStage, most: int | None = None) -> Teaching:
        """Label texts of the pool. This runs on the driver, so all work with models goes through `run`.

        Args:
            pool: Distinct texts in random order, so that any prefix of them is an even sample.
            examples: Texts that the user has labelled.
            run: Runs a stage on the workers.
            most: The most texts to label. The rest of the pool still shows what the corpus is about.
        """
