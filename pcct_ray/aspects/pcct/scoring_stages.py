"""The stages of the paper's scoring pass, over tables of `text`."""

import numpy as np
import pyarrow as pa

from pcct_ray.aspects.pcct.prompts import MaskFiller, prompts
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.categories import Category
from pcct_ray.models.pretrained import load_tokens
from pcct_ray.models.tokens import WINDOWS, Tokens, unpack_windows

_WORDS = pa.list_(pa.string())


class PromptTokeniser:
    """Adds each text's prompt, and the categories `named` in it: all that needs no GPU."""

    def __init__(self, categories: list[Category], settings: Settings, tokens: Tokens | None = None) -> None:
        self.tokens = tokens or load_tokens(settings.encoder)
        self.categories, self.template = categories, settings.template

    def __call__(self, table: pa.Table) -> pa.Table:
        texts = table["text"].to_pylist()
        named = [
            [index for index, category in enumerate(self.categories) if category.pattern.search(text)] for text in texts
        ]
        windows = pa.array([[ids] for ids in prompts(self.tokens, texts, self.template)], WINDOWS.type)
        return table.append_column(WINDOWS, windows).append_column("named", pa.array(named, pa.list_(pa.int32())))


class PromptScorer:
    """Adds each text's top K `words`. Without a prompt, an ablation, also each named category's `keywords`."""

    def __init__(self, categories: list[Category], settings: Settings) -> None:
        self.filler, self.categories, self.settings = MaskFiller(settings.encoder), categories, settings
        self.tokenise = PromptTokeniser(categories, settings, self.filler.tokens)
        self.spelling = pa.array(self.filler.spelling, pa.string())

    def __call__(self, table: pa.Table) -> pa.Table:
        table = table if WINDOWS.name in table.column_names else self.tokenise(table)
        top = self.filler.top([prompt for [prompt] in unpack_windows(table[WINDOWS.name])], self.settings.top_k)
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
