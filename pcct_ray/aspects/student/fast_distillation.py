"""Training the fast student on the full student's scores, and measuring how far the two agree."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from pcct_ray.aspects.manifest import FAST_STUDENT, Manifest
from pcct_ray.aspects.scorer import Scorer, run_network
from pcct_ray.aspects.scores import decision_margins
from pcct_ray.aspects.soft_labels import ArrayTable, SoftLabels
from pcct_ray.aspects.student.diagnostics import fidelity
from pcct_ray.aspects.student.distillation import SoftLabelObjective
from pcct_ray.aspects.student.fast_network import WIDTH, FastNetwork
from pcct_ray.aspects.tokeniser import text_windows
from pcct_ray.models.pretrained import best_device, load_pretrained
from pcct_ray.runs.storage import Location

FIDELITY_FILE = "fidelity.json"
CASCADE_SHARE = 0.04
"""The share of texts that the full student still reads."""
_MAX_TRAINED_TOKENS = 4000


@dataclass(frozen=True)
class ScoredTexts(ArrayTable):
    text: np.ndarray
    scores: np.ndarray
    """The full student's, as `Scorer` gives them."""


class TextScorer:
    """The stage in which the full student scores a sample."""

    def __init__(self, model: Location, threshold: float | None, precision: str) -> None:
        self.scorer = Scorer(model, precision)
        self.threshold = threshold

    def __call__(self, table: pa.Table) -> pa.Table:
        texts = table["text"].to_pylist()
        return ScoredTexts(np.array(texts, dtype=object), self.scorer(texts, self.threshold)).to_table()


class FastDistillation(SoftLabelObjective):
    """Trains a fast student.

    Args:
        model: The full student's folder.
        soft_labels: The rows that it learns.
        held_out: Other texts, which set its margin and measure it.
        threshold: The job's, as for `Scorer`.
    """

    network: FastNetwork

    def __init__(
        self, model: Location, soft_labels: SoftLabels, held_out: ScoredTexts, threshold: float | None
    ) -> None:
        with model.local_folder() as folder:
            encoder, tokens = load_pretrained(str(folder / "encoder"), "encoder")
        embedding = _ProjectedEmbedding(encoder.get_input_embeddings().weight.detach())
        super().__init__(FastNetwork(Manifest.load(model), tokens, embedding).to(best_device()), soft_labels)
        embedding.free_commonest(np.concatenate(self.sequences))
        self.held_out = held_out
        self.threshold = threshold

    @torch.no_grad()
    def export(self, folder: Path) -> None:
        network = self.network
        assert isinstance(network.embedding, _ProjectedEmbedding)
        network.embedding = network.embedding.as_table()

        texts = self.held_out.text.tolist()
        windows = text_windows(network.tokens, network.manifest, texts)
        scores = run_network(network, windows, np.ones(len(texts), int), closed=self.threshold is None)
        margins = decision_margins(scores, self.threshold)
        margin = np.quantile(margins, CASCADE_SHARE, method="lower")
        network.margin.fill_(float(margin))
        network.save(folder / FAST_STUDENT)

        scores[margins < margin] = self.held_out.scores[margins < margin]
        figures = fidelity(network.manifest, self.held_out.scores, scores, self.threshold)
        (folder / FIDELITY_FILE).write_text(json.dumps(figures), encoding="utf-8")


class _ProjectedEmbedding(nn.Module):
    """The full student's token embeddings through a learned projection, so that an unseen word is like those near it.

    Each of the commonest tokens also has an offset of its own. Offset 0 is that of all the others.
    """

    pretrained: Tensor
    offset_rows: Tensor

    def __init__(self, pretrained: Tensor) -> None:
        super().__init__()
        centred = pretrained - pretrained.mean(0)
        self.register_buffer("pretrained", centred / centred.std(), persistent=False)
        self.register_buffer("offset_rows", torch.zeros(len(pretrained), dtype=torch.long), persistent=False)
        self.projection = nn.Linear(pretrained.shape[1], WIDTH, bias=False)
        self.offsets = nn.Embedding.from_pretrained(torch.zeros(_MAX_TRAINED_TOKENS + 1, WIDTH), freeze=False)

    def free_commonest(self, ids: np.ndarray) -> None:
        commonest = np.argsort(-np.bincount(ids), kind="stable")[:_MAX_TRAINED_TOKENS]
        self.offset_rows[torch.from_numpy(commonest)] = 1 + torch.arange(len(commonest), device=self.offset_rows.device)

    def forward(self, ids: Tensor) -> Tensor:
        distinct, positions = ids.unique(return_inverse=True)
        rows = self.projection(self.pretrained[distinct]) + self.offsets(self.offset_rows[distinct])
        return nn.functional.embedding(positions, rows)

    def as_table(self) -> nn.Module:
        every_token = torch.arange(len(self.pretrained), device=self.pretrained.device)
        table: nn.Module = nn.Embedding.from_pretrained(self(every_token))
        return table
