"""From texts to a saved network's scores, as quickly as the hardware allows."""

from collections.abc import Sequence

import numpy as np
import torch
from safetensors import SafetensorError
from torch import Tensor

from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.network import Network, Probabilities
from pcct_ray.aspects.pcct.network import PromptNetwork
from pcct_ray.aspects.scores import OVERALL, SCORE, SENTIMENT, WIDTH, closest_call, impose_what_is_known
from pcct_ray.aspects.student.network import StudentNetwork
from pcct_ray.aspects.tokeniser import text_windows
from pcct_ray.errors import PcctError
from pcct_ray.models import int8
from pcct_ray.models.folders import damaged
from pcct_ray.models.precision import bf16, float32, has_fast_bf16
from pcct_ray.models.pretrained import best_device
from pcct_ray.models.sequences import Windows
from pcct_ray.runs.storage import Location

NETWORKS: dict[str, type[Network]] = {"prompt": PromptNetwork, "student": StudentNetwork}

# A text whose label would change within this many logits is read again in float32.
_MARGINS = {"float32": 0.0, "bf16": 0.05, "int8": 0.09}
_PAPER_SCALE = 20
"""The paper's logits are raw dot products, which are this much larger, as is their rounding."""


class Scorer:
    def __init__(self, model: Location, precision: str = "float32") -> None:
        self.manifest = Manifest.load(model)
        with model.local_folder() as folder:
            network = NETWORKS[self.manifest.network](str(folder / "encoder"), self.manifest)
            try:
                network.load_head(folder)
            except (SafetensorError, RuntimeError):
                raise damaged(model) from None
        self.network = network.to(best_device()).eval()
        self.precision = _settled(precision, self.network)
        self.margin = _MARGINS[self.precision] * (_PAPER_SCALE if self.manifest.network == "prompt" else 1)
        self.fast = (
            network.with_encoder(int8.Int8Encoder(network.encoder, network.tokens))
            if self.precision == "int8"
            else network
        )

    def __call__(self, texts: Sequence[str], threshold: float | None) -> np.ndarray:
        """Return the scores by text and category. With no threshold, they are for exactly one category."""
        if not texts:
            return np.empty((0, len(self.manifest.categories), WIDTH), np.float32)
        found = self.read(Windows.of(text_windows(self.network.tokens, self.manifest, texts)), threshold)
        impose_what_is_known(self.manifest, texts, found, closed=threshold is None)
        return found

    def read(self, windows: Windows, threshold: float | None) -> np.ndarray:
        """Return the network's own scores."""
        network, closed = self.network, threshold is None
        with bf16(network.device, self.precision == "bf16"):
            found = _read(self.fast, windows, closed)
        if self.margin and len(again := np.flatnonzero(closest_call(found, threshold) < self.margin)):
            with float32(network.device):
                found[again] = _read(network, windows.take(again), closed)
        return found


@torch.no_grad()
def _read(network: Network, windows: Windows, closed: bool) -> np.ndarray:
    """A text has each category's score and sentiment from the window where that category is strongest."""
    probabilities = network.read(windows.sequences)
    applies, by_window = probabilities.applies.cpu().numpy(), _stacked(probabilities, closed).cpu().numpy()
    firsts, counts = windows.firsts, windows.counts
    found = by_window.take(firsts, axis=0)
    for count in np.unique(counts[counts > 1]):
        texts = np.flatnonzero(counts == count)
        rows = firsts[texts, None] + np.arange(count)
        strongest = firsts[texts, None] + applies[rows].argmax(1)
        found[texts] = np.take_along_axis(by_window, strongest[..., None], 0)
        found[texts, :, OVERALL] = by_window[rows, :, OVERALL].mean(1)
    if closed:
        found[..., SCORE] /= found[..., SCORE].sum(1, keepdims=True)
    return found


def _stacked(probabilities: Probabilities, closed: bool) -> Tensor:
    """Lay the scores out by window, category and kind, on the network's device."""
    applies = probabilities.applies
    stacked = applies.new_zeros((*applies.shape, WIDTH), dtype=torch.float32)
    # A window about none of the categories should have little say in which one the text gets.
    stacked[..., SCORE] = probabilities.best * (applies.amax(1, keepdim=True) + 1e-9) if closed else applies
    if probabilities.sentiment is not None:
        stacked[..., SENTIMENT] = probabilities.sentiment
    if probabilities.overall is not None:
        stacked[..., OVERALL] = probabilities.overall[:, None]
    return stacked


def _settled(precision: str, network: Network) -> str:
    # The paper's network takes raw dot products of one token, which 8 bits do not hold.
    quantisable = (
        network.device.type == "cpu" and isinstance(network, StudentNetwork) and int8.supports(network.encoder)
    )
    if precision == "auto":
        return "int8" if quantisable else "bf16" if has_fast_bf16(network.device) else "float32"
    if precision == "int8" and not quantisable:
        raise PcctError("int8 needs a CPU, and a default-preset model with a BERT-type encoder. Use --precision auto.")
    return precision
