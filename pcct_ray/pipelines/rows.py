"""Labelling a program's own rows with a saved model, with no output folder."""

from typing import Any

import pyarrow as pa
from pydantic.dataclasses import dataclass

from pcct_ray.aspects.manifest import saved_model
from pcct_ray.aspects.settings import Decision
from pcct_ray.engine.session import ray_session
from pcct_ray.runs.progress import Progress
from pcct_ray.validation import STRICT, Flag, Precision, Text


@dataclass(frozen=True, kw_only=True, config=STRICT)
class RowsConfig(Decision):
    model: Text
    precision: Precision
    sentiment: Flag

    @property
    def extras(self) -> list[str]:
        return ["sentiment"] if self.sentiment else []


def label_dataset(config: RowsConfig, dataset: Any, column: str) -> Any:
    """Return the Ray Dataset, lazily, with the output columns added."""
    from pcct_ray.engine import job

    return job.label_dataset(dataset, column, saved_model(config.model), config.cutoff, config.precision, config.extras)


def label_texts(config: RowsConfig, texts: list[str | None], progress: Progress) -> pa.Table:
    """Return the output columns, with a row for each text in order."""
    model = saved_model(config.model)
    with progress.watching(), ray_session(None, progress):
        from pcct_ray.engine import job

        return job.label_texts(texts, model, config.cutoff, config.precision, config.extras)
