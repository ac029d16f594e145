"""Asking a server many questions: concurrently, within a budget, and paying for each answer once.

The job's own process sends every request. So one limit holds for the whole cluster, and no worker is given the key.
"""

import hashlib
import json
import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import Any

from pcct_ray.corpus.text.masking import Mask, masked
from pcct_ray.errors import PcctError, redacted
from pcct_ray.models.endpoint.client import NOT_A_COMPLETION, ChatClient, RequestRejected
from pcct_ray.models.endpoint.messages import Answer, Prompt, Reply, enum_schema, object_schema
from pcct_ray.models.settings import SERVER_BUDGET, LearningSettings
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.progress import Progress, track
from pcct_ray.runs.storage import Location

_PROBE = Prompt(
    'Say how the writer feels, as JSON: {"sentiment": "negative", "neutral" or "positive"}.',
    "It works well.",
    object_schema(sentiment=enum_schema(["negative", "neutral", "positive"])),
)
_MAX_PAID_TRIES = 3
_MAX_REJECTED_TRIES = 7
_MAX_FIRST_CONTACT_TRIES = 4
_MAX_RATE_LIMITED_TRIES = 10  # Their waits come to two minutes, which outlasts a limit that is counted by the minute.
_MIN_BACKOFF_SECONDS = 0.5
_MAX_BACKOFF_DOUBLINGS = 6
_MAX_RETRY_AFTER_SECONDS = 600
_MIN_FAILURES_TO_STOP = 10
_MAX_FAILED_SHARE = 0.25
_TOKENS_PER_ANSWER = 30
_OVER_BUDGET = Reply(fault="the budget was spent")
_LOST = Reply(fault="lost when the job was interrupted")


