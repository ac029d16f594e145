"""How the student learns from each kind of teacher."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.student.augmentation import plainly_augmented, richly_augmented
from pcct_ray.corpus.categories import Category

Augment = Callable[[SoftLabels, SoftLabels, Sequence[Category], Collection[str], int], SoftLabels]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    augment: Augment
    epochs: float
    epoch_per_text: float
    """An epoch is at most this many times the size of the teacher's pool, however many examples the user gives."""
    fewest_steps: int
    cluster_weight: float
    """The weight of PCCT's clustering loss."""
    head_rate: float
    """The head's learning rate, as a multiple of the encoder's."""
    idle_sentiment: float
    """The weight of the sentiment of a category that does not apply."""
    logit_adjustment: float
    """How much of the log-prior is left out of the choice of the best category, so that a common one cannot flood."""

    def steps(self, rows: int, pool_size: int, batch_size: int) -> int:
        epoch = min(rows, self.epoch_per_text * pool_size)
        return max(self.fewest_steps, math.ceil(self.epochs * epoch / batch_size))


SHORT = Recipe(
    augment=plainly_augmented,
    epochs=3,
    epoch_per_text=0.5,
    fewest_steps=100,
    cluster_weight=0.2,
    head_rate=10,
    idle_sentiment=0.2,
    logit_adjustment=0,
)
"""For the small teacher, whose user wants a quick fit."""

THOROUGH = Recipe(
    augment=richly_augmented,
    epochs=1,
    epoch_per_text=6.5,
    fewest_steps=250,
    cluster_weight=0,  # It pulls a text towards one category, and so costs the others that the text has.
    head_rate=3,
    idle_sentiment=0.05,
    logit_adjustment=0.6,
)
