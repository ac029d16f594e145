"""`pcct discover`: summarise some texts of a sample, cluster it by them, find their themes, and name them all."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from pcct_ray import engine
from pcct_ray.analysis.findings.theme_counts import group_into_themes
from pcct_ray.analysis.record_batches import Row
from pcct_ray.aspects.discovery.summaries import Request, ask_server
from pcct_ray.aspects.discovery.theme_names import FoundTheme, named_members
from pcct_ray.aspects.discovery.theme_sample import STRATUM_ORDER
from pcct_ray.aspects.settings import NO_SUMMARISER
from pcct_ray.aspects.teachers.interface import cost_per_text
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.text.masking import masker
from pcct_ray.errors import PcctError
from pcct_ray.models.hub import check_models
from pcct_ray.models.settings import DEFAULT_TEACHER
from pcct_ray.pipelines.categories.request import FitRequest, announce_language, given_categories
from pcct_ray.pipelines.categories.stages import draw_pool, masked, read_segments, texts_of
from pcct_ray.pipelines.categories.themes import themes_in, write_lines
from pcct_ray.pipelines.config import DiscoverConfig
from pcct_ray.pipelines.job import Job, first_texts, open_input
from pcct_ray.report.export import categories_file
from pcct_ray.report.sheets import Sheet, write_csv
from pcct_ray.report.summary_tables import THEME_COLUMNS, theme_rows
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

if TYPE_CHECKING:
    from pcct_ray.aspects.discovery.proposals import Proposal

CATEGORIES_FILE = "categories.txt"
THEMES_FILE = "themes.csv"
SAMPLE_FILE = "sample.csv"

SUMMARY_COUNT = 320
_SUMMARY_COUNT_OF_SERVER = 1000
_COST_OF_ANOTHER_LANGUAGE = 3  # Its summariser is larger, and takes twice the tokens for a text.
_MAX_THEMES = 48
_MAX_SAMPLE = 4000
_MIN_SAMPLE = 50
_TEXTS_PER_PART = 256
_EMBEDDER_GIB = 2
_THEME_SAMPLE = pa.schema({"category": pa.string(), "sentiment": pa.string(), "text": pa.string(), "mixed": pa.bool_()})


class DiscoverJob(Job):
    command = "discover"
    config: DiscoverConfig

    def __init__(self, config: DiscoverConfig, progress: Progress) -> None:
        super().__init__(config, progress)
        self.given = given_categories(config, fewest=1)
        # Naming shows that many of the clusters that given categories miss are verdicts, so more are sought.
        self.candidate_count = 2 * config.count if self.given else config.count
        self.corpus = open_input(config)
        self.request = FitRequest(self.given, config.settings).in_language_of(first_texts(self.corpus))
        self.settings = self.request.settings.for_workers()

    def run_stages(self) -> None:
        segments = read_segments(self, large_model=False)
        try:
            self._discover(segments)
        except PcctError:
            self.folder.release_if_only_read()  # The remedy is other input, which makes it another job.
            raise

    def check(self) -> None:
        announce_language(self.settings, self.progress, trains_student=False)
        if self.settings.teacher != DEFAULT_TEACHER and not self.settings.teacher_url:
            self.progress.warn('Discovery does not use a local "teacher". The setting summariser names its model.')
        if self.settings.summariser == NO_SUMMARISER and not self.settings.teacher_url:
            raise PcctError(f'Discovery needs a summariser. Leave out summariser = "{NO_SUMMARISER}".')
        check_models(self.request.models_to_discover(), self.progress)
        self.connect_to_teacher(self.settings)

    def identity(self) -> dict[str, Any]:
        return self.request.identity() | {"count": self.config.count, "no_mask": self.config.no_mask}

    def outputs(self) -> list[str]:
        return [CATEGORIES_FILE, THEMES_FILE, SAMPLE_FILE, "rejected"]

    def model_folders(self) -> list[Location]:
        return self.request.model_folders()

    def _discover(self, segments: Parts) -> None:
        from pcct_ray.aspects.discovery.proposals import Proposer  # These import torch.
        from pcct_ray.aspects.discovery.sample import SampleEmbedder, with_summaries

        settings = self.settings
        engine.check_cache(settings.cache)
        with self.progress.stage("embed", f"Embedding a sample (at most {_MAX_SAMPLE:,} sentences)"):
            texts = self._draw_sample(segments)
            load_embedder = partial(SampleEmbedder, settings)
            sample = pa.table({"text": texts})
            sample = engine.map_table(sample, self.work / "embeddings", load_embedder, _TEXTS_PER_PART, _EMBEDDER_GIB)

        rows = self._representatives(sample)
        sample = with_summaries(sample, rows, self._summarise([texts[row] for row in rows]))

        with self.progress.stage("discover", "Clustering"):
            load_proposer = partial(Proposer, self.candidate_count, self.given, settings)
            clusters = engine.map_table(sample, self.work / "groups", load_proposer, len(texts))
        *proposals, unassigned = clusters.to_pylist()
        if not self.given and not proposals:
            raise PcctError(
                f"No topic stands out in the {len(texts):,} texts of the sample. "
                "Check --text-column, give more texts, or name the categories yourself with pcct label --categories."
            )

        with self.progress.stage("themes", "Finding themes"):
            # If categories were given, the unclustered texts may belong to those, so they get no themes of their own.
            groups = proposals if self.given else [*proposals, unassigned | {"category": ""}]
            themes = themes_in(_praise_and_complaints(groups, texts), settings, self.work)[: self._scaled(_MAX_THEMES)]

        categories, members = self._name(proposals, themes)
        kept = {categories[found["category"]]: found for found in proposals if found["category"] in categories}
        self._write_proposals(kept, texts)
        self._write_themes(members, [category.name for category in kept], len(texts))

    def _representatives(self, sample: pa.Table) -> np.ndarray:
        """Return the rows to summarise. They are stored, since k-means may choose others on another machine."""
        from pcct_ray.aspects.discovery.sample import representatives

        file = self.work / "representatives.json"
        if not file.exists():
            file.write_json(representatives(sample, self._summary_count(), self.settings.seed).tolist())
        return np.array(file.read_json(), int)

    def _summary_count(self) -> int:
        settings = self.settings
        if self.endpoint:
            affordable = self.endpoint.affordable
            kept_for_names = min(self.candidate_count + _MAX_THEMES, affordable // 2)
            return min(affordable - kept_for_names, settings.teacher_budget or _SUMMARY_COUNT_OF_SERVER)
        return settings.teacher_budget or self._scaled(SUMMARY_COUNT)

    def _scaled(self, count: int) -> int:
        """Return how many requests take as long as `count` of them do in English."""
        if self.endpoint or self.settings.is_english:
            return count
        return count // _COST_OF_ANOTHER_LANGUAGE

    def _summarise(self, texts: list[str]) -> list[str]:
        if not texts:
            raise PcctError(
                'The texts are only verdicts, such as "love it", and have no topic. '
                "Check --text-column, or name the categories yourself with pcct label --categories."
            )
        with self.progress.stage("summarise", f"Summarising {len(texts):,} typical texts"):
            return self._write_lines([Request("summary", text) for text in texts], "summaries")

    def _name(self, proposals: list[Proposal], themes: list[FoundTheme]) -> tuple[dict[str, Category], list[Row]]:
        """Return the categories that are kept, by their working names, and the members of their named themes."""
        from pcct_ray.aspects.discovery.proposals import (
            is_new_topic,
            naming_request,
            reserved_names,
            written_categories,
        )

        if not proposals:
            return {}, []
        with self.progress.stage("name", f"Naming {len(proposals)} categories and {len(themes)} themes"):
            requests = [*map(naming_request, proposals), *(theme.request() for theme in themes)]
            affordable = self.endpoint.affordable - self._summary_count() if self.endpoint else len(requests)
            lines = self._write_lines(requests[:affordable], "names")
            lines += [""] * (len(requests) - len(lines))

        reserved = reserved_names(self.given, self.settings)
        kept_lines: dict[str, str] = {}
        for proposal, line in zip(proposals, lines, strict=False):
            if len(kept_lines) < self.config.count and (not self.given or is_new_topic(line, reserved)):
                kept_lines[proposal["category"]] = line
        categories = written_categories(kept_lines, reserved)

        members = []
        for member in named_members(themes, lines[len(proposals) :]):
            if not member["category"]:
                members.append(member)
            elif member["category"] in categories:
                members.append(member | {"category": categories[member["category"]].name})
        return categories, members

    def _write_lines(self, requests: list[Request], folder: str) -> list[str]:
        if not self.endpoint:
            return write_lines(requests, self.settings, self.work / folder)
        with self.recording_server_usage():
            return ask_server(requests, self.endpoint, self.settings)

    def _draw_sample(self, segments: Parts) -> list[str]:
        texts = masked(texts_of(segments), masker(self.config.no_mask))
        sample = draw_pool(texts, _MAX_SAMPLE, examples=[], settings=self.settings)
        if len(sample) < _MIN_SAMPLE:
            size = "only one text, or copies of it" if len(sample) == 1 else f"only {len(sample)} different texts"
            remedy = "Raise --sample" if len(sample) == self.settings.sample else "Give it more"
            raise PcctError(
                f"The sample has {size}, and discovery needs at least {_MIN_SAMPLE}. "
                f"{remedy}, or name the categories yourself with pcct label --categories."
            )
        return sample[: round(_MAX_SAMPLE / cost_per_text(sample))]

    def _write_proposals(self, proposals: dict[Category, Proposal], texts: list[str]) -> None:
        """Write the categories file, and the sample with each text's proposed category."""
        sample_rows = [{"text": text, "category": ""} for text in texts]
        described = []
        for category, proposal in proposals.items():
            share = round(len(proposal["rows"]) / len(texts), 4)
            described.append(
                {
                    "category": category.name,
                    "description": category.description,
                    "examples": proposal["examples"],
                    "share": share,
                }
            )
            for row in proposal["rows"]:
                sample_rows[row]["category"] = category.name
        if len(self.given) + len(proposals) < 2:
            self.progress.warn(f"pcct label needs at least two categories. Add another to {CATEGORIES_FILE}.")
        (self.work / CATEGORIES_FILE).write_text(categories_file(self.given, described))
        write_csv(Sheet(sample_rows), self.work / SAMPLE_FILE)
        self.record.proposals = described
        self.record.counts.sample = len(texts)

    def _write_themes(self, members: list[Row], category_names: list[str], sample_size: int) -> None:
        segments_per_text = max(1, (self.record.counts.segments or 0) / sample_size)
        weighted = [member | {"weight": segments_per_text} for member in members]
        sheet = Sheet(theme_rows(group_into_themes(weighted, category_names)), THEME_COLUMNS)
        write_csv(sheet, self.work / THEMES_FILE)


def _praise_and_complaints(groups: list[Proposal], texts: list[str]) -> pa.Table:
    """Return the sample for themes: the praise and complaints of each category, and the complaints with none."""
    rows = []
    for group in groups:
        for row, sentiment in zip(group["rows"], group["sentiments"], strict=True):
            if sentiment == "negative" or (sentiment == "positive" and group["category"]):
                rows.append({"category": group["category"], "sentiment": sentiment, "text": texts[row], "mixed": False})
    return pa.Table.from_pylist(rows, _THEME_SAMPLE).sort_by(STRATUM_ORDER)
