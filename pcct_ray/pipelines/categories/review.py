"""`pcct review`: what the page asks of a finished job's folder, and `--apply` as the page runs it."""

from __future__ import annotations

import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np

from pcct_ray.analysis.counted import counted_records
from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.analysis.review_samples import ReviewSamples
from pcct_ray.analysis.statistics.accuracy import checks_to_halve
from pcct_ray.analysis.statistics.rates import Estimate
from pcct_ray.aspects.student.reading import StudentReader
from pcct_ray.corpus.labels.answers import Answer, Description, Labels, PersonsAnswers, Queue, Rename
from pcct_ray.corpus.labels.categories import MAX_DESCRIPTION_LENGTH
from pcct_ray.errors import PcctError, quoted
from pcct_ray.models.hub import check_models
from pcct_ray.pipelines.categories.apply import learned_digest, open_to_review, review_settings
from pcct_ray.pipelines.categories.findings import has_new_checks
from pcct_ray.pipelines.categories.review_queues import CheckQueue, TeachQueue
from pcct_ray.pipelines.config import ReviewConfig
from pcct_ray.report.page import PAGE
from pcct_ray.report.review.interface import ApplyState, Card, CategoryState, Measure, ReviewState
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.record import RunRecord
from pcct_ray.validation import flag_name

_CACHE_FOLDER = "review-cache"


