"""The jobs that learn categories and label a corpus with them."""

from typing import Any

from pcct_ray.analysis.digest import digest_labels
from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.aspects.manifest import Manifest, saved_model
from pcct_ray.aspects.request import FitRequest
from pcct_ray.corpus.categories import Category, canonical, parse_categories
from pcct_ray.corpus.columns import find_column
from pcct_ray.corpus.labelled import Labelled, parse_labelled, read_labelled
from pcct_ray.corpus.lists import read_categories
from pcct_ray.errors import PcctError, quoted
from pcct_ray.models.folders import model_fingerprint
from pcct_ray.pipelines.config import CategoriesConfig, FitConfig, LabelConfig
from pcct_ray.pipelines.findings import (
    check_all_records,
    check_first_records,
    findings_files,
    renew_findings,
    write_findings,
)
from pcct_ray.pipelines.job import for_workers, open_folder, open_input, running
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

_KEYWORDS_SHOWN = 12


def label(config: LabelConfig, progress: Progress) -> FinishedRun:
    """Run `pcct label`: check everything, read, learn a model or take a saved one, label, and report."""
    saved = _saved_model(config) if config.model else None
    request = None if saved else fit_request(config)
    corpus = open_input(config, _kept_columns(config))
    identity = request.identity() if request else {}
    identity |= {"model": model_fingerprint(saved), "closed": config.closed}
    identity |= {"threshold": config.threshold, "precision": config.precision}
    models = request.model_folders() if request else [saved] if saved else []
    writes = ["labels", "rejected", *findings_files(config.findings), *(["model"] if request else [])]
    folder = open_folder(config, "label", corpus, identity, writes=writes, models=models)
    if earlier := folder.earlier_result():
        return _with_options(earlier, config.findings, progress)
    check_first_records(corpus, config.findings)
    if request:
        request.check_models()

    with running(config, folder, progress):
        from pcct_ray.engine import job  # Ray takes seconds to import, and a mistake should be reported at once.

        heavy = Manifest.load(saved).network == "prompt" if saved else config.settings.preset == "paper"
        corpus = for_workers(corpus, config, folder)
        segments = job.read_segments(corpus, models, folder, progress, split=not config.no_split, heavy=heavy)
        _check_columns(segments, config.findings, folder)
        model = job.fit(job.texts_of(segments), "text", request, folder, progress) if request else models[0]
        job.label(segments, model, None if config.closed else config.threshold, config.precision, folder, progress)
        _report(folder, Manifest.load(model), config.findings, progress)
    return folder.result()


def fit(config: FitConfig, progress: Progress) -> FinishedRun:
    """Run `pcct fit`, which is the first half of `label`."""
    request = fit_request(config)
    corpus = open_input(config)
    models = request.model_folders()
    folder = open_folder(config, "fit", corpus, request.identity(), writes=["rejected", "model"], models=models)
    if earlier := folder.earlier_result():
        return earlier
    request.check_models()

    with running(config, folder, progress):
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
    request = fit_request(config)
    models = request.model_folders()
    identity = {"command": "fit", **request.identity()}
    folder = RunFolder(config.output, identity, None, overwrite=config.overwrite, writes=["model"], reads=models)
    request.check_models()

    with running(config, folder, progress):
        from pcct_ray.engine import job, preflight

        preflight.check_shared(folder.location, models)
        job.fit(dataset, column, request, folder, progress)
    return folder.result()


def fit_request(config: CategoriesConfig) -> FitRequest:
    """Read the categories and the examples that the configuration names."""
    categories = _categories(config)
    if categories is None:
        raise PcctError(
            "Name the categories with --categories a,b or --categories-file, or label with a saved --model."
        )
    names = [category.name for category in categories]
    return FitRequest(categories, config.settings, _examples(config, names) if isinstance(config, FitConfig) else [])


def _categories(config: CategoriesConfig) -> list[Category] | None:
    if config.categories_file:
        return read_categories(config.categories_file)
    return None if config.categories is None else parse_categories(config.categories)


def _examples(config: FitConfig, names: list[str]) -> list[Labelled]:
    if not config.examples:
        return []
    if isinstance(config.examples, str):
        return read_labelled(config.examples, names, config.label_columns)
    return parse_labelled(config.examples, names, "the examples", config.label_columns)


def _saved_model(config: LabelConfig) -> Location:
    assert config.model
    model = saved_model(config.model)
    known = Manifest.load(model).names
    given = _categories(config)
    if given and {category.phrase for category in given} != set(map(canonical, known)):
        raise PcctError(f"The model knows only {quoted(known)}. Leave out --categories, or --model to learn others.")
    return model


def _kept_columns(config: LabelConfig) -> list[str]:
    kept = list(config.keep)
    for column in config.findings.columns:
        if find_column(column, kept) is None:
            kept.append(column)
    return kept


def _check_columns(segments: Parts, options: FindingsOptions, folder: RunFolder) -> None:
    try:
        check_all_records([segments], options, folder.record["settings"]["keep"])
    except PcctError:
        folder.start_afresh_next_time()  # The remedy may be another column, which makes it another job.
        raise


def _report(folder: RunFolder, manifest: Manifest, options: FindingsOptions, progress: Progress) -> None:
    """Count what was written, warn about what the counts show, and write the findings."""
    keywords = {name: words[:_KEYWORDS_SHOWN] for name, words in manifest.keywords.items()}
    folder.save(keywords=keywords)
    run = folder.staged()
    with progress.timing("report"):
        digest = digest_labels(run)
    progress.warn_if_empty({name: tally["segments"] for name, tally in digest.categories.items()}, digest.segments)
    for warning in digest.confusions():
        progress.warn(warning)
    folder.note(progress, no_category=digest.no_category, categories=digest.categories)
    with progress.timing("findings"):
        folder.save(**write_findings(run, options, digest, progress))


def _with_options(run: FinishedRun, given: FindingsOptions, progress: Progress) -> FinishedRun:
    """Other options for the findings need no new labels."""
    earlier = FindingsOptions.of_run(run.record)
    if earlier.updated(given) != earlier:
        renew_findings(run, earlier.updated(given), progress)
    return run
