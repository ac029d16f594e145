"""`pcct label --append`: label the records that are new, and renew the findings.

The job works as any other that replaces a finished one. The earlier results stay as they are until work/ holds a copy
of them beside the new labels, so an interruption loses nothing.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from pcct_ray.analysis.themes import THEMES
from pcct_ray.aspects.manifest import Manifest, saved_model
from pcct_ray.corpus.cells import find_column
from pcct_ray.corpus.records import Corpus
from pcct_ray.errors import PcctError, quoted
from pcct_ray.models.folders import model_fingerprint
from pcct_ray.models.hub import check_models
from pcct_ray.pipelines import findings
from pcct_ray.pipelines.changed_files import new_rows
from pcct_ray.pipelines.config import LabelConfig
from pcct_ray.pipelines.inputs import new_files, remembered_model
from pcct_ray.pipelines.job import for_workers, open_input, running
from pcct_ray.pipelines.themes import renewed_theme_settings
from pcct_ray.runs.finished import FinishedRun, finished_run
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.joining import copy_earlier_parts, next_group
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.publishing import finish_publishing
from pcct_ray.runs.record import read_record
from pcct_ray.runs.storage import Location

_LABELLING = ("no_split", "closed", "threshold", "precision")


def finished_job(output: str) -> FinishedRun | None:
    """Return the job to add to. Where none has finished, --append runs the first one."""
    folder = Location.parse(output)
    if not folder.is_folder():
        return None
    finish_publishing(folder)
    record = read_record(folder)
    return finished_run(output, "label") if record and record["status"] == "complete" else None


def model_of(earlier: FinishedRun, given: str | None) -> Location:
    """Return the model that made the earlier labels: the folder's own, or the saved one that it was given."""
    own = earlier.folder / "model"
    wanted = earlier.record["settings"].get("model")
    if not wanted and not given:
        return saved_model(str(own))
    name = given or earlier.record.get("model_folder")
    if not name or not (given or Location.parse(name).exists()):
        raise PcctError(f"{earlier.folder} was labelled with a saved model. Name the same one with --model.")
    model = saved_model(name)
    if model_fingerprint(model) != (wanted or model_fingerprint(own)):
        raise PcctError(f"{model} is not the model that labelled {earlier.folder}. Name that one with --model.")
    return model


def append(
    config: LabelConfig, earlier: FinishedRun, model: Location, learning: Mapping[str, Any], progress: Progress
) -> FinishedRun:
    """Add the new records among the inputs to a finished job.

    Args:
        config: The command. What it leaves out is taken from the earlier job.
        earlier: That job.
        model: Its model.
        learning: How the command would learn a model, if it names categories.
        progress: Where the stages and warnings go.
    """
    settings = earlier.record["settings"]
    _check_same_job(config, earlier, learning)
    options = findings.next_options(earlier, config.findings)
    options.check(settings["keep"])
    new = new_files(_open_as_before(config, settings), earlier, in_memory=config.copy_inputs)
    if new.copies:
        progress.tell(f"The folder already holds the content of {quoted(new.copies, 5)}, under another name.")
    rows = new_rows(_with_earlier_types(new.corpus, earlier), earlier, has_ids=bool(options.id_column))
    corpus = rows.corpus
    if not corpus.tables:
        return findings.with_options(replace(earlier, reused=True), config.findings, progress)
    for name, is_known in rows.known.items():
        progress.tell(f"{np.count_nonzero(~is_known):,} of the {len(is_known):,} rows of {quoted([name])} are new.")
    findings.check_first_records(corpus, options, is_everything=False)
    theming = renewed_theme_settings(config, earlier.record, model)
    if theming:
        check_models([(theming.embedders[0], "encoder")], progress)
    folder = RunFolder(
        config.output,
        settings,
        new.fingerprint,
        overwrite=True,
        writes=[
            "labels",
            "rejected",
            *findings.findings_files(options, themes=bool(theming)),
            *[THEMES] * bool(theming),
        ],
        reads=[table.source.location for table in corpus.tables],
        appends_to=earlier.record,
    )

    with running(config, folder, progress):
        from pcct_ray.engine import job, themes

        manifest = Manifest.load(model)
        segments = job.read_segments(
            for_workers(corpus, config, folder),
            [model],
            folder,
            progress,
            split=not settings["no_split"],
            heavy=manifest.network == "prompt",
            first_group=next_group(earlier),
            streamed=not rows.known,
            known=rows.known,
        )
        if segments.names:  # A file may have grown by blank rows alone.
            findings.check_all_records([earlier.parts("labels"), segments], options, folder)
            threshold = None if settings["closed"] else settings["threshold"]
            job.label(segments, model, threshold, settings.get("precision", "auto"), folder, progress)
        _join(earlier, folder, progress)
        folder.save(inputs=new.inputs, model_folder=remembered_model(model if settings.get("model") else None))
        if theming:
            themes.find_themes(model, theming, options, folder, progress)
        findings.conclude(folder, manifest, options, progress)
    return folder.result()


