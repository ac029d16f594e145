"""The paper's method: score prompts, build vocabularies and constraints, adapt the encoder, and cluster."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray import engine
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.pcct import vocabulary
from pcct_ray.aspects.pcct.mask_filler import PromptScorer
from pcct_ray.aspects.pcct.objectives import ConstrainedClustering, MaskedLanguageModelling
from pcct_ray.aspects.pcct.prompts import PromptTokeniser
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.labels.categories import Category, in_learning_order
from pcct_ray.errors import quoted
from pcct_ray.models.pretrained import load_tokens
from pcct_ray.pipelines.categories.request import FitRequest
from pcct_ray.pipelines.categories.stages import in_pieces
from pcct_ray.pipelines.reading import characters_per_part
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

_CHARACTERS_PER_SEGMENT = 40
_CHARACTERS_PER_TOKEN = 3
_KEYWORD_COUNTS = pa.schema([("category", pa.int32()), ("word", pa.string()), ("count", pa.int64())])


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
    assert settings.steps is not None and settings.mlm_steps is not None
    categories = in_learning_order(request.categories)
    names = [category.name for category in categories]

    with progress.stage("score", "Scoring prompts"):
        scored = _score_prompts(texts, categories, settings, work)

    with progress.stage("constrain", "Building vocabularies and pseudo-labels"):
        vocabularies = _build_vocabularies(scored, categories, settings, work, progress)
        # Training can see no more segments than its steps hold.
        sample_size = max(settings.steps, settings.mlm_steps) * settings.batch_size
        sentences, labels = _pseudo_label_sample(scored, vocabularies, settings, sample_size)
    pseudo_labels = dict(zip(names, labels.sum(0).tolist(), strict=True))
    unmatched = [name for name, count in pseudo_labels.items() if not count]
    if unmatched and settings.instance_constraint:
        progress.warn(
            f"No segment matched the vocabulary of {quoted(unmatched)} clearly. Lower match or margin, or rename."
        )

    adapted = None
    if settings.mlm_steps:
        with progress.stage("adapt", f"Adapting the encoder to the corpus ({settings.mlm_steps:,} steps)"):
            build_mlm = partial(MaskedLanguageModelling, sentences, settings)
            schedule = replace(settings.schedule(settings.mlm_steps), learning_rate=settings.mlm_learning_rate)
            adapted = engine.train(build_mlm, schedule, settings.workers, shared_work or work, "adapt").folder

    manifest = Manifest(
        network="prompt",
        categories=request.categories,
        keywords=dict(zip(names, vocabularies, strict=True)),
        window=settings.window,
        template=settings.template,
    )
    with progress.stage("train", f"Clustering (at most {settings.steps:,} steps)"):
        build = partial(_build_clustering, adapted, manifest, sentences, labels, settings)
        model, steps = engine.train(build, settings.schedule(settings.steps), settings.workers, work, "cluster")
    counts = {"scored": scored.count(), "trained_on": len(sentences), "pseudo_labels": pseudo_labels, "steps": steps}
    return model, counts


def _score_prompts(texts: engine.Dataset, categories: list[Category], settings: Settings, work: Location) -> Parts:
    """Return parts that have each text's top K `words`, and the categories `named` in it."""
    texts = in_pieces(texts, _CHARACTERS_PER_TOKEN * settings.window)
    if settings.sample:
        texts = engine.dataset_of([engine.draw_sample(texts, settings.sample, settings.seed)])
    rows_per_part = characters_per_part(large_model=True) // _CHARACTERS_PER_SEGMENT
    parts = engine.store_dataset(texts, work / "texts", rows_per_part)

    load_scorer = partial(PromptScorer, categories, settings)
    on_gpu = None
    if engine.Hardware.current().gpus:
        tokens = load_tokens(settings.encoder).portable()
        on_gpu = engine.GpuStages(partial(PromptTokeniser, categories, settings.template, tokens), load_scorer)
    return engine.map_parts(parts, work / "scored", load_scorer, on_gpu).parts


def _build_vocabularies(
    scored: Parts, categories: list[Category], settings: Settings, work: Location, progress: Progress
) -> list[list[str]]:
    """Return each category's vocabulary. Where no segment contains a name, the name itself is the prompt."""
    counts = [Counter[str]() for _ in categories]
    for table in engine.iter_tables(engine.map_tables(engine.as_dataset(scored), _count_keywords)):
        for row in table.to_pylist():
            counts[row["category"]][row["word"]] += row["count"]

    absent = [category for category, count in zip(categories, counts, strict=True) if not count]
    if absent:
        names = [category.name for category in absent]
        progress.warn(f"No segment contains {quoted(names)}, so the keywords come from the name alone.")
        definitions = pa.table({"text": [category.definition for category in absent]})
        predicted = engine.map_table(
            definitions, work / "definitions", partial(PromptScorer, [], settings), len(absent)
        )
        for category, words in zip(absent, predicted["words"].to_pylist(), strict=True):
            # These counts fall with the rank, so that `top_words` keeps the model's order.
            counts[categories.index(category)] = Counter({word: len(words) - rank for rank, word in enumerate(words)})
    return [vocabulary.top_words(count, settings.vocabulary_size) for count in counts]


def _count_keywords(scored: pa.Table) -> pa.Table:
    """Return how many of a block's segments that name a category have each word among their top K."""
    predictions = defaultdict(list)
    names_a_category = pc.greater(pc.list_value_length(scored["named"]), 0)
    for row in scored.filter(names_a_category).to_pylist():
        keywords = row.get("keywords") or [row["words"]] * len(row["named"])
        for category, words in zip(row["named"], keywords, strict=True):
            predictions[category].append(words)
    rows = []
    for category, word_lists in predictions.items():
        for word, count in vocabulary.count_words(word_lists).items():
            rows.append({"category": category, "word": word, "count": count})
    return pa.Table.from_pylist(rows, _KEYWORD_COUNTS)


def _pseudo_label_sample(
    scored: Parts, vocabularies: list[list[str]], settings: Settings, size: int
) -> tuple[list[str], np.ndarray]:
    """Return an even sample of the texts, and by text and category, the pairs of the instance constraint."""

    def with_overlaps(table: pa.Table) -> pa.Table:
        overlaps = vocabulary.overlaps(table["words"].to_pylist(), vocabularies, settings)
        return pa.table({"text": table["text"], "overlaps": pa.array(list(overlaps), pa.list_(pa.float64()))})

    sample = engine.draw_sample(engine.map_tables(engine.as_dataset(scored), with_overlaps), size, settings.seed)
    return sample["text"].to_pylist(), vocabulary.pseudo_labels(np.stack(sample["overlaps"].to_numpy()), settings)


def _build_clustering(
    adapted: Location | None, manifest: Manifest, texts: Sequence[str], labels: np.ndarray, settings: Settings
) -> ConstrainedClustering:
    if adapted is None:
        return ConstrainedClustering(settings.encoder, manifest, texts, labels, settings)
    with adapted.local_folder() as folder:
        return ConstrainedClustering(str(folder), manifest, texts, labels, settings)
