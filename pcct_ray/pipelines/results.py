"""The commands that read a finished job's folder. They need neither Ray nor a model."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.analysis.record_batches import Row
from pcct_ray.corpus.labels.labelled import LabelColumns, Labelled, read_labelled
from pcct_ray.errors import PcctError
from pcct_ray.pipelines.categories.findings import next_options, renew_findings, summary_sheets
from pcct_ray.pipelines.config import EvaluateConfig, ExportConfig, GoldConfig, ReportConfig
from pcct_ray.pipelines.preferences.predict import renew_report
from pcct_ray.report import export as export_rows
from pcct_ray.report.sheets import FORMATS, Sheet, write_sheet
from pcct_ray.runs.finished import FinishedRun, open_finished_run
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location


class Evaluation(NamedTuple):
    config: EvaluateConfig
    scores: dict[str, Any]
    """With the number of `texts` that they rest on."""


class Export(NamedTuple):
    config: ExportConfig
    file: Location
    rows: int


def report(config: ReportConfig, progress: Progress) -> FinishedRun:
    """Write the page and summary/ again. Options that are not given stay as `next_options` says. Gold never does."""
    run = open_finished_run(config.folder, "label", "prefer predict")
    if run.command == "label":
        renew_findings(run, next_options(run, config.findings), progress, _read_gold(config, run))
    elif config.gold or config.findings != FindingsOptions(no_mask=config.no_mask):
        raise PcctError("A report of preferences has no groups, dates or ratings. Leave out --group-by and the like.")
    else:
        renew_report(run, config.no_mask)
    return run


def evaluate(config: EvaluateConfig, progress: Progress) -> Evaluation:
    """Score a finished job against a gold file."""
    from pcct_ray.analysis.evaluation import match_gold, score_predictions  # scikit-learn is slow to import.

    run = open_finished_run(config.folder, "label")
    gold = _read_gold(config, run)
    matches = match_gold(run, gold)
    if len(matches) < len(gold):
        progress.warn(f"{len(gold) - len(matches):,} of {len(gold):,} gold texts were not in the job's input.")
    return Evaluation(config, {"texts": len(matches), **score_predictions(matches)})


def export(config: ExportConfig, _progress: Progress) -> Export:
    """Write a finished job's results as CSV or xlsx."""
    run = open_finished_run(config.folder, "label", "prefer predict")
    name, rows = _rows_to_export(run, config)
    target = run.folder / f"{name}.{config.format or 'csv'}"
    if config.output:
        target = Location.parse(config.output)
    ending = PurePosixPath(target.name).suffix.lower().removeprefix(".")
    allowed_endings = [config.format] if config.format else FORMATS
    if ending not in allowed_endings:
        wanted = " or .".join(allowed_endings)
        raise PcctError(f"{target.name} does not end in .{wanted}. Give --output a file name that does.")

    other_sheets = {}
    if ending == "xlsx" and name in ("segments", "records"):
        other_sheets = summary_sheets(run)
    count = write_sheet(Sheet(rows), target, ending, overwrite=config.overwrite, others=other_sheets)
    return Export(config, target, count)


def _read_gold(config: GoldConfig, run: FinishedRun) -> list[Labelled]:
    if config.gold is None:
        return []
    columns = LabelColumns(config.label_column, config.text_column)
    return read_labelled(config.gold, run.record.category_names, columns, config.read_options)


def _rows_to_export(run: FinishedRun, config: ExportConfig) -> tuple[str, Iterator[Row]]:
    """Return the file's default name, and its rows."""
    if run.command != "label":
        if config.by or config.uncertain or config.random:
            raise PcctError("Preferences have one row a pair. Leave out --by, --uncertain and --random.")
        return "preferences", export_rows.pairs(run)
    if config.uncertain:
        return "uncertain", export_rows.uncertain(run, config.uncertain)
    if config.random:
        return "random", export_rows.random(run, config.random)
    if config.by == "record":
        return "records", export_rows.records(run)
    return "segments", export_rows.segments(run)
