"""Telling how a writer feels from what they write about."""

from collections.abc import Callable

import numpy as np
from sklearn.linear_model import LogisticRegression

from pcct_ray.aspects.english import phrases
from pcct_ray.aspects.english.composing import general_opinions
from pcct_ray.aspects.teachers.pool import Embed
from pcct_ray.corpus.labels.labelled import SENTIMENTS

Feel = Callable[[str | None, str, list[str]], np.ndarray]
"""From a category or None, a sentiment and some texts, to how surely each has that sentiment about the category."""

_DIRECTIONS = 3


def opinion_directions(embed: Embed) -> np.ndarray:
    """Return orthonormal rows that span what bare opinions share, and what parts praise from blame."""
    praise = embed([f"the {noun} is {word}" for noun in phrases.JUDGED_THINGS for word in ("great", "excellent")])
    blame = embed([f"the {noun} is {word}" for noun in phrases.JUDGED_THINGS for word in ("terrible", "poor")])
    shared = np.linalg.svd(embed(phrases.BARE_OPINIONS), full_matrices=False).Vh[:_DIRECTIONS]
    return np.linalg.qr(np.vstack([shared, praise.mean(0) - blame.mean(0)]).T).Q.T


class RoughSentiment:
    """A regression on model-written opinions, for when there is no student. It serves as a Feel."""

    def __init__(self, embed: Embed) -> None:
        texts, sentiments = zip(*general_opinions(np.random.default_rng(0)), strict=True)
        self.embed, self.regression = embed, LogisticRegression(C=10, max_iter=1000).fit(embed(texts), sentiments)

    def __call__(self, _category: str | None, sentiment: str, texts: list[str]) -> np.ndarray:
        if not texts:
            return np.empty(0)
        return np.asarray(self.regression.predict_proba(self.embed(texts))[:, SENTIMENTS.index(sentiment)])

    def of_embeddings(self, embeddings: np.ndarray) -> np.ndarray:
        return np.asarray(self.regression.predict(embeddings))
