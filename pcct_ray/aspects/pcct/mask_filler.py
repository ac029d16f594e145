"""The words that a masked language model offers for a prompt, and the stages that ask for them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import torch

from pcct_ray.aspects.pcct.prompts import prompts
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.text.cleaning import spell_out_emoji
from pcct_ray.models.pretrained import best_device, load_pretrained, word_logits
from pcct_ray.models.runtime import Batch, mixed_precision, run_by_length
from pcct_ray.models.tokens import Rows


class MaskFiller:
    """Predicts the likeliest words at a mask, best first. With `any_token`, word pieces and signs count as words."""

    def __init__(self, name: str, *, any_token: bool = False) -> None:
        model, self.tokens = load_pretrained(name, "masked-lm")
        self.device = best_device()
        self.model = model.to(self.device)
        self.words = self.tokens.ordinary_tokens() if any_token else self.tokens.whole_words()
        self.word_ids = torch.tensor(list(self.words), device=self.device)
        self.spelling = np.array(list(self.words.values()), dtype=object)

    @torch.no_grad()
    def top_k(self, sequences: Rows, k: int) -> np.ndarray:
        """Return the top K words at each sequence's mask (equation 1)."""

        def predict(batch: Batch) -> torch.Tensor:
            logits = word_logits(self.model, batch, batch["input_ids"] == self.tokens.mask)[:, self.word_ids]
            return logits.topk(min(k, len(self.words))).indices

        return self.spelling[run_by_length(predict, sequences, self.tokens.pad, self.device).cpu().numpy()]

    def after_prompt(self, texts: Sequence[str], template: str, top_k: int) -> np.ndarray:
        """Return the words for the template's mask, where the template follows each text."""
        return self.top_k(prompts(self.tokens, texts, template), top_k)

    def in_place_of(self, texts: Sequence[str], category: Category, top_k: int) -> np.ndarray:
        """Return the words that could stand where the category's name does in each text."""
        tokens = self.tokens
        context = (tokens.limit - len(tokens.opening) - len(tokens.closing) - 1) // 2
        sequences = []
        for text in texts:
            before, after = category.pattern.split(text, maxsplit=1)
            left, right = tokens.plain([before.rstrip(), after])
            sequences.append([*tokens.opening, *left[-context:], tokens.mask, *right[:context], *tokens.closing])
        return self.top_k(sequences, top_k)


class PromptScorer:
    """The fit's stage. It adds each text's top K `words`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.filler = MaskFiller(settings.encoder, any_token="tokens" in settings.as_printed)

    def __call__(self, table: pa.Table) -> pa.Table:
        with mixed_precision(self.filler.device, on_cpu=self.settings.cpu_bf16):
            words = self.predict(table["text"].to_pylist())
        return table.append_column("words", pa.array(words.tolist(), pa.list_(pa.string())))

    def predict(self, texts: Sequence[str]) -> np.ndarray:
        return self.filler.after_prompt(texts, self.settings.template, self.settings.top_k)


class NameReplacer(PromptScorer):
    """The stage of the ablation without a prompt. Its `words` are those that could replace a category's name."""

    def __init__(self, category: Category, settings: Settings) -> None:
        super().__init__(settings)
        self.category = category

    def predict(self, texts: Sequence[str]) -> np.ndarray:
        return self.filler.in_place_of(texts, self.category, self.settings.top_k)


class TemplateReader:
    """The search's stage. It gives the column `words`, which has each text's top K for each template."""

    def __init__(self, name: str, templates: Sequence[str], top_k: int) -> None:
        self.filler = MaskFiller(name)
        self.templates = templates
        self.top_k = top_k

    def __call__(self, table: pa.Table) -> pa.Table:
        texts = list(map(spell_out_emoji, table["text"].to_pylist()))
        words = [self.filler.after_prompt(texts, template, self.top_k) for template in self.templates]
        return pa.table({"words": np.stack(words, axis=1).tolist()})
