"""The ensemble teacher: sentence embedders, an NLI model and PCCT's prompts, fused by a label model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.multilingual import on_usual_scale
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.soft_labels import from_examples
from pcct_ray.aspects.student.recipes import SHORT, Recipe
from pcct_ray.aspects.teachers.interface import LONGEST_TEXT, PROBE, RunStage, Teaching, cost_per_text
from pcct_ray.aspects.teachers.label_model import fuse
from pcct_ray.aspects.teachers.signal_reader import SignalReader
from pcct_ray.aspects.teachers.signals import Signals
from pcct_ray.corpus.categories import Category
from pcct_ray.corpus.labelled import Labelled
from pcct_ray.corpus.text import readable

_POOL_PER_TEXT_READ = 4
_TEXTS_READ_PER_PART = 256


@dataclass(frozen=True)
class SampleSignals:
    signals: Signals
    """The rows of the user's examples come first."""
    subject: str
    warnings: list[str]


def slowness(settings: Settings) -> float:
    """Return how many times fewer texts the small models read, because the multilingual ones are slower."""
    return 2 if settings.has_multilingual_models else 1


def read_signals(
    categories: list[Category],
    pool: list[str],
    share: float,
    examples: Sequence[Labelled],
    templates: Sequence[str],
    settings: Settings,
    run: RunStage,
    most: int | None = None,
) -> SampleSignals:
    """Have the small models read the examples and this `share` of the pool, or of its first `most` texts."""
    probe, pool = pool[:PROBE], pool[:most]
    names = [category.name for category in categories]
    texts = [readable(example.text)[: 2 * LONGEST_TEXT] for example in examples]
    given = [list(map(names.index, example.categories)) for example in examples]
    table = pa.table({"text": texts + pool, "given": pa.array(given + [None] * len(pool), pa.list_(pa.int32()))})
    build = partial(SignalReader, categories, probe, share, templates, settings)
    found = run("signals", table, build, round(_TEXTS_READ_PER_PART / share))
    warnings = []
    if not found["nli_works"][0].as_py():
        warnings.append(
            f"The NLI model {settings.nli_model} cannot tell what plain test sentences are about, so the labels "
            "will be poor. Choose another nli_model."
        )
    signals = Signals.from_table(found)
    signals = on_usual_scale(signals) if settings.has_multilingual_models else signals
    return SampleSignals(signals, found["subject"][0].as_py(), warnings)


@dataclass(frozen=True)
class EnsembleTeacher:
    categories: list[Category]
    settings: Settings
    recipe: Recipe = SHORT

    @property
    def pool_size(self) -> int:
        assert self.settings.teacher_budget is not None
        return _POOL_PER_TEXT_READ * self.settings.teacher_budget

    def teach(self, pool: list[str], examples: Sequence[Labelled], run: RunStage, most: int | None = None) -> Teaching:
        # The default masked language model reads only English.
        templates = [] if self.settings.has_multilingual_models else [self.settings.template]
        found = self.read_signals(pool, examples, templates, run, most)
        known = np.zeros(found.signals.word.shape, bool)
        known[: len(examples)] = from_examples(examples, self.categories).applies > 0
        labels = fuse(found.signals, known, self.settings)
        return Teaching(labels[len(examples) :], labels[: len(examples)], found.subject, warnings=found.warnings)

    def read_signals(
        self,
        pool: list[str],
        examples: Sequence[Labelled],
        templates: Sequence[str],
        run: RunStage,
        most: int | None = None,
    ) -> SampleSignals:
        pool, share = (pool, 1.0) if most else self._affordable(pool)
        return read_signals(self.categories, pool, share, examples, templates, self.settings, run, most)

    def _affordable(self, pool: list[str]) -> tuple[list[str], float]:
        """Return the texts to choose from, and the share of them that the budget pays for."""
        assert self.settings.teacher_budget is not None
        affordable = self.settings.teacher_budget / cost_per_text(pool) / slowness(self.settings)
        pool = pool[: max(1, round(_POOL_PER_TEXT_READ * affordable))]
        return pool, min(1.0, affordable / len(pool))
