"""`pcct prefer train` and `pcct prefer predict`."""

import hashlib
import json
from argparse import Namespace
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from pcct_ray.aspects.manifest import Manifest, find_model
from pcct_ray.aspects.request import local_models, model_fingerprint, pretrained_fingerprints
from pcct_ray.cli.arguments import merge_config, names
from pcct_ray.cli.jobs import already_done, open_folder, output_of, refuse_with_model, running
from pcct_ray.cli.summary import print_preferences
from pcct_ray.corpus.language import language_warning
from pcct_ray.corpus.records import Corpus, open_corpus
from pcct_ray.engine.session import ray_session
from pcct_ray.errors import PcctError, quoted
from pcct_ray.models.hub import check_model
from pcct_ray.preference.entities import read_entities, read_synonyms
from pcct_ray.preference.manifest import PreferenceManifest
from pcct_ray.preference.mentions import Gazetteer, merged
from pcct_ray.preference.multisentpref.parsers import check_parser
from pcct_ray.preference.pair_files import open_pairs, read_training_set
from pcct_ray.preference.pairing import found_pairs, given_pairs
from pcct_ray.preference.settings import PreferenceSettings
from pcct_ray.preference.standings import Standings, digest_preferences
from pcct_ray.report.page import write_preferences_report
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.parts import write_part
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location


def run(arguments: Namespace) -> None:
    (_train if arguments.action == "train" else _predict)(arguments)


def open_training(
    arguments: Namespace, command: str, settings: PreferenceSettings, **identity: Any
) -> tuple[Corpus, PreferenceManifest, RunFolder]:
    manifest = PreferenceManifest(settings.for_workers(), _synonyms(arguments))
    corpus = open_pairs(arguments.inputs, arguments.text_column, [], output_of(arguments), labelled=True)
    identity["model_folders"] = pretrained_fingerprints([settings.encoder])
    return corpus, manifest, open_folder(arguments, command, corpus, _identity(manifest) | identity)


def check_models(settings: PreferenceSettings) -> None:
    if settings.preset == "paper":
        check_parser(settings.parser, settings.parser_model)
    check_model(settings.encoder, "encoder" if settings.preset == "paper" else "nli")


def warn_if_unnamed(unnamed: int, pairs: int, progress: Progress) -> None:
    if unnamed > pairs / 4:
        progress.warn(
            f"{unnamed:,} of {pairs:,} texts name neither of their entities, so no preference can be found in them. "
            "If writers use other names, give those with --synonyms."
        )


def _train(arguments: Namespace) -> None:
    settings = PreferenceSettings.build(merge_config(arguments))
    corpus, manifest, folder = open_training(arguments, "prefer train", settings)
    if already_done(folder):
        return
    data = read_training_set(corpus, manifest)
    check_models(settings)
    with running(arguments, corpus, folder) as (address, progress):
        (folder.location / "rejected").make_folder()
        write_part(folder.location / "rejected" / "part.parquet", data.rejected)
        warn_if_unnamed(data.unnamed, len(data.pairs), progress)
        folder.note(progress, records=data.records, pairs=len(data.pairs), rejected=data.rejections)
        if not folder.has("fit"):
            with ray_session(address, progress):
                from pcct_ray.engine import preference

                preference.fit(data, manifest, folder, progress)
    print(f"\nLearned from {len(data.pairs):,} pairs; {len(data.rejected):,} records were rejected.")
    print(f"The model is in {folder.model}")


