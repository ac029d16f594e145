"""The stage that turns a job's labels into summary/ and the page. It needs neither Ray nor a model.

The statistics libraries take a second or two to import, so each function imports what it needs. A mistake in a command
is then reported at once.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import chain, islice

import pyarrow as pa

from pcct_ray.analysis.columns import check_columns
from pcct_ray.analysis.counted import CountedRecords, counted_records
from pcct_ray.analysis.digest import Digest, digest_counted, digest_labels
from pcct_ray.analysis.options import FindingsOptions, kept_column
from pcct_ray.analysis.records import first_segments
from pcct_ray.analysis.themes import THEMES, count_themes
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.corpus.labels.labelled import Labelled
from pcct_ray.corpus.records import Corpus, record_table
from pcct_ray.corpus.text.masking import masker
from pcct_ray.errors import PcctError, quoted
from pcct_ray.pipelines.job import SAMPLED_RECORDS, Job
from pcct_ray.report.page import PAGE
from pcct_ray.report.sheets import Sheet, write_sheet
from pcct_ray.report.summary_files import NEEDED_FLAGS, SUMMARY, read_summary, summary_file, table_names
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.record import FindingsRecord

_MAX_KEYWORDS_SHOWN = 12


def labelling_outputs(options: FindingsOptions, *, has_themes: bool) -> list[str]:
    """Return what a job that labels puts into its folder, besides any model."""
    outputs = ["labels", "rejected", *_findings_files(options, has_themes=has_themes)]
    if has_themes:
        outputs.append(THEMES)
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
    with job.progress.timing("report"), _read_labels(run, options) as (records, digest):
        segments_by_category = {name: tally["segments"] for name, tally in digest.categories.items()}
        job.progress.warn_of_rare_categories(segments_by_category, digest.segments)
        for warning in digest.confusions():
            job.progress.warn(warning)
        job.record.counts.no_category = digest.no_category
        job.record.counts.categories = {name: dict(tally) for name, tally in digest.categories.items()}
        job.folder.save()
        job.record.findings = _write_summary_and_page(records, options, digest, job.progress)


def renew_findings(
    run: FinishedRun, options: FindingsOptions, progress: Progress, gold: Sequence[Labelled] = ()
) -> None:
    """Write a finished job's findings again, and remember the options."""
    options.check(run.record.kept_columns)
    writes = _findings_files(options, has_themes=run.record.themes is not None)
    every_table = list(map(summary_file, NEEDED_FLAGS))
    with run.renewing(writes, replaces=every_table), _read_labels(run, options) as (records, digest):
        run.record.findings = _write_summary_and_page(records, options, digest, progress, gold)


def renewed_if_asked(run: FinishedRun, given: FindingsOptions, progress: Progress) -> FinishedRun:
    """Return a finished job, with its findings renewed if the options ask for others. That needs no new labels."""
    options = next_options(run, given)
    if options != FindingsOptions.of_run(run.record):
        renew_findings(run, options, progress)
    return run


def next_options(run: FinishedRun, given: FindingsOptions) -> FindingsOptions:
    """Return the folder's options with those given. One that lifts a safeguard holds for a single command."""
    earlier = FindingsOptions.of_run(run.record)
    return replace(earlier, drop_duplicates=earlier.drop_duplicates or None, no_mask=False).updated(given)


def summary_sheets(run: FinishedRun) -> dict[str, Sheet]:
    """Return the tables of summary/. Where the folder lacks them, they are worked out and not written."""
    options = FindingsOptions.of_run(run.record)
    names = table_names(options, themes=run.record.themes is not None)
    entries = list(map(summary_file, names))
    if all(entry in run.record.entries and (run.folder / entry).exists() for entry in entries):
        return {name: read_summary(run.folder / summary_file(name)) for name in names}

    from pcct_ray.analysis.parents import roll_up
    from pcct_ray.analysis.summary import summarise
    from pcct_ray.analysis.tables import summary_tables

    with counted_records(run, options) as records:
        themes = count_themes(records, masker(options.no_mask))
        tables = summary_tables(summarise(records, options), roll_up(records, options), themes)
    return {name: Sheet(rows, columns) for name, (columns, rows) in tables.items()}


def summary_sheet(run: FinishedRun, name: str) -> Sheet:
    """Return one table of summary/, or say how to get it."""
    if name not in NEEDED_FLAGS:
        raise PcctError(f"There is no summary {quoted([name])}. Choose among {quoted(NEEDED_FLAGS)}.")
    sheets = summary_sheets(run)
    if name not in sheets:
        command = "the job" if name == "themes" else "the job or pcct report"
        raise PcctError(f"{run.folder} has no summary of {name}. Run {command} with {NEEDED_FLAGS[name]}.")
    return sheets[name]


def _findings_files(options: FindingsOptions, *, has_themes: bool) -> list[str]:
    return [PAGE, *map(summary_file, table_names(options, themes=has_themes))]


@contextmanager
def _read_labels(run: FinishedRun, options: FindingsOptions) -> Iterator[tuple[CountedRecords, Digest]]:
    """Make the two passes over the labels that need nothing of each other, side by side."""
    with ThreadPoolExecutor(1) as thread:
        digest = thread.submit(digest_labels, run, masker(options.no_mask))
        with counted_records(run, options) as records:
            yield records, digest.result()


def _write_summary_and_page(
    records: CountedRecords, options: FindingsOptions, digest: Digest, progress: Progress, gold: Sequence[Labelled] = ()
) -> FindingsRecord:
    """Write summary/ and the page into the run's folder, and return what its record should say of them."""
    from pcct_ray.analysis.findings import headline_findings
    from pcct_ray.analysis.mix import with_mix
    from pcct_ray.analysis.parents import roll_up
    from pcct_ray.analysis.summary import summarise
    from pcct_ray.analysis.tables import summary_tables
    from pcct_ray.analysis.wording import caveats
    from pcct_ray.report.labels_page import labels_page

    folder = records.run.folder
    mask = masker(options.no_mask)
    summary = summarise(records, options, gold)
    findings = [with_mix(finding, records, summary) for finding in headline_findings(summary)]
    hierarchy = roll_up(records, options, gold)
    themes = count_themes(records, mask)
    if not records.has_every_record:
        digest = digest_counted(records, mask)
    page = labels_page(records, summary, findings, digest, hierarchy, themes, mask)
    (folder / SUMMARY).make_folder()
    for name, (columns, rows) in summary_tables(summary, hierarchy, themes).items():
        write_sheet(Sheet(rows, columns), folder / summary_file(name), "csv", overwrite=True, mark=False)
    (folder / PAGE).write_text(page)

    # These change with the options, so they are kept apart from the job's own warnings.
    warnings = list(map(mask, caveats(summary)))
    for warning in warnings:
        progress.show_warning(warning)
    return FindingsRecord(
        options=asdict(options),
        records=summary.records,
        copies=summary.copies,
        replaced=summary.replaced,
        duplicates=summary.duplicates,
        gold=summary.gold.matched if summary.gold else 0,
        sentences=[finding.sentence for finding in findings],
        warnings=warnings,
    )
