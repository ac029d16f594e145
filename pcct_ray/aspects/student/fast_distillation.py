"""Training the fast student on the full student's scores, and measuring how far the two agree."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from pcct_ray.aspects.manifest import FAST_STUDENT
from pcct_ray.aspects.scorer import Scorer
from pcct_ray.aspects.scores import decision_margins
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.student.diagnostics import fidelity
from pcct_ray.aspects.student.distillation import SoftLabelObjective
from pcct_ray.aspects.student.fast_network import WIDTH, FastNetwork
from pcct_ray.models.pretrained import best_device
from pcct_ray.models.runtime import bf16
from pcct_ray.runs.storage import Location

FIDELITY_FILE = "fidelity.json"
CASCADE_SHARE = 0.03
"""The share of texts that the full student still reads."""
_MAX_TRAINED_TOKENS = 4000


class SampleLabeller:
    """The stage in which the full student gives its soft labels for texts of about one window."""

    def __init__(self, model: Location, precision: str) -> None:
        self.scorer = Scorer(model, precision)

    @torch.no_grad()
    def __call__(self, table: pa.Table) -> pa.Table:
        texts = table["text"].to_pylist()
        network = self.scorer.rounded_network
        windows = network.tokens.first_windows(texts, network.manifest.window, reads_emoji=network.manifest.reads_emoji)
        with bf16(network.device, self.scorer.precision == "bf16"):
            applies, best, sentiment, overall, _ = network.read(windows)
        assert sentiment is not None
        if overall is None:
            overall = torch.zeros(len(texts), 3)
        arrays = [tensor.cpu().numpy() for tensor in (applies, best, sentiment, overall)]
        return SoftLabels(np.array(texts, dtype=object), *arrays).to_table()


class FastDistillation(SoftLabelObjective):
    """Trains a fast student.

    Args:
        model: The full student's folder.
        precision: The full student's.
        soft_labels: The rows that it learns.
        held_out: Other segments, which set its margin and measure it: their `text` and their `record_length`.
        threshold: The job's, as for `Scorer`.
    """

    network: FastNetwork

    def __init__(
        self, model: Location, precision: str, soft_labels: SoftLabels, held_out: pa.Table, threshold: float | None
    ) -> None:
        scorer = Scorer(model, precision)
        full = scorer.network
        embedding = _ProjectedEmbedding(full.encoder.get_input_embeddings().weight.detach())
        super().__init__(FastNetwork(full.manifest, full.tokens, embedding).to(best_device()), soft_labels)
        embedding.free_commonest(np.concatenate(self.sequences))
        self.scorer = scorer
        self.held_out = held_out
        self.threshold = threshold

    @torch.no_grad()
    def export(self, folder: Path) -> None:
        network = self.network
        assert isinstance(network.embedding, _ProjectedEmbedding)
        network.embedding = network.embedding.as_table()

        texts = self.held_out["text"].to_pylist()
        lengths = self.held_out["record_length"].to_numpy()
        full_scores = self.scorer(texts, self.threshold, lengths)
        self.scorer.fast_student = network
        fast_scores = self.scorer(texts, self.threshold, lengths)  # With its margin still zero, it reads alone.
        margins = decision_margins(fast_scores, self.threshold)
        margin = np.quantile(margins, CASCADE_SHARE, method="lower")
        network.margin.fill_(float(margin))
        network.save(folder / FAST_STUDENT)

        fast_scores[margins < margin] = full_scores[margins < margin]
        figures = fidelity(network.manifest, full_scores, fast_scores, self.threshold)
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
