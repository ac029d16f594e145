"""Time BERT prompt scoring from text against a plain float32 loop. It needs neither Ray nor downloaded weights.

The model has BERT-base's shape and random weights.
"""

import csv
import random
import re
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import torch
from transformers import AutoModelForMaskedLM, AutoTokenizer, BertConfig, BertForMaskedLM, BertTokenizer

from pcct_ray.aspects.pcct.mask_filler import PromptScorer
from pcct_ray.aspects.settings import Settings
from pcct_ray.models.pretrained import best_device
from pcct_ray.models.runtime import mixed_precision
from pcct_ray.pipelines.categories.fit_paper import TEXTS_PER_PART


def example_words() -> list[str]:
    with (Path(__file__).parents[1] / "examples" / "reviews.csv").open(encoding="utf-8") as file:
        return [word for row in csv.DictReader(file) for word in re.findall(r"[a-z]+", row["review"].lower())]


def save_model(folder: str, words: list[str]) -> None:
    config = BertConfig()
    known = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "category", "discussed", *words])
    spare = ("zz" + "".join(chr(97 + int(digit)) for digit in str(n)) for n in range(config.vocab_size - len(known)))
    BertTokenizer(vocab={token: number for number, token in enumerate([*known, *spare])}).save_pretrained(folder)
    BertForMaskedLM(config).save_pretrained(folder)


@torch.no_grad()
def plain_rate(settings: Settings, texts: list[str]) -> float:
    tokenizer = AutoTokenizer.from_pretrained(settings.encoder)
    model = AutoModelForMaskedLM.from_pretrained(settings.encoder).to(best_device())

    def run(chosen: list[str]) -> None:
        batch = tokenizer([f"{text} {settings.template}" for text in chosen], padding=True, return_tensors="pt")
        batch = batch.to(model.device)
        model(**batch).logits[batch["input_ids"] == tokenizer.mask_token_id].topk(settings.top_k).indices.tolist()

    run(texts[:8])
    start = time.monotonic()
    for first in range(0, len(texts), 64):
        run(texts[first : first + 64])
    return len(texts) / (time.monotonic() - start)


def our_rate(settings: Settings, texts: list[str]) -> float:
    scorer = PromptScorer(settings)
    parts = [
        pa.table({"text": texts[start : start + TEXTS_PER_PART]}) for start in range(0, len(texts), TEXTS_PER_PART)
    ]
    with mixed_precision(best_device()):
        scorer(parts[0])
        start = time.monotonic()
        scored = sum(len(scorer(part)) for part in parts)
    return scored / (time.monotonic() - start)


def compare(segments: int) -> str:
    """Time both on so many random sentences, and describe the result."""
    words = example_words()
    draw = random.Random(0)
    texts = [" ".join(draw.choices(words, k=2 + int(draw.gammavariate(3, 5)))) + "." for _ in range(segments)]
    with tempfile.TemporaryDirectory() as folder:
        save_model(folder, words)
        settings = Settings(encoder=folder)
        plain = plain_rate(settings, texts[:20_000])
        ours = our_rate(settings, texts)
    return (
        f"{ours:,.0f} segments a second. A plain float32 loop does {plain:,.0f}, which makes {ours / plain:.1f} times."
    )
