"""The stage that turns a job's labels into summary/ and the page. It needs neither Ray nor a model.

The statistics libraries take a second or two to import, so `analyse` and the page are imported only where they are
used. A mistake in a command is then reported at once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import chain, islice
from typing import NamedTuple

import pyarrow as pa

from pcct_ray.analysis.columns.kept_columns import check_columns
from pcct_ray.analysis.counted import CountedRecords, counted_records
from pcct_ray.analysis.findings.grave_complaints import SEVERITY_FILE
from pcct_ray.analysis.findings.segment_stats import SegmentStats, all_segment_stats, counted_segment_stats
from pcct_ray.analysis.findings.theme_counts import THEMES
from pcct_ray.analysis.options import FindingsOptions, kept_column
from pcct_ray.analysis.record_batches import first_segments
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.corpus.labels.answers import PersonsAnswers
from pcct_ray.corpus.labels.labelled import Labelled, hash_labelled
from pcct_ray.corpus.records import Corpus, record_table
from pcct_ray.errors import PcctError, quoted
from pcct_ray.pipelines.job import SAMPLED_RECORDS, Job
from pcct_ray.report.page import PAGE
from pcct_ray.report.sheets import Sheet, write_csv
from pcct_ray.report.summary_tables import SUMMARY, overall_accuracy_rows, read_summary, summary_tables
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.record import FindingsRecord
from pcct_ray.runs.storage import Location

_MAX_KEYWORDS_SHOWN = 12
_FLAG_BY_TABLE = {
    "categories": None,
    "groups": "--group-by",
    "trends": "--date-column",
    "drivers": "--rating-column",
    "themes": "--themes",
    "gravest": "--categories, the default teacher and themes",
    "any_category": None,
    "group_trends": "--group-by and --date-column",
    "changes": "--date-column",
    "ratings": "--rating-column",
    "change_drivers": "--date-column and --rating-column",
    "accuracy": None,
}


class _StoredChecks(NamedTuple):
    """The records that a person has checked on the review page, and why any others cannot be used."""

    rows: list[Labelled]
    warnings: list[str]


def labelling_outputs(options: FindingsOptions, *, has_themes: bool, has_severity: bool) -> list[str]:
    """Return what a job that labels puts into its folder, besides any model."""
    outputs = ["labels", "rejected", PAGE, *_table_files(options, has_themes, has_severity).values()]
    if has_themes:
        outputs.append(THEMES)
    if has_severity:
        outputs.append(SEVERITY_FILE)
    return outputs


def check_first_records(corpus: Corpus, options: FindingsOptions, *, is_everything: bool = True) -> None:
    """Stop before Ray starts, if the first records show that the dates or the ratings cannot be read.

    Args:
        corpus: The input.
        options: The columns, and how to read them.
        is_everything: Whether the findings will have no other records than these.
    """
    options.check(corpus.kept.names)
    if not options.date_column and not options.rating_column:
        return
    records = chain.from_iterable(table.records(corpus.kept) for table in corpus.tables)
    first = list(islice(records, SAMPLED_RECORDS + 1))
    usable = [record for record in first if not record.rejection]
    if usable:
        table = record_table(usable, corpus.kept)
        is_whole = is_everything and len(first) <= SAMPLED_RECORDS
        check_columns(lambda: [table], options, corpus.kept.names, whole=is_whole)


def check_all_records(job: Job, segments: Sequence[Parts], options: FindingsOptions) -> None:
    """Stop before any model runs, if the dates or the ratings of these segments' records cannot be read."""
    kept = job.record.kept_columns
    columns = [kept_column(name, kept) for name in options.columns]

    def records() -> Iterator[pa.Table]:
        for parts in segments:
            yield from first_segments(parts.stored(), columns)

    try:
        check_columns(records, options, kept, whole=True)
    except PcctError:
        job.folder.release_if_only_read()  # The remedy may be another column, which makes it another job.
        raise


def write_findings(job: Job, manifest: Manifest, options: FindingsOptions) -> None:
    """Count what a job has labelled, warn about what the counts show, and write summary/ and the page."""
    job.record.keywords = {name: words[:_MAX_KEYWORDS_SHOWN] for name, words in manifest.keywords.items()}
    job.record.agreement = manifest.agreement
    run = job.folder.staged_result()
    with job.progress.timing("report"), counted_records(run, options) as records:
        stats = all_segment_stats(run, options.mask)
        segments_by_category = {name: counts["segments"] for name, counts in stats.categories.items()}
        job.progress.warn_of_rare_categories(segments_by_category, stats.segments)
        for warning in stats.confusions():
            job.progress.warn(warning)
        job.record.counts.no_category = stats.no_category
        job.record.counts.categories = {name: dict(counts) for name, counts in stats.categories.items()}
        job.folder.save()
        if not records.has_every_record:  # run.json describes all of labels/, and the page only what is counted.
            stats = counted_segment_stats(records)
        checks = _stored_checks(job.folder.location, job.record.category_names)
        job.record.findings = _write_summary_and_page(records, stats, job.progress, checks)


def renew_findings(
    run: FinishedRun, options: FindingsOptions, progress: Progress, gold: Sequence[Labelled] = ()
) -> None:
    """Write a finished job's findings again, and remember the options."""
    options.check(run.record.kept_columns)
    writes = [PAGE, *_files_of_run(run, options).values()]
    every_table = list(map(_table_file, _FLAG_BY_TABLE))
    with run.renewing(writes, replaces=every_table), counted_records(run, options) as records:
        checks = _stored_checks(run.folder, run.record.category_names)
        run.record.findings = _write_summary_and_page(records, counted_segment_stats(records), progress, checks, gold)


