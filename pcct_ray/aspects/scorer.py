"""From texts to a saved network's scores as quickly as the hardware allows, and the stages that label with it."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from safetensors import SafetensorError
from torch import Tensor

from pcct_ray.aspects.labels import EXTRAS, label_table, with_labels
from pcct_ray.aspects.manifest import Manifest
from pcct_ray.aspects.network import Network, Probabilities
from pcct_ray.aspects.pcct.clustering import PromptNetwork
from pcct_ray.aspects.scores import (
    EVIDENCE,
    OVERALL,
    SCORE,
    SENTIMENT,
    WIDTH,
    apply_known_labels,
    attach_scores,
    decision_margins,
    discount_long_records,
    record_lengths,
)
from pcct_ray.aspects.student.fast_network import FastNetwork
from pcct_ray.aspects.student.network import Student, StudentNetwork
from pcct_ray.aspects.tokeniser import text_windows
from pcct_ray.corpus.cells import as_text
from pcct_ray.errors import PcctError
from pcct_ray.models import int8
from pcct_ray.models.folders import damaged_model_error
from pcct_ray.models.pretrained import best_device
from pcct_ray.models.runtime import bf16, has_fast_bf16
from pcct_ray.models.windows import SPANS, WINDOWS, Windows
from pcct_ray.runs.storage import Location

_ROUNDING_MARGINS = {"float32": 0.0, "bf16": 0.05, "int8": 0.09}
"""A text whose label would change within this many logits is read again in float32."""
_PAPER_LOGIT_SCALE = 20
"""The paper's logits are raw dot products, which are this much larger, as is their rounding."""
_MAX_CACHED_TEXTS = 100_000
_MAX_CACHED_NUMBERS = 10_000_000
_MAX_CACHED_LENGTH = 300


class _Reader(NamedTuple):
    network: Network | Student
    is_bf16: bool = False


class Scorer:
    """A saved model, loaded in one of the precisions of `--precision`.

    Args:
        model: Its folder.
        precision: The full student's.
        fast_student: The file of a fast student, which then reads every text first.
    """

    def __init__(self, model: Location, precision: str = "float32", fast_student: Location | None = None) -> None:
        self.manifest = Manifest.load(model)
        network_type = PromptNetwork if self.manifest.is_paper else StudentNetwork
        with model.local_folder() as folder:
            network = network_type(str(folder / "encoder"), self.manifest)
            try:
                network.load_head(folder)
            except (SafetensorError, RuntimeError):
                raise damaged_model_error(model) from None
        self.network: Network = network.to(best_device()).eval()

        self.precision = _resolve_precision(precision, self.network)
        self.margin = _ROUNDING_MARGINS[self.precision]
        if self.manifest.is_paper:
            self.margin *= _PAPER_LOGIT_SCALE
        self.rounded_network = self.network
        if self.precision == "int8":
            self.rounded_network = network.with_encoder(int8.Int8Encoder(network.encoder, network.tokens))
        self.fast_student: FastNetwork | None = None
        if fast_student:
            self.fast_student = FastNetwork.load(fast_student, self.manifest, network.tokens).to(best_device())

    def __call__(self, texts: Sequence[str], threshold: float | None, lengths: np.ndarray | None = None) -> np.ndarray:
        """Return the scores by text, category and kind, with the EVIDENCE of every category.

        Args:
            texts: The segments.
            threshold: The score from which a category applies. With None, the scores are for exactly one category.
            lengths: The `record_lengths` of the segments, unless each is a record of its own.
        """
        if not texts:
            return np.empty((0, len(self.manifest.categories), WIDTH), np.float32)
        windows = text_windows(self.network.tokens, self.manifest, texts)
        scores = self.score_windows(windows, threshold, lengths)
        apply_known_labels(self.manifest, texts, scores, closed=threshold is None)
        return scores

    def score_windows(self, windows: Windows, threshold: float | None, lengths: np.ndarray | None = None) -> np.ndarray:
        """Return the scores of tokenised texts, without the labels that the user gave. Arguments are as for a call."""
        closed = threshold is None
        if lengths is None or closed or not self.manifest.discounts_long_records:
            lengths = np.ones(len(windows.counts), int)
        first, second, margin = self._cascade()
        with bf16(self.network.device, first.is_bf16):
            scores = _run_network(first.network, windows, lengths, closed)
        close_calls = np.flatnonzero(decision_margins(scores, threshold) < margin)
        if len(close_calls):
            with bf16(self.network.device, second.is_bf16):
                reread = _run_network(second.network, windows.take(close_calls), lengths[close_calls], closed)
            scores[close_calls] = reread
        return scores

    def _cascade(self) -> tuple[_Reader, _Reader, float]:
        """Return the network that reads every text, the one that reads its close calls again, and their margin."""
        rounded = _Reader(self.rounded_network, is_bf16=self.precision == "bf16")
        if self.fast_student is None:
            return rounded, _Reader(self.network), self.margin
        return _Reader(self.fast_student), rounded, self.fast_student.margin.item()


