"""How grave a complaint is. An embedder shortlists the likely ones, and the teacher's NLI model rates those."""

import numpy as np
import pyarrow as pa
from scipy.special import expit

from pcct_ray.aspects.english.phrases import COMPLAINS, GRAVE_INCIDENTS, HARMS
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.teachers.local import CalibratedEntailment
from pcct_ray.aspects.teachers.pool import cached_embedder

_HARM_OFFSET = 1.0
"""This is added to the NLI model's log-odds, since it is slow to entail what a writer tells in other words."""


class IncidentSimilarity:
    """The stage that takes `text`, and returns its cosine to each of GRAVE_INCIDENTS as `similarity`."""

    def __init__(self, settings: Settings) -> None:
        self.embed = cached_embedder(settings.embedders[0], settings)
        self.incidents = self.embed(GRAVE_INCIDENTS)

    def __call__(self, table: pa.Table) -> pa.Table:
        cosines = self.embed(table["text"].to_pylist()) @ self.incidents.T
        return pa.table({"similarity": list(cosines)})


def shortlist(similarity: np.ndarray, count: int) -> np.ndarray:
    """Return the rows of the texts nearest to the incidents. Each incident has its share, so no common one crowds."""
    ranks = np.argsort(np.argsort(-similarity, axis=0, kind="stable"), axis=0)
    return np.argsort(ranks.min(1), kind="stable")[:count]


class SeverityRater:
    """The stage that takes `text`, and returns the `harm` that it tells of and its `severity` from 0 to 1."""

    def __init__(self, settings: Settings) -> None:
        self.entailment = CalibratedEntailment(settings)

    def __call__(self, table: pa.Table) -> pa.Table:
        texts = table["text"].to_pylist()
        # Thanks for a ride to the hospital also tell of an injury, and the student may have taken them for a complaint.
        is_complaint = expit(self.entailment(texts, [COMPLAINS] * len(texts)))
        by_harm = []
        for harm in HARMS:
            logits = self.entailment(texts, [harm.hypothesis] * len(texts))
            by_harm.append(harm.weight * expit(logits + _HARM_OFFSET) * is_complaint)
        names = [HARMS[index].name for index in np.argmax(by_harm, axis=0)]
        return pa.table({"harm": names, "severity": np.max(by_harm, axis=0).astype(np.float32)})
