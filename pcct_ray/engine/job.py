"""A whole job: read, fit, label, and record what was done."""

from collections import Counter
from functools import partial
from typing import Any

import pyarrow.parquet as pq
import ray.data

from pcct_ray.aspects.manifest import Manifest
from pcct_ray.corpus.records import Corpus
from pcct_ray.corpus.segments import REJECTED
from pcct_ray.engine.budgets import derive_budgets
from pcct_ray.engine.pools import Stage, map_with_model
from pcct_ray.engine.reading import BLOCK_ROWS, Segmented, read_segments
from pcct_ray.engine.resources import Hardware
from pcct_ray.errors import PcctError, quoted
from pcct_ray.progress import Progress
from pcct_ray.request import FitRequest
from pcct_ray.run_folder import RunFolder
from pcct_ray.storage import Location

_ROWS_A_FILE = 100_000


def read(corpus: Corpus, split: bool, progress: Progress) -> Segmented:
    with progress.stage("read", "Reading and splitting" if split else "Reading"):
        found = read_segments(corpus, split=split)
    if not found.segment_count:
        why = quoted(found.rejections)
        raise PcctError(f"None of the {found.records:,} records has usable text ({why}). Check --text-column.")
    if lost := {reason: count for reason, count in found.rejections.items() if reason != "blank"}:
        progress.warn(f"{sum(lost.values()):,} records are left out, as {quoted(lost)}. rejected/ lists them.")
    return found


def settle(request: FitRequest, folder: RunFolder) -> FitRequest:
    """Fix the budgets. They are recorded, so that a job resumed on other hardware does the same work."""
    folder.save(budgets=folder.record["budgets"] or derive_budgets(request.settings, Hardware.current()))
    folder.work.make_folder()
    return request.for_workers(folder.record["budgets"])


def fit(dataset: ray.data.Dataset, column: str, request: FitRequest, folder: RunFolder, progress: Progress) -> None:
    """Leave a model in the folder, unless an interrupted run already has."""
    if "fit" in folder.record["counts"]:
        return
    if ignored := request.settings.ignored():
        progress.warn(f"The {request.settings.preset} preset does not use {quoted(ignored)}.")
    request = settle(request, folder)
    # Imported here, because labelling with a saved model needs no torch on the driver.
    if request.settings.preset == "paper":
        from pcct_ray.engine.fit_paper import fit_paper as method
    else:
        from pcct_ray.engine.fit_default import fit_default as method
    model, counts = method(dataset, column, request, folder.work, progress)
    model.copy_folder(folder.model)
    record(folder, progress, fit=counts)


def label_dataset(
    dataset: ray.data.Dataset, column: str, model: Location, closed: bool, threshold: float, blocks: int | None = None
) -> ray.data.Dataset:
    build = partial(_labeller, model, column, closed, threshold)
    return map_with_model(dataset, build, batch_size=BLOCK_ROWS, blocks=blocks)


def label(
    found: Segmented, model: Location, closed: bool, threshold: float, folder: RunFolder, progress: Progress
) -> None:
    labels = folder.location / "labels"
    with progress.stage("label", f"Labelling {found.segment_count:,} segments"):
        blocks = -(-found.segment_count // BLOCK_ROWS)
        _write(label_dataset(found.segments, "text", model, closed, threshold, blocks), labels)
        tally = _tally(labels, Manifest.load(model).names)
    if tally["labelled"] != found.segment_count:
        raise RuntimeError(f"{found.segment_count} segments were read, but {tally['labelled']} were written")
    progress.warn_if_empty(
        {name: counts["segments"] for name, counts in tally["categories"].items()}, tally["labelled"]
    )
    record(folder, progress, **tally)


def write_rejected(found: Segmented, folder: RunFolder, progress: Progress) -> None:
    rejected = folder.location / "rejected"
    if found.rejections:
        _write(found.rejected, rejected)
    else:
        rejected.make_folder()
        pq.write_table(REJECTED.empty_table(), (rejected / "empty.parquet").path, filesystem=rejected.filesystem)
    record(folder, progress, records=found.records, segments=found.segment_count, rejected=found.rejections)


def record(folder: RunFolder, progress: Progress, **counts: Any) -> None:
    folder.save(
        counts=folder.record["counts"] | counts,
        seconds=folder.record["seconds"] | progress.seconds,
        warnings=list(dict.fromkeys(folder.record["warnings"] + progress.warnings)),
    )


def _labeller(model: Location, column: str, closed: bool, threshold: float) -> Stage:
    from pcct_ray.aspects.model import Labeller

    return Labeller(model, column, closed, threshold)


def _write(dataset: ray.data.Dataset, target: Location) -> None:
    target.remove()  # An interrupted run may have left parts.
    dataset.write_parquet(target.path, filesystem=target.filesystem, min_rows_per_file=_ROWS_A_FILE)


def _tally(labels: Location, names: list[str]) -> dict[str, Any]:
    """Count what was written, reading it back a batch at a time."""
    by_name = {name: Counter(segments=0) for name in names}
    total = none = 0
    for part in labels.files():
        file = pq.ParquetFile(part.path, filesystem=part.filesystem)
        for batch in file.iter_batches(columns=["categories", "sentiments"]):
            total += len(batch)
            for categories, sentiments in zip(*batch.to_pydict().values(), strict=True):
                none += not categories
                for position, name in enumerate(categories):
                    by_name[name].update(["segments", *(sentiments or [])[position : position + 1]])
    return {
        "labelled": total,
        "no_category": none,
        "categories": {name: dict(counts) for name, counts in by_name.items()},
    }
