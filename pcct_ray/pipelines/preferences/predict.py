"""`pcct prefer predict`: read or find pairs, label them, rank the entities, and write the report."""

from __future__ import annotations

from dataclasses import asdict, replace
from functools import partial
from typing import Any

from pcct_ray import engine
from pcct_ray.aspects.manifest import saved_model
from pcct_ray.aspects.settings import THRESHOLD
from pcct_ray.corpus.text.languages import language_warning
from pcct_ray.corpus.text.masking import masker
from pcct_ray.errors import PcctError, quoted
from pcct_ray.models.folders import check_whole, find_model, local_models, model_fingerprint
from pcct_ray.models.hub import check_models
from pcct_ray.pipelines import reading
from pcct_ray.pipelines.config import PredictConfig
from pcct_ray.pipelines.job import Job, open_input
from pcct_ray.pipelines.preferences.inputs import given_synonyms, model_identity, open_pair_files, warn_if_many_unnamed
from pcct_ray.preference.entities.mentions import Gazetteer
from pcct_ray.preference.entities.name_lists import ambiguity_warnings, merge_synonyms, read_entities
from pcct_ray.preference.multisentpref.parsers import check_parser
from pcct_ray.preference.pairing import PairFinder, given_pairs
from pcct_ray.preference.passages import Answers
from pcct_ray.preference.ranking import count_preferences
from pcct_ray.preference.settings import PreferenceManifest
from pcct_ray.report import export
from pcct_ray.report.page import PAGE
from pcct_ray.report.preferences_page import write_preferences_report
from pcct_ray.report.sheets import Sheet, write_csv
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

RANKING_FILE = "ranking.csv"
_MAX_GROUPS_RECORDED = 3
_MAX_PLACES_RECORDED = 25


