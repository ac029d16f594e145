"""The stage of the paper's scoring pass, over tables of `text`."""

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.pcct.mask_filler import MaskFiller
from pcct_ray.aspects.pcct.prompts import PromptTokeniser
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.models.precision import mixed_precision
from pcct_ray.models.sequences import WINDOWS, Windows

_WORDS = pa.list_(pa.string())


class PromptScorer:
    """Adds each text's top K `words`. Without a prompt, an ablation, also each named category's `keywords`."""

    def __init__(self, categories: list[Category], settings: Settings) -> None:
        self.categories, self.settings = categories, settings
        self.filler = MaskFiller(settings.encoder, any_token="tokens" in settings.as_printed)
        self.tokenise = PromptTokeniser(categories, settings.template, self.filler.tokens)
        self.spelling = pa.array(self.filler.spelling, pa.string())

    def __call__(self, table: pa.Table) -> pa.Table:
        table = table if WINDOWS.name in table.column_names else self.tokenise(table)
        with mixed_precision(self.filler.device, on_cpu=self.settings.cpu_bf16):
            top = self.filler.top(Windows.in_table(table).sequences, self.settings.top_k)
        offsets = pa.array(np.arange(len(top) + 1) * top.shape[1], pa.int32())
        words = pa.ListArray.from_arrays(offsets, self.spelling.take(top.ravel()))
        table = table.drop_columns(WINDOWS.name).append_column("words", words)
        return table.append_column("keywords", self._in_place(table)) if self.settings.keywords == "plain" else table

    def _in_place(self, table: pa.Table) -> pa.Array:
        texts, named = table["text"].to_pylist(), table["named"].to_pylist()
        keywords: list[list[list[str]]] = [[] for _ in texts]
        for index, category in enumerate(self.categories):
            if rows := [row for row, found in enumerate(named) if index in found]:
                offered = self.filler.in_place_of([texts[row] for row in rows], category.pattern, self.settings.top_k)
                for row, words in zip(rows, offered.tolist(), strict=True):
                    keywords[row].append(words)
        return pa.array(keywords, pa.list_(_WORDS))
