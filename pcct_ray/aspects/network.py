"""What the two kinds of trained network have in common, and how they are stored."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from pcct_ray.aspects.manifest import Manifest
from pcct_ray.encoding.pretrained import load_pretrained
from pcct_ray.encoding.tokens import Ids


class Reading(NamedTuple):
    """What a network makes of some windows. Each has a row a window and a column a category."""

    applies: Tensor
    """The probability that the category applies, whatever the others do."""
    best: Tensor
    """The probability that the category is the one, if there is exactly one."""
    sentiment: Tensor | None
    """An index into SENTIMENTS."""


class Network(nn.Module):
    """An encoder, and a head of a few tensors."""

    def __init__(self, encoder: str, manifest: Manifest) -> None:
        super().__init__()
        self.encoder: Any
        self.encoder, self.tokens = load_pretrained(encoder, "encoder")
        self.manifest = manifest
        self.head = nn.ParameterDict()

    @property
    def device(self) -> torch.device:
        return self.encoder.device

    def windows(self, texts: Sequence[str]) -> tuple[list[Ids], list[int]]:
        return self.tokens.windows(texts, self.manifest.window)

    def read(self, windows: Sequence[Ids]) -> Reading:
        raise NotImplementedError

    def save(self, folder: Path) -> None:
        self.encoder.save_pretrained(folder / "encoder")
        self.tokens.tokenizer.save_pretrained(folder / "encoder")
        save_file(
            {name: value.detach().cpu().contiguous() for name, value in self.head.items()}, folder / "head.safetensors"
        )
        self.manifest.save(folder)

    def load_head(self, folder: Path) -> None:
        self.head.load_state_dict(load_file(folder / "head.safetensors"))
