"""The ensemble teacher: sentence embedders, an NLI model and PCCT's prompts, fused by a label model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.soft_labels import from_examples
from pcct_ray.aspects.teachers.interface import LONGEST_TEXT, RunStage, Teaching
from pcct_ray.aspects.teachers.label_model import fuse
from pcct_ray.aspects.teachers.signal_reader import SignalReader
from pcct_ray.aspects.teachers.signals import Signals
from pcct_ray.corpus.categories import Category
from pcct_ray.corpus.labelled import Labelled
from pcct_ray.corpus.text import readable

_SENTENCE = 100
"""A text of this many characters spends one unit of the budget, so that long texts take no longer than short ones."""
_POOL_PER_TEXT_READ = 4
_PROBE = 500
_TEXTS_READ_PER_PART = 256


@dataclass(frozen=True)
class EnsembleTeacher:
    categories: list[Category]
    settings: Settings

    @property
    def pool_size(self) -> int:
        assert self.settings.teacher_budget is not None
        return _POOL_PER_TEXT_READ * self.settings.teacher_budget

    def teach(self, pool: list[str], examples: Sequence[Labelled], run: RunStage) -> Teaching:
        signals, subject = self.read_signals(pool, examples, [self.settings.template], run)
        known = np.zeros(signals.word.shape, bool)
        known[: len(examples)] = from_examples(examples, self.categories).applies > 0
        labels = fuse(signals, known, self.settings)
        return Teaching(labels[len(examples) :], labels[: len(examples)], subject)

    def read_signals(
        self, pool: list[str], examples: Sequence[Labelled], templates: Sequence[str], run: RunStage
    ) -> tuple[Signals, str]:
        """Return the corpus's subject, after the signals of the examples and then of the texts that were read."""
        pool, share = self._affordable(pool)
        names = [category.name for category in self.categories]
        texts = [readable(example.text)[: 2 * LONGEST_TEXT] for example in examples]
        given = [list(map(names.index, example.categories)) for example in examples]
        table = pa.table({"text": texts + pool, "given": pa.array(given + [None] * len(pool), pa.list_(pa.int32()))})
        build = partial(SignalReader, self.categories, pool[:_PROBE], share, templates, self.settings)
        found = run("signals", table, build, round(_TEXTS_READ_PER_PART / share))
        return Signals.from_table(found), found["subject"][0].as_py()

    def _affordable(self, pool: list[str]) -> tuple[list[str], float]:
        """Return the texts to choose from, and the share of them that the budget pays for."""
        assert self.settings.teacher_budget is not None
        cost = max(1.0, float(np.mean([len(text) for text in pool])) / _SENTENCE)
        affordable = self.settings.teacher_budget / cost
        pool = pool[: max(1, round(_POOL_PER_TEXT_READ * affordable))]
        return pool, min(1.0, affordable / len(pool))
