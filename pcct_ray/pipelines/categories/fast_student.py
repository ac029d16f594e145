"""Choosing which student labels a job's corpus, and the stages that train a fast one."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pcct_ray import engine
from pcct_ray.aspects.manifest import FAST_STUDENT, Manifest
from pcct_ray.aspects.scores import record_lengths
from pcct_ray.aspects.settings import DecisionRule
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.corpus.text.cleaning import chunk_text
from pcct_ray.errors import PcctError, quoted
from pcct_ray.models.folders import model_fingerprint
from pcct_ray.models.settings import Schedule
from pcct_ray.pipelines.categories.stages import model_gib
from pcct_ray.pipelines.job import Job
from pcct_ray.runs.parts import RESTORE_ADVICE, Parts, is_whole
from pcct_ray.runs.record import Fidelity, RunRecord, StudentRecord
from pcct_ray.runs.storage import Location

SAMPLE_SIZE = 24_000
_HELD_OUT_SHARE = 0.1
_MAX_SAMPLED_PARTS = 64
_MAX_SAMPLED_LENGTH = 2000
_MAX_PIECE_LENGTH = 250
_TEXTS_PER_PART = 1000
_EPOCHS = 3
_MIN_STEPS = 800
_BATCH_SIZE = 128
_LEARNING_RATE = 3e-3
_TRAINING_COST = 15_000
"""One CPU labels this many segments with the full student in the time that the fast one trains."""
_MIN_TEXTS_PER_CATEGORY = 100
_MAX_CATEGORIES = 100
"""With more, the sample would have too few texts of some."""
_MIN_F1 = 0.9
_MIN_SENTIMENT_AGREEMENT = 0.85


def student_outputs(choice: str) -> list[str]:
    """Return what this value of --student may put into the folder."""
    return [] if choice == "full" else [FAST_STUDENT]


def choose_student(
    job: Job, segments: Parts, model: Location, choice: str, rule: DecisionRule, precision: str, seed: int
) -> Location | None:
    """Return the fast student that is to label the segments, or None if the full one is. A resumed run keeps to that.

    Args:
        job: Its record says what was chosen.
        segments: What it will label.
        model: The full student.
        choice: The value of --student.
        rule: How scores become labels.
        precision: The full student's.
        seed: Decides the sample and the training.
    """
    if job.record.student is None:
        record = None
        if choice == "fast":
            record = _take_over(job, model, rule) or _train(job, segments, model, rule, precision, seed, insists=True)
        elif choice == "auto" and _repays_training(job, segments, model):
            record = _train(job, segments, model, rule, precision, seed, insists=False)
        job.record.student = record or StudentRecord(name="full")
        job.folder.save()

    record = job.record.student
    if record.name == "full":
        return None
    assert record.fidelity is not None
    job.progress.tell(f"The fast student labels. {_describe(record.fidelity)}")
    if record.fault:
        job.progress.warn(
            f"The full student would be more accurate, since {record.fault}. Use --student full for that."
        )
    return job.work / FAST_STUDENT


def kept_fast_student(folder: Location, record: RunRecord) -> Location | None:
    """Return the fast student that labelled a finished job, if one did."""
    if record.student_name == "full":
        return None
    file = folder / FAST_STUDENT
    if not _holds_one(folder):
        raise PcctError(f"{file}, which labelled this folder, is missing or damaged. {RESTORE_ADVICE}")
    return file


def _holds_one(folder: Location) -> bool:
    file = folder / FAST_STUDENT
    return file.exists() and is_whole(file)


def _repays_training(job: Job, segments: Parts, model: Location) -> bool:
    """Return whether labelling would take twice as long as training. A GPU labels as fast as its texts are prepared."""
    hardware = engine.Hardware.current()
    manifest = Manifest.load(model)
    if hardware.gpus or manifest.is_paper or len(manifest.categories) > _MAX_CATEGORIES:
        return False
    count = job.record.counts.segments
    if count is None:  # They are split only as they are read.
        names = _evenly_spaced(segments.names, 3)
        count = len(segments.names) * sum(len(segments.read(name, ["text"])) for name in names) // len(names)
    return count >= 2 * (SAMPLE_SIZE + _TRAINING_COST * hardware.cpus)


def _take_over(job: Job, model: Location, rule: DecisionRule) -> StudentRecord | None:
    """Copy the fast student that lies beside a saved model, if it was trained from that model for the same task."""
    earlier = RunRecord.read(model.parent)
    if not (earlier and earlier.is_complete and earlier.student and earlier.student_name == "fast"):
        return None
    is_same = earlier.student.model == model_fingerprint(model) and earlier.settings["closed"] == rule.closed
    if not is_same or not _holds_one(model.parent):
        return None
    (model.parent / FAST_STUDENT).copy_file(job.work / FAST_STUDENT)
    job.progress.tell(f"The fast student is that of {model.parent}, on whose texts it was measured.")
    return earlier.student


def _train(
    job: Job, segments: Parts, model: Location, rule: DecisionRule, precision: str, seed: int, *, insists: bool
) -> StudentRecord:
    """Train a fast student. Unless the user `insists`, give it up for the full one at its first fault."""
    # These are imported here, because labelling with the full student needs no torch on the driver.
    from pcct_ray.aspects.student.augmentation import fast_training_rows
    from pcct_ray.aspects.student.fast_distillation import FIDELITY_FILE, FastDistillation, SampleLabeller

    work = job.work / "fast"
    manifest = Manifest.load(model)
    with job.progress.stage("fast_sample", f"The full student labels a sample (at most {SAMPLE_SIZE:,} sentences)"):
        held_out, sample = _draw_samples(segments, seed)
        load = partial(SampleLabeller, model, precision)
        labelled = SoftLabels.from_table(engine.map_table(sample, work, load, _TEXTS_PER_PART, model_gib(model)))
    record = StudentRecord(name="fast", model=model_fingerprint(model), learned=len(labelled))
    record.fault = _rarity_fault(labelled, manifest.columns, rule)

    if insists or not record.fault:
        rows = fast_training_rows(labelled, manifest, seed)
        steps = max(_MIN_STEPS, math.ceil(_EPOCHS * len(rows) / _BATCH_SIZE))
        schedule = Schedule(steps=steps, batch_size=_BATCH_SIZE, learning_rate=_LEARNING_RATE, seed=seed)
        build = partial(FastDistillation, model, precision, rows, held_out, rule.cutoff)
        with job.progress.stage("fast_train", f"Training the fast student ({steps:,} steps)"):
            trained, _ = engine.train(build, schedule, 1, work, "fast")
        record.fidelity = Fidelity(**(trained / FIDELITY_FILE).read_json())
        record.fault = record.fault or _fidelity_fault(record.fidelity)
        if insists or not record.fault:
            (trained / FAST_STUDENT).copy_file(job.work / FAST_STUDENT)
            return record
    job.progress.tell(f"The full student labels, since {record.fault}. --student fast overrules this.")
    record.name = "full"
    return record


def _draw_samples(segments: Parts, seed: int) -> tuple[pa.Table, pa.Table]:
    """Return random segments to hold out, and the distinct pieces of others, from parts spread over the corpus.

    The former are as the job will meet them: whole, with their repeats, and with the length of their records.
    """
    names = _evenly_spaced(segments.names, _MAX_SAMPLED_PARTS)
    per_part = math.ceil(2 * SAMPLE_SIZE / len(names))  # Twice what is needed, since some will be repeats.

    def sample_part(name: str) -> pa.Table:
        part = segments.read(name, ["segment", "text"])
        texts = pc.utf8_slice_codeunits(part["text"], 0, _MAX_SAMPLED_LENGTH)
        rows = np.random.default_rng(seed).permutation(len(part))[:per_part]
        return pa.table({"text": texts, "record_length": record_lengths(part)}).take(rows)

    drawn = pa.concat_tables(engine.run_tasks(sample_part, names))
    drawn = drawn.take(np.random.default_rng(seed).permutation(len(drawn)))
    held_out_count = math.ceil(_HELD_OUT_SHARE * min(len(drawn), SAMPLE_SIZE))
    others = drawn[held_out_count:] or drawn  # A corpus may have a single segment.
    pieces: dict[str, None] = {}
    for text in others["text"].to_pylist():
        pieces |= dict.fromkeys(chunk_text(text, _MAX_PIECE_LENGTH) or [text])
        if len(pieces) >= SAMPLE_SIZE:
            break
    return drawn.take(np.arange(held_out_count)), pa.table({"text": list(pieces)[:SAMPLE_SIZE]})


def _evenly_spaced(names: list[str], count: int) -> list[str]:
    positions = np.unique((np.arange(count) + 0.5) * len(names) // count)
    return [names[int(position)] for position in positions]


def _rarity_fault(labelled: SoftLabels, names: list[str], rule: DecisionRule) -> str | None:
    """Name the categories that the sample has too few texts of. Too few are held out to show their undercount."""
    if rule.closed:
        counts = np.bincount(labelled.best.argmax(1), minlength=len(names))
    else:
        counts = (labelled.applies >= rule.threshold).sum(0)
    is_rare = counts < _MIN_TEXTS_PER_CATEGORY
    if not is_rare.any():
        return None
    return f"the sample has too few texts of {quoted(np.array(names)[is_rare].tolist(), 5)} for a fast one to learn"


def _fidelity_fault(fidelity: Fidelity) -> str | None:
    """Say how the fast student falls short of the full one on the held-out texts, if it does."""
    if fidelity.f1 is not None and fidelity.f1 < _MIN_F1:
        return f"the fast one's categories agree with it at an F1 of only {fidelity.f1:.0%}"
    if fidelity.sentiment is not None and fidelity.sentiment < _MIN_SENTIMENT_AGREEMENT:
        return f"only {fidelity.sentiment:.0%} of the fast one's sentiments agree with it"
    if fidelity.miscounted:
        return f"the fast one miscounts the complaints about {quoted(fidelity.miscounted)}"
    return None


def _describe(fidelity: Fidelity) -> str:
    if fidelity.f1 is None or fidelity.sentiment is None:
        return "Too few held-out texts have a category to compare it with the full one."
    return (
        f"On {fidelity.texts:,} held-out texts it agrees with the full one at an F1 of {fidelity.f1:.0%}, "
        f"and on {fidelity.sentiment:.0%} of the sentiments."
    )
