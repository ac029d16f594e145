"""The default: an NLI model is asked whether a is better than b, and whether b is better than a."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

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
from pcct_ray.preference.passages import passages, renamed

# Made-up names mark the mentions, so that the model reads the text and not what it has heard of the entities.
# They and the logit that "no preference" holds are part of a saved model's format.
_STAND_INS = ("Xeno", "Yara")
_UNNAMED = "it"
_NONE_LOGIT = -3.0
_FROZEN = 0.5
_PASSAGES_IN_TRAINING = 3


class Question(NamedTuple):
    """A pair as the model reads it, with the entity that is named first put first."""

    passages: tuple[str, ...]
    both_named: bool


def pose(pair: Pair, gazetteer: Gazetteer, characters: int) -> tuple[Question | None, bool]:
    """The question, or None if the text names neither entity; and whether its first entity is b.

    Swapping a and b gives the very same question, which is why it mirrors the answer exactly.
    """
    mentions = gazetteer.find(pair.text, [pair.a, pair.b])
    if not mentions or pair.a == pair.b:
        return None, False
    names = dict(zip(dict.fromkeys(mention.entity for mention in mentions), _STAND_INS, strict=False))
    found = passages(renamed(pair.text, mentions, names), list(names.values()), characters)
    return Question(tuple(found), len(names) == 2), mentions[0].entity == pair.b


class CrossEncoder(nn.Module):
    def __init__(self, encoder: str) -> None:
        super().__init__()
        self.entailment = Entailment(encoder)
        self.model = self.entailment.model

    def forward(self, questions: Sequence[Question]) -> Tensor:
        """Logits for: the first is preferred, the second is, neither is. Each side takes its strongest passage."""
        first, second = _STAND_INS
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
    """The probabilities of LABELS for pairs."""

    def __init__(self, encoder: str, gazetteer: Gazetteer, characters: int) -> None:
        self.network, self.gazetteer, self.characters = CrossEncoder(encoder), gazetteer, characters

    @torch.no_grad()
    def __call__(self, pairs: Sequence[Pair]) -> np.ndarray:
        posed = [pose(pair, self.gazetteer, self.characters) for pair in pairs]
        questions = sorted({question for question, _ in posed if question})
        answers = dict(
            zip(questions, self.network(questions).softmax(1).cpu().numpy() if questions else [], strict=True)
        )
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
            shortened = question._replace(passages=question.passages[:_PASSAGES_IN_TRAINING])
            found.append((shortened, MIRRORED[label] if flipped else label))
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
