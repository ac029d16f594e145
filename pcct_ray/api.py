"""The Python API."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from pcct_ray.aspects.manifest import Manifest, find_model
from pcct_ray.aspects.model import Model
from pcct_ray.aspects.request import FitRequest
from pcct_ray.aspects.settings import THRESHOLD, Settings, check_precision, check_threshold
from pcct_ray.corpus.categories import parse_categories
from pcct_ray.corpus.columns import require_column
from pcct_ray.corpus.labelled import parse_labelled, read_labelled
from pcct_ray.errors import PcctError
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.progress import Progress

if TYPE_CHECKING:
    from ray.data import Dataset

__all__ = ["Model", "fit", "label", "load"]


def fit(
    dataset: Dataset,
    categories: str | Iterable[str] | Mapping[str, str],
    output: str | os.PathLike[str],
    *,
    text_column: str = "text",
    examples: str | os.PathLike[str] | Iterable[Mapping[str, Any]] = (),
    overwrite: bool = False,
    **settings: Any,
) -> Model:
    """Learn the categories from a Ray Dataset with one segment a row, and save the model in `output`/model.

    `categories` are names, or a mapping from name to description. `examples` is a file, or rows with `text` and
    `categories`. `settings` are those of a configuration file, such as `preset="paper"` or `seed=1`.
    """
    from pcct_ray.engine import job
    from pcct_ray.engine.preflight import check_shared, wake_a_gpu

    parsed = parse_categories(categories)
    known = [category.name for category in parsed]
    if isinstance(examples, str | os.PathLike):
        labelled = read_labelled(os.fspath(examples), known)
    else:
        labelled = parse_labelled(examples, known, "the examples")
    request = FitRequest(parsed, Settings.build(settings), labelled)
    folder = RunFolder(os.fspath(output), {"command": "fit", **request.identity()}, None, overwrite=overwrite)
    request.check_models()
    column = _text_column(dataset, text_column)
    with folder.claimed():
        wake_a_gpu(Progress())
        check_shared(folder.location, request.model_folders())
        job.fit(dataset, column, request, folder, Progress())
        folder.finish()
    return Model(folder.model)


def label(
    dataset: Dataset,
    model: Model | str | os.PathLike[str],
    *,
    text_column: str = "text",
    closed: bool = False,
    threshold: float = THRESHOLD,
    precision: str = "float32",
) -> Dataset:
    """The Dataset, lazily, with `category`, `confidence`, `categories`, `sentiments` and `scores` added to each row."""
    from pcct_ray.engine import job

    check_threshold(threshold)
    check_precision(precision)
    location = model._location if isinstance(model, Model) else find_model(os.fspath(model))
    Manifest.load(location)
    return job.label_dataset(
        dataset, _text_column(dataset, text_column), location, None if closed else threshold, precision
    )


def load(path: str | os.PathLike[str]) -> Model:
    """Open a saved model. This starts no Ray."""
    return Model(path)


def _text_column(dataset: Dataset, wanted: str) -> str:
    if not hasattr(dataset, "map_batches"):
        raise PcctError("The texts must be a Ray Dataset. Make one with ray.data.from_items or ray.data.from_pandas.")
    return require_column(wanted, dataset.columns() or [], "The Dataset", "choose one with text_column")
