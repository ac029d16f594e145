"""The default model: an NLI model is asked whether a is better than b, and whether b is better than a."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad

from pcct_ray.models.encoders import Entailment
from pcct_ray.models.pretrained import freeze_lower_layers
from pcct_ray.models.training_loop import Objective
from pcct_ray.preference.entities.mentions import Gazetteer
from pcct_ray.preference.pairs import LABELS, MIRRORED, NONE, Pair
from pcct_ray.preference.passages import Question, comparing_hypotheses, pose_question
from pcct_ray.preference.settings import PreferenceManifest

_NONE_LOGIT = -3.0  # Saved models depend on it.
_FROZEN_SHARE = 0.5


class Example(NamedTuple):
    """A question with its label, in which A stands for the FIRST entity."""

    question: Question
    label: int


def preference_logits(nli: Entailment, questions: Sequence[Question]) -> Tensor:
    """Return the logits that the first is preferred, the second is, or neither. Each side takes its best passage."""
    premises = []
    hypotheses = []
    passage_counts = []
    for question in questions:
        passage_counts.append(len(question.passages))
        for passage in question.passages:
            premises += [passage, passage]
            hypotheses += comparing_hypotheses(question.both_named)
    by_passage = nli.log_odds(premises, hypotheses).view(-1, 2)
    strongest = [log_odds.amax(0) for log_odds in by_passage.split(passage_counts)]
    return pad(torch.stack(strongest), (0, 1), value=_NONE_LOGIT)


@dataclass
class CrossEncoderJudge:
    """Gives pairs the probabilities of LABELS. The network is loaded only for a question that has no answer yet."""

    encoder: str
    gazetteer: Gazetteer
    passage_length: int
    answers: Mapping[Question, np.ndarray] = field(default_factory=dict)

    @cached_property
    def nli(self) -> Entailment:
        return Entailment(self.encoder)

    @torch.no_grad()
    def __call__(self, pairs: Sequence[Pair]) -> np.ndarray:
        posed = [pose_question(pair, self.gazetteer, self.passage_length) for pair in pairs]
        questions = {question for question, _ in posed if question}
        answers = dict(self.answers)
        if unanswered := sorted(questions - answers.keys()):
            logits = preference_logits(self.nli, unanswered)
            answers.update(zip(unanswered, logits.softmax(1).cpu().numpy(), strict=True))

        probabilities = np.zeros((len(pairs), len(LABELS)), np.float32)
        for row, (question, is_swapped) in enumerate(posed):
            if question is None:
                probabilities[row, NONE] = 1
            else:
                probabilities[row] = answers[question][MIRRORED] if is_swapped else answers[question]
        return probabilities


def training_examples(pairs: Sequence[Pair], labels: Sequence[int], manifest: PreferenceManifest) -> list[Example]:
    """Return an example for each labelled pair whose text names an entity."""
    gazetteer = Gazetteer(manifest.synonyms)
    examples = []
    for pair, label in zip(pairs, labels, strict=True):
        question, is_swapped = pose_question(pair, gazetteer, manifest.settings.passage)
        if question:
            own_label = MIRRORED[label] if is_swapped else label
            examples.append(Example(question.shortened(), own_label))
    return examples


def with_a_preference(examples: Sequence[Example]) -> list[Example]:
    return [example for example in examples if example.label != NONE]


def epoch_size(examples: Sequence[Example]) -> int:
    """Return the number of rows in an epoch. Examples without a preference teach little, so at most half are such."""
    return min(len(examples), 2 * len(with_a_preference(examples)))


class FineTuning(Objective):
    def __init__(self, manifest: PreferenceManifest, examples: Sequence[Example]) -> None:
        super().__init__()
        settings = manifest.settings
        self.manifest = manifest
        self.nli = Entailment(settings.encoder)
        self.model = self.nli.model  # As an attribute, it is among this module's parameters.
        freeze_lower_layers(self.model.base_model, _FROZEN_SHARE)

        preferring = with_a_preference(examples)
        shuffled_rows = np.random.default_rng(settings.seed).permutation(len(examples))
        neutral = [examples[row] for row in shuffled_rows if examples[row].label == NONE]
        # Each epoch takes the next of the neutral examples, so that all of them get a turn.
        neutral_count = settings.epochs * (epoch_size(examples) - len(preferring))
        self.examples = settings.epochs * preferring + list(islice(cycle(neutral), neutral_count))
        self.size = len(self.examples)

    def train(self, mode: bool = True) -> Self:
        """Keep dropout off. A couple of epochs need none, and on a CPU it is a large part of a step's time."""
        return super().train(False)

    def forward(self, batch: Tensor, share: slice, step: int) -> Tensor:
        examples = [self.examples[row] for row in batch[share].tolist()]
        questions, labels = zip(*examples, strict=True)
        logits = preference_logits(self.nli, questions)
        return cross_entropy(logits, torch.tensor(labels, device=logits.device), reduction="sum") / len(batch)

    def export(self, folder: Path) -> None:
        self.model.save_pretrained(folder / "encoder")
        self.nli.tokens.tokenizer.save_pretrained(folder / "encoder")
        self.manifest.save(folder)
