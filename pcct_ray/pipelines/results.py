"""The commands that read a finished job's folder. They need neither Ray nor a model."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.analysis.records import Row
from pcct_ray.corpus.files.sources import ReadOptions
from pcct_ray.corpus.labels.labelled import LabelColumns, Labelled, read_labelled
from pcct_ray.errors import PcctError
from pcct_ray.pipelines.findings import next_options, renew_findings, summary_sheets
from pcct_ray.pipelines.prefer import renew_report
from pcct_ray.report import export as rows
from pcct_ray.report.sheets import FORMATS, Sheet, write_sheet
from pcct_ray.runs.finished import FinishedRun, finished_run
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location


class Export(NamedTuple):
    file: Location
    rows: int


class GoldFile(NamedTuple):
    name: str
    columns: LabelColumns
    options: ReadOptions

    def read(self, run: FinishedRun) -> list[Labelled]:
        return read_labelled(self.name, list(run.record["counts"]["categories"]), self.columns, self.options)


def report(folder: str, options: FindingsOptions, gold: GoldFile | None, progress: Progress) -> FinishedRun:
    """Write the page and summary/ again. Options that are not given stay as `next_options` says. Gold never does."""
    run = finished_run(folder, "label", "prefer predict")
    if run.command == "label":
        checked = gold.read(run) if gold else []
        renew_findings(run, next_options(run, options), progress, checked)
    elif gold or options != FindingsOptions(no_mask=options.no_mask):
        raise PcctError("A report of preferences has no groups, dates or ratings. Leave out --group-by and the like.")
    else:
        renew_report(run, options.no_mask)
    return run


def evaluate(folder: str, gold: GoldFile, progress: Progress) -> dict[str, Any]:
    """Return the job's scores against a gold file, and the number of `texts` that they rest on."""
    from pcct_ray.analysis.evaluation import match_gold, scores  # scikit-learn takes a second to import.

    run = finished_run(folder, "label")
    labelled = gold.read(run)
    pairs = match_gold(run, labelled)
    if missing := len(labelled) - len(pairs):
        progress.warn(f"{missing:,} of {len(labelled):,} gold texts were not in the job's input.")
    return {"texts": len(pairs), **scores(pairs)}


def export(
    folder: str,
    *,
    output: str | None = None,
    format: str | None = None,
    by: str | None = None,
    uncertain: int | None = None,
    random: int | None = None,
    overwrite: bool = False,
) -> Export:
    """Write the results as CSV or xlsx. The arguments are the flags of `pcct export`."""
    run = finished_run(folder, "label", "prefer predict")
    name, found = _export_rows(run, by, uncertain, random)
    target = Location.parse(output) if output else run.folder / f"{name}.{format or 'csv'}"
    ending = PurePosixPath(target.name).suffix.lower()[1:]
    if ending not in FORMATS or format not in (None, ending):
        wanted = f".{format}" if format else ".csv or .xlsx"
        raise PcctError(f"{target.name} does not end in {wanted}. Give --output a file name that does.")
    others = summary_sheets(run) if ending == "xlsx" and name in ("segments", "records") else {}
    return Export(target, write_sheet(Sheet(found), target, ending, overwrite=overwrite, others=others))


def _export_rows(
    run: FinishedRun, by: str | None, uncertain: int | None, random: int | None
) -> tuple[str, Iterator[Row]]:
    """Return the file's default name, and its rows."""
    if run.command != "label":
        if by or uncertain is not None or random is not None:
            raise PcctError("Preferences have one row a pair. Leave out --by, --uncertain and --random.")
        return "preferences", rows.pairs(run)
    if uncertain is not None:
        if uncertain < 1:
            raise PcctError(f"--uncertain cannot be {uncertain}. Give a number of segments, such as 200.")
        return "uncertain", rows.uncertain(run, uncertain)
    if random is not None:
        if random < 1:
            raise PcctError(f"--random cannot be {random}. Give a number of records, such as 300.")
        return "random", rows.random(run, random)
    return ("records", rows.records(run)) if by == "record" else ("segments", rows.segments(run))
