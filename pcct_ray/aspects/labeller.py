"""The stages that label tables of segments."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.labels import label_table, obey_examples, sharpest_complaints
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.scorer import NETWORKS, Memory, Scorer
from pcct_ray.corpus.records import as_text
from pcct_ray.encoding.batches import Row
from pcct_ray.encoding.pretrained import load_tokens
from pcct_ray.encoding.tokens import WINDOWS, unpack_windows
from pcct_ray.storage import Location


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
    """Adds the output columns. With no threshold, every text gets exactly one category."""

    def __init__(self, model: Location, text_column: str, threshold: float | None, precision: str) -> None:
        self.scorer, self.text_column, self.threshold = Scorer(model, precision), text_column, threshold
        self.manifest = self.scorer.manifest
        self.memory = Memory(len(self.manifest.categories))

    def __call__(self, segments: pa.Table) -> pa.Table:
        found = self._scores(segments)
        segments = segments.drop_columns([WINDOWS.name] if WINDOWS.name in segments.column_names else [])
        labels = label_table(self.manifest, found, self.threshold)
        for name in labels.column_names:
            if name in segments.column_names:  # The user's own column is kept, as --keep would keep it.
                segments = segments.rename_columns({name: f"input_{name}"})
            segments = segments.append_column(name, labels[name])
        return segments

    def _scores(self, segments: pa.Table) -> np.ndarray:
        texts = [as_text(text) or "" for text in segments[self.text_column].to_pylist()]
        known = {text: self.memory.results[text] for text in texts if text in self.memory.results}
        new = {text: row for row, text in enumerate(texts) if text not in known}
        network = self.scorer.network
        windows: Sequence[Sequence[Row]]
        if WINDOWS.name in segments.column_names:
            windows = unpack_windows(segments[WINDOWS.name].take(pa.array(new.values(), pa.int64())))
        else:
            windows = network.windows(network.tokens, self.manifest, list(new))
        found = self.scorer(windows, self.threshold)
        obey_examples(self.manifest, list(new), found, self.threshold is None)
        known.update(zip(new, found, strict=True))
        self.memory.keep(known)
        return np.stack([known[text] for text in texts]) if texts else found


class PartLabeller(Labeller):
    """A job's labeller, which also notes each part's sharpest complaints."""

    def __call__(self, segments: pa.Table) -> pa.Table:
        return super().__call__(segments).replace_schema_metadata(self.complaints)

    def _scores(self, segments: pa.Table) -> np.ndarray:
        found = super()._scores(segments)
        self.complaints = sharpest_complaints(self.manifest, found, self.threshold)
        return found
