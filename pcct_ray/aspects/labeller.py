"""The stages that label tables of segments."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.columns import with_labels
from pcct_ray.aspects.labels import label_table
from pcct_ray.aspects.scorer import Scorer
from pcct_ray.aspects.scores import WIDTH, with_scores
from pcct_ray.corpus.cells import as_text
from pcct_ray.models.sequences import WINDOWS, Windows
from pcct_ray.runs.storage import Location

_REMEMBERED_TEXTS, _REMEMBERED_NUMBERS, _LONGEST_REMEMBERED = 100_000, 10_000_000, 300


class WindowScorer:
    """A GPU's share of labelling, between `Tokeniser` and `with_output_columns`. Several threads may call it."""

    def __init__(self, model: Location, threshold: float | None, precision: str) -> None:
        self.scorer, self.threshold = Scorer(model, precision), threshold

    def __call__(self, segments: pa.Table) -> pa.Table:
        found = self.scorer.read(Windows.in_table(segments), self.threshold)
        return with_scores(segments.drop_columns(WINDOWS.name), found)


class Labeller:
    """Adds the output columns to a table of segments.

    Args:
        model: The saved model's folder.
        text_column: The column to read.
        threshold: The score from which a category applies. With None, every text gets exactly one.
        precision: As for `--precision`.
        extras: Which of the optional columns to add too.
    """

    def __init__(
        self, model: Location, text_column: str, threshold: float | None, precision: str, extras: Sequence[str] = ()
    ) -> None:
        self.scorer = Scorer(model, precision)
        self.manifest = self.scorer.manifest
        self.text_column, self.threshold, self.extras = text_column, threshold, extras
        self.cache = PredictionCache(len(self.manifest.categories))

    def __call__(self, segments: pa.Table) -> pa.Table:
        found = self._scores(segments)
        return with_labels(segments, label_table(self.manifest, found, self.threshold, self.extras))

    def _scores(self, segments: pa.Table) -> np.ndarray:
        texts = [as_text(text) or "" for text in segments[self.text_column].to_pylist()]
        known = {text: self.cache.results[text] for text in texts if text in self.cache.results}
        new = list(dict.fromkeys(text for text in texts if text not in known))
        found = self.scorer(new, self.threshold)
        known.update(zip(new, found, strict=True))
        self.cache.keep(known)
        return np.stack([known[text] for text in texts]) if texts else found


class PredictionCache:
    """The results for recent texts, so that a repeated text is encoded once."""

    def __init__(self, categories: int) -> None:
        self.results: dict[str, np.ndarray] = {}
        self.size = min(_REMEMBERED_TEXTS, _REMEMBERED_NUMBERS // (WIDTH * categories))

    def keep(self, found: dict[str, np.ndarray]) -> None:
        for text, result in found.items():
            if len(text) <= _LONGEST_REMEMBERED:
                self.results.pop(text, None)
                self.results[text] = result if result.base is None else result.copy()
        for text in list(islice(self.results, max(0, len(self.results) - self.size))):
            del self.results[text]