def _predict(arguments: Namespace) -> None:
    manifest, model = _model(arguments)
    aspects = find_model(arguments.aspects) if arguments.aspects else None
    if aspects:
        Manifest.load(aspects)
    entities = read_entities(arguments.entities) if arguments.entities else {}
    manifest = replace(manifest, synonyms=merged(entities, _synonyms(arguments), manifest.synonyms))
    gazetteer, keep, output = Gazetteer(manifest.synonyms), names(arguments.keep), output_of(arguments)
    if entities:
        corpus = open_corpus(arguments.inputs, arguments.text_column, keep, output)
        split = partial(found_pairs, gazetteer, list(entities))
    else:
        corpus = open_pairs(arguments.inputs, arguments.text_column, keep, output, labelled=False)
        split = partial(given_pairs, gazetteer, keep)
    identity = {"model": model_fingerprint(model), "aspects": model_fingerprint(aspects), "entities": list(entities)}
    identity["model_folders"] = [] if model else pretrained_fingerprints([manifest.settings.encoder])
    saved = [location for location in (model, aspects) if location]
    folder = open_folder(arguments, "prefer predict", corpus, _identity(manifest) | identity, saved)
    if already_done(folder):
        return
    if model is None:
        check_models(manifest.settings)
        saved += local_models([manifest.settings.encoder])
    elif manifest.settings.preset == "paper":
        check_parser(manifest.settings.parser, manifest.settings.parser_model)
    with running(arguments, corpus, folder) as (address, progress):
        if not folder.has("labelled"):
            with ray_session(address, progress):
                from pcct_ray.engine import job, preference

                with progress.stage("read", "Reading and finding pairs" if entities else "Reading"):
                    found = job.read(corpus, split, saved, folder, progress, heavy=True)
                records, pairs = found.counts["records"], found.counts["rows"]
                if not pairs:
                    remedy = "Add the names that writers use to --entities" if entities else "Check --text-column"
                    raise PcctError(
                        f"None of the {records:,} records gives a pair ({quoted(found.rejections)}). {remedy}."
                    )
                warn_if_unnamed(found.counts["unnamed"], pairs, progress)
                if warning := language_warning(found.counts, "Give a multilingual NLI model as --encoder."):
                    progress.warn(warning)
                folder.note(progress, records=records, pairs=pairs, rejected=found.rejections)
                preference.predict(found.parts, manifest, model, aspects, folder, progress)
        folder.publish("rejected", "preferences")
        folder.save(synonyms=manifest.synonyms)
        standings = _report(folder, progress)
    print_preferences(folder, standings)


def _model(arguments: Namespace) -> tuple[PreferenceManifest, Location | None]:
    """A saved model, or the settings of an untrained one."""
    flags = Namespace(**vars(arguments))
    given = merge_config(arguments)
    settings = PreferenceSettings.build(given).for_workers()
    if not arguments.model:
        if settings.preset == "paper":
            raise PcctError("The paper's network must be trained first. Run pcct prefer train, and give its --model.")
        return PreferenceManifest(settings, {}), None
    model = find_model(arguments.model)
    manifest = PreferenceManifest.load(model)
    refuse_with_model(flags, ["encoder"])
    # Each parser has its own names for relations, so a network is only good with the one that it learned from.
    for name in ("preset", "parser"):
        if (wanted := getattr(flags, name)) not in (None, own := getattr(manifest.settings, name)):
            raise PcctError(f"The model was trained with --{name} {own}, not {wanted}. Leave out --{name}.")
    if "parser_model" in given:
        manifest = replace(manifest, settings=replace(manifest.settings, parser_model=settings.parser_model))
    return manifest, model


def _report(folder: RunFolder, progress: Progress) -> Standings:
    with progress.timing("report"):
        standings = digest_preferences(folder.location, folder.record)
    folder.check_holds("pairs", sum(standings.labels.values()))
    if folder.record["settings"]["entities"]:
        standings.write_ranking(folder.location / "ranking.csv")
        for warning in standings.warnings():
            progress.warn(warning)
    folder.note(progress, labels=standings.labels)
    write_preferences_report(folder.location, folder.record, standings)
    return standings


def _synonyms(arguments: Namespace) -> dict[str, list[str]]:
    return read_synonyms(arguments.synonyms, "synonyms file") if arguments.synonyms else {}


def _identity(manifest: PreferenceManifest) -> dict[str, Any]:
    settings = {name: value for name, value in asdict(manifest.settings).items() if name not in ("workers", "cache")}
    return settings | {"synonyms": hashlib.sha256(json.dumps(manifest.synonyms).encode()).hexdigest()}
