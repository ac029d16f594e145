"""The default: an NLI model is asked whether a is better than b, and whether b is better than a."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from pcct_ray.models.entailment import Entailment
from pcct_ray.models.pretrained import freeze_lower_layers
from pcct_ray.models.training import Objective
from pcct_ray.preference.manifest import PreferenceManifest
from pcct_ray.preference.mentions import Gazetteer
from pcct_ray.preference.pairs import MIRRORED, NONE, A, B, Pair
from pcct_ray.preference.questions import STAND_INS, Question, pose

# These two are part of a saved model's format.
_UNNAMED = "it"
_NONE_LOGIT = -3.0
_FROZEN = 0.5


class CrossEncoder(nn.Module):
    def __init__(self, encoder: str) -> None:
        super().__init__()
        self.entailment = Entailment(encoder)
        self.model = self.entailment.model

    def forward(self, questions: Sequence[Question]) -> Tensor:
        """Logits for: the first is preferred, the second is, neither is. Each side takes its strongest passage."""
        first, second = STAND_INS
        premises, hypotheses = [], []
        for question in questions:
            other = second if question.both_named else _UNNAMED
            for passage in question.passages:
                premises += [passage, passage]
                hypotheses += [f"{first} is better than {other}.", f"{other.capitalize()} is better than {first}."]
        by_passage = self.entailment.log_odds(premises, hypotheses).view(-1, 2)
        sides = torch.stack([found.amax(0) for found in by_passage.split([len(q.passages) for q in questions])])
        return torch.cat([sides, torch.full_like(sides[:, :1], _NONE_LOGIT)], dim=1)


class CrossEncoderJudge:
    """The probabilities of LABELS for pairs. Those of the `answers` stand, and need no network."""

    def __init__(
        self, encoder: str, gazetteer: Gazetteer, characters: int, answers: Mapping[Question, np.ndarray] | None = None
    ) -> None:
        self.encoder, self.gazetteer, self.characters, self.answers = encoder, gazetteer, characters, answers or {}

    @cached_property
    def network(self) -> CrossEncoder:
        return CrossEncoder(self.encoder)

    @torch.no_grad()
    def __call__(self, pairs: Sequence[Pair]) -> np.ndarray:
        posed = [pose(pair, self.gazetteer, self.characters) for pair in pairs]
        answers = dict(self.answers)
        if rest := sorted({question for question, _ in posed if question} - answers.keys()):
            answers.update(zip(rest, self.network(rest).softmax(1).cpu().numpy(), strict=True))
        found = np.zeros((len(pairs), 3), np.float32)
        for row, (question, flipped) in enumerate(posed):
            found[row] = answers[question][MIRRORED if flipped else [A, B, NONE]] if question else (0, 0, 1)
        return found


def examples(pairs: Sequence[Pair], labels: Sequence[int], manifest: PreferenceManifest) -> list[tuple[Question, int]]:
    """What fine-tuning can learn from, with each label in its question's own order."""
    gazetteer, found = Gazetteer(manifest.synonyms), []
    for pair, label in zip(pairs, labels, strict=True):
        question, flipped = pose(pair, gazetteer, manifest.settings.passage)
        if question:
            found.append((question.shortened(), MIRRORED[label] if flipped else label))
    return found


def epoch_size(labels: Sequence[int]) -> int:
    """Most pairs hold no preference and teach little, so an epoch has no more of those than of the others."""
    return min(len(labels), 2 * sum(label != NONE for label in labels))


class FineTuning(Objective):
    def __init__(self, manifest: PreferenceManifest, taught: Sequence[tuple[Question, int]]) -> None:
        super().__init__()
        self.manifest, self.network = manifest, CrossEncoder(manifest.settings.encoder)
        freeze_lower_layers(self.network.model.base_model, _FROZEN)
        random, epochs = np.random.default_rng(manifest.settings.seed), manifest.settings.epochs
        preferring = [example for example in taught if example[1] != NONE]
        others = [taught[row] for row in random.permutation(len(taught)) if taught[row][1] == NONE]
        # Each epoch takes the next of the pairs without a preference, so that all of them get a turn.
        wanted = epochs * (epoch_size([label for _, label in taught]) - len(preferring))
        self.examples = epochs * preferring + [others[turn % len(others)] for turn in range(wanted)]
        self.size = len(self.examples)

    def train(self, mode: bool = True) -> Self:
        """A couple of epochs need no dropout, which on a CPU is a large part of a step's time."""
        return super().train(False)

    def forward(self, batch: Tensor, share: slice, step: int) -> Tensor:
        questions, labels = zip(*(self.examples[row] for row in batch[share].tolist()), strict=True)
        logits = self.network(questions)
        return cross_entropy(logits, torch.tensor(labels, device=logits.device), reduction="sum") / len(batch)

    def export(self, folder: Path) -> None:
        self.network.model.save_pretrained(folder / "encoder")
        self.network.entailment.tokens.tokenizer.save_pretrained(folder / "encoder")
        self.manifest.save(folder)
