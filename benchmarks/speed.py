"""Time `pcct label --model` beside a zero-shot pipeline and a plain MiniLM loop.

The time is from the start of the process to its end, and so includes the training of any fast student.
"""

import random
import shutil
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import torch
import transformers

import pcct_ray
from benchmarks import harness

ZERO_SHOT = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_OPENINGS = ("honestly", "overall", "as usual", "last night", "this time", "to be fair", "in my opinion", "once again")
_JOINS = (" and ", " but ", ", and ", ", although ", "; ")


def review_sentences(data: Path, count: int) -> list[str]:
    """Return distinct sentences in random order. Those of the restaurant corpora are made up to the count.

    Half of the further ones are a sentence with an opening such as "honestly", and half are two short ones joined.
    """
    draw = random.Random(0)
    lines = harness.corpus_lines(data, "restaurant", count) + harness.corpus_lines(data, "yelp", count)
    originals = [line for line in lines if line]
    median_length = statistics.median(map(len, originals))
    short = [line for line in originals if len(line) <= median_length]
    sentences = dict.fromkeys(originals)
    while len(sentences) < count:
        sentences[f"{draw.choice(_OPENINGS)}, {draw.choice(originals)}"] = None
        sentences[draw.choice(short).rstrip(" .!") + draw.choice(_JOINS) + draw.choice(short)] = None
    return draw.sample(list(sentences), count)


def rate(run: Callable[[list[str]], object], texts: list[str]) -> float:
    """Segments a second, with the model already loaded and warm."""
    run(texts[:4])
    start = time.monotonic()
    run(texts)
    return len(texts) / (time.monotonic() - start)


def zero_shot(names: list[str]) -> Callable[[list[str]], object]:
    pipeline = transformers.pipeline("zero-shot-classification", model=ZERO_SHOT, dtype=torch.float32)
    return lambda texts: pipeline(sorted(texts, key=len), names, batch_size=16)


def plain_loop() -> Callable[[list[str]], object]:
    tokenizer, model = (
        transformers.AutoTokenizer.from_pretrained(MINILM),
        transformers.AutoModel.from_pretrained(MINILM),
    )

    @torch.no_grad()
    def run(texts: list[str]) -> None:
        texts = sorted(texts, key=len)
        for start in range(0, len(texts), 32):
            batch = tokenizer(texts[start : start + 32], padding=True, truncation=True, return_tensors="pt")
            (model(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1)

    return run


def agreement(model: pcct_ray.Model, output: Path, rows: list[int]) -> float:
    """The share of segments with the same best category, categories and sentiments as float32 gives."""

    def label(row: dict[str, Any]) -> object:
        return row["category"], dict(zip(row["categories"], row["sentiments"], strict=True))

    fast = pq.read_table(output / "labels").take(rows).to_pylist()
    exact = model.predict([row["text"] for row in fast])
    return sum(label(first) == label(second) for first, second in zip(fast, exact, strict=True)) / len(rows)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("model", type=Path, help="a default model of food, service, ambience and price")
    parser.add_argument("--segments", type=int, default=1_000_000)
    parser.add_argument("--student", default="auto")
    arguments = parser.parse_args()
    texts = review_sentences(arguments.data, arguments.segments)
    source, output = harness.write_texts(arguments.work / "speed.jsonl", texts), arguments.work / "speed"
    shutil.rmtree(output, ignore_errors=True)
    start = time.monotonic()
    flags = ("--no-split", "--model", arguments.model, "--student", arguments.student)
    harness.pcct("label", source, *flags, "--output", output)
    ours = len(texts) / (time.monotonic() - start)
    # The peers would take hours on all of it, so they get an even sample.
    rows = random.Random(0).sample(range(len(texts)), min(5000, len(texts)))
    sample, model = [texts[row] for row in rows], pcct_ray.load(arguments.model)
    print(f"| | segments a second | ratio |\n|---|---|---|\n| pcct label --model | {ours:.0f} | |", flush=True)
    for name, peer in (
        ("plain sorted MiniLM loop", rate(plain_loop(), sample)),
        ("zero-shot pipeline", rate(zero_shot(model.categories), sample[:80])),
    ):
        print(f"| {name} | {peer:.1f} | {ours / peer:.2f} |", flush=True)
    print(f"\n{agreement(model, output, rows):.2%} of {len(rows):,} labels are those of the full student in float32.")
    print(f"Seconds by stage: {harness.seconds(output)}")


if __name__ == "__main__":
    main()
