"""Fit `--preset paper` and its variants on a corpus and its sets' texts, and score each with `--closed`.

The sets of one corpus share one further pre-training, which no variant changes. The clustering runs in this process,
so that it can be scored as it goes.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from benchmarks import dev_sets, harness
from pcct_ray.aspects.pcct import vocabulary
from pcct_ray.aspects.pcct.clustering import PromptNetwork
from pcct_ray.aspects.pcct.mask_filler import PromptScorer
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.labels.categories import in_learning_order, parse_categories
from pcct_ray.engine.datasets import dataset_of
from pcct_ray.engine.session import ray_session
from pcct_ray.models.training_loop import Training
from pcct_ray.pipelines.categories.fit_paper import Clustering, prepare_clustering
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
    "no-names": {"as_printed": ["matching"]},
    "no-centring": {"as_printed": ["centring"]},
    "as-printed": {"as_printed": True},
}
_BUDGET = ("encoder", "steps", "mlm_steps", "batch_size", "cpu_bf16")
_SCORED_OTHERWISE = ("no-names", "as-printed")


def unlabelled_texts(data: Path, corpus: str, lines: int) -> list[str]:
    texts = []
    for name, (source, _) in SETS.items():
        if source == corpus:
            texts += harness.gold_texts(data / "aspects" / name / "test.jsonl")
    return texts + harness.corpus_lines(data, corpus, lines)


def prepare(name: str, variant: str, arguments: argparse.Namespace) -> Clustering:
    corpus, sizes = SETS[name]
    budget = {setting: getattr(arguments, setting) for setting in _BUDGET}
    adapting = [corpus, arguments.lines, arguments.mlm_steps, arguments.batch_size, arguments.cpu_bf16]
    shared = Location.parse(arguments.work.resolve() / Path(arguments.encoder).name / "-".join(map(str, adapting)))
    work = shared / f"{name}-{arguments.steps}-{variant if variant in _SCORED_OTHERWISE else 'whole'}"
    texts = pa.table({"text": unlabelled_texts(arguments.data, corpus, arguments.lines)})
    names = (arguments.data / "aspects" / name / "categories.txt").read_text(encoding="utf-8").splitlines()
    settings = Settings.build({"preset": "paper", **budget, **sizes, **VARIANTS[variant]})
    progress = Progress()
    with ray_session(None, progress):
        request = FitRequest(parse_categories(names), settings).for_workers({})
        return prepare_clustering(dataset_of([texts]), request, work, progress, shared)


def describe_constraint(clustering: Clustering, texts: list[str], true: np.ndarray) -> str:
    """Return the vocabularies, and how well they and the instance constraint would label these texts."""
    settings = clustering.settings
    manifest = clustering.manifest
    words = PromptScorer(settings).predict(texts).tolist()
    overlaps = vocabulary.overlaps(words, [manifest.keywords[name] for name in manifest.columns], settings)
    labels = vocabulary.instance_constraint(overlaps, texts, in_learning_order(manifest.categories), settings)
    right = labels[np.arange(len(true)), true].sum() / max(labels.sum(), 1)
    lines = [f"{name}: {' '.join(keywords)}" for name, keywords in manifest.keywords.items()]
    lines.append(f"pairs of S in training: {clustering.pseudo_label_counts()}")
    lines.append(f"largest overlap {np.mean(overlaps.argmax(1) == true):.1%}")
    lines.append(f"pseudo-labelled {labels.any(1).mean():.1%}, and right of those pairs {right:.1%}")
    return "\n".join(lines)


@torch.no_grad()
def accuracy(network: PromptNetwork, texts: list[str], true: np.ndarray) -> float:
    return float(np.mean(network.eval()(network.prompts(texts)).argmax(1).cpu().numpy() == true))


def measure(name: str, variant: str, arguments: argparse.Namespace) -> None:
    clustering = prepare(name, variant, arguments)
    rows = dev_sets.closed_records(arguments.data, name)
    texts = [row["text"] for row in rows]
    true = np.array([clustering.manifest.columns.index(row["labels"][0]) for row in rows])
    print(f"\n{name}, {variant}, on {len(rows)} development rows")
    if variant == "whole":
        print(describe_constraint(clustering, texts, true))

    torch.manual_seed(clustering.settings.seed)
    objective = clustering.objective()
    training = Training(objective, clustering.settings.schedule(arguments.steps))
    print(f"step 0: {accuracy(objective.network, texts, true):.1%}", flush=True)
    for _ in training.steps():
        if training.step % arguments.every == 0:
            print(f"step {training.step}: {accuracy(objective.network, texts, true):.1%}", flush=True)
    if arguments.dev:
        return

    gold = arguments.data / "aspects" / name / "test.jsonl"
    folder = arguments.work.resolve() / f"{name}-{arguments.mlm_steps}-{arguments.steps}-{variant}"
    (folder / "model").mkdir(parents=True, exist_ok=True)
    objective.export(folder / "model")
    flags = ("--no-split", "--closed", "--no-themes", "--overwrite")
    harness.pcct("label", gold, *flags, "--model", folder / "model", "--output", folder / "test")
    scores = harness.score(arguments.data, "closed", gold, folder / "test")
    print(
        f"test: accuracy {scores['accuracy']}, macro-F1 {scores['macro_f1']}, after {training.step} steps", flush=True
    )


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=["whole"])
    parser.add_argument("--dev", action="store_true", help="do not score the test file")
    parser.add_argument("--every", type=int, default=20, help="steps between scores on the development rows")
    parser.add_argument("--encoder", default=Settings.PAPER["encoder"])
    parser.add_argument("--lines", type=int, default=120_000, help="the most lines of the corpus to read")
    parser.add_argument("--mlm-steps", type=int, default=250, help="steps of further pre-training")
    parser.add_argument("--steps", type=int, default=120, help="the cap on clustering steps")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--cpu-bf16", action="store_true", help="fit in bf16, if the CPU has it")
    arguments = parser.parse_args()
    for name in arguments.sets:
        for variant in arguments.variants:
            measure(name, variant, arguments)


if __name__ == "__main__":
    main()