class Labeller:
    """The stage that adds the output columns to a table in which each row is a record of its own.

    Args:
        model: The saved model's folder.
        text_column: The column to read.
        threshold: The score from which a category applies. With None, every text gets exactly one.
        precision: As for `--precision`.
        extras: Which of the optional columns to add too.
        fast_student: As for `Scorer`.
    """

    def __init__(
        self,
        model: Location,
        text_column: str,
        threshold: float | None,
        precision: str,
        extras: Sequence[str] = (),
        fast_student: Location | None = None,
    ) -> None:
        self.scorer = Scorer(model, precision, fast_student)
        self.manifest = self.scorer.manifest
        self.text_column = text_column
        self.threshold = threshold
        self.extras = extras
        self.cache = ScoreCache(len(self.manifest.categories))

    def __call__(self, table: pa.Table) -> pa.Table:
        texts = [as_text(text) or "" for text in table[self.text_column].to_pylist()]
        keys = list(zip(texts, self._record_lengths(table).tolist(), strict=True))
        return with_labels(table, label_table(self.manifest, self._scores(keys), self.threshold, self.extras))

    def _record_lengths(self, table: pa.Table) -> np.ndarray:
        return np.ones(len(table), int)

    def _scores(self, keys: list[tuple[str, int]]) -> np.ndarray:
        """Return the scores of each text in a record of that length. A repeated one is encoded once."""
        if not keys:
            return self.scorer([], self.threshold)
        known = {}
        new_keys = []
        for key in dict.fromkeys(keys):
            if key in self.cache.scores:
                known[key] = self.cache.scores[key]
            else:
                new_keys.append(key)
        if new_keys:
            texts, lengths = zip(*new_keys, strict=True)
            known.update(zip(new_keys, self.scorer(texts, self.threshold, np.array(lengths)), strict=True))
        self.cache.update(known)
        return np.stack([known[key] for key in keys])


class SegmentLabeller(Labeller):
    """The stage that labels a job's parts on a CPU. Their rows are the segments of whole records."""

    def __init__(
        self, model: Location, threshold: float | None, precision: str, fast_student: Location | None = None
    ) -> None:
        super().__init__(model, "text", threshold, precision, EXTRAS, fast_student)

    def _record_lengths(self, table: pa.Table) -> np.ndarray:
        return record_lengths(table)


class WindowScorer:
    """A GPU's share of labelling, between `Tokeniser` and `with_output_columns`. Several threads may call it."""

    def __init__(
        self, model: Location, threshold: float | None, precision: str, fast_student: Location | None = None
    ) -> None:
        self.scorer = Scorer(model, precision, fast_student)
        self.threshold = threshold

    def __call__(self, segments: pa.Table) -> pa.Table:
        scores = self.scorer.score_windows(Windows.in_table(segments), self.threshold, record_lengths(segments))
        return attach_scores(segments.drop_columns([WINDOWS.name, SPANS.name]), scores)


class ScoreCache:
    """The scores of the short texts that were met most recently, by text and length of record."""

    def __init__(self, category_count: int) -> None:
        self.scores: dict[tuple[str, int], np.ndarray] = {}
        self.max_size = min(_MAX_CACHED_TEXTS, _MAX_CACHED_NUMBERS // (WIDTH * category_count))

    def update(self, used: dict[tuple[str, int], np.ndarray]) -> None:
        for key, scores in used.items():
            if len(key[0]) <= _MAX_CACHED_LENGTH:
                self.scores.pop(key, None)
                # A view would keep its whole batch alive.
                self.scores[key] = scores if scores.base is None else scores.copy()
        excess = max(0, len(self.scores) - self.max_size)
        for oldest in list(islice(self.scores, excess)):
            del self.scores[oldest]


@torch.no_grad()
def _run_network(network: Network | Student, windows: Windows, lengths: np.ndarray, closed: bool) -> np.ndarray:
    """Return each text's scores. A category's come from the window in which that category is strongest."""
    probabilities = network.read(windows.sequences)
    applies = probabilities.applies.cpu().numpy()
    by_window = _stack(probabilities, closed).cpu().numpy()
    if probabilities.evidence is not None:
        by_window[..., EVIDENCE] = windows.spans_of(probabilities.evidence.cpu().numpy())
    scores = by_window.take(windows.firsts, axis=0)
    for window_count in np.unique(windows.counts[windows.counts > 1]):
        texts = np.flatnonzero(windows.counts == window_count)
        first_windows = windows.firsts[texts, None]
        all_windows = first_windows + np.arange(window_count)
        strongest = first_windows + applies[all_windows].argmax(1)
        scores[texts] = np.take_along_axis(by_window, strongest[..., None], 0)
        scores[texts, :, OVERALL] = by_window[all_windows, :, OVERALL].mean(1)
    if closed:
        scores[..., SCORE] /= scores[..., SCORE].sum(1, keepdims=True)
    else:
        discount_long_records(scores, lengths)
    return scores


def _stack(probabilities: Probabilities, closed: bool) -> Tensor:
    """Lay the scores out by window, category and kind, on the network's device."""
    applies = probabilities.applies
    stacked = applies.new_zeros((*applies.shape, WIDTH), dtype=torch.float32)
    if closed:
        # A window about none of the categories should have little say in which one the text gets.
        stacked[..., SCORE] = probabilities.best * (applies.amax(1, keepdim=True) + 1e-9)
    else:
        stacked[..., SCORE] = applies
    if probabilities.sentiment is not None:
        stacked[..., SENTIMENT] = probabilities.sentiment
    if probabilities.overall is not None:
        stacked[..., OVERALL] = probabilities.overall[:, None]
    return stacked


def _resolve_precision(precision: str, network: Network) -> str:
    """Return the precision that "auto" means here, and refuse one that cannot be had."""
    # The paper's network takes raw dot products of one token, which 8 bits do not hold.
    allows_int8 = network.device.type == "cpu" and not network.manifest.is_paper and int8.supports(network.encoder)
    if precision == "int8" and not allows_int8:
        raise PcctError("int8 needs a CPU, and a default-preset model with a BERT-type encoder. Use --precision auto.")
    if precision != "auto":
        return precision
    if allows_int8:
        return "int8"
    return "bf16" if has_fast_bf16(network.device) else "float32"
