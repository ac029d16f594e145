"""The paper's method: score prompts, build vocabularies and constraints, adapt the encoder, and cluster."""

from __future__ import annotations

import math
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pcct_ray import engine
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.pcct import vocabulary
from pcct_ray.aspects.pcct.mask_filler import NameReplacer, PromptScorer
from pcct_ray.aspects.pcct.objectives import ConstrainedClustering, MaskedLanguageModelling
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.labels.categories import Category, in_learning_order
from pcct_ray.errors import quoted
from pcct_ray.pipelines.categories.request import FitRequest
from pcct_ray.pipelines.categories.stages import in_pieces
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

_CHARACTERS_PER_TOKEN = 3
TEXTS_PER_PART = 500
_MIN_NAMED = 100
"""However short the training, a vocabulary is built from this many segments, if the corpus has them."""


class Clustering(NamedTuple):
    """All that is made before the last training. `labels` marks, by text and category, the pairs that are in S."""

    adapted: Location | None
    manifest: Manifest
    texts: list[str]
    labels: np.ndarray
    settings: Settings

    def objective(self) -> ConstrainedClustering:
        with self.adapted.local_folder() if self.adapted else nullcontext(self.settings.encoder) as encoder:
            return ConstrainedClustering(str(encoder), self.manifest, self.texts, self.labels, self.settings)

    def pseudo_label_counts(self) -> dict[str, int]:
        return dict(zip(self.manifest.columns, self.labels.sum(0).tolist(), strict=True))


def fit_paper(
    texts: engine.Dataset, request: FitRequest, work: Location, progress: Progress, shared_work: Location | None = None
) -> tuple[Location, dict[str, Any]]:
    """Return the folder of the trained model, and counts for the run's record.

    Args:
        texts: The corpus, in the column `text`.
        request: What to learn, with its budgets.
        work: Where the stages keep their results.
        progress: Is told of each stage.
        shared_work: Where fits that differ only in N, M, K and the template keep their one adapted encoder.
    """
    settings = request.settings
    assert settings.steps is not None
    clustering = prepare_clustering(texts, request, work, progress, shared_work or work)
    with progress.stage("train", f"Clustering (at most {settings.steps:,} steps)"):
        schedule = settings.schedule(settings.steps)
        model, steps = engine.train(clustering.objective, schedule, settings.workers, work, "cluster")
    counts = {"trained_on": len(clustering.texts), "pseudo_labels": clustering.pseudo_label_counts(), "steps": steps}
    return model, counts


def prepare_clustering(
    texts: engine.Dataset, request: FitRequest, work: Location, progress: Progress, shared_work: Location
) -> Clustering:
    """Run every stage before the clustering. The arguments are those of `fit_paper`."""
    settings = request.settings
    assert settings.steps is not None and settings.mlm_steps is not None
    categories = in_learning_order(request.categories)
    texts = in_pieces(texts, _CHARACTERS_PER_TOKEN * settings.window)
    if settings.sample:
        texts = engine.dataset_of([engine.draw_sample(texts, settings.sample, settings.seed)])

    with progress.stage("score", "Scoring prompts"):
        # Training can see no more segments than its steps hold, so no more are drawn.
        clustering_size = settings.steps * settings.batch_size
        adapting_size = settings.mlm_steps * settings.batch_size
        sample = engine.draw_sample(texts, max(clustering_size, adapting_size), settings.seed)["text"].to_pylist()
        segments = sample[:clustering_size]
        named_size = max(_MIN_NAMED, math.ceil(clustering_size / 2 / len(categories)))
        named = _draw_named(texts, categories, named_size, settings.seed)
        definitions = [category.definition for category in categories]
        scored = _predict(_distinct(segments, *named, definitions), partial(PromptScorer, settings), work / "scored")
    if absent := [category.name for category, own in zip(categories, named, strict=True) if not own]:
        progress.warn(f"No segment contains {quoted(absent)}, so the keywords come from the name alone.")

    with progress.stage("constrain", "Building vocabularies and pseudo-labels"):
        vocabularies = vocabulary.vocabularies(_count_keywords(scored, named, categories, settings, work), settings)
        overlaps = vocabulary.overlaps(scored["words"][: len(segments)].combine_chunks(), vocabularies, settings)
        labels = vocabulary.instance_constraint(overlaps, segments, categories, settings)
    matches = vocabulary.pseudo_labels(overlaps, settings).sum(0)
    unmatched = [category.name for category, count in zip(categories, matches, strict=True) if not count]
    if unmatched and settings.instance_constraint:
        progress.warn(f"No segment matched the vocabulary of {quoted(unmatched)}. Lower match, or rename.")

    adapted = None
    if settings.mlm_steps:
        with progress.stage("adapt", f"Adapting the encoder to the corpus ({settings.mlm_steps:,} steps)"):
            build_mlm = partial(MaskedLanguageModelling, sample[:adapting_size], settings)
            schedule = replace(settings.schedule(settings.mlm_steps), learning_rate=settings.mlm_learning_rate)
            adapted = engine.train(build_mlm, schedule, settings.workers, shared_work, "adapt").folder

    manifest = Manifest(
        network="prompt",
        categories=request.categories,
        keywords={category.name: words for category, words in zip(categories, vocabularies, strict=True)},
        window=settings.window,
        template=settings.template,
    )
    return Clustering(adapted, manifest, segments, labels, settings)


def _draw_named(texts: engine.Dataset, categories: list[Category], size: int, seed: int) -> list[list[str]]:
    """Return, for each category, an even sample of at most `size` of the segments that hold its name."""

    def draw_from_block(table: pa.Table) -> pa.Table:
        block = table["text"].to_pylist()
        samples = []
        for category in categories:
            samples.append(engine.sample_of(list(filter(category.pattern.search, block)), size, seed))
        return pa.table({"samples": pa.array([samples], pa.list_(pa.list_(pa.string())))})

    drawn: list[list[str]] = [[] for _ in categories]
    for table in engine.iter_tables(engine.map_tables(texts, draw_from_block)):
        for samples in table["samples"].to_pylist():
            drawn = [engine.sample_of(earlier + new, size, seed) for earlier, new in zip(drawn, samples, strict=True)]
    return drawn


def _distinct(*text_lists: list[str]) -> list[str]:
    return list(dict.fromkeys(chain(*text_lists)))


def _count_keywords(
    scored: pa.Table, named: list[list[str]], categories: list[Category], settings: Settings, work: Location
) -> list[Counter[str]]:
    """Count each category's keywords over the segments that name it. If there are none, its definition gives them."""
    row_of = {text: row for row, text in enumerate(scored["text"].to_pylist())}
    counts = []
    for column, (category, own) in enumerate(zip(categories, named, strict=True)):
        if not own:
            # These counts fall with the rank, so that the vocabulary keeps the model's order.
            words = scored["words"][row_of[category.definition]].as_py()
            counts.append(Counter({word: len(words) - rank for rank, word in enumerate(words)}))
        elif settings.keywords == "plain":
            replaced = _predict(own, partial(NameReplacer, category, settings), work / f"replaced-{column}")
            counts.append(vocabulary.count_words(replaced["words"].to_pylist()))
        else:
            counts.append(vocabulary.count_words(scored["words"].take([row_of[text] for text in own]).to_pylist()))
    return counts


def _predict(texts: list[str], load: engine.LoadStage, work: Location) -> pa.Table:
    """Return each `text`, in order, with the top K `words` that the stage gives it."""
    return engine.map_table(pa.table({"text": texts}), work, load, TEXTS_PER_PART)
