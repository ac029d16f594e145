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

Answer = Callable[[Sequence[Any]], Sequence[np.ndarray] | np.ndarray]


class CachedModel:
    """Gives a vector for each input, and loads its model only when an input is new.

    Every call with new inputs adds a file of its own, so any number of workers and jobs can share the folder.

    Args:
        load: Returns the model, as a function from inputs to their vectors. An input is anything that JSON can hold.
        name: The model's hub name or folder.
        role: What the model is asked, and in which precision. Answers are kept apart by it.
        cache: The folder. Without one, answers last as long as this object.
    """

    def __init__(self, load: Callable[[], Answer], name: str, role: str, cache: str | None) -> None:
        self._load = load
        self._answers: dict[bytes, np.ndarray] = {}
        self._folder: Location | None = None
        if cache:
            identity = digest(pretrained_fingerprints([name]) or [name, REVISIONS.get(name)])
            self._folder = Location.parse(cache) / f"{role}-{identity.hex()}"
            self._folder.make_folder()
            for table in Parts(self._folder, Parts.found_in(self._folder).undamaged_names()).tables():
                self._answers.update(zip(table["key"].to_pylist(), table["answer"].to_numpy(), strict=True))

    @cached_property
    def model(self) -> Answer:
        return self._load()

    def __call__(self, inputs: Sequence[Any]) -> list[np.ndarray]:
        keys = [digest(item) for item in inputs]
        new = {key: item for key, item in zip(keys, inputs, strict=True) if key not in self._answers}
        if new:
            answers = [np.atleast_1d(answer).astype(np.float32) for answer in self.model(list(new.values()))]
            self._answers.update(zip(new, answers, strict=True))
            if self._folder:
                write_part(
                    self._folder / f"{uuid.uuid4().hex}.parquet", pa.table({"key": list(new), "answer": answers})
                )
        return [self._answers[key] for key in keys]


def digest(value: Any) -> bytes:
    """Return a short key for anything that JSON can hold."""
    return hashlib.blake2b(json.dumps(value).encode(), digest_size=12).digest()
