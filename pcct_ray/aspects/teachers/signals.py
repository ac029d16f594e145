"""What the teacher's models say about a sample."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcct_ray.aspects.arrays import ArrayTable
from pcct_ray.aspects.teachers.naming import unit


@dataclass(frozen=True)
class Signals(ArrayTable):
    """Every array has a row a text. NaN marks a question that was not asked."""

    text: np.ndarray
    embedding: np.ndarray
    """Every embedder's, side by side."""
    similarity: np.ndarray
    """By category and embedder: the cosine to the category's prototype."""
    clause: np.ndarray
    """By category: how much nearer to the prototype the text's nearest clause is than the whole text."""
    word: np.ndarray
    """By category: the cosine between its name and the text's nearest word."""
    entailment: np.ndarray
    """By category: the log-odds that the text is about it."""
    opinion: np.ndarray
    """By category: the log-odds that it is bad, and that it is good."""
    overall: np.ndarray
    """The same for the text as a whole. It is asked only where no category's opinion was."""
    predicted: np.ndarray
    """By template: the masked language model's top words."""
    named: np.ndarray
    """By category: whether the text contains its name."""
    even: np.ndarray
    """Whether the text was drawn evenly. Only those show how common each category is."""

    @cached_property
    def centred_embedding(self) -> np.ndarray:
        """The embeddings at unit length, without what the whole sample has in common."""
        return unit(self.embedding - self.embedding.mean(0))
