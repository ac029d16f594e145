"""The embedders and the NLI model as the teachers use them: cached, and on the scale of the default models."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pcct_ray.aspects.english import phrases
from pcct_ray.aspects.settings import LARGE_NLI, Settings
from pcct_ray.aspects.teachers.naming import Embed
from pcct_ray.models.answer_cache import Answer, CachedModel
from pcct_ray.models.embedder import Embedder
from pcct_ray.models.entailment import Entailment

_USUAL_TRUE, _USUAL_FALSE = 4.6, -8.1
"""The default model's mean log-odds for the true probes and for the false ones."""
_LEAST_SEPARATION = 0.8
"""The share of (true, false) pairs of probes that a working model puts in the right order."""


def cached_embedder(name: str, settings: Settings) -> Embed:
    model = CachedModel(partial(Embedder, name, int8=True), name, "embeddings-int8", settings.cache)
    width = len(model(["a"])[0])
    return lambda texts: np.array(model(texts), np.float32).reshape(len(texts), width)


class CalibratedEntailment:
    """The log-odds that each premise entails its hypothesis, on the default NLI model's scale.

    Models differ widely in how readily they entail. So each answers the same probes, and a linear map takes its mean
    answers to the true and the false ones to those of the default model.
    """

    def __init__(self, settings: Settings) -> None:
        name = settings.nli_model
        self.model = CachedModel(partial(_pair_model, name), name, "entailment-int8", settings.cache)
        self.slope, self.offset = 1.0, 0.0
        true, false = self.probe(settings.hypothesis)
        self.works = bool((true[:, None] > false).mean() >= _LEAST_SEPARATION)
        if self.works and name != LARGE_NLI:
            self.slope = (_USUAL_TRUE - _USUAL_FALSE) / (true.mean() - false.mean())
            self.offset = _USUAL_TRUE - self.slope * true.mean()

    def __call__(self, premises: Sequence[str], hypotheses: Sequence[str]) -> np.ndarray:
        odds = np.array(self.model(list(zip(premises, hypotheses, strict=True))), np.float32).ravel()
        return self.slope * odds + self.offset

    def probe(self, hypothesis: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the answers to the true probes and to the false ones."""
        texts = [text for text, _ in phrases.NLI_PROBES]
        hypotheses = [hypothesis.replace("{}", topic) for _, topic in phrases.NLI_PROBES]
        return self(texts, hypotheses), self(texts, [*hypotheses[1:], hypotheses[0]])


def _pair_model(name: str) -> Answer:
    model = Entailment(name, int8=True)
    return lambda pairs: model(*zip(*pairs, strict=True))
