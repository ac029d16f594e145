"""PCCT's prompt: a text, then a template whose mask the language model fills. Making one needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from pcct_ray.aspects.settings import MASK
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.models.tokens import Ids, PlainTokens
from pcct_ray.models.windows import WINDOWS, Windows


def template_ids(tokens: PlainTokens, template: str) -> Ids:
    before, after = template.split(MASK)
    left, right = tokens.plain([f" {before}".rstrip(), after])
    return [*left, tokens.mask, *right]


def prompt_windows(tokens: PlainTokens, texts: Sequence[str], template: str, size: int) -> Windows:
    """Return each text's windows, with the template at the end of every one."""
    return tokens.windows(list(map(_as_sentence, texts)), size, template_ids(tokens, template))


def prompts(tokens: PlainTokens, texts: Sequence[str], template: str, size: int | None = None) -> list[Ids]:
    """Return each text's first window, of at most `size` tokens or as many as the model can read."""
    return tokens.first_windows(list(map(_as_sentence, texts)), size or tokens.limit, template_ids(tokens, template))


@dataclass(frozen=True)
class PromptTokeniser:
    """The stage that adds each text's prompt, and the indices of the categories `named` in it."""

    categories: list[Category]
    template: str
    tokens: PlainTokens

    def __call__(self, table: pa.Table) -> pa.Table:
        texts = table["text"].to_pylist()
        patterns = [category.pattern for category in self.categories]
        windows = []
        named = []
        for text, prompt in zip(texts, prompts(self.tokens, texts, self.template), strict=True):
            windows.append([prompt])
            named.append([index for index, pattern in enumerate(patterns) if pattern.search(text)])
        table = table.append_column(WINDOWS, pa.array(windows, WINDOWS.type))
        return table.append_column("named", pa.array(named, pa.list_(pa.int32())))


def _as_sentence(text: str) -> str:
    """End the text with a full stop, which the paper puts before the template."""
    return text if text.rstrip().endswith((".", "!", "?")) else f"{text}."
