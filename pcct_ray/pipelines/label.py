"""The jobs that learn categories and label a corpus with them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pcct_ray.analysis.themes import THEMES
from pcct_ray.aspects.manifest import Manifest, saved_model
from pcct_ray.aspects.request import FitRequest
from pcct_ray.corpus.cells import as_text, find_column
from pcct_ray.corpus.labels.categories import Category, canonical_name, parents_of, parse_categories
from pcct_ray.corpus.labels.labelled import Labelled, parse_labelled, read_labelled
from pcct_ray.corpus.labels.lists import read_categories
from pcct_ray.errors import PcctError, quoted
from pcct_ray.models.folders import model_fingerprint
from pcct_ray.models.hub import check_models
from pcct_ray.pipelines import findings
from pcct_ray.pipelines.append import append, finished_job, model_of
from pcct_ray.pipelines.config import CategoriesConfig, FitConfig, LabelConfig, NamesConfig
from pcct_ray.pipelines.inputs import describe_inputs, remembered_model
from pcct_ray.pipelines.job import for_workers, open_endpoint, open_folder, open_input, running
from pcct_ray.pipelines.language import (
    RECORDS_SAMPLED,
    announce_language,
    first_texts,
    settle_language,
    warn_if_unreadable,
)
from pcct_ray.pipelines.themes import theme_settings
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location


def label(config: LabelConfig, progress: Progress) -> FinishedRun:
    """Run `pcct label`: check everything, read, learn a model or take a saved one, label, and report."""
    finished = finished_job(config.output) if config.append else None
    if finished:
        return _append(config, finished, progress)
    saved = _with_same_categories(saved_model(config.model), config) if config.model else None
    request = None if saved else fit_request(config)
    corpus = open_input(config, _kept_columns(config))
    settings = settle_language(config.settings, first_texts(corpus), request.categories if request else [])
    config, request = replace(config, settings=settings), request and replace(request, settings=settings)
    identity = request.identity() if request else {"language": settings.language}
    identity |= {"model": model_fingerprint(saved), "closed": config.closed}
    identity |= {"threshold": config.threshold, "precision": config.precision, "themes": config.themes}
    if saved:
        identity["parents"] = _parents(config, Manifest.load(saved))
    by_default = request is not None and config.settings.preset != "paper"
    theming = theme_settings(config, saved, by_default=by_default)
    models = request.model_folders() if request else [saved] if saved else []
    writes = ["labels", "rejected", *findings.findings_files(config.findings, themes=bool(theming))]
    if theming:
        writes.append(THEMES)
    if request:
        writes += request.results
    folder = open_folder(config, "label", corpus, identity, writes=writes, models=models)
    if earlier := folder.earlier_result():
        return findings.with_options(earlier, config.findings, progress)
    findings.check_first_records(corpus, config.findings)
    if request:
        request = _checked(request, config, folder, progress)
    else:
        warn_if_unreadable(settings.language, Manifest.load(models[0]), progress)
        if theming:
            check_models([(theming.embedders[0], "encoder")], progress)

    with running(config, folder, progress, request.endpoint if request else None):
        # Ray takes seconds to import, and a mistake should be reported at once.
        from pcct_ray.engine import job, themes

        folder.save(inputs=describe_inputs(corpus), model_folder=remembered_model(saved))
        heavy = Manifest.load(saved).network == "prompt" if saved else config.settings.preset == "paper"
        corpus = for_workers(corpus, config, folder)
        segments = job.read_segments(
            corpus, models, folder, progress, split=not config.no_split, heavy=heavy, streamed=request is None
        )
        findings.check_all_records([segments], config.findings, folder)
        model = job.fit(job.texts_of(segments), "text", request, folder, progress) if request else models[0]
        job.label(segments, model, None if config.closed else config.threshold, config.precision, folder, progress)
        if theming:
            themes.find_themes(model, theming, config.findings, folder, progress)
        findings.conclude(folder, Manifest.load(model), config.findings, progress)
    return folder.result()


def fit(config: FitConfig, progress: Progress) -> FinishedRun:
    """Run `pcct fit`, which is the first half of `label`."""
    request = fit_request(config)
    corpus = open_input(config)
    request = _in_language_of(first_texts(corpus), request)
    models = request.model_folders()
    folder = open_folder(
        config, "fit", corpus, request.identity(), writes=["rejected", *request.results], models=models
    )
    if earlier := folder.earlier_result():
        return earlier
    request = _checked(request, config, folder, progress)

    with running(config, folder, progress, request.endpoint):
        from pcct_ray.engine import job

        if config.closed:
            progress.warn("--closed is chosen when labelling, so a fit ignores it.")
        heavy = config.settings.preset == "paper"
        corpus = for_workers(corpus, config, folder)
        segments = job.read_segments(corpus, models, folder, progress, split=not config.no_split, heavy=heavy)
        job.fit(job.texts_of(segments), "text", request, folder, progress)
    return folder.result()


def fit_dataset(config: FitConfig, dataset: Any, column: str, progress: Progress) -> FinishedRun:
    """Run `fit` on a Ray Dataset of segments, which needs no reading and has no fingerprint to resume by."""
    request = _in_language_of(_first_rows(dataset, column), fit_request(config))
    models = request.model_folders()
    identity = {"command": "fit", **request.identity()}
    folder = RunFolder(config.output, identity, None, overwrite=config.overwrite, writes=request.results, reads=models)
    request = _checked(request, config, folder, progress)

    with running(config, folder, progress, request.endpoint):
        from pcct_ray.engine import job, preflight

        preflight.check_shared(folder.location, models)
        job.fit(dataset, column, request, folder, progress)
    return folder.result()


def fit_request(config: CategoriesConfig) -> FitRequest:
    """Read the categories and the examples that the configuration names."""
    categories = given_categories(config)
    if categories is None:
        raise PcctError(
            "Name the categories with --categories a,b or --categories-file, or label with a saved --model. "
            "pcct discover proposes names."
        )
    names = [category.name for category in categories]
    return FitRequest(categories, config.settings, _examples(config, names) if isinstance(config, FitConfig) else [])


def given_categories(config: NamesConfig, fewest: int = 2) -> list[Category] | None:
    if config.categories_file:
        return read_categories(config.categories_file, fewest)
    return None if config.categories is None else parse_categories(config.categories, fewest)


def _checked(request: FitRequest, config: FitConfig, folder: RunFolder, progress: Progress) -> FitRequest:
    announce_language(request.settings, progress, learns=True)
    request.check_models(progress)
    return replace(request, endpoint=open_endpoint(request.settings, progress, folder, no_mask=config.no_mask))


def _in_language_of(texts: Iterator[str], request: FitRequest) -> FitRequest:
    return replace(request, settings=settle_language(request.settings, texts, request.categories))


def _first_rows(dataset: Any, column: str) -> Iterator[str]:
    for row in dataset.select_columns([column]).take(RECORDS_SAMPLED):
        yield as_text(row[column]) or ""


def _examples(config: FitConfig, names: list[str]) -> list[Labelled]:
    if not config.examples:
        return []
    if isinstance(config.examples, str):
        return read_labelled(config.examples, names, config.label_columns)
    return parse_labelled(config.examples, names, "the examples", config.label_columns)


def _append(config: LabelConfig, finished: FinishedRun, progress: Progress) -> FinishedRun:
    model = _with_same_categories(model_of(finished, config.model), config)
    would_learn = not config.model and (config.categories or config.categories_file)
    return append(config, finished, model, fit_request(config).identity() if would_learn else {}, progress)


def _with_same_categories(model: Location, config: LabelConfig) -> Location:
    """Return the saved model, unless the command names other categories than its own."""
    known = Manifest.load(model).names
    given = given_categories(config) or []
    # To the first release, "parent > child" was one name.
    paths = {canonical_name(f"{category.parent} > {category.name}".removeprefix(" > ")) for category in given}
    if given and set(map(canonical_name, known)) not in ({category.phrase for category in given}, paths):
        flag = "--append" if config.append else "--model"
        raise PcctError(f"The model knows only {quoted(known)}. Leave out --categories, or {flag} to learn others.")
    return model


def _parents(config: LabelConfig, saved: Manifest) -> dict[str, str]:
    """A categories file may put a saved model's categories under other parents than they were learned with."""
    given = {canonical_name(name): parent for name, parent in parents_of(given_categories(config) or []).items()}
    found = {category.name: given[category.phrase] for category in saved.categories if category.phrase in given}
    return found or parents_of(saved.categories)


def _kept_columns(config: LabelConfig) -> list[str]:
    kept = list(config.keep)
    for column in config.findings.columns:
        if find_column(column, kept) is None:
            kept.append(column)
    return kept
