"""The stages that label tables of segments."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.columns import with_labels
from pcct_ray.aspects.labels import label_table
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.scorer import NETWORKS, PredictionCache, Scorer
from pcct_ray.corpus.records import as_text
from pcct_ray.models.pretrained import load_tokens
from pcct_ray.models.tokens import WINDOWS, unpack_windows
from pcct_ray.runs.storage import Location


class Tokeniser:
    """Adds each text's windows, so that a GPU need not wait for them."""

    def __init__(self, model: Location) -> None:
        self.manifest = Manifest.load(model)
        with model.local_folder(without=(".safetensors",)) as folder:
            self.tokens = load_tokens(str(folder / "encoder"))

    def __call__(self, segments: pa.Table) -> pa.Table:
        windows = NETWORKS[self.manifest.network].windows(self.tokens, self.manifest, segments["text"].to_pylist())
        return segments.append_column(WINDOWS, pa.array(windows, WINDOWS.type))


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
        segments = segments.drop_columns([WINDOWS.name] if WINDOWS.name in segments.column_names else [])
        return with_labels(segments, label_table(self.manifest, found, self.threshold, self.extras))

    def _scores(self, segments: pa.Table) -> np.ndarray:
        texts = [as_text(text) or "" for text in segments[self.text_column].to_pylist()]
        known = {text: self.cache.results[text] for text in texts if text in self.cache.results}
        new = {text: row for row, text in enumerate(texts) if text not in known}
        windows = None
        if WINDOWS.name in segments.column_names:
            windows = unpack_windows(segments[WINDOWS.name].take(pa.array(new.values(), pa.int64())))
        found = self.scorer(list(new), self.threshold, windows)
        known.update(zip(new, found, strict=True))
        self.cache.keep(known)
        return np.stack([known[text] for text in texts]) if texts else found
