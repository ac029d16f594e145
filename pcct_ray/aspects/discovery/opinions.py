"""Telling how a writer feels from what they write about. The sentences here are model-written, and name no domain."""

from collections.abc import Callable
from functools import cache

import numpy as np
from sklearn.linear_model import LogisticRegression

from pcct_ray.aspects.student.phrases import general_opinions, stored
from pcct_ray.aspects.teachers.naming import Embed
from pcct_ray.corpus.labelled import SENTIMENTS

Feel = Callable[[str | None, str, list[str]], np.ndarray]
"""From a category or None, a sentiment and some texts, to how surely each has that sentiment about the category."""

BARE_OPINIONS = (
    *("I love it", "Love it!", "It is great", "Works great", "Very good", "Excellent", "Highly recommend", "Perfect"),
    *("Very happy with it", "It's amazing", "Thank you", "I like it a lot", "Would buy it again", "Five stars"),
    *("Best ever", "So far so good", "No complaints", "Will be back", "Very satisfied", "Everything was excellent"),
    *("Great product", "Great experience", "We all enjoy it", "Glad I chose it", "It met my expectations"),
    *("It is terrible", "I hate it", "Very disappointed", "Awful", "Do not recommend", "Never again", "Not good"),
    *("It's okay", "Could be better", "Worst ever", "Bad experience", "Not impressed", "Nothing"),
)
"""Each gives a verdict, and no reason."""

_PLAIN_WORDS = """love loved loves loving hate hated enjoy enjoyed happy pleased glad satisfied disappointed recommend
    good great best better excellent wonderful perfect amazing nice fantastic ok okay fine fun bad terrible awful poor
    worst horrible thank thanks pleasure"""
_NOUNS = ("service", "size", "design", "staff", "price", "location", "quality", "result")
_DIRECTIONS = 3


@cache
def opinion_words() -> frozenset[str]:
    return frozenset(" ".join([_PLAIN_WORDS, *stored("opinions")["words"].values()]).split())


def opinion_directions(embed: Embed) -> np.ndarray:
    """Return orthonormal rows that span what bare opinions share, and what parts praise from blame."""
    praise = embed([f"the {noun} is {word}" for noun in _NOUNS for word in ("great", "excellent")])
    blame = embed([f"the {noun} is {word}" for noun in _NOUNS for word in ("terrible", "poor")])
    shared = np.linalg.svd(embed(BARE_OPINIONS), full_matrices=False).Vh[:_DIRECTIONS]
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
