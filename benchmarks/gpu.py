"""Try every GPU path once, and time it. A step that fails is reported, and the others still run.

The texts are made from the example reviews. With --models, nothing needs the network.
"""

import argparse
import csv
import json
import shutil
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
import transformers

from benchmarks import harness, prompts
from benchmarks.pipeline import write_corpus
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.text.segments import sentence_spans
from pcct_ray.models.pretrained import best_device
from pcct_ray.models.training_loop import Training
from pcct_ray.preference.multisentpref.gat import GraphClassification
from pcct_ray.preference.multisentpref.graphs import NO_ENTITY, Graph, PairIndex
from pcct_ray.preference.settings import PreferenceManifest, PreferenceSettings

ROOT = Path(__file__).parents[1]
_NAMES = "food,service,ambience,price"
_NODES = 60
_BERT_WIDTH = 768


@dataclass
class Steps:
    """Each public method is a step, which returns its result in words. `share` scales the amount of work."""

    work: Path
    shapes: Path | None
    share: float

    def tests(self) -> str:
        command = [sys.executable, "-m", "pytest", "--quiet", "-m", "gpu", "tests/test_gpu.py"]
        done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=False)
        print(done.stdout, file=sys.stderr)
        done.check_returncode()
        return done.stdout.splitlines()[-1]

    def fit(self) -> str:
        config = self.work / "config.toml"
        config.write_text("".join(f"{name} = {json.dumps(value)}\n" for name, value in self._settings.items()))
        source = write_corpus(self.work / "sample.jsonl", self._sentences, self._scaled(30_000))
        flags: list[str | Path] = ["--categories", _NAMES, "--config", config]
        if self.share < 1:
            flags += ["--teacher-budget", str(self._scaled(8000)), "--steps", str(self._scaled(3000))]
        harness.pcct("fit", source, *flags, "--output", self._emptied("fit"))
        return f"seconds: {harness.seconds(self.work / 'fit')}"

    def label(self) -> str:
        source = write_corpus(self.work / "corpus.jsonl", self._sentences, self._scaled(3_000_000))
        start = time.monotonic()
        harness.pcct("label", source, "--model", self.work / "fit", "--output", self._emptied("labels"))
        seconds = time.monotonic() - start
        segments = json.loads((self.work / "labels/run.json").read_bytes())["counts"]["segments"]
        peer = self._encode_rate()
        return (
            f"{segments / seconds:,.0f} segments a second, from start to end. "
            f"sentence-transformers encodes {peer:,.0f}, which makes {segments / seconds / peer:.1f} times."
        )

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
    def _settings(self) -> dict[str, str | list[str]]:
        """Name the models. Those of a pack get random weights."""
        if self.shapes is None:
            return {"encoder": Settings.encoder}
        embedders = [self._with_random_weights(name, "AutoModel") for name in Settings.embedders]
        return {
            "encoder": embedders[0],
            "embedders": embedders,
            "teacher": self._with_random_weights(Settings.teacher, "AutoModelForSeq2SeqLM"),
            "nli_model": self._with_random_weights(Settings.nli_model, "AutoModelForSequenceClassification"),
        }

    @cached_property
    def _sentences(self) -> list[str]:
        with (ROOT / "examples/reviews.csv").open(encoding="utf-8") as file:
            reviews = [row["review"] for row in csv.DictReader(file)]
        return sorted({review[start:end] for review in reviews for start, end in sentence_spans(review)})

    def _with_random_weights(self, name: str, class_name: str) -> str:
        assert self.shapes is not None
        folder = shutil.copytree(self.shapes / name, self.work / "models" / name, dirs_exist_ok=True)
        torch.manual_seed(0)
        shape = transformers.AutoConfig.from_pretrained(folder)
        getattr(transformers, class_name).from_config(shape, dtype=torch.float32).save_pretrained(folder)
        return str(folder)

    def _encode_rate(self) -> float:
        from sentence_transformers import SentenceTransformer

        texts = np.resize(self._sentences, self._scaled(100_000)).tolist()
        model = SentenceTransformer(str(self._settings["encoder"]))
        model.encode(texts[:100])
        start = time.monotonic()
        model.encode(texts)
        return len(texts) / (time.monotonic() - start)

    def _scaled(self, count: int) -> int:
        return max(2, round(self.share * count))

    def _emptied(self, name: str) -> Path:
        shutil.rmtree(self.work / name, ignore_errors=True)
        return self.work / name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the runs")
    parser.add_argument("--models", type=Path, help="the folder of that name from benchmarks.pack")
    parser.add_argument("--share", type=float, default=1, help="do this share of the work, as on a CPU")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    steps = Steps(arguments.work.resolve(), arguments.models, arguments.share)
    in_order: list[Callable[[], str]] = [steps.tests, steps.fit, steps.label, steps.prompt_scoring, steps.gat]
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "the CPU"
    print(f"| step, on {device} | seconds | result |\n|---|---|---|")
    has_failed = False
    for step in in_order:
        start = time.monotonic()
        try:
            result = step()
        except Exception as error:
            traceback.print_exc()
            result = f"failed: {type(error).__name__}"
            has_failed = True
        print(f"| {step.__name__} | {time.monotonic() - start:.0f} | {result} |", flush=True)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
