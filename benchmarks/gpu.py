"""Run each kind of job on a GPU, and time it. A step that fails is reported, and the others still run.

The texts are made from the example files. With --shapes, nothing needs the network.
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import time
import traceback
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
import transformers

from benchmarks import harness, prompts
from benchmarks.pack import MODELS
from benchmarks.pipeline import write_corpus
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.text.segments import sentence_spans
from pcct_ray.models.hub import REVISIONS
from pcct_ray.models.pretrained import best_device
from pcct_ray.models.training_loop import Training
from pcct_ray.preference.multisentpref.gat import GraphClassification
from pcct_ray.preference.multisentpref.graphs import NO_ENTITY, Graph, PairIndex
from pcct_ray.preference.settings import PreferenceManifest, PreferenceSettings

ROOT = Path(__file__).parents[1]
STEPS = ("tests", "job", "label", "paper", "discover", "prefer", "prompt_scoring", "gat")
_NAMES = "food,service,ambience,price"
_NODES = 60
_BERT_WIDTH = 768


@dataclass
class Steps:
    """Each of STEPS is a method, which returns its result in words. `share` scales the amount of work."""

    work: Path
    share: float

    def tests(self) -> str:
        command = [sys.executable, "-m", "pytest", "--quiet", "-m", "gpu", "tests/test_gpu.py"]
        done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)
        print(done.stdout, file=sys.stderr)
        done.check_returncode()
        return done.stdout.splitlines()[-1]

    def job(self) -> str:
        flags = ("--categories", _NAMES, "--config", self._budgets("job", teacher_budget=8000, steps=3000))
        return self._run("job", "label", self._corpus("job", 30_000), *flags)

    def label(self) -> str:
        """Label a large corpus with the model of the step `job`."""
        source = self._corpus("label", 3_000_000)
        start = time.monotonic()
        stages = self._run("label", "label", source, "--model", self.work / "job", "--no-themes")
        seconds = time.monotonic() - start
        rate = json.loads((self.work / "label/run.json").read_bytes())["counts"]["segments"] / seconds
        peer = self._encode_rate()
        return (
            f"{rate:,.0f} segments a second, from start to end. "
            f"sentence-transformers encodes {peer:,.0f}, which makes {rate / peer:.1f} times. {stages}"
        )

    def paper(self) -> str:
        flags = ("--categories", _NAMES, "--config", self._budgets("paper", steps=100, mlm_steps=2000))
        return self._run("paper", "label", self._corpus("paper", 150_000), "--preset", "paper", *flags)

    def discover(self) -> str:
        return self._run("discover", "discover", self._corpus("discover", 30_000))

    def prefer(self) -> str:
        """Train on the example reviews' sentences with random labels, and then rank with a teacher and no labels."""
        labels = np.random.default_rng(0).choice(["a", "b", "none"], self._scaled(3000))
        source = self.work / "pairs.jsonl"
        with source.open("w", encoding="utf-8") as file:
            for number, label in enumerate(labels):
                text = f"I ate at Anna's and at Bert's. {self._sentences[number % len(self._sentences)]} ({number})"
                file.write(json.dumps({"text": text, "a": "Anna's", "b": "Bert's", "label": label}) + "\n")
        training = self._run("prefer-train", "prefer", "train", source)
        predicting = self._run("prefer-predict", "prefer", "predict", source)
        return f"{training}; then {predicting}"

    def prompt_scoring(self) -> str:
        return prompts.compare(self._scaled(100_000))

    def gat(self) -> str:
        """Train MultiSentPref's network on chains of random words, since the parsers' models need the network."""
        random = np.random.default_rng(0)
        edges = np.array([(node, node + 1, 5) for node in range(_NODES - 1)])
        named = np.array([0, 1] + [NO_ENTITY] * (_NODES - 2))
        graphs = [Graph(random.normal(size=(_NODES, _BERT_WIDTH)), edges, named, named) for _ in range(500)]
        pairs = [PairIndex(text, 0, 1) for text in range(len(graphs))]
        settings = PreferenceSettings.build({"preset": "paper"})
        labels = random.integers(3, size=len(pairs)).tolist()
        objective = GraphClassification(PreferenceManifest(settings, {}), graphs, pairs, labels)
        start = time.monotonic()
        losses = list(Training(objective.to(best_device()), settings.schedule(self._scaled(200))).steps())
        assert np.isfinite(losses).all()
        return f"{len(losses) * settings.batch_size / (time.monotonic() - start):,.0f} pairs a second of training"

    @cached_property
    def _sentences(self) -> list[str]:
        with (ROOT / "examples/reviews.csv").open(encoding="utf-8") as file:
            reviews = [row["review"] for row in csv.DictReader(file)]
        return sorted({review[start:end] for review in reviews for start, end in sentence_spans(review)})

    def _corpus(self, name: str, sentences: int) -> Path:
        return write_corpus(self.work / f"{name}.jsonl", self._sentences, self._scaled(sentences))

    def _budgets(self, name: str, **defaults: int) -> Path:
        """Return a configuration that cuts a GPU's default budgets down to the share."""
        lines = [f"{setting} = {self._scaled(count)}\n" for setting, count in defaults.items() if self.share < 1]
        config = self.work / f"{name}.toml"
        config.write_text("".join(lines))
        return config

    def _run(self, name: str, *arguments: str | Path) -> str:
        """Run a job into an empty folder of that name, and return its stages' seconds."""
        output = self.work / name
        shutil.rmtree(output, ignore_errors=True)
        harness.pcct(*arguments, "--output", output)
        return ", ".join(f"{stage} {seconds:.0f}" for stage, seconds in harness.seconds(output).items())

    def _encode_rate(self) -> float:
        from sentence_transformers import SentenceTransformer

        texts = np.resize(self._sentences, self._scaled(100_000)).tolist()
        cache = os.environ.get("HF_HUB_CACHE")
        model = SentenceTransformer(Settings.encoder, revision=REVISIONS[Settings.encoder], cache_folder=cache)
        model.encode(texts[:100])
        start = time.monotonic()
        model.encode(texts)
        return len(texts) / (time.monotonic() - start)

    def _scaled(self, count: int) -> int:
        return max(2, round(self.share * count))


def use_random_weights(shapes: Path, cache: Path) -> None:
    """Give the jobs a hub cache of their own, in which each default model has its shape from a pack."""
    os.environ.update(HF_HUB_CACHE=str(cache), HF_HUB_OFFLINE="1")
    for name, class_name in MODELS.items():
        folder = cache / f"models--{name.replace('/', '--')}" / "snapshots" / REVISIONS[name]
        if not (folder / "model.safetensors").exists():
            shutil.copytree(shapes / name, folder, dirs_exist_ok=True)
            torch.manual_seed(0)
            with best_device():
                model = getattr(transformers, class_name).from_config(transformers.AutoConfig.from_pretrained(folder))
            model.save_pretrained(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the runs")
    parser.add_argument("--shapes", type=Path, help="the folder models from benchmarks.pack")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--share", type=float, default=1, help="do this share of the work, as on a CPU")
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    if arguments.shapes:
        use_random_weights(arguments.shapes, work / "hub")
    steps = Steps(work, arguments.share)
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "the CPU"
    print(f"| step, on {device} | seconds | result |\n|---|---|---|")
    has_failed = False
    for name in arguments.steps:
        start = time.monotonic()
        try:
            result = getattr(steps, name)()
        except Exception as error:
            traceback.print_exc()
            result = f"failed: {type(error).__name__}"
            has_failed = True
        print(f"| {name} | {time.monotonic() - start:.0f} | {result} |", flush=True)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
