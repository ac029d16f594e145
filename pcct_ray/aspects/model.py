"""A saved model, ready to label text."""

import os
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from safetensors import SafetensorError

from pcct_ray.aspects.manifest import Manifest, find_model, text_key
from pcct_ray.aspects.network import Network
from pcct_ray.aspects.paper import PromptNetwork
from pcct_ray.aspects.student import StudentNetwork
from pcct_ray.corpus.labelled import SENTIMENTS
from pcct_ray.corpus.records import as_text
from pcct_ray.encoding.pretrained import best_device
from pcct_ray.errors import PcctError, first_line
from pcct_ray.settings import THRESHOLD, check_threshold
from pcct_ray.storage import Location

_NETWORKS: dict[str, type[Network]] = {"prompt": PromptNetwork, "student": StudentNetwork}


class Model:
    """A fitted model. Get one from `pcct_ray.load` or `pcct_ray.fit`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        location = find_model(os.fspath(path))
        self.path = str(location)
        self._manifest = Manifest.load(location)
        with location.local_folder() as folder:
            network = _NETWORKS[self._manifest.network](str(folder / "encoder"), self._manifest)
            try:
                network.load_head(folder)
            except (SafetensorError, RuntimeError) as error:
                raise PcctError(f"The model in {location} is damaged ({first_line(error)}). Copy it again.") from None
        self._network = network.to(best_device()).eval()

    @property
    def categories(self) -> list[str]:
        return self._manifest.names

    def predict(
        self, texts: Iterable[str], *, closed: bool = False, threshold: float = THRESHOLD
    ) -> list[dict[str, Any]]:
        """For each text, as one segment: its category, confidence, categories, sentiments and scores."""
        if isinstance(texts, str):
            raise PcctError("predict takes a list of texts. Put the one text in a list.")
        check_threshold(threshold)
        return self._labels([as_text(text) or "" for text in texts], closed, threshold).to_pylist()

    def _labels(self, texts: list[str], closed: bool, threshold: float) -> pa.Table:
        distinct = {text: position for position, text in enumerate(dict.fromkeys(texts))}
        scores, sentiments = self._scores(list(distinct), closed)
        if self._manifest.examples and sentiments is not None:
            self._obey_examples(list(distinct), scores, sentiments, closed)
        table = _label_table(self._manifest, scores, sentiments, None if closed else threshold)
        return table.take(pa.array([distinct[text] for text in texts], pa.int64()))

    def _obey_examples(self, texts: list[str], scores: np.ndarray, sentiments: np.ndarray, closed: bool) -> None:
        """Training makes the user's labels likely. This makes them certain."""
        columns = self._manifest.columns
        for row, text in enumerate(texts):
            given = self._manifest.examples.get(text_key(text))
            if given is None or (closed and not given):
                continue
            scores[row] = 0
            for name, feeling in given.items():
                scores[row, columns.index(name)] = 1 / len(given) if closed else 1
                if feeling in SENTIMENTS:
                    sentiments[row, columns.index(name)] = SENTIMENTS.index(feeling)

    @torch.no_grad()
    def _scores(self, texts: list[str], closed: bool) -> tuple[np.ndarray, np.ndarray | None]:
        """A text has each category's score and sentiment from the window where that category is strongest."""
        if not texts:
            return np.empty((0, len(self.categories)), np.float32), None
        windows, owners = self._network.windows(texts)
        reading = self._network.read(windows)
        applies, best = reading.applies.cpu().numpy(), reading.best.cpu().numpy()
        edges = np.searchsorted(owners, np.arange(len(texts) + 1))
        strongest = np.stack([start + applies[start:end].argmax(0) for start, end in pairwise(edges)])
        # A window about none of the categories should have little say in which one the text gets.
        scores = np.take_along_axis(best * (applies.max(1, keepdims=True) + 1e-9) if closed else applies, strongest, 0)
        if closed:
            scores /= scores.sum(1, keepdims=True)
        if reading.sentiment is None:
            return scores, None
        return scores, np.take_along_axis(reading.sentiment.cpu().numpy(), strongest, 0)


def _label_table(
    manifest: Manifest, scores: np.ndarray, sentiments: np.ndarray | None, threshold: float | None
) -> pa.Table:
    """The output columns. With no threshold, every text gets exactly one category."""
    columns = manifest.columns
    ranked = np.argsort(-scores, axis=1, kind="stable")
    counts = np.ones(len(scores), int) if threshold is None else (scores >= threshold).sum(1)
    chosen = [order[:count] for order, count in zip(ranked, counts, strict=True)]
    felt = [
        None if sentiments is None else [SENTIMENTS[index] for index in sentiments[row, found]]
        for row, found in enumerate(chosen)
    ]
    return pa.table(
        {
            "category": pa.array([columns[found[0]] if len(found) else None for found in chosen], pa.string()),
            "confidence": pa.array(scores.max(1), pa.float32(), mask=counts == 0),
            "categories": pa.array([[columns[index] for index in found] for found in chosen], pa.list_(pa.string())),
            "sentiments": pa.array(felt, pa.list_(pa.string())),
            "scores": pa.StructArray.from_arrays(
                [pa.array(scores[:, columns.index(name)], pa.float32()) for name in manifest.names], manifest.names
            ),
        }
    )


class Labeller:
    """Adds the output columns to tables of segments."""

    def __init__(self, model: Location, text_column: str, closed: bool, threshold: float) -> None:
        self.model, self.text_column, self.closed, self.threshold = Model(str(model)), text_column, closed, threshold

    def __call__(self, segments: pa.Table) -> pa.Table:
        texts = [as_text(text) or "" for text in segments[self.text_column].to_pylist()]
        labels = self.model._labels(texts, self.closed, self.threshold)
        for name in labels.column_names:
            if name in segments.column_names:  # The user's own column is kept, as --keep would keep it.
                segments = segments.rename_columns({name: f"input_{name}"})
            segments = segments.append_column(name, labels[name])
        return segments
