"""The review page's two queues over one finished job: segments to teach, and whole records to check."""

from collections.abc import Iterator

import numpy as np

from pcct_ray.analysis.counted import CountedRecords
from pcct_ray.analysis.record_batches import Row, sentiments_by_category
from pcct_ray.analysis.review_samples import Passage, ReviewSamples
from pcct_ray.analysis.statistics.accuracy import Accuracy, accuracy
from pcct_ray.aspects.manifest import text_key
from pcct_ray.aspects.scores import EVIDENCE
from pcct_ray.aspects.student.reading import MAX_EMBEDDED_LENGTH, StudentReader
from pcct_ray.aspects.teachers.person_queue import PersonQueue
from pcct_ray.corpus.labels.answers import Answer, PersonsAnswers, Queue
from pcct_ray.corpus.labels.labelled import SENTIMENTS
from pcct_ray.errors import PcctError
from pcct_ray.report.export import overall_sentiment
from pcct_ray.report.review.interface import Card, Suggestion

_POOL_SIZE = 2500
_POOL_CHARACTERS = 300_000
"""A corpus of long segments has a smaller pool, so that it takes no longer to embed."""


class TeachQueue:
    """Offers the segment whose answer would teach most, with the labels that the answers so far lead to."""

    def __init__(self, records: CountedRecords, samples: ReviewSamples, reader: StudentReader) -> None:
        self._samples = samples
        self._manifest = reader.scorer.manifest
        self._settings = records.run.record.settings
        segments_per_record = (records.run.record.counts.segments or 1) / len(records)
        mean_length = np.clip(records.duplicates.mean_bytes / segments_per_record, 1, MAX_EMBEDDED_LENGTH)
        size = min(_POOL_SIZE, int(_POOL_CHARACTERS / mean_length))
        self.pool = {text_key(passage.text): passage for passage in samples.passages_to_teach(size)}
        self._model = PersonQueue(reader, [passage.text for passage in self.pool.values()] or ["none"])
        self._passages = dict(self.pool)
        self._query = ""
        self._hits: Iterator[Passage] = iter([])
        self._hit: Passage | None = None

    def next_card(self, answers: PersonsAnswers, category: str | None, search: str | None) -> Card | None:
        self._model.learn(answers.feedback())
        done = _done_keys(answers, "teach")
        if search and search.strip():
            passage = self._next_hit(search, done)
            return self._card(passage) if passage else None
        keys = [key for key in self.pool if key not in done]
        if not keys:
            return None
        column = self._manifest.columns.index(category) if category else None
        return self._card(self.pool[self._model.best_question(keys, column)])

    def card_of(self, answer: Answer) -> Card:
        self._query = ""  # A search has passed this text by, and must begin again.
        return self._card(self._passages.get(answer.key) or Passage("", 0, "", answer.text, ""))

    def _next_hit(self, query: str, done: set[str]) -> Passage | None:
        """Return the first match in the whole corpus that has no answer. A search carries on where it was."""
        if query != self._query:
            self._query = query
            self._hits = self._samples.search(query)
            self._hit = next(self._hits, None)
        while self._hit and text_key(self._hit.text) in done:
            self._hit = next(self._hits, None)
        return self._hit

    def _card(self, passage: Passage) -> Card:
        key = text_key(passage.text)
        self._passages[key] = passage
        labels, scores = self._model.labels_of(passage.text)
        # The scores are not lowered for a long record, as a job's are. Accepting those would teach the student "no".
        applies = labels.applies
        if self._settings["closed"]:
            is_chosen = np.arange(applies.shape[1]) == applies.argmax()
        else:
            is_chosen = applies[0] >= self._settings["threshold"]

        suggestions = []
        for column in np.argsort(-applies[0], kind="stable"):
            start, end = scores[column, EVIDENCE].astype(int).tolist()
            suggestion = Suggestion(
                category=self._manifest.columns[column],
                applies=bool(is_chosen[column]),
                sentiment=SENTIMENTS[labels.sentiment[0, column].argmax()],
                evidence=[(start, end)],
            )
            suggestions.append(suggestion)
        return Card(
            queue="teach",
            key=key,
            source=passage.source,
            row=passage.row,
            before=passage.before,
            text=passage.text,
            after=passage.after,
            suggestions=suggestions,
        )


class CheckQueue:
    """Offers whole records in random order, with the labels that the folder has for them."""

    def __init__(self, records: CountedRecords, samples: ReviewSamples) -> None:
        self._names = records.names
        self._records = samples.records_to_check()

    def next_card(self, answers: PersonsAnswers) -> Card | None:
        done = _done_keys(answers, "check")
        for key in self._records:
            if key not in done:
                return self._card(key)
        return None

    def card_of(self, answer: Answer) -> Card:
        if answer.key not in self._records:
            raise PcctError("The answer was taken back. Its record is no longer among the results.")
        return self._card(answer.key)

    def accuracy(self, answers: PersonsAnswers) -> Accuracy:
        """Compare the folder's labels with the person's, on the checked records that it still has."""
        checked = [answer for answer in answers.checked() if answer.key in self._records]
        predicted = np.zeros((len(checked), len(self._names)), bool)
        truth = np.zeros_like(predicted)
        for row, answer in enumerate(checked):
            predicted[row] = np.isin(self._names, list(sentiments_by_category(self._records[answer.key])))
            truth[row] = np.isin(self._names, list(answer.labels or {}))
        return accuracy(predicted, truth)

    def _card(self, key: str) -> Card:
        segments = self._records[key]
        sentiments = sentiments_by_category(segments)
        evidence = _evidence_in_joined_text(segments)
        likeliest_sentiment = overall_sentiment([segment.get("sentiment", "") for segment in segments]) or "neutral"
        suggestions = []
        for name in sorted(self._names, key=lambda name: -max(segment["scores"][name] for segment in segments)):
            suggestion = Suggestion(
                category=name,
                applies=name in sentiments,
                sentiment=overall_sentiment(sentiments.get(name, [])) or likeliest_sentiment,
                evidence=evidence.get(name, []),
            )
            suggestions.append(suggestion)
        return Card(
            queue="check",
            key=key,
            source=segments[0]["source"],
            row=segments[0]["row"],
            before="",
            text=" ".join(segment["text"] for segment in segments),
            after="",
            suggestions=suggestions,
        )


def _done_keys(answers: PersonsAnswers, queue: Queue) -> set[str]:
    """Return the keys that were skipped, or answered with every one of today's categories on offer."""
    done = set()
    for key, answer in answers.latest(queue).items():
        if answer.labels is None or len(answer.offered) == len(answers.names):
            done.add(key)
    return done


def _evidence_in_joined_text(segments: list[Row]) -> dict[str, list[tuple[int, int]]]:
    spans: dict[str, list[tuple[int, int]]] = {}
    offset = 0
    for segment in segments:
        for name, span in zip(segment["categories"], segment.get("evidence") or [], strict=False):
            spans.setdefault(name, []).append((offset + span["start"], offset + span["end"]))
        offset += len(segment["text"]) + 1
    return spans