class PredictJob(Job):
    command = "prefer predict"
    config: PredictConfig

    def __init__(self, config: PredictConfig, progress: Progress) -> None:
        super().__init__(config, progress)
        self.model = None
        manifest = PreferenceManifest(config.settings.for_workers(), {})
        if config.model:
            self.model = find_model(config.model)
            manifest = _saved_manifest(self.model, config)
        self.category_model = saved_model(config.aspects) if config.aspects else None
        entities = {}
        if config.entities:
            entities = read_entities(config.entities, config.about, alone=bool(config.about_column))
        self.entities = list(entities)
        entries = [*entities.items(), *given_synonyms(config).items(), *manifest.synonyms.items()]
        self.manifest = replace(manifest, synonyms=merge_synonyms(entries))
        self.settings = self.manifest.settings
        self.gazetteer = Gazetteer(self.manifest.synonyms)

        if entities:
            context_columns = list(filter(None, [config.thread_column, config.about_column]))
            keep = list(dict.fromkeys([*config.keep, *context_columns]))
            self.corpus = open_input(config, keep, not_text=context_columns)
        else:
            self.corpus = open_pair_files(config, labelled=False)

    def run_stages(self) -> None:
        pairs = self._read_pairs()
        answers, model = self._ask_teacher(pairs)
        self._label_pairs(pairs, answers, model)
        self._write_report()

    def check(self) -> None:
        if self.settings.is_paper:
            check_parser(self.settings.parser, self.settings.parser_model)
        if self.model:
            return
        check_models([(self.settings.encoder, "nli")], self.progress)
        if self.settings.has_local_teacher:
            check_models([(self.settings.teacher, "teacher-or-nli")], self.progress)
        self.connect_to_teacher(self.settings)

    def identity(self) -> dict[str, Any]:
        return {
            **model_identity(self.manifest, self._pretrained_models(), has_teacher=self.model is None),
            **self.config.context,
            "model": model_fingerprint(self.model),
            "aspects": model_fingerprint(self.category_model),
            "entities": self.entities,
        }

    def outputs(self) -> list[str]:
        outputs = ["preferences", "rejected", PAGE]
        if self.entities:
            outputs.append(RANKING_FILE)
        return outputs

    def model_folders(self) -> list[Location]:
        saved_models = filter(None, [self.model, self.category_model])
        return [*saved_models, *local_models(self._pretrained_models())]

    def reuse(self, earlier: FinishedRun) -> FinishedRun:
        if self.config.no_mask != earlier.record.no_mask:
            renew_report(earlier, self.config.no_mask)
        return earlier

    def _pretrained_models(self) -> list[str]:
        if self.model:
            return []
        if self.settings.has_local_teacher:
            return [self.settings.encoder, self.settings.teacher]
        return [self.settings.encoder]

    def _read_pairs(self) -> Parts:
        """Read the input into parts of pairs, and warn of what would keep preferences from being found."""
        with self.progress.stage("read", "Reading and finding pairs" if self.entities else "Reading"):
            records = reading.read_records(self, large_model=True)
            pairs = reading.split_records(records, partial(self._pair_splitter, records.parts), self.work)
        reading.warn_of_rejections(self, pairs)
        if self.entities:
            for ambiguity in ambiguity_warnings(self.gazetteer, pairs.counts):
                self.progress.warn(ambiguity)
        if not pairs.counts["rows"]:
            remedy = "Add the names that writers use to --entities" if self.entities else "Check --text-column"
            reasons = quoted(pairs.rejections)
            raise PcctError(f"None of the {records.count:,} records gives a pair ({reasons}). {remedy}.")
        warn_if_many_unnamed(pairs.counts["unnamed"], pairs.counts["rows"], self.progress)
        if warning := language_warning(records.languages, "Give a multilingual NLI model as --teacher and --encoder."):
            self.progress.warn(warning)

        self.record.counts.records = records.count
        self.record.counts.pairs = pairs.counts["rows"]
        self.record.counts.rejected = pairs.rejections
        self.folder.save()
        return pairs.parts

    def _pair_splitter(self, records: Parts) -> reading.Splitter:
        """Return the function that gives a record's pairs: its own columns, or those that its text implies."""
        config = self.config
        if not self.entities:
            return partial(given_pairs, self.gazetteer, config.keep)
        about = self.gazetteer.known_as(config.about) if config.about else None
        finder = PairFinder(self.gazetteer, self.entities, about, config.about_column, config.thread_column)
        if not config.thread_column:
            return finder
        # A thread's posts may lie anywhere in the input, so what it discusses is found in a pass of its own.
        counts_by_part = engine.run_tasks(lambda name: finder.count_threads(records.read(name)), records.names)
        return replace(finder, thread_entities=finder.entities_by_thread(counts_by_part))

    def _ask_teacher(self, pairs: Parts) -> tuple[Answers, Location | None]:
        """Return the teacher's answers, if there is a teacher, and the trained model for the other pairs, if any."""
        if self.model or not (self.endpoint or self.settings.has_local_teacher):
            return Answers(), self.model

        from pcct_ray.pipelines.preferences import teach  # It imports torch.

        if self.endpoint:
            return teach.ask_server(self, pairs, self.manifest, self.endpoint)
        return teach.ask_local_teacher(self, pairs, self.manifest)

    def _label_pairs(self, pairs: Parts, answers: Answers, model: Location | None) -> None:
        counts = self.record.counts
        with self.progress.stage("label", f"Labelling {counts.pairs:,} pairs"):
            in_threads = bool(self.config.thread_column)
            load_labeller = partial(_load_labeller, self.manifest, model, self.category_model, answers, in_threads)
            engine.map_parts(pairs, self.work / "preferences", load_labeller)
        counts.labelled = counts.pairs
        self.folder.save()

    def _write_report(self) -> None:
        """Count the preferences, rank the entities if any were named, and write the page."""
        mask = masker(self.config.no_mask)
        self.record.synonyms = self.manifest.synonyms
        self.record.no_mask = self.config.no_mask
        run = self.folder.staged_result()
        with self.progress.timing("report"):
            standings = count_preferences(run, mask)
        if self.entities:
            write_csv(Sheet(export.ranking(standings)), self.work / RANKING_FILE)
            for warning in standings.warnings():
                self.progress.warn(warning)
            groups = standings.ranked[:_MAX_GROUPS_RECORDED]
            self.record.leaders = [list(map(asdict, group[:_MAX_PLACES_RECORDED])) for group in groups]
        self.record.counts.labels = dict(standings.labels)
        self.folder.save()
        write_preferences_report(run, standings, mask)


def renew_report(run: FinishedRun, no_mask: bool) -> None:
    """Write the page of a finished job of preferences again."""
    mask = masker(no_mask)
    with run.renewing([PAGE]):
        write_preferences_report(run, count_preferences(run, mask), mask)
        run.record.no_mask = no_mask


def _saved_manifest(model: Location, config: PredictConfig) -> PreferenceManifest:
    """Return a saved model's manifest, unless the flags contradict how it was trained."""
    manifest = PreferenceManifest.load(model)
    check_whole(model)
    # Each parser has its own names for relations, so a network is only good with the one that it learned from.
    for name in sorted(config.flags & {"preset", "parser"}):
        own = getattr(manifest.settings, name)
        wanted = getattr(config.settings, name)
        if own != wanted:
            raise PcctError(f"The model was trained with --{name} {own}, not {wanted}. Leave out --{name}.")
    if parser_model := config.settings.for_workers().parser_model:
        return replace(manifest, settings=replace(manifest.settings, parser_model=parser_model))
    return manifest


def _load_labeller(
    manifest: PreferenceManifest,
    model: Location | None,
    category_model: Location | None,
    answers: Answers,
    in_threads: bool,
) -> engine.Stage:
    from pcct_ray.aspects.scorer import Labeller  # Only workers import the stages, and torch with them.
    from pcct_ray.preference.judges.pair_labeller import PairLabeller

    category_labeller = Labeller(category_model, "text", THRESHOLD, "auto") if category_model else None
    return PairLabeller(manifest, model, category_labeller, answers, in_threads)