def _check_same_job(config: LabelConfig, earlier: FinishedRun, learning: Mapping[str, Any]) -> None:
    """Labels that were made in two ways would show a change over time that is none."""
    settings = earlier.record["settings"]
    given = {name: value for name, value in learning.items() if name in config.flags - {"categories"}}
    for name in _LABELLING:
        if name in config.flags or getattr(config, name) != getattr(LabelConfig, name):
            given[name] = getattr(config, name)
    differing = [f"--{name.replace('_', '-')}" for name, value in given.items() if settings.get(name, value) != value]
    if any(find_column(column, settings["keep"]) is None for column in config.keep):
        differing.append("--keep")
    if differing:
        raise PcctError(
            f"--append labels as the job in {earlier.folder} did, and that had another {differing[0]}. "
            "Leave it out, or label everything again with --overwrite."
        )


def _open_as_before(config: LabelConfig, settings: Mapping[str, Any]) -> Corpus:
    """The text is not guessed again, because a small new file could give another guess."""
    earlier_text = settings["text_columns"][0] if len(settings["text_columns"]) == 1 else None
    reading: dict[str, Any] = {
        "text_column": config.text_column or earlier_text,
        "encoding": config.encoding or settings.get("encoding"),
    }
    if not config.header_row and not config.no_header:
        reading |= {"header_row": settings.get("header_row"), "no_header": settings.get("no_header", False)}
    return open_input(replace(config, **reading), settings["keep"])


def _with_earlier_types(corpus: Corpus, earlier: FinishedRun) -> Corpus:
    """Return the corpus with each kept column in the type that labels/ has for it."""
    if not corpus.tables:
        return corpus
    schema = earlier.parts("labels").schema()
    fields = []
    for field in corpus.kept:
        wanted = schema.field(f"input_{field.name}").type
        if wanted not in (field.type, pa.string()):
            raise PcctError(
                f"{earlier.folder} keeps {quoted([field.name])} as {wanted}, and the new files do not have it so. "
                "Save them as Parquet with that type, or label everything again with --overwrite."
            )
        fields.append(field.with_type(wanted))
    return replace(corpus, kept=pa.schema(fields))


def _join(earlier: FinishedRun, folder: RunFolder, progress: Progress) -> None:
    """Make work/ and its record hold the earlier results as well as the new."""
    for name in ("labels", "rejected"):
        copy_earlier_parts(earlier.parts(name), folder.work / name)
    before, added = earlier.record["counts"], folder.record["counts"]
    totals = {name: before[name] + added[name] for name in ("records", "segments")}
    rejected = Counter(before["rejected"]) + Counter(added["rejected"])
    folder.save(budgets=earlier.record["budgets"])
    folder.note(progress, **before | totals | {"labelled": totals["segments"], "rejected": dict(rejected)})