def renewed_if_asked(run: FinishedRun, given: FindingsOptions, progress: Progress) -> FinishedRun:
    """Return a finished job, with its findings renewed if the options or the checked records have changed."""
    options = next_options(run, given)
    if options != FindingsOptions.of_run(run.record) or has_new_checks(run):
        renew_findings(run, options, progress)
    return run


def has_new_checks(run: FinishedRun) -> bool:
    """Return whether the records checked on the review page have changed since the findings were written."""
    used = run.record.findings.checks if run.record.findings else None
    return hash_labelled(_stored_checks(run.folder, run.record.category_names).rows) != used


def next_options(run: FinishedRun, given: FindingsOptions) -> FindingsOptions:
    """Return the folder's options with those given. --no-mask and --no-drop-duplicates are not remembered."""
    earlier = FindingsOptions.of_run(run.record)
    return replace(earlier, drop_duplicates=earlier.drop_duplicates or None, no_mask=False).updated(given)


def summary_sheets(run: FinishedRun) -> dict[str, Sheet]:
    """Return the tables of summary/, without that of accuracy if nothing has measured it."""
    files = _files_of_run(run, FindingsOptions.of_run(run.record))
    if not (run.record.findings and run.record.findings.accuracy):
        del files["accuracy"]
    return _read_or_work_out(run, files)


def summary_sheet(run: FinishedRun, name: str) -> Sheet:
    """Return one table of summary/, or say how to get it."""
    if name not in _FLAG_BY_TABLE:
        raise PcctError(f"There is no summary {quoted([name])}. Choose among {quoted(_FLAG_BY_TABLE)}.")
    files = _files_of_run(run, FindingsOptions.of_run(run.record))
    if name not in files:
        command = "the job" if name in ("themes", "gravest") else "the job or pcct report"
        raise PcctError(f"{run.folder} has no summary of {name}. Run {command} with {_FLAG_BY_TABLE[name]}.")
    return _read_or_work_out(run, {name: files[name]})[name]


def _stored_checks(output: Location, names: list[str]) -> _StoredChecks:
    """Read the checked records of an output folder. The findings can do without them, so a fault is only a warning."""
    try:
        answers = PersonsAnswers(output, names)
    except (PcctError, OSError) as error:
        return _StoredChecks([], [f"No record that was checked in pcct review is used. {error}"])
    rows = [answer.as_labelled() for answer in answers.checked()]
    outdated = sum(answer.labels is not None for answer in answers.latest("check").values()) - len(rows)
    if outdated:
        return _StoredChecks(
            rows, [f"Records that were checked before a category was added were not used: {outdated:,}."]
        )
    return _StoredChecks(rows, [])


def _files_of_run(run: FinishedRun, options: FindingsOptions) -> dict[str, str]:
    return _table_files(options, run.record.themes is not None, run.record.severity is not None)


def _read_or_work_out(run: FinishedRun, files: dict[str, str]) -> dict[str, Sheet]:
    """Return the tables in these files. Those that the folder lacks are worked out, and not written."""
    sheets = {}
    for name, file in files.items():
        if file in run.record.entries and (run.folder / file).exists():
            sheets[name] = read_summary(run.folder / file)
    if len(sheets) < len(files):
        from pcct_ray.analysis.findings.analyse import analyse

        checks = _stored_checks(run.folder, run.record.category_names)
        with counted_records(run, FindingsOptions.of_run(run.record)) as records:
            sheets = summary_tables(analyse(records, checks=checks.rows)) | sheets
    return {name: sheets[name] for name in files}


def _table_file(name: str) -> str:
    return f"{SUMMARY}/{name}.csv"


def _table_files(options: FindingsOptions, has_themes: bool, has_severity: bool) -> dict[str, str]:
    """Return, by name, the file of each table that these options give."""
    requirements = {
        "categories": True,
        "groups": options.groups,
        "trends": options.date_column,
        "drivers": options.rating_column,
        "themes": has_themes,
        "gravest": has_severity,
        "any_category": True,
        "group_trends": options.groups and options.date_column,
        "changes": options.date_column,
        "ratings": options.rating_column,
        "change_drivers": options.date_column and options.rating_column,
        "accuracy": True,  # It is empty until records are checked, which may happen while a job runs.
    }
    return {name: _table_file(name) for name, is_met in requirements.items() if is_met}


def _write_summary_and_page(
    records: CountedRecords,
    stats: SegmentStats,
    progress: Progress,
    checks: _StoredChecks,
    gold: Sequence[Labelled] = (),
) -> FindingsRecord:
    """Write summary/ and the page into the run's folder, and return what its record should say of them."""
    from pcct_ray.analysis.findings.analyse import analyse
    from pcct_ray.report.labels_page import labels_page

    analysis = analyse(records, gold, checks.rows)
    analysis.caveats.extend(checks.warnings)
    page = labels_page(records, analysis, stats)
    folder = records.run.folder
    (folder / SUMMARY).make_folder()
    for name, sheet in summary_tables(analysis).items():
        write_csv(sheet, folder / _table_file(name))
    (folder / PAGE).write_text(page)

    # These change with the options, so they are kept apart from the job's own warnings.
    warnings = list(map(records.options.mask, analysis.caveats))
    for warning in warnings:
        progress.show_warning(warning)
    return FindingsRecord(
        options=asdict(records.options),
        records=analysis.summary.records,
        copies=records.duplicates.copies,
        replaced=records.duplicates.replaced,
        duplicates=records.duplicates.count,
        gold=analysis.summary.checked_records,
        sentences=[finding.sentence for finding in analysis.findings],
        warnings=warnings,
        checks=hash_labelled(checks.rows),
        accuracy=overall_accuracy_rows(analysis.sample),
    )
