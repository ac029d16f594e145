"""The embedders and the NLI model as the teachers use them: cached, and on the scale of the default models."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pcct_ray.aspects.english import phrases
from pcct_ray.aspects.settings import COMMERCIAL_NLI, LARGE_NLI, Settings
from pcct_ray.aspects.teachers.naming import Embed
from pcct_ray.models.answer_cache import Answer, CachedModel
from pcct_ray.models.embedder import Embedder
from pcct_ray.models.entailment import Entailment

_WEAKER_SLOPE, _WEAKER_OFFSET = 0.75, -1.5
"""Another NLI model than the default says yes more readily, and is trusted less. Both small ones suit these."""
_LEAST_SEPARATION = 0.8
"""The share of (true, false) pairs of probes that a working model puts in the right order."""


def cached_embedder(name: str, settings: Settings) -> Embed:
    model = CachedModel(partial(Embedder, name, int8=True), name, "embeddings-int8", settings.cache)
    width = len(model(["a"])[0])
    return lambda texts: np.array(model(texts), np.float32).reshape(len(texts), width)


class CalibratedEntailment:
    """The log-odds that each premise entails its hypothesis, on the default NLI model's scale."""

    def __init__(self, settings: Settings) -> None:
        name = settings.nli_model
        self.model = CachedModel(partial(_pair_model, name), name, "entailment-int8", settings.cache)
        self.is_default = name in (LARGE_NLI, COMMERCIAL_NLI)
        self.works = self._passes_probes(settings.hypothesis)

    def __call__(self, premises: Sequence[str], hypotheses: Sequence[str]) -> np.ndarray:
        odds = np.array(self.model(list(zip(premises, hypotheses, strict=True))), np.float32).ravel()
        return odds if self.is_default else _WEAKER_SLOPE * odds + _WEAKER_OFFSET

    def _passes_probes(self, hypothesis: str) -> bool:
        """Return whether the model can tell what some plain sentences are about."""
        texts = [text for text, _ in phrases.NLI_PROBES]
        hypotheses = [hypothesis.replace("{}", topic) for _, topic in phrases.NLI_PROBES]
        true = self(texts, hypotheses)
        false = self(texts, [*hypotheses[1:], hypotheses[0]])
        return bool((true[:, None] > false).mean() >= _LEAST_SEPARATION)


def _pair_model(name: str) -> Answer:
    model = Entailment(name, int8=True)
    return lambda pairs: model(*zip(*pairs, strict=True))
