"""The stages that label tables of segments."""

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.labels import label_table, sharpest_complaints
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
    """Adds the output columns. With no threshold, every text gets exactly one category.

    With `complaints`, each table's sharpest ones are noted in its metadata.
    """

    def __init__(
        self, model: Location, text_column: str, threshold: float | None, precision: str, *, complaints: bool = False
    ) -> None:
        self.scorer, self.text_column, self.threshold = Scorer(model, precision), text_column, threshold
        self.manifest, self.complaints = self.scorer.manifest, complaints
        self.memory = PredictionCache(len(self.manifest.categories))

    def __call__(self, segments: pa.Table) -> pa.Table:
        found = self._scores(segments)
        segments = segments.drop_columns([WINDOWS.name] if WINDOWS.name in segments.column_names else [])
        labels = label_table(self.manifest, found, self.threshold)
        for name in labels.column_names:
            if name in segments.column_names:  # The user's own column is kept, as --keep would keep it.
                segments = segments.rename_columns({name: f"input_{name}"})
            segments = segments.append_column(name, labels[name])
        if self.complaints:
            return segments.replace_schema_metadata(sharpest_complaints(self.manifest, found, self.threshold))
        return segments

    def _scores(self, segments: pa.Table) -> np.ndarray:
        texts = [as_text(text) or "" for text in segments[self.text_column].to_pylist()]
        known = {text: self.memory.results[text] for text in texts if text in self.memory.results}
        new = {text: row for row, text in enumerate(texts) if text not in known}
        windows = None
        if WINDOWS.name in segments.column_names:
            windows = unpack_windows(segments[WINDOWS.name].take(pa.array(new.values(), pa.int64())))
        found = self.scorer(list(new), self.threshold, windows)
        known.update(zip(new, found, strict=True))
        self.memory.keep(known)
        return np.stack([known[text] for text in texts]) if texts else found
