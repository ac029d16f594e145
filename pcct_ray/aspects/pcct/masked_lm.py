"""Further masked-LM training on the corpus, before clustering."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from pcct_ray.aspects.settings import Settings
from pcct_ray.models.batches import length_groups, pad_batch
from pcct_ray.models.heads import word_logits
from pcct_ray.models.pretrained import load_pretrained
from pcct_ray.models.sequences import Ids
from pcct_ray.models.training import Objective

_IGNORED = -100


class MaskedLanguageModelling(Objective):
    def __init__(self, texts: Sequence[str], settings: Settings) -> None:
        super().__init__()
        self.model, self.tokens = load_pretrained(settings.encoder, "masked-lm")
        self.sequences = self.tokens.first_windows(texts, settings.window)
        self.size, self.seed = len(texts), settings.seed

    def forward(self, batch: Tensor, share: slice, step: int) -> Tensor:
        # Every worker corrupts the whole batch alike, which is cheap and gives it the global count of targets.
        generator = torch.Generator().manual_seed(self.seed + step)
        corrupted = [self._corrupt(self.sequences[row], generator) for row in batch.tolist()]
        count = sum(target != _IGNORED for _, targets in corrupted for target in targets)
        mine = corrupted[share]
        groups = length_groups([len(ids) for ids, _ in mine], 2048, 1.5)
        return torch.stack([self._loss([mine[index] for index in group]) for group in groups]).sum() / max(count, 1)

    def export(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.tokens.tokenizer.save_pretrained(folder)

    def _loss(self, rows: list[tuple[Ids, Ids]]) -> Tensor:
        batch = pad_batch([ids for ids, _ in rows], self.tokens.pad, self.model.device)
        targets = pad_batch([targets for _, targets in rows], _IGNORED, self.model.device)["input_ids"]
        chosen = targets != _IGNORED
        return cross_entropy(word_logits(self.model, batch, chosen), targets[chosen], reduction="sum")

    def _corrupt(self, sequence: Ids, generator: torch.Generator) -> tuple[Ids, Ids]:
        """BERT's recipe: of 15% of the tokens, mask eight in ten, replace one, and leave one."""
        ids, targets = list(sequence), [_IGNORED] * len(sequence)
        length = len(ids) - len(self.tokens.opening) - len(self.tokens.closing)
        chosen = torch.randperm(length, generator=generator)[: max(1, round(0.15 * length))] + len(self.tokens.opening)
        for position, draw in zip(chosen.tolist(), torch.rand(len(chosen), generator=generator), strict=True):
            targets[position] = ids[position]
            if draw < 0.8:
                ids[position] = self.tokens.mask
            elif draw < 0.9:
                ids[position] = int(torch.randint(len(self.tokens.tokenizer), (), generator=generator))
        return ids, targets
