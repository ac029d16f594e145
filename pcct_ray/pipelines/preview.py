"""`pcct preview`: how the teacher reads a small sample. It has no output folder."""

from collections.abc import Iterator
from dataclasses import replace

from pcct_ray.aspects.preview import Preview
from pcct_ray.aspects.request import FitRequest
from pcct_ray.aspects.teachers.interface import LONGEST_TEXT
from pcct_ray.corpus.text.cleaning import chunk_text
from pcct_ray.corpus.text.languages import ENGLISH
from pcct_ray.corpus.text.masking import Mask, masker
from pcct_ray.corpus.text.segments import segment_spans
from pcct_ray.engine.session import check_cluster, ray_session
from pcct_ray.errors import PcctError
from pcct_ray.pipelines.config import PreviewConfig
from pcct_ray.pipelines.job import open_endpoint, open_input
from pcct_ray.pipelines.label import given_categories
from pcct_ray.pipelines.language import announce_language, first_texts, settle_language
from pcct_ray.runs.progress import Progress

_SENTENCES = 100
_MOST_RECORDS = 50_000


def preview(config: PreviewConfig, progress: Progress) -> Preview:
    categories = given_categories(config)
    if categories is None:
        raise PcctError("Name the categories with --categories a,b or --categories-file. pcct discover proposes some.")
    # A shared configuration file's sample is meant for the fit.
    size = config.settings.sample if "sample" in config.flags and config.settings.sample else _SENTENCES
    enough = size * LONGEST_TEXT  # The teacher is asked about every text, however long.
    corpus = open_input(config)
    corpus.announce(progress)
    records = list(first_texts(corpus, _MOST_RECORDS))
    settings = settle_language(config.settings, records, categories)
    announce_language(settings, progress, learns=False)
    request = FitRequest(categories, replace(settings, sample=size, teacher_budget=enough))
    mask = masker(config.no_mask or not settings.teacher_url)
    texts = list(_texts(records, settings.language or ENGLISH, mask, split=not config.no_split))
    if not texts:
        raise PcctError("Every text is blank, so there is nothing to read. Check --text-column.")
    request.check_models(progress)
    request = replace(request, endpoint=open_endpoint(config.settings, progress, no_mask=config.no_mask))
    check_cluster(config.address)

    with progress.watching(), ray_session(config.address, progress, config.gpus, config.gpu_wait):
        from pcct_ray.engine.pseudo_labelling import preview_teacher

        previewed = preview_teacher(texts, request.for_workers({}), progress)
    if request.endpoint:
        request.endpoint.warn_of_unanswered()
    return previewed


def _texts(records: list[str], language: str, mask: Mask, *, split: bool) -> Iterator[str]:
    """Yield the texts as a fit would read them."""
    for text in records:
        for start, end in segment_spans(text, split=split, language=language):
            yield from chunk_text(mask(text[start:end]), LONGEST_TEXT)