class FolderReview:
    """The `Review` of an output folder. It follows the folder when a job replaces the results, and must be closed."""

    def __init__(self, config: ReviewConfig, progress: Progress) -> None:
        self._config = config
        self._progress = progress
        self._lock = threading.Lock()
        self._open_records = ExitStack()
        self._shown: dict[tuple[Queue, str], tuple[str, list[str]]] = {}
        """The text of each card that was given out, and the categories that it offered."""
        self._apply = ApplyState(status="idle", lines=[])
        self._applying: subprocess.Popen[str] | None = None
        self._open()

    def state(self) -> ReviewState:
        with self._current():
            feedback = self._answers.feedback()
            taught = Counter(name for answer in feedback.answers for name in answer.labels or {})
            accuracy = self._check.accuracy(self._answers)
            precisions = _measures(accuracy.precision, accuracy.labelled)
            recalls = _measures(accuracy.recall, accuracy.true)
            categories = []
            for column, category in enumerate(self._categories):
                state = CategoryState(
                    name=category.name,
                    description=feedback.descriptions.get(category.name, category.description),
                    taught=taught[category.name],
                    precision=precisions[column],
                    recall=recalls[column],
                )
                categories.append(state)
            return ReviewState(
                title=self._run.folder.name,
                categories=categories,
                closed=self._run.record.settings["closed"],
                taught=len(feedback.answers),
                checked=accuracy.checked,
                has_unapplied=feedback.digest != learned_digest(self._run) or has_new_checks(self._run),
                precision=precisions[-1],
                recall=recalls[-1],
                checks_to_halve=checks_to_halve(accuracy),
                lost_names=self._answers.lost_names(),
                apply=self._apply.model_copy(deep=True),
            )

    def next_card(self, queue: Queue, category: str | None = None, search: str | None = None) -> Card | None:
        with self._current():
            if queue == "check":
                card = self._check.next_card(self._answers)
            else:
                self._require_categories([category] if category else [])
                card = self._teach.next_card(self._answers, category, search)
            if card:
                self._shown[queue, card.key] = (card.text, self._answers.names)
            return card

    def answer(self, queue: Queue, key: str, labels: Labels | None) -> str:
        with self._lock:  # The answer is stored first, whatever has become of the results.
            if (queue, key) not in self._shown:
                raise PcctError("This text was not asked about. Reload the page.")
            text, offered = self._shown[queue, key]
            if unknown := set(labels or {}).difference(offered):
                raise PcctError(f"There is no category {quoted(unknown, 1)}. Reload the page.")
            if queue == "teach" and self._run.record.settings["closed"] and len(labels or {}) > 1:
                raise PcctError("This job gives each text one category. Choose only one.")
            if queue == "check" and "" in (labels or {}).values():
                raise PcctError("A checked record needs a sentiment for each of its categories.")
            return self._answers.add(Answer(queue=queue, key=key, text=text, labels=labels, offered=offered))

    def undo(self, answer_id: str) -> Card:
        with self._current():
            answer = self._answers.withdraw(answer_id)
            queue = self._check if answer.queue == "check" else self._teach
            card = queue.card_of(answer)
            self._shown[card.queue, card.key] = (card.text, self._answers.names)
        if answer.labels is not None:
            for suggestion in card.suggestions:
                suggestion.applies = suggestion.category in answer.labels
                suggestion.sentiment = answer.labels.get(suggestion.category) or suggestion.sentiment
        return card

    def describe(self, category: str, description: str) -> None:
        if len(description) > MAX_DESCRIPTION_LENGTH:
            raise PcctError(f"Keep a description to {MAX_DESCRIPTION_LENGTH} characters.")
        with self._current():
            self._require_categories([category])
            self._answers.add(Description(category=category, text=" ".join(description.split())))

    def rename(self, old: str, new: str) -> None:
        with self._current():
            self._require_categories([new])
            if old not in self._answers.lost_names():
                raise PcctError(f"No answer is waiting for a new name for {quoted([old])}. Reload the page.")
            self._answers.add(Rename(old=old, new=new))

    def start_apply(self) -> None:
        with self._lock:
            if self._apply.status == "running":
                return
            self._applying = subprocess.Popen(
                _apply_command(self._config),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
            self._apply = ApplyState(status="running", lines=[])
            threading.Thread(target=self._follow, args=[self._applying], daemon=True).start()

    def report_page(self) -> bytes:
        return (self._run.folder / PAGE).read_bytes()

    def close(self) -> None:
        """End any apply that is running, which the next one carries on from."""
        if self._applying:
            self._applying.terminate()
            self._applying.wait()
        self._open_records.close()

    def _open(self) -> None:
        run, model = open_to_review(self._config)
        settings = review_settings(self._config, run)
        settings = replace(settings, cache=settings.cache or str(run.folder / _CACHE_FOLDER))
        check_models([(name, "encoder") for name in settings.embedders], self._progress)
        with ExitStack() as stack, self._progress.stage("embed", "Choosing and embedding texts to ask about"):
            records = stack.enter_context(counted_records(run, FindingsOptions.of_run(run.record)))
            samples = ReviewSamples(records)
            reader = StudentReader(model, settings)
            self._teach = TeachQueue(records, samples, reader)
            self._check = CheckQueue(records, samples)
            self._open_records.close()
            self._open_records = stack.pop_all()
        self._run = run
        self._categories = reader.scorer.manifest.categories
        self._answers = PersonsAnswers(run.folder, records.names)

    @contextmanager
    def _current(self) -> Iterator[None]:
        """Hold the lock, with the results and the answers as they now are on disk."""
        with self._lock:
            record = RunRecord.read(self._run.folder)
            if record and record.is_complete:
                # Every job that labels has times of its own, whereas renewing the findings leaves them.
                if (record.state, record.seconds) == (self._run.record.state, self._run.record.seconds):
                    self._run = replace(self._run, record=record)
                else:
                    self._open()
            self._answers.refresh()
            yield

    def _require_categories(self, names: list[str]) -> None:
        if unknown := set(names).difference(self._answers.names):
            raise PcctError(f"There is no category {quoted(unknown, 1)}. Reload the page.")

    def _follow(self, process: subprocess.Popen[str]) -> None:
        with process:
            for line in process.stdout or ():
                self._apply.lines.append(line.rstrip())
        self._apply.status = "failed" if process.returncode else "done"


def _apply_command(config: ReviewConfig) -> list[str]:
    """Return the command that applies the answers. It has a process of its own, so the page answers meanwhile."""
    command = [sys.executable, "-m", "pcct_ray", "review", "--apply"]
    for name in ("config", "model", "address", "gpus", "gpu_wait", *config.SETTING_FLAGS):
        if name in config.flags:
            owner = config.settings if name in config.SETTING_FLAGS else config
            command.append(f"{flag_name(name)}={getattr(owner, name)}")
    return [*command, "--", config.folder]


def _measures(estimate: Estimate, counts: np.ndarray) -> list[Measure | None]:
    measures: list[Measure | None] = []
    for count, rate, low, high in zip(counts, *estimate, strict=True):
        measures.append(Measure(count=count, rate=rate, low=low, high=high) if count else None)
    return measures
