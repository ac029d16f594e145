"""Fit `--preset paper` and its variants on a set's texts and part of a corpus, and score each with `--closed`.

For the whole method, it also scores the steps before training, to show where the accuracy is won and lost.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks import harness
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.pcct import vocabulary
from pcct_ray.aspects.pcct.mask_filler import MaskFiller
from pcct_ray.aspects.pcct.network import PromptNetwork
from pcct_ray.aspects.settings import Settings
from pcct_ray.runs.storage import Location

_SEMEVAL = {"vocabulary_size": 300, "top_k": 150}
SETS: dict[str, tuple[str, dict[str, Any]]] = {
    "citysearch": ("restaurant", {}),
    "restaurant": ("restaurant", _SEMEVAL),
    "laptop": ("laptop", _SEMEVAL),
}
"""Each set's corpus, and the paper's N and K for it where those are not the preset's."""
VARIANTS: dict[str, dict[str, Any]] = {
    "whole": {},
    "no-instances": {"instance_constraint": False},
    "no-centroids": {"head": "linear"},
    "no-attention": {"pooling": "mean"},
    "no-prompt": {"keywords": "plain"},
    "as-printed": {"as_printed": True},
}


@torch.no_grad()
def before_training(model: Path, settings: Settings, gold: Path) -> str:
    """Return the accuracy of the vocabularies, the pseudo-labels and the centroids, on the encoder as it came."""
    manifest, rows = Manifest.load(Location.parse(model)), harness.records(gold)
    texts = [row["text"] for row in rows]
    true = np.array([manifest.columns.index(row["labels"][0]) for row in rows])
    words = MaskFiller(settings.encoder).after_prompt(texts, settings.template, settings.top_k)
    overlaps = vocabulary.overlap(words.tolist(), [manifest.keywords[name] for name in manifest.columns])
    pseudo = vocabulary.pseudo_labels(overlaps, settings.match, settings.margin)
    labelled = pseudo != vocabulary.UNLABELLED
    network = PromptNetwork(settings.encoder, manifest).eval()
    network.place_centroids(settings)
    nearest = network(network.prompts(texts)).argmax(1).numpy()
    shares = overlaps.argmax(1) == true, labelled, (pseudo == true)[labelled], nearest == true
    return " | ".join(f"{100 * marks.mean():.1f}" for marks in shares)


def measure(name: str, variant: str, arguments: argparse.Namespace) -> str:
    data, work = arguments.data, arguments.work / f"{name}-{variant}"
    corpus, sizes = SETS[name]
    gold, categories = data / "aspects" / name / "test.jsonl", data / "aspects" / name / "categories.txt"
    texts = harness.gold_texts(gold) + harness.corpus_lines(data, corpus, arguments.lines)
    source = harness.write_texts(work / "corpus.jsonl", texts)
    budget = {setting: getattr(arguments, setting) for setting in ("encoder", "steps", "mlm_steps", "batch_size")}
    given = {"preset": "paper", **budget, **sizes, **VARIANTS[variant]}
    (work / "config.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in given.items()))

    method = ["--config", work / "config.toml", "--categories-file", categories]
    harness.pcct("fit", source, "--no-split", *method, "--output", work / "fit")
    harness.pcct("label", gold, "--no-split", "--closed", "--model", work / "fit/model", "--output", work / "labels")
    scores, seconds = harness.score(data, "closed", gold, work / "labels"), sum(harness.seconds(work / "fit").values())
    earlier = before_training(work / "fit/model", Settings.build(given), gold) if variant == "whole" else "| | |"
    return f"| {name} | {variant} | {scores['accuracy']} / {scores['macro_f1']} | {seconds / 60:.0f} | {earlier} |"


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=["citysearch"])
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=["whole"])
    parser.add_argument("--encoder", default=Settings.PAPER["encoder"])
    parser.add_argument("--lines", type=int, default=3000, help="lines of the corpus to add")
    parser.add_argument("--mlm-steps", type=int, default=20, help="steps of further pre-training")
    parser.add_argument("--steps", type=int, default=100, help="the cap on clustering steps")
    parser.add_argument("--batch-size", type=int, default=32)
    arguments = parser.parse_args()
    columns = "set | variant | accuracy / macro-F1 | minutes | vocabularies | pseudo-labelled | rightly | centroids"
    print(f"| {columns} |\n" + "|---" * 8 + "|")
    for name in arguments.sets:
        for variant in arguments.variants:
            print(measure(name, variant, arguments), flush=True)


if __name__ == "__main__":
    main()
