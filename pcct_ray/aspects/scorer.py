"""From texts to a saved network's scores, as quickly as the hardware allows."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import torch
from safetensors import SafetensorError
from scipy.special import logit

from pcct_ray.aspects.manifest import Manifest, text_key
from pcct_ray.aspects.network import Network
from pcct_ray.aspects.pcct.network import PromptNetwork
from pcct_ray.aspects.student.network import StudentNetwork
from pcct_ray.corpus.labelled import SENTIMENTS
from pcct_ray.errors import PcctError
from pcct_ray.models import int8
from pcct_ray.models.batches import Row
from pcct_ray.models.folders import damaged
from pcct_ray.models.precision import bf16, float32, has_fast_bf16
from pcct_ray.models.pretrained import best_device
from pcct_ray.runs.storage import Location

NETWORKS: dict[str, type[Network]] = {"prompt": PromptNetwork, "student": StudentNetwork}
SCORE, SENTIMENT, OVERALL = 0, slice(1, 4), slice(4, 7)
"""Along the last axis of a result: the category's score, and the probabilities of SENTIMENTS for the category and for
the whole text. Those are zeros where the model gives none."""
_WIDTH = 7

# A text whose label would change within this many logits is read again in float32.
_MARGINS = {"float32": 0.0, "bf16": 0.05, "int8": 0.09}
_PAPER_SCALE = 20
"""The paper's logits are raw dot products, which are this much larger, as is their rounding."""
_REMEMBERED_TEXTS, _REMEMBERED_NUMBERS, _LONGEST_REMEMBERED = 100_000, 10_000_000, 300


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

    def __call__(
        self, texts: Sequence[str], threshold: float | None, windows: Sequence[Sequence[Row]] | None = None
    ) -> np.ndarray:
        """By text and category. With no threshold, scores are for exactly one category."""
        if not texts:
            return np.empty((0, len(self.manifest.categories), _WIDTH), np.float32)
        network, closed = self.network, threshold is None
        windows = windows or network.windows(network.tokens, self.manifest, texts)
        with bf16(network.device, self.precision == "bf16"):
            found = _read(self.fast, windows, closed)
        if self.margin and (again := np.flatnonzero(closest_call(found, threshold) < self.margin).tolist()):
            with float32(network.device):
                found[again] = _read(network, [windows[row] for row in again], closed)
        for name in self.manifest.complaints:
            found[:, self.manifest.columns.index(name), SENTIMENT] = np.eye(3)[SENTIMENTS.index("negative")]
        _obey_examples(self.manifest, texts, found, closed)
        return found


class PredictionCache:
    """The results for recent texts, so that a repeated text is encoded once."""

    def __init__(self, categories: int) -> None:
        self.results: dict[str, np.ndarray] = {}
        self.size = min(_REMEMBERED_TEXTS, _REMEMBERED_NUMBERS // (_WIDTH * categories))

    def keep(self, found: dict[str, np.ndarray]) -> None:
        for text, result in found.items():
            if len(text) <= _LONGEST_REMEMBERED:
                self.results.pop(text, None)
                self.results[text] = result if result.base is None else result.copy()
        for text in list(islice(self.results, max(0, len(self.results) - self.size))):
            del self.results[text]


def closest_call(found: np.ndarray, threshold: float | None) -> np.ndarray:
    """For each text, the least change of a logit that would alter its categories, the best one, or a sentiment."""
    scores = found[..., SCORE].clip(1e-6, 1 - 1e-6)
    if threshold is None:
        chosen, calls = scores == scores.max(1, keepdims=True), _lead(np.log(scores))
    else:
        chosen, odds = scores >= threshold, logit(scores)
        calls = np.minimum(np.abs(odds - logit(threshold)).min(1), np.where(chosen.sum(1) > 1, _lead(odds), np.inf))
    felt = chosen & found[..., SENTIMENT].any(-1)
    return np.minimum(calls, np.where(felt, _lead(np.log(found[..., SENTIMENT].clip(1e-9))), np.inf).min(1))


def _lead(values: np.ndarray) -> np.ndarray:
    return np.diff(np.partition(values, -2)[..., -2:])[..., 0]


@torch.no_grad()
def _read(network: Network, windows: Sequence[Sequence[Row]], closed: bool) -> np.ndarray:
    """A text has each category's score and sentiment from the window where that category is strongest."""
    probabilities = network.read([window for found in windows for window in found])
    applies, best = probabilities.applies.cpu().numpy(), probabilities.best.cpu().numpy()
    found = np.zeros((*applies.shape, _WIDTH), np.float32)
    # A window about none of the categories should have little say in which one the text gets.
    found[..., SCORE] = best * (applies.max(1, keepdims=True) + 1e-9) if closed else applies
    if probabilities.sentiment is not None:
        found[..., SENTIMENT] = probabilities.sentiment.cpu().numpy()
    counts = np.fromiter(map(len, windows), int)
    starts = counts.cumsum() - counts
    strongest = np.repeat(starts[:, None], applies.shape[1], axis=1)
    for row in np.flatnonzero(counts > 1):
        strongest[row] += applies[starts[row] : starts[row] + counts[row]].argmax(0)
    found = np.take_along_axis(found, strongest[..., None], 0)
    if probabilities.overall is not None:
        totals = np.add.reduceat(probabilities.overall.cpu().numpy(), starts)
        found[..., OVERALL] = (totals / counts[:, None])[:, None]
    if closed:
        found[..., SCORE] /= found[..., SCORE].sum(1, keepdims=True)
    return found


def _obey_examples(manifest: Manifest, texts: Sequence[str], found: np.ndarray, closed: bool) -> None:
    """Training makes the user's labels likely. This makes them certain."""
    columns = manifest.columns
    for row, text in enumerate(texts if manifest.examples else ()):
        given = manifest.examples.get(text_key(text))
        if given is None or (closed and not given):
            continue
        found[row, :, SCORE] = 0
        for name, feeling in given.items():
            found[row, columns.index(name), SCORE] = 1 / len(given) if closed else 1
            if feeling in SENTIMENTS:
                found[row, columns.index(name), SENTIMENT] = np.eye(3)[SENTIMENTS.index(feeling)]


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
