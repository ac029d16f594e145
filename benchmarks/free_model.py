"""`pcct`, with a model that costs nothing: it looks its answers up, where a card would compute them.

All the rest of a GPU actor's work stays. It pads the batches, puts the answers in order, and reads close calls twice.
"""

import sys
from pathlib import Path
from unittest.mock import patch

import torch
from transformers import BertConfig, BertModel

from benchmarks.scale import NAMES
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.network import Probabilities
from pcct_ray.aspects.scorer import WindowScorer
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.student.network import APPLIES, BEST, OVERALL, SENTIMENT, StudentNetwork
from pcct_ray.cli.main import main
from pcct_ray.corpus.labels.categories import parse_categories
from pcct_ray.models.pretrained import load_tokens
from pcct_ray.models.runtime import run_by_length
from pcct_ray.models.tokens import Rows
from pcct_ray.pipelines.categories import stages
from pcct_ray.runs.storage import Location

_ANSWERS = 4096


def save_empty_student(folder: Path) -> Path:
    """Save a student with the usual tokenizer, whose encoder has no layers."""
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
    StudentNetwork(str(folder / "empty"), manifest).save(folder / "free")
    return folder / "free"


def free_scorer(
    model: Location, threshold: float | None, precision: str, _fast_student: Location | None = None
) -> WindowScorer:
    """Return the GPU's stage. Its random answers give a segment about one category."""
    stage = WindowScorer(model, threshold, "bf16" if precision == "auto" else precision)
    network = stage.scorer.network
    shape = _ANSWERS, len(network.manifest.categories), OVERALL.stop
    logits = 3 * torch.randn(shape, generator=torch.Generator().manual_seed(0)) - 3
    answers = logits.sigmoid()
    for feelings in (SENTIMENT, OVERALL):
        answers[..., feelings] = logits[..., feelings].softmax(-1)

    def read(windows: Rows) -> Probabilities:
        found = run_by_length(
            lambda batch: answers.index_select(0, batch["input_ids"].sum(1) % _ANSWERS),
            windows,
            network.tokens.pad,
            network.device,
        )
        evidence = torch.ones((*found.shape[:2], 2), dtype=torch.long)
        overall = found[:, 0, OVERALL]
        return Probabilities(found[..., APPLIES], found[..., BEST], found[..., SENTIMENT], overall, evidence)

    network.read = read  # type: ignore[method-assign]
    return stage


if __name__ == "__main__":
    with patch.object(stages, "_load_window_scorer", free_scorer):
        sys.exit(main())
