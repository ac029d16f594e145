"""What the two kinds of trained network have in common, and how they are stored."""

import copy
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from pcct_ray.aspects.manifest import Manifest
from pcct_ray.models.pretrained import load_pretrained
from pcct_ray.models.tokens import Rows


class Probabilities(NamedTuple):
    """What a network makes of some windows. Each has a row a window and a column a category."""

    applies: Tensor
    """The probability that the category applies, whatever the others do."""
    best: Tensor
    """The probability of the category if the text must get exactly one."""
    sentiment: Tensor | None
    """The probabilities of SENTIMENTS, along a third axis."""
    overall: Tensor | None = None
    """The probabilities of SENTIMENTS for the whole window, with a column for each sentiment."""
    evidence: Tensor | None = None
    """The positions in the window of the first and the last token that carry the category, along a third axis."""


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

    def with_encoder(self, encoder: nn.Module) -> Self:
        """Return a network with the same head on another encoder."""
        twin = copy.copy(self)
        twin._modules = self._modules | {"encoder": encoder}
        return twin

    def read(self, windows: Rows) -> Probabilities:
        """Return what the network makes of each window."""
        raise NotImplementedError

    def save(self, folder: Path) -> None:
        self.encoder.save_pretrained(folder / "encoder")
        self.tokens.tokenizer.save_pretrained(folder / "encoder")
        head = {name: value.detach().cpu().contiguous() for name, value in self.head.items()}
        save_file(head, folder / "head.safetensors")
        self.manifest.save(folder)

    def load_head(self, folder: Path) -> None:
        self.head.load_state_dict(load_file(folder / "head.safetensors"))
