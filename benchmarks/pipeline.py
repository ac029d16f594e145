"""Run the real GPU pipeline on a logical GPU with a model that costs nothing, and print what limits it.

With --model, it runs on the real hardware instead, beside sentence-transformers' `encode`.
"""

import json
import os
import shutil
import time
from pathlib import Path

from benchmarks import harness
from benchmarks.scale import NAMES, watched
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.categories import parse_categories

_SENTENCES_A_RECORD = 3


def free_model(folder: Path) -> Path:
    """Save a student with the usual tokenizer, whose encoder has no layers and whose head is random."""
    import torch
    from transformers import BertConfig, BertModel

    from pcct_ray.aspects.student.network import StudentNetwork
    from pcct_ray.models.pretrained import load_tokens

    torch.manual_seed(0)
    shape = BertConfig(hidden_size=8, num_hidden_layers=0, num_attention_heads=1, intermediate_size=8)
    BertModel(shape).save_pretrained(folder / "empty")
    load_tokens(Settings.encoder).tokenizer.save_pretrained(folder / "empty")
    manifest = Manifest(
        network="student",
        categories=parse_categories(NAMES),
        keywords={name: [] for name in NAMES.split(",")},
        window=Settings.window,
        template=Settings.template,
        reads_emoji=True,
        overall_sentiment=True,
    )
    network = StudentNetwork(str(folder / "empty"), manifest)
    for weight in network.head.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    network.save(folder / "free")
    return folder / "free"


def write_corpus(file: Path, lines: list[str], sentences: int) -> Path:
    """Write records of a few sentences. Each ends in its own number, so that no result can be remembered."""
    with file.open("w", encoding="utf-8") as stream:
        for first in range(0, sentences, _SENTENCES_A_RECORD):
            numbers = range(first, min(first + _SENTENCES_A_RECORD, sentences))
            text = " ".join(
                f"{lines[n % len(lines)].rstrip('.!? ').capitalize()} ({n // len(lines)})." for n in numbers
            )
            stream.write(json.dumps({"text": text}) + "\n")
    return file


def encode_rate(texts: list[str]) -> float:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(Settings.encoder)
    model.encode(texts[:1000])
    start = time.monotonic()
    model.encode(texts)
    return len(texts) / (time.monotonic() - start)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--sentences", type=int, nargs="+", default=[310_000, 3_000_000])
    parser.add_argument("--model", type=Path, help="a default model, to label with")
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    lines = harness.corpus_lines(arguments.data, "restaurant", 10**6)
    model = arguments.model or free_model(work)
    if not arguments.model:
        os.environ.update(RAY_OVERRIDE_RESOURCES='{"GPU": 1}', PCCT_LOGICAL_GPUS="1", CUDA_VISIBLE_DEVICES="0")

    print(
        "| segments | start to end | read | prepare | GPU actor | write | report | driver, GiB |\n" + "|---" * 8 + "|"
    )
    for sentences in arguments.sentences:
        source, output = write_corpus(work / "in.jsonl", lines, sentences), work / f"out-{sentences}"
        shutil.rmtree(output, ignore_errors=True)
        start = time.monotonic()
        driver, _ = watched("label", source, "--model", model, "--output", output)
        whole, record = time.monotonic() - start, json.loads((output / "run.json").read_bytes())
        segments, seconds = record["counts"]["segments"], record["seconds"] | record["label_cpu_seconds"]
        spent = [whole, *(seconds.get(name) for name in ("read", "prepare", "model", "write", "report"))]
        rates = " | ".join(f"{segments / figure:,.0f}" if figure else "" for figure in spent)
        print(f"| {segments:,} | {rates} | {driver:.2f} |", flush=True)
    if arguments.model:
        peer = encode_rate(lines[:100_000])
        print(f"\nencode reads {peer:,.0f} a second, and the last job is {segments / whole / peer:.1f} times as fast.")


if __name__ == "__main__":
    main()