class Endpoint:
    """The server of one job. Every question goes through `ask`, which masks it."""

    def __init__(self, settings: LearningSettings, progress: Progress, mask: Mask = masked) -> None:
        self.settings = settings
        self.progress = progress
        self.mask = mask
        self.ledger = Ledger(settings.teacher_budget or SERVER_BUDGET)
        self._client = ChatClient(settings)
        self._cache = Location.parse(settings.cache) / "replies" if settings.cache else None
        self._paused_until = 0.0
        self._has_replied = False
        self._stopped = threading.Event()
        self._unanswered: Counter[str] = Counter()
        self._answered = 0

    @property
    def affordable(self) -> int:
        """How many questions the budget pays for, if none must be asked twice. The check takes one request."""
        return self.ledger.budget - 1

    def check(self) -> None:
        """Find a wrong address, key or model with one short request, unless the cache shows that they have worked."""
        if self._stored_reply(_PROBE):
            return
        try:
            reply = self._send(_PROBE)
        except RequestRejected as rejection:
            raise self._unusable_error(rejection.reason) from None
        if reply.fault == NOT_A_COMPLETION:
            raise self._unusable_error("it does not answer as a chat server does")

    def announce(self, prompts: Sequence[Prompt], count: int) -> None:
        """Say what `count` requests like these will cost."""
        mean_tokens = sum(prompt.tokens() for prompt in prompts) / max(len(prompts), 1)
        rounded_tokens = float(f"{count * (mean_tokens + _TOKENS_PER_ANSWER):.2g}")
        self.progress.tell(
            f"{self.settings.teacher} at {redacted(self.settings.teacher_url or '')} will get {count:,} requests, "
            f"of about {rounded_tokens:,.0f} tokens in all, less any that it has answered before. "
            f"With retries, the most is {self.ledger.budget:,} (--teacher-budget)."
        )

    def ask(self, prompts: Sequence[Prompt]) -> list[Answer | None]:
        """Return each prompt's answer, or None where there is none. Prompts beyond the budget get None."""
        # The instructions may hold words of the corpus too, such as the things that a text compares.
        prompts = [Prompt(self.mask(prompt.instructions), self.mask(prompt.text), prompt.schema) for prompt in prompts]
        keys = [self._key(prompt) for prompt in prompts]
        distinct = dict(zip(keys, prompts, strict=True))
        answers: dict[str, Answer | None] = {}
        fresh_faults: list[str | None] = []
        track(lambda: len(answers) / max(len(distinct), 1))
        threads = ThreadPoolExecutor(self.settings.teacher_concurrency)
        try:
            futures = {threads.submit(self._get_reply, prompt): key for key, prompt in distinct.items()}
            for future in as_completed(futures):
                reply, is_fresh = future.result()
                answers[futures[future]] = reply.answer
                if reply.fault:
                    self._unanswered[reply.fault] += 1
                else:
                    self._answered += 1
                if is_fresh:
                    fresh_faults.append(reply.fault)
                    self._stop_if_failing(fresh_faults)
        except BaseException:
            self._stopped.set()
            raise
        finally:
            threads.shutdown(cancel_futures=True)
        if prompts and not self._answered:
            raise self._failing_error(self._unanswered)
        return [answers[key] for key in keys]

    @contextmanager
    def accounted(self, folder: RunFolder) -> Iterator[None]:
        """Record what was used in the job's folder, even if the block fails."""
        try:
            yield
            self.warn_of_unanswered()
        finally:
            outcome = {"answers": self._answered, "unanswered": dict(self._unanswered)}
            folder.record.counts.teacher = self.ledger.totals() | outcome
            folder.save()

    def warn_of_unanswered(self) -> None:
        if self._unanswered:
            self.progress.warn(
                f"The teacher gave no answer about {self._unanswered.total():,} texts "
                f"({_describe_faults(self._unanswered)}). Nothing was learned from its silence."
            )

    def _get_reply(self, prompt: Prompt) -> tuple[Reply, bool]:
        """Ask until there is an answer or no try is left. Return the last reply, and whether it was just sent."""
        if stored := self._stored_reply(prompt):
            return stored, False
        earlier = self.ledger.replies(self._key(prompt))
        if len(earlier) >= _MAX_PAID_TRIES:
            return earlier[-1], False
        last_reply = _OVER_BUDGET
        for _ in range(_MAX_PAID_TRIES - len(earlier)):
            try:
                reply = self._send(prompt)
            except RequestRejected as rejection:
                if not self._has_replied and not rejection.is_permanent:
                    raise self._unusable_error(rejection.reason) from None
                return Reply(fault=rejection.reason), True
            if reply is _OVER_BUDGET:
                break
            if reply.answer is not None:
                return reply, True
            last_reply = reply
        return last_reply, last_reply is not _OVER_BUDGET

    def _stored_reply(self, prompt: Prompt) -> Reply | None:
        """Return a reply with an answer, if the ledger or the cache has one."""
        key = self._key(prompt)
        replies = self.ledger.replies(key)
        if self._cache and (self._cache / key).exists():
            replies.append(_read_reply(self._cache / key))
        for reply in replies:
            if reply.answer is not None:
                return reply
        return None

    def _send(self, prompt: Prompt) -> Reply:
        """Return the reply to one paid request. While the server rejects it, wait and send it again."""
        key = self._key(prompt)
        tries = 0
        while True:
            self._sleep(self._paused_until - time.monotonic())
            entry = self.ledger.reserve(key)
            if entry is None:
                return _OVER_BUDGET
            try:
                reply = self._client.send(prompt)
                break
            except PcctError:
                self.ledger.cancel(key, entry)
                raise
            except RequestRejected as rejection:
                self.ledger.cancel(key, entry)
                tries += 1
                self._back_off(rejection, tries)
        self._has_replied = True
        self.ledger.store(key, entry, reply)
        if self._cache and reply.answer is not None:
            self._cache.make_folder()
            _write_reply(self._cache / key, reply)
        return reply

    def _back_off(self, rejection: RequestRejected, tries: int) -> None:
        """Wait before the next try, or raise if there is to be none."""
        retry_after = rejection.retry_after or 0
        if retry_after > _MAX_RETRY_AFTER_SECONDS:
            raise PcctError(
                f"The server at {self.settings.teacher_url} asks for a wait of {retry_after / 60:,.0f} minutes "
                f"({rejection.reason}). Run the same command then, and it will carry on."
            ) from None
        if rejection.is_permanent or tries >= self._max_tries(rejection):
            raise rejection
        seconds = max(retry_after, _MIN_BACKOFF_SECONDS * 2 ** min(tries - 1, _MAX_BACKOFF_DOUBLINGS))
        if rejection.is_rate_limit or rejection.retry_after is not None:
            # A rate limit or a Retry-After header applies to the whole account, so every thread waits.
            self._paused_until = max(self._paused_until, time.monotonic() + seconds)
        else:
            self._sleep(seconds)

    def _max_tries(self, rejection: RequestRejected) -> int:
        if rejection.is_rate_limit:
            return _MAX_RATE_LIMITED_TRIES
        if self._has_replied or rejection.retry_after is not None:
            return _MAX_REJECTED_TRIES
        return _MAX_FIRST_CONTACT_TRIES

    def _sleep(self, seconds: float) -> None:
        if self._stopped.wait(max(0, seconds)):
            raise RequestRejected("the job has stopped", is_permanent=True)

    def _stop_if_failing(self, faults: list[str | None]) -> None:
        """Raise if too many replies have failed, in a row or in all. A good reply's fault is None."""
        failures = Counter(filter(None, faults))
        are_in_a_row = all(faults[-_MIN_FAILURES_TO_STOP:])
        are_frequent = failures.total() > _MAX_FAILED_SHARE * len(faults)
        if failures.total() >= _MIN_FAILURES_TO_STOP and (are_in_a_row or are_frequent):
            raise self._failing_error(failures)

    def _failing_error(self, failures: Counter[str]) -> PcctError:
        return PcctError(
            f"The teacher {self.settings.teacher} gave no answer about {failures.total():,} texts "
            f"({_describe_faults(failures)}). "
            "Mend the server and run the same command, which keeps the answers so far, or choose another --teacher. "
            "A slow server needs a longer teacher_timeout, and a model that thinks needs teacher_options."
        )

    def _unusable_error(self, reason: str) -> PcctError:
        return PcctError(
            f"Cannot ask {self.settings.teacher} at {self.settings.teacher_url} ({reason}). "
            "Check that the server is running, and check --teacher-url and --teacher."
        )

    def _key(self, prompt: Prompt) -> str:
        """Return the name under which the ledger and the cache keep a prompt's replies."""
        server = [self.settings.teacher_url, self.settings.teacher, self.settings.teacher_options]
        request = json.dumps([*server, prompt.messages(), prompt.schema])
        return hashlib.blake2b(request.encode(), digest_size=16).hexdigest()


