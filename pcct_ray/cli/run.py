"""`pcct fit` and `pcct label`."""

from argparse import Namespace
from typing import Any

from pcct_ray.aspects.manifest import Manifest, find_model
from pcct_ray.categories import Category, canonical, parse_categories
from pcct_ray.cli.arguments import merge_config, names
from pcct_ray.cli.console import logging_to
from pcct_ray.cli.summary import print_summary
from pcct_ray.corpus.decoding import read_small_text
from pcct_ray.corpus.labelled import read_labelled
from pcct_ray.corpus.records import Corpus, open_corpus
from pcct_ray.corpus.sources import Source, fingerprint
from pcct_ray.engine.session import find_cluster, ray_session
from pcct_ray.errors import PcctError, quoted
from pcct_ray.request import FitRequest
from pcct_ray.run_folder import RunFolder
from pcct_ray.settings import THRESHOLD, Settings, check_threshold
from pcct_ray.storage import Location


def run(arguments: Namespace) -> None:
    learning_flags = [
        name
        for name in ("preset", "encoder", "sample", "teacher_budget", "subject", "steps", "examples")
        if getattr(arguments, name)
    ]
    settings = Settings.build(merge_config(arguments))
    threshold = THRESHOLD if arguments.threshold is None else arguments.threshold
    check_threshold(threshold)
    labelling = arguments.command == "label"
    saved = _saved_model(arguments, learning_flags) if labelling and arguments.model else None
    request = None if saved else fit_request(arguments, settings)
    identity = request.identity() if request else {}
    if labelling:
        model_files = [Source(file, file.name, "") for file in saved.files()] if saved else []
        identity |= {"model": fingerprint(model_files) if saved else None}
        identity |= {"closed": bool(arguments.closed), "threshold": threshold}
    corpus, folder = open_job(arguments, identity)
    folder.check_spares([saved] if saved else [])
    if folder.complete:
        print(f"Already done. The result is in {folder.location}")
        return
    if request:
        request.check_models()
    address = find_cluster(arguments.address) or "local"
    folder.begin()
    with logging_to(folder.location) as progress:
        if arguments.closed and not labelling:
            progress.warn("--closed is chosen when labelling, so a fit ignores it.")
        with ray_session(address, progress):
            from pcct_ray.engine import job

            found = job.read(corpus, not arguments.no_split, progress)
            job.write_rejected(found, folder, progress)
            if request:
                job.fit(found.segments, "text", request, folder, progress)
            if labelling:
                job.label(found, saved or folder.model, bool(arguments.closed), threshold, folder, progress)
        folder.finish()
    print_summary(folder)


def fit_request(arguments: Namespace, settings: Settings) -> FitRequest:
    categories = _categories(arguments)
    if categories is None:
        raise PcctError(
            "Name the categories with --categories a,b or --categories-file, or label with a saved --model."
        )
    known = [category.name for category in categories]
    return FitRequest(categories, settings, read_labelled(arguments.examples, known) if arguments.examples else [])


def open_job(arguments: Namespace, identity: dict[str, Any]) -> tuple[Corpus, RunFolder]:
    """Check the input and the output folder, and change neither."""
    if not arguments.output:
        raise PcctError("Name a folder for the results with --output.")
    output = Location.parse(arguments.output)
    corpus = open_corpus(arguments.inputs, arguments.text_column, names(arguments.keep), output)
    sources = [table.source for table in corpus.tables]
    reading = {
        "command": arguments.command,
        "text_columns": list(dict.fromkeys(table.text_column for table in corpus.tables)),
        "keep": corpus.kept.names,
        "no_split": bool(arguments.no_split),
    }
    folder = RunFolder(arguments.output, reading | identity, fingerprint(sources), overwrite=bool(arguments.overwrite))
    folder.check_spares([source.location for source in sources])
    return corpus, folder


def _categories(arguments: Namespace) -> list[Category] | None:
    if arguments.categories_file:
        return parse_categories(read_small_text(arguments.categories_file, "categories file").splitlines())
    return None if arguments.categories is None else parse_categories(arguments.categories)


def _saved_model(arguments: Namespace, learning_flags: list[str]) -> Location:
    if learning_flags:
        raise PcctError(
            f"--model learns nothing, so --{learning_flags[0].replace('_', '-')} has no use. Leave one out."
        )
    model = find_model(arguments.model)
    known = Manifest.load(model).names
    if (given := _categories(arguments)) and {category.phrase for category in given} != set(map(canonical, known)):
        raise PcctError(f"The model knows only {quoted(known)}. Leave out --categories, or --model to learn others.")
    return model
