"""`pcct preview`: how the teacher reads a small sample. It has no output folder."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa

from pcct_ray import engine
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.teachers.interface import MAX_TEXT_LENGTH
from pcct_ray.aspects.teachers.preview import Preview, preview_of
from pcct_ray.corpus.labels.categories import in_learning_order
from pcct_ray.corpus.text.cleaning import chunk_text
from pcct_ray.corpus.text.languages import ENGLISH
from pcct_ray.corpus.text.masking import masker
from pcct_ray.corpus.text.segments import segment_spans
from pcct_ray.errors import PcctError
from pcct_ray.models.hub import check_models
from pcct_ray.pipelines.categories.request import FitRequest, announce_language, given_categories, settings_for_texts
from pcct_ray.pipelines.config import PreviewConfig
from pcct_ray.pipelines.job import first_texts, open_endpoint, open_input
from pcct_ray.runs.progress import Progress

if TYPE_CHECKING:
    from pcct_ray.models.endpoint.endpoint import Endpoint

_DEFAULT_SAMPLE = 100
_MAX_RECORDS = 50_000


def preview(config: PreviewConfig, progress: Progress) -> Preview:
    """Ask the teacher about a sample of the first records, and sum up its answers."""
    categories = given_categories(config)
    if not categories:
        raise PcctError("Name the categories with --categories a,b or --categories-file. pcct discover proposes some.")
    corpus = open_input(config)
    corpus.announce(progress)
    records = list(first_texts(corpus, _MAX_RECORDS))
    settings = _with_sample_size(settings_for_texts(config.settings, records, categories), config)
    announce_language(settings, progress, trains_student=False)
    texts = _as_a_fit_reads(records, settings, config)
    if not texts:
        raise PcctError("Every text is blank, so there is nothing to read. Check --text-column.")

    request = FitRequest(categories, settings.for_workers())
    check_models(request.models_to_fit(), progress)
    endpoint = open_endpoint(config.settings, progress, no_mask=config.no_mask)
    if endpoint:
        endpoint.check()
    engine.check_cluster(config.address)

    with progress.capturing(), engine.ray_session(config.address, progress, config.gpus, config.gpu_wait):
        result = _ask_teacher(texts, request, endpoint, progress)
    if endpoint:
        endpoint.warn_of_unanswered()
    return result


def _with_sample_size(settings: Settings, config: PreviewConfig) -> Settings:
    """Return settings by which the teacher is asked about every text of the sample, however long."""
    size = _DEFAULT_SAMPLE
    if settings.sample and "sample" in config.flags:  # A shared configuration file's sample is meant for the fit.
        size = settings.sample
    return replace(settings, sample=size, teacher_budget=size * MAX_TEXT_LENGTH)


def _as_a_fit_reads(records: list[str], settings: Settings, config: PreviewConfig) -> list[str]:
    """Return the records' segments in pieces, masked if they go to a server."""
    mask = masker(config.no_mask or not settings.teacher_url)
    texts = []
    for text in records:
        for start, end in segment_spans(text, split=not config.no_split, language=settings.language or ENGLISH):
            texts += chunk_text(mask(text[start:end]), MAX_TEXT_LENGTH)
    return texts


def _ask_teacher(texts: list[str], request: FitRequest, endpoint: Endpoint | None, progress: Progress) -> Preview:
    """Ask about the first texts of the pool that a fit would draw, so that a cache serves both."""
    from pcct_ray.aspects.teachers import teaching  # These import torch.
    from pcct_ray.aspects.teachers.pool import PROBE_SIZE, embed_pool

    settings = request.settings
    assert settings.sample is not None
    categories = in_learning_order(request.categories)
    engine.check_cache(settings.cache)
    with progress.stage("embed", "Embedding a sample"):
        sample = engine.sample_of(texts, max(PROBE_SIZE, settings.sample), settings.seed)
        pool = embed_pool(sample, [], categories, settings, _run_in_memory)

    questions = min(settings.sample, teaching.question_count(pool, settings, endpoint))
    teacher = teaching.make_teacher(pool, categories, settings, endpoint, questions, _run_in_memory, progress)
    with progress.stage("teach", f"The teacher reads {questions:,} texts"):
        answers = teacher.ask(pool.texts[:questions])
    complaints = teaching.complaint_names(answers, pool.sounds_like_complaint)
    answers = teaching.without_praised_complaints(answers, complaints)
    return preview_of(answers, request.categories, pool.subject, complaints)


def _run_in_memory(name: str, table: pa.Table, load: engine.LoadStage, max_rows: int, gib: float) -> pa.Table:
    return engine.map_in_memory(table, load, max_rows, gib)
