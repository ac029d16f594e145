"""Keeping a model's answers in a folder, so that no later run computes them again."""

import hashlib
import json
import uuid
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from pcct_ray.models.folders import pretrained_fingerprints
from pcct_ray.models.hub import REVISIONS
from pcct_ray.runs.parts import Parts, write_part
from pcct_ray.runs.storage import Location

ModelFunction = Callable[[Sequence[Any]], Sequence[np.ndarray] | np.ndarray | Sequence[str]]


class CachedModel:
    """Gives a vector or a text for each input, and loads its model only when an input is new.

    Every call with new inputs adds a file of its own, so any number of workers and jobs can share the folder.

    Args:
        load: Returns the model, as a function from inputs to their answers. An input is anything that JSON can hold.
        name: The model's hub name or folder.
        role: What the model is asked, and in which precision. Answers are kept apart by it.
        cache: The folder. Without one, answers last as long as this object.
    """

    def __init__(self, load: Callable[[], ModelFunction], name: str, role: str, cache: str | None) -> None:
        self._load = load
        self._answers: dict[bytes, Any] = {}
        self._folder: Location | None = None
        if cache:
            version: list = pretrained_fingerprints([name]) or [name, REVISIONS.get(name)]
            self._folder = Location.parse(cache) / f"{role}-{digest(version).hex()}"
            self._folder.make_folder()
            file_names = Parts.found_in(self._folder).undamaged_names()
            for table in Parts(self._folder, file_names).tables():
                self._answers.update(zip(table["key"].to_pylist(), table["answer"].to_numpy(), strict=True))

    @cached_property
    def model(self) -> ModelFunction:
        return self._load()

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        keys = [digest(item) for item in inputs]
        missing = {key: item for key, item in zip(keys, inputs, strict=True) if key not in self._answers}
        if missing:
            answers = list(map(_as_stored, self.model(list(missing.values()))))
            self._answers.update(zip(missing, answers, strict=True))
            if self._folder:
                table = pa.table({"key": list(missing), "answer": answers})
                write_part(self._folder / f"{uuid.uuid4().hex}.parquet", table)
        return [self._answers[key] for key in keys]


def _as_stored(answer: np.ndarray | str) -> np.ndarray | str:
    if isinstance(answer, str):
        return answer
    return np.atleast_1d(answer).astype(np.float32)


def digest(value: Any) -> bytes:
    """Return a short key for anything that JSON can hold."""
    return hashlib.blake2b(json.dumps(value).encode(), digest_size=12).digest()
