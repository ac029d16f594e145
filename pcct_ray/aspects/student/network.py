"""The student: a small encoder that gives every category's score and sentiment in one pass."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.network import Network, Probabilities
from pcct_ray.aspects.student.evidence import strongest_runs
from pcct_ray.models.runtime import Batch, float32, mean_embedding, run_by_length
from pcct_ray.models.tokens import Rows, Tokens

# Where each logit lies along the last axis of the network's output. OVERALL is the same for every category.
APPLIES = 0
BEST = 1
SENTIMENT = slice(2, 5)
OVERALL = slice(5, 8)

# Cosines lie in a narrow range, and these turn them into logits. A saved head is only valid with them.
_LOGIT_SCALE = 12.0
_ATTENTION_SCALE = 20.0


class Student(nn.Module):
    """What the full and the fast student have in common: how their logits and their attention become answers."""

    manifest: Manifest
    tokens: Tokens

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, windows: Rows) -> Tensor:
        """Return logits by window and category."""
        return run_by_length(self._logits, windows, self.tokens.pad, self.device)

    def read(self, windows: Rows) -> Probabilities:
        outputs = run_by_length(self._logits_and_evidence, windows, self.tokens.pad, self.device)
        logits = outputs[..., :-2]
        return Probabilities(
            applies=logits[..., APPLIES].sigmoid(),
            best=logits[..., BEST].softmax(1),
            sentiment=logits[..., SENTIMENT].softmax(-1),
            overall=logits[:, 0, OVERALL].softmax(-1) if self.manifest.overall_sentiment else None,
            evidence=outputs[..., -2:].long(),
        )

    def _logits(self, batch: Batch) -> Tensor:
        logits, _ = self._run(batch)
        return logits

    def _logits_and_evidence(self, batch: Batch) -> Tensor:
        logits, relevance = self._run(batch)
        runs = strongest_runs(relevance, batch["attention_mask"], self.tokens)
        return torch.cat([logits, runs.float()], dim=-1)

    def _run(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the logits by window and category, and those of the attention by window, token and category."""
        raise NotImplementedError


class StudentNetwork(Student, Network):
    """Each category attends to the tokens that concern it.

    A category's score compares its centroid with the sentence and with those tokens. Its sentiment is read from the
    same two, which is how one sentence can praise one category and fault another.
    """

    def __init__(self, encoder: str, manifest: Manifest) -> None:
        super().__init__(encoder, manifest)
        count = len(manifest.categories)
        width = self.encoder.config.hidden_size
        shapes = {
            "centroids": (count, width),
            "queries": (count, width),
            "offsets": (count, 2),
            "sentence_sentiment": (width, 3),
            "token_sentiment": (width, 3),
        }
        if manifest.overall_sentiment:
            shapes["overall_sentiment"] = (width, 3)
        self.head.update({name: nn.Parameter(torch.zeros(shape)) for name, shape in shapes.items()})

    @torch.no_grad()
    def place_centroids(self, windows: Rows, weights: Tensor) -> None:
        """Start each centroid at the weighted mean of its category's segments, as PCCT's concept constraint does."""

        def embed(batch: Batch) -> Tensor:
            return mean_embedding(self.encoder(**batch).last_hidden_state, batch["attention_mask"])

        embeddings = run_by_length(embed, windows, self.tokens.pad, self.device)
        centroids = normalize(weights.to(self.device).T @ (embeddings - embeddings.mean(0)), dim=-1)
        self.head["centroids"].copy_(centroids)
        self.head["queries"].copy_(centroids)
        # A text starts with no category, unless it is clearly nearer to a centroid than the mean text is.
        mean_cosines = embeddings.mean(0) @ centroids.T
        self.head["offsets"].copy_(-mean_cosines[:, None] - torch.tensor([0.25, 0.0], device=self.device))

    @torch.no_grad()
    def raise_scores(self, log_odds: float) -> None:
        """Add this to the log-odds that any category applies."""
        self.head["offsets"][:, APPLIES] += log_odds / _LOGIT_SCALE

    def _run(self, batch: Batch) -> tuple[Tensor, Tensor]:
        hidden = self.encoder(**batch).last_hidden_state
        with float32(self.device):
            return self._head(hidden.float(), batch["attention_mask"])

    def _head(self, hidden: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        head = self.head
        sentence = mean_embedding(hidden, mask)
        tokens = normalize(hidden, dim=-1)
        relevance = _ATTENTION_SCALE * tokens @ head["queries"].T
        attention = relevance.masked_fill(mask[..., None] == 0, -torch.inf).softmax(1)

        sentence_cosines = sentence @ head["centroids"].T
        token_cosines = (attention * (tokens @ head["centroids"].T)).sum(1)
        cosines = (sentence_cosines + token_cosines) / 2
        sentence_sentiment = sentence @ head["sentence_sentiment"]
        sentiment = sentence_sentiment[:, None] + attention.mT @ (tokens @ head["token_sentiment"])
        logits = [cosines[..., None] + head["offsets"], sentiment]
        if self.manifest.overall_sentiment:
            # Detached, or it would pull the two opinions of a mixed sentence together.
            logits.append((sentence.detach() @ head["overall_sentiment"])[:, None].expand_as(sentiment))
        return _LOGIT_SCALE * torch.cat(logits, dim=-1), relevance
