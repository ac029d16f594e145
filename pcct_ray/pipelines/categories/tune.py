"""`pcct tune aspects`: try each N, M, K and template on one scored sample, and then train the best few."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from pcct_ray import engine
from pcct_ray.aspects.pcct.search import TrialScorer, search_space
from pcct_ray.aspects.settings import DecisionRule
from pcct_ray.aspects.soft_labels import from_examples
from pcct_ray.aspects.teachers.interface import MAX_TEXT_LENGTH
from pcct_ray.corpus.labels.categories import in_learning_order
from pcct_ray.corpus.labels.labelled import Labelled, hash_labelled, read_labelled
from pcct_ray.corpus.text.cleaning import clean_text
from pcct_ray.models.hub import check_models
from pcct_ray.models.settings import LARGE_NLI, SMALL_NLI, SMALL_TEACHER
from pcct_ray.pipelines.categories import stages
from pcct_ray.pipelines.categories.fit import with_budgets
from pcct_ray.pipelines.categories.request import FitRequest, required_categories
from pcct_ray.pipelines.config import PromptSearchConfig
from pcct_ray.pipelines.job import Job, open_input
from pcct_ray.pipelines.trials import SETTINGS_FILE, TRIALS_FILE, save_trials
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

SEARCHED_SETTINGS = ("vocabulary_size", "match", "top_k", "template")
_MAX_GOLD = 2000
_TEXTS_PER_PART = 256
_FILLER_GIB = 3


class PromptSearchJob(Job):
    command = "tune"
    config: PromptSearchConfig

    def __init__(self, config: PromptSearchConfig, progress: Progress) -> None:
        super().__init__(config, progress)
        # The small teacher reads the sample, whatever the fit's is. In the paper's preset, the encoder fills the mask.
        settings = config.settings
        filler = settings.encoder if settings.is_paper else settings.prompt_model
        small = replace(settings, preset="default", teacher=SMALL_TEACHER, teacher_url=None, prompt_model=filler)
        if small.nli_model == LARGE_NLI:
            small = replace(small, nli_model=SMALL_NLI)
        self.request = FitRequest(required_categories(config), small)
        self.gold = self._read_gold()
        self.corpus = open_input(config)

    def run_stages(self) -> None:
        texts = stages.texts_of(stages.read_segments(self, large_model=False))
        request = with_budgets(self, self.request)
        space = search_space(request.settings)
        with self.progress.stage("teach", f"Scoring a sample once, with {len(space['template'])} templates"):
            scorer = self._score_sample(texts, request, space)
        with self.progress.stage("search", f"Running {math.prod(map(len, space.values()))} trials"):
            trials = engine.grid_search(scorer, space)
        best = self._train_finalists(texts, request, scorer, trials)

        best_settings = {name: best[name] for name in SEARCHED_SETTINGS}
        save_trials(self, trials, best, replace(self.config.settings, **best_settings))

    def check(self) -> None:
        check_models(self.request.models_to_fit(), self.progress)

    def identity(self) -> dict[str, Any]:
        own = {
            "preset": self.config.settings.preset,
            "gold": hash_labelled(self.gold),
            "finalists": self.config.finalists,
        }
        return self.request.identity() | own

    def outputs(self) -> list[str]:
        return [SETTINGS_FILE, TRIALS_FILE]

    def model_folders(self) -> list[Location]:
        return self.request.model_folders()

    def _read_gold(self) -> list[Labelled]:
        """Return the gold file's rows, thinned evenly if they are many."""
        if not self.config.gold:
            return []
        names = [category.name for category in self.request.categories]
        gold = read_labelled(self.config.gold, names, self.config.label_columns)
        stride = len(gold) // (_MAX_GOLD + 1) + 1
        return gold[::stride]

    def _score_sample(self, texts: engine.Dataset, request: FitRequest, space: dict[str, list[Any]]) -> TrialScorer:
        """Have the models read a sample and the gold once, and return what scores a trial from their answers."""
        from pcct_ray.aspects.pcct.mask_filler import TemplateReader  # These import torch.
        from pcct_ray.aspects.teachers.choosers import embeddings_choice
        from pcct_ray.aspects.teachers.local import LocalTeacher
        from pcct_ray.aspects.teachers.pool import embed_pool

        settings = request.settings
        assert settings.teacher_budget is not None
        categories = in_learning_order(request.categories)
        run_stage = stages.stage_runner(self.work)
        sample = stages.draw_pool(texts, settings.teacher_budget, [row.text for row in self.gold], settings)
        pool = embed_pool(sample, [], categories, settings, run_stage)
        teacher = LocalTeacher(
            categories, pool.subject_nouns, lambda: embeddings_choice, settings, run_stage, self.progress
        )
        reference = teacher.ask(pool.texts)

        all_texts = [clean_text(example.text)[: 2 * MAX_TEXT_LENGTH] for example in self.gold] + sample
        load_reader = partial(TemplateReader, settings.prompt_model, space["template"], max(space["top_k"]))
        predicted = run_stage("words", pa.table({"text": all_texts}), load_reader, _TEXTS_PER_PART, _FILLER_GIB)
        return TrialScorer(
            texts=np.array(all_texts, object),
            words=np.array(predicted["words"].to_pylist(), object),
            applies=reference.applies,
            gold=from_examples(self.gold, categories).applies > 0,
            categories=categories,
            templates=space["template"],
            settings=self.config.settings,
        )

    def _train_finalists(
        self, texts: engine.Dataset, request: FitRequest, scorer: TrialScorer, trials: list[dict[str, Any]]
    ) -> dict[str, Any]:
        """Give each of the best few trials the score of a model that is `trained` with it, and return the winner."""
        measure = "gold" if self.gold else "agreement"
        ranked = sorted(trials, key=lambda trial: -trial[measure])
        finalists = ranked[: self.config.finalists]
        if finalists and self.config.settings.is_paper:
            request = with_budgets(self, replace(self.request, settings=self.config.settings))
        for place, trial in enumerate(finalists, 1):
            self.progress.tell(f"Finalist {place} of {len(finalists)}:")
            settings = replace(request.settings, **{name: trial[name] for name in SEARCHED_SETTINGS})
            model = self._fit(texts, replace(request, settings=settings), self.work / f"trial-{trials.index(trial)}")
            labels = stages.label_texts(scorer.test_texts(), model, DecisionRule(closed=True), "auto")
            trial["trained"] = scorer.macro_f1(labels["category"].to_pylist())
        return max(finalists, key=lambda trial: trial["trained"], default=ranked[0])

    def _fit(self, texts: engine.Dataset, request: FitRequest, work: Location) -> Location:
        from pcct_ray.pipelines.categories.fit_paper import fit_paper
        from pcct_ray.pipelines.categories.fit_student import fit_student

        if request.settings.is_paper:
            model, _ = fit_paper(texts, request, work, self.progress, shared_work=self.work)
        else:
            model, _ = fit_student(self, texts, request, work)
        return model
