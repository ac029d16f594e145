"""What an instruction-tuned teacher says of a cluster's names."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import expit, softmax

from pcct_ray.aspects.english import questions
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.text.cleaning import spell_out_emoji
from pcct_ray.models.answer_cache import CachedModel
from pcct_ray.models.instruction import InstructionModel


class Judge:
    def __init__(self, settings: Settings) -> None:
        self.ask = CachedModel(partial(InstructionModel, settings.teacher), settings.teacher, "answers", settings.cache)

    def preferences(self, texts: Sequence[str], names: Sequence[str]) -> np.ndarray:
        """Return each name's mean probability of being chosen as the topic of these texts."""
        offered = sorted(names)
        categories = list(map(Category, offered))
        answers = self.ask([questions.choice(spell_out_emoji(text), categories, "") for text in texts])
        return softmax(answers, axis=1).mean(0)[list(map(offered.index, names))]

    def fit(self, texts: Sequence[str], category: Category) -> float:
        """Return the mean probability that these texts are about the category."""
        answers = np.array(self.ask([questions.about(spell_out_emoji(text), category) for text in texts]))
        return float(expit(answers[:, 0] - answers[:, 1]).mean())
