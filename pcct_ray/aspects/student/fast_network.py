"""The fast student: token embeddings under three small convolutions, which learn to label as the full student does."""

from pathlib import Path
from typing import Self

import safetensors.torch
import torch
from torch import Tensor, nn

from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.student.network import Student
from pcct_ray.models.runtime import Batch, float32
from pcct_ray.models.tokens import Tokens
from pcct_ray.runs.storage import Location

WIDTH = 96
_DILATIONS = (1, 2, 4)


class FastNetwork(Student):
    """Each token sees the seven on either side. Each category then attends to the tokens, as in the full student.

    Args:
        manifest: The full student's.
        tokens: Its tokenizer.
        embedding: Gives each token WIDTH numbers.

    Attributes:
        margin: The full student reads a text whose label would change within this many logits.
    """

    margin: Tensor

    def __init__(self, manifest: Manifest, tokens: Tokens, embedding: nn.Module) -> None:
        super().__init__()
        self.manifest = manifest
        self.tokens = tokens
        self.embedding = embedding
        self.convolutions = nn.ModuleList(nn.Linear(3 * WIDTH, WIDTH) for _ in _DILATIONS)
        count = len(manifest.categories)
        self.queries = nn.Linear(WIDTH, count, bias=False)
        self.token_scores = nn.Linear(WIDTH, 2 * count)
        self.token_sentiment = nn.Linear(WIDTH, 3)
        self.sentence = nn.Linear(WIDTH, 2 * count + 6)
        self.register_buffer("margin", torch.zeros(()))

    def save(self, file: Path) -> None:
        safetensors.torch.save_file({name: value.cpu() for name, value in self.state_dict().items()}, file)

    @classmethod
    def load(cls, file: Location, manifest: Manifest, tokens: Tokens) -> Self:
        weights = safetensors.torch.load(file.read_bytes())
        network = cls(manifest, tokens, nn.Embedding.from_pretrained(weights["embedding.weight"]))
        network.load_state_dict(weights)
        return network

    def _run(self, batch: Batch) -> tuple[Tensor, Tensor]:
        mask = batch["attention_mask"][..., None]
        with float32(self.device):
            return self._head(self._encode(batch["input_ids"], mask), mask)

    def _encode(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Return each token's hidden state. Padding stays zero, so that a text reads the same in any batch."""
        length = ids.shape[1]
        hidden: Tensor = self.embedding(ids) * mask
        for dilation, convolution in zip(_DILATIONS, self.convolutions, strict=True):
            padded = nn.functional.pad(hidden, (0, 0, dilation, dilation))
            neighbourhoods = torch.cat([padded[:, :length], hidden, padded[:, -length:]], dim=-1)
            hidden = hidden + convolution(neighbourhoods).relu() * mask
        return hidden

    def _head(self, hidden: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        count = len(self.manifest.categories)
        relevance = self.queries(hidden)
        attention = relevance.masked_fill(mask == 0, -torch.inf).softmax(1)
        of_sentence = self.sentence(hidden.sum(1) / mask.sum(1))
        sentence_scores, sentence_sentiment, overall = of_sentence.split([2 * count, 3, 3], dim=-1)

        token_scores = self.token_scores(hidden).unflatten(-1, (2, count))
        scores = sentence_scores.unflatten(-1, (2, count)) + (attention[:, :, None] * token_scores).sum(1)
        sentiment = sentence_sentiment[:, None] + attention.mT @ self.token_sentiment(hidden)
        logits = [scores.mT, sentiment, overall[:, None].expand_as(sentiment)]
        return torch.cat(logits, dim=-1), relevance
