"""The embedders and the NLI model as the teachers use them: cached, and on the scale of the fitted weights."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pcct_ray.aspects.english import phrases
from pcct_ray.aspects.settings import SMALL, Settings
from pcct_ray.aspects.teachers.naming import Embed
from pcct_ray.aspects.teachers.weights import fitted_weights
from pcct_ray.models.answer_cache import Answer, CachedModel
from pcct_ray.models.embedder import Embedder
from pcct_ray.models.entailment import Entailment

_LEAST_SEPARATION = 0.8
"""The share of (true, false) pairs of probes that a working model puts in the right order."""


def cached_embedder(name: str, settings: Settings) -> Embed:
    model = CachedModel(partial(Embedder, name, _int8(settings)), name, _role("embeddings", settings), settings.cache)
    width = len(model(["a"])[0])
    return lambda texts: np.array(model(texts), np.float32).reshape(len(texts), width)


class CalibratedEntailment:
    """The log-odds that each premise entails its hypothesis, on the default NLI model's scale.

    Models differ widely in how readily they entail. So each answers the same probes, and a linear map takes its mean
    answers to the true and the false ones to those of the default model.
    """

    def __init__(self, settings: Settings) -> None:
        name = settings.nli_model
        load = partial(_pair_model, name, _int8(settings))
        self.model = CachedModel(load, name, _role("entailment", settings), settings.cache)
        self.slope, self.offset = 1.0, 0.0
        true, false = self.probe(settings.hypothesis)
        self.works = bool((true[:, None] > false).mean() >= _LEAST_SEPARATION)
        if self.works and name != Settings.nli_model:
            usual_true, usual_false = fitted_weights()["nli_probe_means"]
            self.slope = (usual_true - usual_false) / (true.mean() - false.mean())
            self.offset = usual_true - self.slope * true.mean()

    def __call__(self, premises: Sequence[str], hypotheses: Sequence[str]) -> np.ndarray:
        odds = np.array(self.model(list(zip(premises, hypotheses, strict=True))), np.float32).ravel()
        return self.slope * odds + self.offset

    def probe(self, hypothesis: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the answers to the true probes and to the false ones."""
        texts = [text for text, _ in phrases.NLI_PROBES]
        hypotheses = [hypothesis.replace("{}", topic) for _, topic in phrases.NLI_PROBES]
        return self(texts, hypotheses), self(texts, [*hypotheses[1:], hypotheses[0]])


def _pair_model(name: str, int8: bool) -> Answer:
    model = Entailment(name, int8)
    return lambda pairs: model(*zip(*pairs, strict=True))


def _int8(settings: Settings) -> bool:
    """Beside a large teacher the small models read a larger pool, and their weights were fitted in 8 bits."""
    return settings.teacher != SMALL


def _role(kind: str, settings: Settings) -> str:
    return f"{kind}-int8" if _int8(settings) else kind
