"""Choosing what to ask a person next, by a model that learns from each answer."""

from collections.abc import Collection, Sequence

import numpy as np

from pcct_ray.aspects.manifest import text_key
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.student.reading import StudentReader
from pcct_ray.aspects.teachers.correction import Correction, Featuriser
from pcct_ray.aspects.teachers.person import person_labels
from pcct_ray.corpus.labels.answers import Feedback
from pcct_ray.corpus.labels.categories import in_learning_order
from pcct_ray.runs.progress import track

_TEXTS_AT_A_TIME = 256


class PersonQueue:
    """Holds texts by their `text_key`, with the student's labels as a person's answers so far correct them.

    Args:
        reader: Has the student.
        pool: The texts to choose from. There must be at least one.
    """

    def __init__(self, reader: StudentReader, pool: Sequence[str]) -> None:
        self._reader = reader
        self._categories = in_learning_order(reader.scorer.manifest.categories)
        self._read = reader.read(pool[:_TEXTS_AT_A_TIME])
        track(lambda: len(self._read) / len(pool))
        for start in range(_TEXTS_AT_A_TIME, len(pool), _TEXTS_AT_A_TIME):
            self._read += reader.read(pool[start : start + _TEXTS_AT_A_TIME])
        self._row_of = {text_key(text): row for row, text in enumerate(pool)}
        self._featurise = Featuriser(self._read.text, self._read.embedding)
        self._features = self._featurise.corpus
        self._learned: Feedback | None = None
        self.learn(Feedback())

    def learn(self, feedback: Feedback) -> None:
        """Refit the correction to all that the person has said, if that has changed."""
        if feedback == self._learned:
            return
        person = person_labels(feedback, self._categories)
        rows = self._rows(person.texts.tolist())
        self._correct = Correction(person, self._read[rows].labels, self._features[rows])
        applies = self._correct(self._read.labels, self._features).applies
        self._doubt = applies * (1 - applies)
        self._learned = feedback

    def best_question(self, keys: Collection[str], column: int | None) -> str:
        """Return that of the pool's keys about which there is most doubt, of one category or else of all."""
        keys = list(keys)
        doubt = self._doubt[[self._row_of[key] for key in keys]]
        if column is None:
            return keys[doubt.sum(1).argmax()]
        return keys[doubt[:, column].argmax()]

    def labels_of(self, text: str) -> tuple[SoftLabels, np.ndarray]:
        """Return any text's corrected labels, and the student's own scores for it."""
        rows = self._rows([text])
        read = self._read[rows]
        return self._correct(read.labels, self._features[rows]), read.scores[0]

    def _rows(self, texts: list[str]) -> np.ndarray:
        """Return the texts' rows, reading those that are new."""
        keys = list(map(text_key, texts))
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in self._row_of}
        if new:
            read = self._reader.read(list(new.values()))
            self._row_of.update({key: row for row, key in enumerate(new, start=len(self._read))})
            self._read += read
            self._features += self._featurise(read.text, read.embedding)
        return np.array([self._row_of[key] for key in keys], int)
