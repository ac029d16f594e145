"""The jobs that learn preferences and label pairs with them."""

import hashlib
import json
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from pcct_ray.aspects.manifest import saved_model
from pcct_ray.corpus.records import Corpus
from pcct_ray.corpus.text.masking import Mask, masker
from pcct_ray.errors import PcctError
from pcct_ray.models.folders import check_whole, find_model, local_models, model_fingerprint, pretrained_fingerprints
from pcct_ray.models.hub import check_models
from pcct_ray.pipelines.config import PredictConfig, PreferenceConfig
from pcct_ray.pipelines.job import for_workers, open_endpoint, open_folder, open_input, running
from pcct_ray.preference.entities import read_entities, read_synonyms
from pcct_ray.preference.manifest import PreferenceManifest
from pcct_ray.preference.mentions import Gazetteer, merged
from pcct_ray.preference.multisentpref.parsers import check_parser
from pcct_ray.preference.pair_files import open_pairs, read_training_set
from pcct_ray.preference.pairing import PairFinder, given_pairs
from pcct_ray.preference.questions import Answers
from pcct_ray.preference.settings import PreferenceSettings
from pcct_ray.preference.standings import digest_preferences
from pcct_ray.report import export
from pcct_ray.report.page import PAGE, write_preferences_report
from pcct_ray.report.sheets import Sheet, write_sheet
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.parts import write_part
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.renewal import renewing
from pcct_ray.runs.storage import Location

if TYPE_CHECKING:
    from pcct_ray.engine.reading import Split

RANKING = "ranking.csv"
_GROUPS_RECORDED, _PLACES_RECORDED = 3, 25


def predict(config: PredictConfig, progress: Progress) -> FinishedRun:
    """Run `pcct prefer predict`: check everything, find or read the pairs, label them, rank and report."""
    model = find_model(config.model) if config.model else None
    manifest = _saved_manifest(model, config) if model else PreferenceManifest(config.settings.for_workers(), {})
    aspects = saved_model(config.aspects) if config.aspects else None
    entities = read_entities(config.entities, config.about, alone=bool(config.about_column)) if config.entities else {}
    manifest = replace(manifest, synonyms=merged(entities, _synonyms(config), manifest.synonyms))
    settings = manifest.settings
    corpus, pairing = _open_for_pairing(config, Gazetteer(manifest.synonyms), list(entities))

    pretrained = [] if model else [settings.encoder, *([settings.teacher] if settings.has_local_teacher else [])]
    models = [*filter(None, [model, aspects]), *local_models(pretrained)]
    identity = _identity(manifest, pretrained) | config.context
    identity |= {"model": model_fingerprint(model), "aspects": model_fingerprint(aspects), "entities": list(entities)}
    writes = ["preferences", "rejected", PAGE, *([RANKING] if entities else [])]
    folder = open_folder(config, "prefer predict", corpus, identity, writes=writes, models=models)
    if earlier := folder.earlier_result():
        if config.no_mask != earlier.record.get("no_mask", False):
            renew_report(earlier, config.no_mask)
        return earlier
    check_parser_and_encoder(settings, progress, pretrained=model is None)
    if settings.has_local_teacher:
        check_models([(settings.teacher, "teacher")], progress)
    endpoint = open_endpoint(settings, progress, folder, no_mask=config.no_mask)

    with running(config, folder, progress, endpoint):
        from pcct_ray.engine import preference  # Ray takes seconds to import, and a mistake should be reported at once.

        corpus = for_workers(corpus, config, folder)
        pairs = preference.read_pairs(corpus, pairing, models, folder, progress)
        answers = Answers()
        if endpoint:
            from pcct_ray.engine.preference_teaching import teach_by_server

            answers, model = teach_by_server(pairs, manifest, endpoint, folder, progress)
        elif settings.has_local_teacher:
            from pcct_ray.engine.preference_teaching import teach_locally

            answers, model = teach_locally(pairs, manifest, folder, progress)
        in_threads = bool(config.thread_column)
        preference.predict(pairs, manifest, model, aspects, answers, folder, progress, in_threads=in_threads)
        folder.save(synonyms=manifest.synonyms, no_mask=config.no_mask)
        _report(folder, masker(config.no_mask), progress)
    return folder.result()


