"""The paper's method on Ray: score prompts, build vocabularies and constraints, adapt the encoder, cluster."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import ray.data

from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.pcct import instances, vocabulary
from pcct_ray.aspects.pcct.masked_lm import MaskedLanguageModelling
from pcct_ray.aspects.pcct.network import ConstrainedClustering
from pcct_ray.aspects.pcct.prompt_scorer import PromptScorer
from pcct_ray.aspects.pcct.prompts import PromptTokeniser
from pcct_ray.aspects.request import FitRequest
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.labels.categories import Category, in_learning_order
from pcct_ray.engine.budgets import part_characters
from pcct_ray.engine.datasets import as_dataset, dataset_of, spool, tables
from pcct_ray.engine.pools import GpuStages, map_parts, map_table
from pcct_ray.engine.resources import Hardware
from pcct_ray.engine.sampling import draw_sample, learning_texts
from pcct_ray.engine.train_loop import train
from pcct_ray.errors import quoted
from pcct_ray.models.pretrained import load_tokens
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

_SENTENCE = 40


def fit_paper(
    dataset: ray.data.Dataset,
    column: str,
    request: FitRequest,
    work: Location,
    progress: Progress,
    shared: Location | None = None,
) -> tuple[Location, dict[str, Any]]:
    """Return the folder of the trained model, and counts for the run's record.

    Fits that differ only in N, M, K and the template can keep their adapted encoder in one `shared` folder.
    """
    categories, settings = request.categories, request.settings
    assert settings.steps is not None and settings.mlm_steps is not None
    ordered = in_learning_order(categories)
    texts = learning_texts(dataset, column, 3 * settings.window)
    with progress.stage("score", "Scoring prompts"):
        if settings.sample:
            texts = dataset_of([draw_sample(texts, settings.sample, settings.seed)])
        hardware = Hardware.current()
        parts = spool(texts, work / "texts", part_characters(hardware, heavy=True) // _SENTENCE)
        build = partial(PromptScorer, ordered, settings)
        on_gpu = None
        if hardware.gpus:
            tokens = load_tokens(settings.encoder).portable()
            on_gpu = GpuStages(partial(PromptTokeniser, ordered, settings.template, tokens), build)
        parts = map_parts(parts, work / "scored", build, on_gpu).parts
        scored = as_dataset(parts)
    with progress.stage("constrain", "Building vocabularies and pseudo-labels"):
        vocabularies, unnamed = _vocabularies(scored, ordered, settings, work)
        # Training can see no more segments than its steps hold.
        size = max(settings.steps, settings.mlm_steps) * settings.batch_size
        matched = scored.map_batches(
            partial(_overlaps, vocabularies, settings), batch_format="pyarrow", batch_size=None
        )
        seen = draw_sample(matched, size, settings.seed)
        sentences, overlaps = seen["text"].to_pylist(), np.stack(seen["overlaps"].to_numpy())
        labels = instances.pseudo_labels(overlaps, settings)
    counts = {category.name: int(count) for category, count in zip(ordered, labels.sum(0), strict=True)}
    if unnamed:
        progress.warn(f"No segment contains {quoted(unnamed)}, so the keywords come from the name alone.")
    if settings.instance_constraint and (empty := [name for name, count in counts.items() if not count]):
        progress.warn(
            f"No segment matched the vocabulary of {quoted(empty)} clearly. Lower match or margin, or rename."
        )

    adapted = None
    if settings.mlm_steps:
        with progress.stage("adapt", f"Adapting the encoder to the corpus ({settings.mlm_steps:,} steps)"):
            adapt = partial(MaskedLanguageModelling, sentences, settings)
            schedule = replace(settings.schedule(settings.mlm_steps), learning_rate=settings.mlm_learning_rate)
            adapted, _ = train(adapt, schedule, settings.workers, shared or work, "adapt")
    keywords = {category.name: words for category, words in zip(ordered, vocabularies, strict=True)}
    manifest = Manifest(
        network="prompt", categories=categories, keywords=keywords, window=settings.window, template=settings.template
    )
    with progress.stage("train", f"Clustering (at most {settings.steps:,} steps)"):
        cluster = partial(_clustering, adapted, manifest, sentences, labels, settings)
        model, steps = train(cluster, settings.schedule(settings.steps), settings.workers, work, "cluster")
    return model, {"scored": parts.count(), "trained_on": len(sentences), "pseudo_labels": counts, "steps": steps}


def _count_keywords(table: pa.Table) -> pa.Table:
    offered: dict[int, list[list[str]]] = {}
    for row in table.filter(pc.greater(pc.list_value_length(table["named"]), 0)).to_pylist():
        keywords = row.get("keywords") or [row["words"]] * len(row["named"])
        for category, words in zip(row["named"], keywords, strict=True):
            offered.setdefault(category, []).append(words)
    rows = [
        {"category": category, "word": word, "count": count}
        for category, predictions in offered.items()
        for word, count in vocabulary.count_words(predictions).items()
    ]
    return pa.Table.from_pylist(
        rows, pa.schema([("category", pa.int32()), ("word", pa.string()), ("count", pa.int64())])
    )


def _vocabularies(
    scored: ray.data.Dataset, categories: list[Category], settings: Settings, work: Location
) -> tuple[list[list[str]], list[str]]:
    """Each category's vocabulary, and the names that no segment contains."""
    counts = [Counter[str]() for _ in categories]
    for table in tables(scored.map_batches(_count_keywords, batch_format="pyarrow", batch_size=None)):
        for row in table.to_pylist():
            counts[row["category"]][row["word"]] += row["count"]
    absent = [index for index, count in enumerate(counts) if not count]
    if absent:
        stand_ins = pa.table({"text": [categories[index].definition for index in absent]})
        found = map_table(stand_ins, work / "stand-ins", partial(PromptScorer, [], settings), len(stand_ins))
        for index, words in zip(absent, found["words"].to_pylist(), strict=True):
            counts[index] = Counter({word: len(words) - rank for rank, word in enumerate(words)})
    vocabularies = [vocabulary.top_words(count, settings.vocabulary_size) for count in counts]
    return vocabularies, [categories[index].name for index in absent]


def _overlaps(vocabularies: list[list[str]], settings: Settings, table: pa.Table) -> pa.Table:
    overlaps = instances.overlaps(table["words"].to_pylist(), vocabularies, settings)
    return pa.table({"text": table["text"], "overlaps": pa.array(list(overlaps), pa.list_(pa.float64()))})


def _clustering(
    adapted: Location | None, manifest: Manifest, texts: Sequence[str], labels: np.ndarray, settings: Settings
) -> ConstrainedClustering:
    if adapted is None:
        return ConstrainedClustering(settings.encoder, manifest, texts, labels, settings)
    with adapted.local_folder() as folder:
        return ConstrainedClustering(str(folder), manifest, texts, labels, settings)
