"""The stage in which embedders alone read some texts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.arrays import ArrayTable
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.teachers import naming
from pcct_ray.aspects.teachers.interface import RunStage
from pcct_ray.aspects.teachers.small_models import cached_embedder
from pcct_ray.corpus.categories import Category
from pcct_ray.corpus.emoji_words import spelt_out

_TEXTS_PER_PART, _GIB = 512, 2


@dataclass(frozen=True)
class EmbeddedTexts(ArrayTable):
    """Every array has a row for each text."""

    text: np.ndarray
    embedding: np.ndarray
    """Every embedder's, side by side."""
    similarity: np.ndarray
    """By category: the mean cosine to its prototypes."""

    @cached_property
    def centred_embedding(self) -> np.ndarray:
        return naming.unit(self.embedding - self.embedding.mean(0))


def embed_groups(
    name: str, groups: Sequence[Sequence[str]], categories: list[Category], settings: Settings, run: RunStage
) -> list[EmbeddedTexts]:
    """Embed several groups of texts in one stage, which has this `name`."""
    table = pa.table({"text": [text for group in groups for text in group]})
    found = EmbeddedTexts.from_table(run(name, table, partial(_Embedder, categories, settings), _TEXTS_PER_PART, _GIB))
    ends = np.cumsum([len(group) for group in groups])
    return [found[end - len(group) : end] for group, end in zip(groups, ends, strict=True)]


class _Embedder:
    def __init__(self, categories: list[Category], settings: Settings) -> None:
        self.embedders = [cached_embedder(name, settings) for name in settings.embedders]
        self.prototypes = [naming.prototypes(categories, settings.subject or "", embed) for embed in self.embedders]

    def __call__(self, table: pa.Table) -> pa.Table:
        written = table["text"].to_pylist()
        embeddings = [embed(list(map(spelt_out, written))) for embed in self.embedders]
        similarity = np.mean([found @ names.T for found, names in zip(embeddings, self.prototypes, strict=True)], 0)
        return EmbeddedTexts(np.array(written, dtype=object), np.hstack(embeddings), similarity).to_table()