class Ledger:
    """The account of a job's paid requests, which holds it to its budget however often it resumes.

    A request gets its entry before it is sent, so one that a kill cuts off still counts. Any thread may call it.
    """

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self._replies: dict[str, dict[str, Reply]] = {}
        """By the prompt's key, and then by the entry, which is the name of its file."""
        self._spent = 0
        self._folder: Location | None = None
        self._lock = threading.Lock()

    def keep_in(self, folder: Location) -> None:
        """Store the entries in this folder from now on, and take over those that an interrupted run left there."""
        folder.make_folder()
        files = [file for file in folder.files() if file.name.endswith(".reply")]
        for replies in self._replies.values():
            for entry, reply in replies.items():
                _write_reply(folder / entry, reply)
        with ThreadPoolExecutor(16) as threads:
            for file, reply in zip(files, threads.map(_read_reply, files), strict=True):
                key = file.name.split("-")[0]
                self._replies.setdefault(key, {})[file.name] = reply
        self._folder = folder
        self._spent = sum(map(len, self._replies.values()))

    def replies(self, key: str) -> list[Reply]:
        return list(self._replies.get(key, {}).values())

    def reserve(self, key: str) -> str | None:
        """Return a new entry for a request, or None if the budget is spent."""
        with self._lock:
            if self._spent >= self.budget:
                return None
            self._spent += 1
        entry = f"{key}-{uuid.uuid4().hex[:8]}.reply"
        self.store(key, entry, _LOST)
        return entry

    def store(self, key: str, entry: str, reply: Reply) -> None:
        self._replies.setdefault(key, {})[entry] = reply
        if self._folder:
            _write_reply(self._folder / entry, reply)

    def cancel(self, key: str, entry: str) -> None:
        """Remove the entry of a request that the server rejected, which costs nothing."""
        del self._replies[key][entry]
        if self._folder:
            (self._folder / entry).remove()
        with self._lock:
            self._spent -= 1

    def totals(self) -> dict[str, Any]:
        """Return the counts that run.json records."""
        counts = Counter(requests=0, prompt_tokens=0, completion_tokens=0)
        faults: Counter[str] = Counter()
        for key in self._replies:
            for reply in self.replies(key):
                counts.update(requests=1, prompt_tokens=reply.prompt_tokens, completion_tokens=reply.completion_tokens)
                if reply.fault:
                    faults[reply.fault] += 1
        return {**counts, "bad_replies": dict(faults)}


def _read_reply(file: Location) -> Reply:
    try:
        return Reply(**file.read_json())
    except (ValueError, TypeError):  # A power cut can leave a file empty.
        return _LOST


def _write_reply(file: Location, reply: Reply) -> None:
    file.write_text(json.dumps(reply._asdict()))


def _describe_faults(faults: Counter[str]) -> str:
    return "; ".join(f"{count:,}: {fault}" for fault, count in faults.most_common(3))
