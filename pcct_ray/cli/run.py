"""`pcct fit` and `pcct label`."""

from argparse import Namespace
from typing import Any

from pcct_ray.analysis.digest import digest_labels
from pcct_ray.aspects.manifest import Manifest, find_model
from pcct_ray.aspects.request import FitRequest, model_fingerprint
from pcct_ray.aspects.settings import THRESHOLD, Settings, check_precision, check_threshold
from pcct_ray.cli.arguments import merge_config, names
from pcct_ray.cli.jobs import already_done, open_folder, output_of, refuse_with_model, running
from pcct_ray.cli.summary import print_summary
from pcct_ray.corpus.categories import Category, canonical, checked_categories, parse_categories
from pcct_ray.corpus.columns import find_column
from pcct_ray.corpus.labelled import read_labelled
from pcct_ray.corpus.lists import read_list
from pcct_ray.corpus.records import Corpus, open_corpus
from pcct_ray.engine.session import ray_session
from pcct_ray.errors import PcctError, quoted
from pcct_ray.report.page import write_labels_report
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

_LEARNING_FLAGS = ("preset", "encoder", "sample", "teacher_budget", "subject", "steps", "examples")
_CATEGORY_HEADERS = ("categories", "category", "name", "names")
_KEYWORDS_SHOWN = 12


def run(arguments: Namespace) -> None:
    flags = Namespace(**vars(arguments))
    settings = Settings.build(merge_config(arguments))
    threshold = THRESHOLD if arguments.threshold is None else arguments.threshold
    precision = arguments.precision or "auto"
    check_threshold(threshold)
    check_precision(precision)
    labelling = arguments.command == "label"
    saved = _saved_model(arguments, flags) if labelling and arguments.model else None
    request = None if saved else fit_request(arguments, settings)
    identity: dict[str, Any] = request.identity() if request else {}
    if labelling:
        identity |= {"model": model_fingerprint(saved), "closed": bool(arguments.closed)}
        identity |= {"threshold": threshold, "precision": precision}
    corpus = open_segments(arguments)
    folder = open_folder(arguments, arguments.command, corpus, identity, [saved] if saved else [])
    if already_done(folder):
        if labelling and arguments.group_by not in (None, folder.record.get("group_by")):
            digest = digest_labels(folder.location, folder.record, arguments.group_by)
            write_labels_report(folder.location, folder.record, digest)
            folder.save(group_by=arguments.group_by)
        return
    if request:
        request.check_models()
    model = saved or folder.model
    with running(arguments, corpus, folder) as (address, progress):
        if arguments.closed and not labelling:
            progress.warn("--closed is chosen when labelling, so a fit ignores it.")
        if not folder.has("labelled" if labelling else "fit"):
            with ray_session(address, progress):
                from pcct_ray.engine import job
                from pcct_ray.engine.pools import as_dataset

                heavy = request.settings.preset == "paper" if request else Manifest.load(model).network == "prompt"
                models = request.model_folders() if request else [model]
                segments = job.read_segments(
                    corpus, models, folder, progress, split=not arguments.no_split, heavy=heavy
                )
                if request:
                    job.fit(as_dataset(segments, ["text"]), "text", request, folder, progress)
                if labelling:
                    job.label(segments, model, None if arguments.closed else threshold, precision, folder, progress)
        folder.publish("rejected", "labels")
        if labelling:
            _report(folder, Manifest.load(model), arguments.group_by, progress)
    print_summary(folder)


def fit_request(arguments: Namespace, settings: Settings) -> FitRequest:
    categories = _categories(arguments)
    if categories is None:
        raise PcctError(
            "Name the categories with --categories a,b or --categories-file, or label with a saved --model."
        )
    known = [category.name for category in categories]
    return FitRequest(categories, settings, read_labelled(arguments.examples, known) if arguments.examples else [])


def open_segments(arguments: Namespace) -> Corpus:
    keep = names(arguments.keep)
    if arguments.group_by and find_column(arguments.group_by, keep) is None:
        keep.append(arguments.group_by.strip())
    return open_corpus(arguments.inputs, arguments.text_column, keep, output_of(arguments))


def _report(folder: RunFolder, manifest: Manifest, group_by: str | None, progress: Progress) -> None:
    """Count what was written, and show it."""
    folder.save(
        group_by=group_by, keywords={name: words[:_KEYWORDS_SHOWN] for name, words in manifest.keywords.items()}
    )
    with progress.timing("report"):
        digest = digest_labels(folder.location, folder.record, group_by)
    folder.check_holds("segments", digest.segments)
    progress.warn_if_empty({name: tally["segments"] for name, tally in digest.categories.items()}, digest.segments)
    for warning in digest.confusions():
        progress.warn(warning)
    folder.note(progress, no_category=digest.no_category, categories=digest.categories)
    write_labels_report(folder.location, folder.record, digest)


def _categories(arguments: Namespace) -> list[Category] | None:
    if arguments.categories_file:
        return checked_categories(read_list(arguments.categories_file, "categories file", _CATEGORY_HEADERS))
    return None if arguments.categories is None else parse_categories(arguments.categories)


def _saved_model(arguments: Namespace, flags: Namespace) -> Location:
    refuse_with_model(flags, _LEARNING_FLAGS)
    model = find_model(arguments.model)
    known = Manifest.load(model).names
    if (given := _categories(arguments)) and {category.phrase for category in given} != set(map(canonical, known)):
        raise PcctError(f"The model knows only {quoted(known)}. Leave out --categories, or --model to learn others.")
    return model