def train(config: PreferenceConfig, progress: Progress) -> FinishedRun:
    """Run `pcct prefer train`: check everything, read the labelled pairs, and learn from them."""
    corpus, manifest, folder = open_training(config, "prefer train", ["rejected", "model"])
    if earlier := folder.earlier_result():
        return earlier
    data = read_training_set(corpus, manifest)
    check_parser_and_encoder(config.settings, progress)

    with running(config, folder, progress):
        from pcct_ray.engine import preference

        preference.warn_about_input(corpus, data.unnamed, len(data.pairs), progress)
        (folder.work / "rejected").make_folder()
        write_part(folder.work / "rejected" / "part.parquet", data.rejected)
        folder.note(progress, records=data.records, pairs=len(data.pairs), rejected=data.rejections)
        preference.fit(data, manifest, folder, progress)
    return folder.result()


def renew_report(run: FinishedRun, no_mask: bool) -> None:
    """Write the page of a finished job of preferences again."""
    mask = masker(no_mask)
    with renewing(run, [PAGE], replaces=[]):
        write_preferences_report(run, digest_preferences(run, mask), mask)
        run.record["no_mask"] = no_mask


def open_training(
    config: PreferenceConfig, command: str, writes: list[str], **identity: Any
) -> tuple[Corpus, PreferenceManifest, RunFolder]:
    """Check the labelled pairs and the output folder of a job that trains. The arguments are as for `open_folder`."""
    manifest = PreferenceManifest(config.settings.for_workers(), _synonyms(config))
    corpus = _open_pairs(config, labelled=True)
    encoder = [config.settings.encoder]
    identity = _identity(manifest, encoder) | identity
    return corpus, manifest, open_folder(config, command, corpus, identity, writes=writes, models=local_models(encoder))


def check_parser_and_encoder(settings: PreferenceSettings, progress: Progress, *, pretrained: bool = True) -> None:
    """Check that the parser can be had, and the `pretrained` encoder too unless a saved model brings its own."""
    if settings.preset == "paper":
        check_parser(settings.parser, settings.parser_model)
    if pretrained:
        check_models([(settings.encoder, "encoder" if settings.preset == "paper" else "nli")], progress)


def _open_for_pairing(config: PredictConfig, gazetteer: Gazetteer, entities: list[str]) -> tuple[Corpus, "Split"]:
    if not entities:
        return _open_pairs(config, labelled=False), partial(given_pairs, gazetteer, config.keep)
    own = [column for column in (config.thread_column, config.about_column) if column]
    corpus = open_input(config, list(dict.fromkeys([*config.keep, *own])), besides=own)
    about = config.about and gazetteer.known_as(config.about)
    return corpus, PairFinder(gazetteer, entities, about, config.about_column, config.thread_column)


def _open_pairs(config: PreferenceConfig, *, labelled: bool) -> Corpus:
    keep = [] if labelled else config.keep
    output = Location.parse(config.output)
    return open_pairs(config.inputs, config.text_column, keep, output, config.read_options, labelled=labelled)


def _saved_manifest(model: Location, config: PredictConfig) -> PreferenceManifest:
    manifest = PreferenceManifest.load(model)
    check_whole(model)
    # Each parser has its own names for relations, so a network is only good with the one that it learned from.
    for name in sorted(config.flags & {"preset", "parser"}):
        own, wanted = getattr(manifest.settings, name), getattr(config.settings, name)
        if own != wanted:
            raise PcctError(f"The model was trained with --{name} {own}, not {wanted}. Leave out --{name}.")
    if parser_model := config.settings.for_workers().parser_model:
        return replace(manifest, settings=replace(manifest.settings, parser_model=parser_model))
    return manifest


def _synonyms(config: PreferenceConfig) -> dict[str, list[str]]:
    return read_synonyms(config.synonyms, "synonyms file") if config.synonyms else {}


def _identity(manifest: PreferenceManifest, pretrained: list[str]) -> dict[str, Any]:
    settings = manifest.settings.identity()
    synonyms = hashlib.sha256(json.dumps(manifest.synonyms).encode()).hexdigest()
    return settings | {"synonyms": synonyms, "model_folders": pretrained_fingerprints(pretrained)}


def _report(folder: RunFolder, mask: Mask, progress: Progress) -> None:
    run = folder.staged()
    with progress.timing("report"):
        standings = digest_preferences(run, mask)
    if run.record["settings"]["entities"]:
        write_sheet(Sheet(export.ranking(standings)), run.folder / RANKING, "csv", overwrite=True, mark=False)
        for warning in standings.warnings():
            progress.warn(warning)
        leading = [group[:_PLACES_RECORDED] for group in standings.ranked[:_GROUPS_RECORDED]]
        folder.save(leaders=[list(map(asdict, group)) for group in leading])
    folder.note(progress, labels=standings.labels)
    write_preferences_report(run, standings, mask)
