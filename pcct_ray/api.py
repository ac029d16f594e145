"""The Python API. Each function turns its arguments into a configuration and calls a pipeline."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pydantic.dataclasses import dataclass

from pcct_ray import engine
from pcct_ray.aspects.labels import chosen_extras, with_labels
from pcct_ray.aspects.manifest import saved_model
from pcct_ray.aspects.settings import THRESHOLD, DecisionRule
from pcct_ray.corpus.cells import require_column
from pcct_ray.corpus.readers import frames
from pcct_ray.model import Model
from pcct_ray.notebook import Results, to_frame
from pcct_ray.pipelines.categories import label as label_jobs
from pcct_ray.pipelines.categories.discover import DiscoverJob
from pcct_ray.pipelines.categories.fit import FitDatasetJob, FitJob
from pcct_ray.pipelines.categories.stages import label_dataset, label_texts
from pcct_ray.pipelines.config import DiscoverConfig, FitConfig, LabelConfig, PredictConfig, TrainConfig
from pcct_ray.pipelines.preferences.predict import PredictJob
from pcct_ray.pipelines.preferences.train import TrainJob
from pcct_ray.runs.finished import open_finished_run
from pcct_ray.runs.progress import Progress
from pcct_ray.validation import STRICT, Boolean, Precision, Text, validated

PathName = str | os.PathLike[str]
Categories = str | Iterable[str] | Mapping[str, str]


def run(inputs: Any, categories: Categories | None = None, *, output: PathName, **flags: Any) -> Results:
    """Do all that `pcct label` does: split records into sentences, learn, label and write the report.

    Args:
        inputs: A path, glob or URI, or a list of them. Or the texts themselves, as a DataFrame, a Series, an Arrow
            table, a Ray Dataset or a list of strings.
        categories: The names, or a mapping from name to description. Leave it out with a saved `model`.
        output: The folder for the results. Calling again with the same arguments resumes, or returns them.
        **flags: Any flag or setting of `pcct label`, with `_` for `-`, such as `text_column="body"`, `keep=["id"]`
            or `no_split=True`. `model` may be a `Model`, and `examples` may be a DataFrame or a list of rows.
    """
    with _job_flags(inputs, categories=categories, output=output, **flags) as given:
        return Results(label_jobs.label(LabelConfig.from_flags(given), Progress()))


def discover(inputs: Any, *, output: PathName, **flags: Any) -> Results:
    """Do all that `pcct discover` does: propose categories from the texts alone. `.categories()` then lists them.

    Args:
        inputs: As for `run`.
        output: The folder for the results. Its `categories.txt` suits the `categories_file` of `run`.
        **flags: Any flag or setting of that command, with `_` for `-`, such as `count=20`. With `categories`, only
            what those miss is proposed.
    """
    with _job_flags(inputs, output=output, **flags) as given:
        return Results(DiscoverJob.run(DiscoverConfig.from_flags(given), Progress()))


def prefer(inputs: Any, *, output: PathName, train: bool = False, **flags: Any) -> Results:
    """Do all that `pcct prefer predict` does: find which of two things each writer prefers.

    Args:
        inputs: As for `run`. It needs the columns `a` and `b` beside its text, unless `entities` is given.
        output: The folder for the results.
        train: Learn from the input's `label` column instead, as `pcct prefer train` does. Give the same folder as
            `model` to use what was learned.
        **flags: Any flag or setting of that command, with `_` for `-`. `entities` and `synonyms` may be a list of
            names, or a mapping from each name to its synonyms. `aspects` may be a `Model`.
    """
    with _job_flags(inputs, output=output, **flags) as given:
        if train:
            return Results(TrainJob.run(TrainConfig.from_flags(given), Progress()))
        return Results(PredictJob.run(PredictConfig.from_flags(given), Progress()))


def results(path: PathName) -> Results:
    """Open the output folder of a finished job. This needs neither Ray nor a model.

    Args:
        path: The folder, or its URI.
    """
    return Results(open_finished_run(os.fspath(path)))


def fit(
    dataset: Any,
    categories: Categories,
    output: PathName,
    *,
    text_column: str = "text",
    examples: PathName | Iterable[Mapping[str, Any]] | pd.DataFrame = (),
    overwrite: bool = False,
    **settings: Any,
) -> Model:
    """Learn the categories from texts that are one segment each, and return the model.

    Args:
        dataset: A Ray Dataset, a DataFrame, a Series, an Arrow table or a list of strings.
        categories: The names, or a mapping from name to description.
        output: The model is saved in this folder's `model`.
        text_column: The column that holds the texts, where there are columns.
        examples: Labels to obey: a file, a DataFrame or a list of rows, with `text` and `categories`.
        overwrite: Whether to replace an earlier job's results in `output`.
        **settings: Any setting of a configuration file, such as `preset="paper"` or `seed=1`.
    """
    flags = settings | {"categories": categories, "output": output, "examples": examples, "overwrite": bool(overwrite)}
    if frames.is_dataset(dataset):
        config = FitConfig.from_flags(_as_config_values(flags))
        FitDatasetJob(config, Progress(), dataset, _dataset_column(dataset, text_column)).execute()
    else:
        texts = pd.Series(frames.texts_of(dataset, text_column), dtype=object)
        with _job_flags(texts, **{"no_split": True, **flags}) as given:
            FitJob.run(FitConfig.from_flags(given), Progress())
    return Model(output)


def label(
    dataset: Any,
    model: Model | PathName,
    *,
    text_column: str = "text",
    closed: bool = False,
    threshold: float = THRESHOLD,
    precision: str = "float32",
    sentiment: bool = False,
    evidence: bool = False,
) -> Any:
    """Add `category`, `confidence`, `categories`, `sentiments` and `scores` to each row, read as one segment.

    Args:
        dataset: A Ray Dataset, a DataFrame, a Series, an Arrow table or a list of strings. It is not changed.
        model: A `Model`, or its folder.
        text_column: The column that holds the texts, where there are columns.
        closed: Whether every text gets exactly one category.
        threshold: The score from which a category applies.
        precision: `float32`, `bf16`, `int8`, or `auto` for the fastest that the hardware allows.
        sentiment: Whether to add the column `sentiment` too, which is the whole text's.
        evidence: Whether to add the column `evidence` too: the `start` and `end` of the words that carry each category.

    Returns:
        A lazy Dataset for a Dataset, an Arrow table for an Arrow table, and otherwise a DataFrame with the input's
        index. A column of yours that has one of the new names becomes `input_NAME`.
    """
    given = {"model": model, "closed": bool(closed), "threshold": threshold, "precision": precision}
    options = validated(_LabelOptions, _as_config_values(given | {"sentiment": sentiment, "evidence": evidence}))
    folder = saved_model(options.model)
    extras = chosen_extras(sentiment=options.sentiment, evidence=options.evidence)
    if frames.is_dataset(dataset):
        return label_dataset(dataset, _dataset_column(dataset, text_column), folder, options, options.precision, extras)

    texts = frames.texts_of(dataset, text_column)
    progress = Progress()
    with progress.capturing(), engine.ray_session(None, progress):
        labels = label_texts(texts, folder, options, options.precision, extras)
    if isinstance(dataset, pa.Table):
        return with_labels(dataset, labels)
    return _with_label_columns(_as_frame(dataset, texts), labels)


def load(path: PathName) -> Model:
    """Open a saved model of categories. This starts no Ray.

    Args:
        path: The model's folder, or the output folder of the job that fitted it. It may be a URI.
    """
    return Model(path)


@dataclass(frozen=True, kw_only=True, config=STRICT)
class _LabelOptions(DecisionRule):
    model: Text
    precision: Precision
    sentiment: Boolean
    evidence: Boolean


def _as_frame(dataset: Any, texts: list[str | None]) -> pd.DataFrame:
    """Return what the user gave as a DataFrame, with its index and its own columns if it has any."""
    if isinstance(dataset, pd.Series):
        return dataset.to_frame(dataset.name or "text")
    frame = frames.as_dataframe(dataset)
    if frame is None:
        return pd.DataFrame({"text": texts})
    return frame


def _with_label_columns(frame: pd.DataFrame, labels: pa.Table) -> pd.DataFrame:
    frame = frame.rename(columns={name: f"input_{name}" for name in labels.column_names})
    added = to_frame([labels])
    return frame.assign(**{name: added[name].array for name in labels.column_names})


@contextmanager
def _job_flags(inputs: Any, /, **flags: Any) -> Iterator[dict[str, Any]]:
    """Yield the flags that the command line would give, with what is in memory put into temporary files."""
    with ExitStack() as stack:
        paths = frames.paths_in(inputs)
        flags["inputs"] = paths or [stack.enter_context(frames.as_file(inputs))]
        flags["copy_inputs"] = paths is None
        for name in ("entities", "synonyms"):
            if not isinstance(flags.get(name), str | os.PathLike | None):
                flags[name] = stack.enter_context(_names_file(name, flags[name]))
        yield _as_config_values(flags)


@contextmanager
def _names_file(kind: str, names: Iterable[str] | Mapping[str, Iterable[str]]) -> Iterator[Path]:
    """Yield a temporary JSON file of these names, each with any synonyms that it has."""
    synonyms = dict(names) if isinstance(names, Mapping) else dict.fromkeys(names)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, f"{kind}.json")
        file.write_text(json.dumps(synonyms, default=list), encoding="utf-8")
        yield file


def _as_config_values(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the flags with Python's richer values in the forms that a configuration takes."""
    values = dict(flags)
    for name, value in flags.items():
        if isinstance(value, Model):
            values[name] = value._name
    categories = values.get("categories")
    if isinstance(categories, Mapping):
        values["categories"] = dict(categories)
    elif isinstance(categories, Iterable) and not isinstance(categories, str):
        values["categories"] = list(categories)
    if not isinstance(values.get("examples"), str | os.PathLike | None):
        values["examples"] = frames.rows_of(values["examples"]) or None
    return values


def _dataset_column(dataset: Any, wanted: str) -> str:
    return require_column(wanted, dataset.columns() or [], "The Dataset", "choose one with text_column")
