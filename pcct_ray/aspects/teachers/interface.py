"""What a teacher is: something that says which categories apply to a text, and with what sentiment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.soft_labels import ArrayTable, SoftLabels

MAX_TEXT_LENGTH = 250
"""A longer text reaches a teacher in pieces of at most this many characters."""

Stage = Callable[[pa.Table], pa.Table]


class RunStage(Protocol):
    def __call__(self, name: str, table: pa.Table, load: Callable[[], Stage], max_rows: int, gib: float) -> pa.Table:
        """Apply a stage to a table on the job's workers, and return its results in order.

        Args:
            name: Names the results, so that a job that resumes finds those that are done.
            table: The stage's input.
            load: Makes the stage, once on each worker. This is where models are loaded.
            max_rows: The most rows that the stage is given at a time.
            gib: The memory that a worker needs for it on a CPU.
        """


@dataclass(frozen=True)
class EmbeddedTexts(ArrayTable):
    """Every array has a row for each text."""

    text: np.ndarray
    embedding: np.ndarray
    """Every embedder's, side by side."""
    similarity: np.ndarray
    """By category: the cosine between its name and the text's nearest clause."""

    @cached_property
    def centred_embedding(self) -> np.ndarray:
        """The embeddings at unit length, without what all these texts have in common."""
        return unit(self.embedding - self.embedding.mean(0))


class Teacher(Protocol):
    """A teacher is made for one list of categories, in learning order."""

    def ask(self, texts: EmbeddedTexts) -> SoftLabels:
        """Return the probability that each category applies to each text, and its sentiment.

        A text that gets no answer is left out. The first call is given a spread of the corpus's texts.
        """


def cost_per_text(pool: Sequence[str]) -> float:
    """Return the units of a budget that a text spends: one for 100 characters, so that long texts take no longer."""
    return max(1.0, sum(map(len, pool)) / len(pool) / 100)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Return the vectors at a length of one."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)
