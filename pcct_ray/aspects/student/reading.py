"""What a saved student and the embedders make of texts, which is what a person's answers go on to correct."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.scorer import Scorer
from pcct_ray.aspects.scores import OVERALL, SCORE, SENTIMENT
from pcct_ray.aspects.settings import THRESHOLD, Settings
from pcct_ray.aspects.soft_labels import ArrayTable, SoftLabels, shares
from pcct_ray.aspects.teachers.pool import cached_embedder
from pcct_ray.corpus.text.cleaning import clean_text, spell_out_emoji
from pcct_ray.runs.storage import Location

MAX_EMBEDDED_LENGTH = 500


@dataclass(frozen=True)
class ReadTexts(ArrayTable):
    """Every array has a row for each text."""

    text: np.ndarray
    embedding: np.ndarray
    """Every embedder's, side by side."""
    scores: np.ndarray
    """The student's, as `Scorer` gives them."""

    @property
    def labels(self) -> SoftLabels:
        applies = self.scores[..., SCORE]
        return SoftLabels(self.text, applies, shares(applies), self.scores[..., SENTIMENT], self.scores[:, 0, OVERALL])


class StudentReader:
    """Reads texts with a saved student and with the settings' embedders. It is a stage too."""

    def __init__(self, model: Location, settings: Settings) -> None:
        self.scorer = Scorer(model, "auto")
        # An answer that was applied may since have been taken back, so the student must not recite it.
        self.scorer.manifest = self.scorer.manifest.without_review()
        self.embedders = [cached_embedder(name, settings) for name in settings.embedders]

    def read(self, texts: Sequence[str]) -> ReadTexts:
        shortened = [spell_out_emoji(clean_text(text)[:MAX_EMBEDDED_LENGTH]) for text in texts]
        embedding = np.hstack([embed(shortened) for embed in self.embedders])
        return ReadTexts(np.array(texts, dtype=object), embedding, self.scorer(texts, THRESHOLD))

    def __call__(self, table: pa.Table) -> pa.Table:
        return self.read(table["text"].to_pylist()).to_table()
