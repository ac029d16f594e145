"""Fit `--preset paper` and its variants on the sets' texts and part of a corpus, and score each with `--closed`.

The sets of one corpus share their unlabelled texts and one further pre-training, which no variant changes. For the
whole method, the steps before training are scored too, to show where the accuracy is won and lost.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from benchmarks import harness
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.pcct import vocabulary
from pcct_ray.aspects.pcct.clustering import PromptNetwork
from pcct_ray.aspects.pcct.mask_filler import MaskFiller
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.labels.categories import parse_categories
from pcct_ray.engine.datasets import dataset_of, sample_of
from pcct_ray.engine.session import ray_session
from pcct_ray.pipelines.categories.fit_paper import fit_paper
from pcct_ray.pipelines.categories.request import FitRequest
from pcct_ray.runs.progress import Progress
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
    "no-centring": {"as_printed": ["centring"]},
    "as-printed": {"as_printed": True},
}
_BUDGET = ("encoder", "steps", "mlm_steps", "batch_size", "cpu_bf16")
_SCORED_AS_THE_WHOLE = ("no-instances", "no-centroids", "no-attention", "no-centring")


@torch.no_grad()
def before_training(model: Location, adapted: str, settings: Settings, corpus: list[str], gold: Path) -> str:
    """Return the accuracy of the vocabularies, the pseudo-labels, and the centroids on the adapted encoder."""
    manifest = Manifest.load(model)
    rows = harness.records(gold)
    texts = [row["text"] for row in rows]
    true = np.array([manifest.columns.index(row["labels"][0]) for row in rows])
    words = MaskFiller(settings.encoder).after_prompt(texts, settings.template, settings.top_k)
    overlaps = vocabulary.overlaps(words.tolist(), [manifest.keywords[name] for name in manifest.columns], settings)
    pseudo = vocabulary.pseudo_labels(overlaps, settings)
    labelled = pseudo.any(1)
    marks = {
        "vocabularies": overlaps.argmax(1) == true,
        "pseudo-labelled": labelled,
        "of those, rightly": (pseudo.argmax(1) == true)[labelled],
    }
    network = PromptNetwork(adapted, manifest).eval()
    representations = network.represent(network.prompts(texts))
    sample = network.prompts(sample_of(corpus, len(corpus), settings.seed))
    for name, placed in (("uncentred centroids", replace(settings, as_printed=("centring",))), ("centroids", settings)):
        network.place_centroids(placed, sample)
        marks[name] = (representations @ network.head["centroids"].T).argmax(1).numpy() == true
    return ", ".join(f"{name} {100 * right.mean():.1f}" for name, right in marks.items())


def unlabelled_texts(data: Path, corpus: str, lines: int) -> list[str]:
    texts = []
    for name, (source, _) in SETS.items():
        if source == corpus:
            texts += harness.gold_texts(data / "aspects" / name / "test.jsonl")
    return texts + harness.corpus_lines(data, corpus, lines)


def measure(name: str, variant: str, arguments: argparse.Namespace) -> str:
    data = arguments.data
    corpus, sizes = SETS[name]
    shared = Location.parse(arguments.work.resolve() / f"{corpus}-{arguments.lines}-{arguments.mlm_steps}")
    variants = shared / f"{name}-{arguments.steps}"
    gold = data / "aspects" / name / "test.jsonl"
    work = variants / variant
    texts = unlabelled_texts(data, corpus, arguments.lines)
    categories = parse_categories((gold.parent / "categories.txt").read_text(encoding="utf-8").splitlines())
    budget = {setting: getattr(arguments, setting) for setting in _BUDGET}
    settings = Settings.build({"preset": "paper", **budget, **sizes, **VARIANTS[variant]})
    if variant in _SCORED_AS_THE_WHOLE and (variants / "whole/cluster-done.json").exists():
        for folder in ("texts", "scored"):
            (variants / "whole" / folder).copy_folder(work / folder)

    progress = Progress()
    with ray_session(None, progress):
        request = FitRequest(categories, settings).for_workers({})
        model, counts = fit_paper(dataset_of([pa.table({"text": texts})]), request, work, progress, shared)
    output = Path(work.path, "test")
    harness.pcct("label", gold, "--no-split", "--closed", "--no-themes", "--model", model.path, "--output", output)
    scores = harness.score(data, "closed", gold, output)
    notes = [json.dumps(counts), json.dumps(progress.seconds)]
    if variant == "whole":
        adapted = (shared / "adapt-result").path if settings.mlm_steps else settings.encoder
        notes.append(before_training(model, adapted, settings, texts, gold))
    return "\n  ".join([f"{name}, {variant}: {scores['accuracy']} / {scores['macro_f1']}", *notes])


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=["citysearch"])
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=["whole"])
    parser.add_argument("--encoder", default=Settings.PAPER["encoder"])
    parser.add_argument("--lines", type=int, default=6500, help="lines of the corpus to add")
    parser.add_argument("--mlm-steps", type=int, default=800, help="steps of further pre-training")
    parser.add_argument("--steps", type=int, default=60, help="the cap on clustering steps")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--cpu-bf16", action="store_true", help="fit in bf16, if the CPU has it")
    arguments = parser.parse_args()
    for name in arguments.sets:
        for variant in arguments.variants:
            print(measure(name, variant, arguments), flush=True)


if __name__ == "__main__":
    main()
