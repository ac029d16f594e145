"""Choosing what to ask a person next, by a model that learns from each answer."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from pcct_ray.aspects.manifest import text_key
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.student.reading import ReadTexts, StudentReader
from pcct_ray.aspects.teachers.person import Correction, person_labels, question_values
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
        self._read = reader.read(pool[:1])
        self._row_of = {text_key(pool[0]): 0}
        track(lambda: len(self._row_of) / len(pool))
        self._add(pool)
        self._centre = self._read.embedding.mean(0)
        self._learned: Feedback | None = None
        self.learn(Feedback())

    def learn(self, feedback: Feedback) -> None:
        """Refit the correction to all that the person has said, if that has changed."""
        if feedback == self._learned:
            return
        person = person_labels(feedback, self._categories)
        answered = self._read_again(person.texts.tolist())
        self._correct = Correction(person, answered.labels, answered.embedding, self._centre)
        self._values = question_values(self._correct(self._read.labels, self._read.embedding).applies)
        self._learned = feedback

    def best_question(self, keys: Collection[str], column: int | None) -> str:
        """Return that of the pool's keys whose answer would teach most, of one category or else of all."""
        keys = list(keys)
        values = self._values[[self._row_of[key] for key in keys]]
        if column is None:
            return keys[values.sum(1).argmax()]
        return keys[values[:, column].argmax()]

    def labels_of(self, text: str) -> tuple[SoftLabels, np.ndarray]:
        """Return any text's corrected labels, and the student's own scores for it."""
        read = self._read_again([text])
        return self._correct(read.labels, read.embedding), read.scores[0]

    def _read_again(self, texts: list[str]) -> ReadTexts:
        self._add(texts)
        return self._read[np.array([self._row_of[text_key(text)] for text in texts], int)]

    def _add(self, texts: Iterable[str]) -> None:
        by_key = {text_key(text): text for text in texts}
        new_keys = [key for key in by_key if key not in self._row_of]
        for start in range(0, len(new_keys), _TEXTS_AT_A_TIME):
            keys = new_keys[start : start + _TEXTS_AT_A_TIME]
            first_row = len(self._read)
            self._read += self._reader.read([by_key[key] for key in keys])
            self._row_of.update(zip(keys, range(first_row, len(self._read)), strict=True))
