"""Asking a server many questions: concurrently, within a budget, and paying for each answer once.

The job's own process sends every request. So one limit holds for the whole cluster, and no worker is given the key.
"""

import hashlib
import json
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import Any

from pcct_ray.corpus.text.masking import Mask, masked
from pcct_ray.errors import PcctError, redacted
from pcct_ray.models.endpoint.client import ChatClient, TurnedAway
from pcct_ray.models.endpoint.ledger import Ledger, Reply, read_reply, write_reply
from pcct_ray.models.endpoint.prompts import Prompt, one_of, record
from pcct_ray.models.settings import SERVER_BUDGET, LearningSettings
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.progress import Progress, track
from pcct_ray.runs.storage import Location

Answer = dict[str, Any]

_PROBE = Prompt(
    'Say how the writer feels, as JSON: {"sentiment": "negative", "neutral" or "positive"}.',
    "It works well.",
    record(sentiment=one_of(["negative", "neutral", "positive"])),
)
_PAID_TRIES, _FREE_TRIES, _TRIES_OF_A_NEW_SERVER = 3, 7, 4
# The waits between so many tries come to two minutes, which outlasts a limit that is counted by the minute.
_RATE_LIMITED_TRIES = 10
_FIRST_WAIT, _MOST_DOUBLINGS, _LONGEST_WAIT = 0.5, 6, 600
_FAILURES_IN_A_ROW, _FAILED_SHARE = 10, 0.25
_TOKENS_AN_ANSWER = 30
_UNAFFORDABLE = Reply(fault="the budget was spent")


class Endpoint:
    """The server of one job. Every question goes through `ask`, which masks it."""

    def __init__(self, config: LearningSettings, progress: Progress, mask: Mask = masked) -> None:
        self.config, self.progress = config, progress
        self.mask = mask
        self.ledger = Ledger(config.teacher_budget or SERVER_BUDGET)
        self._client = ChatClient(config)
        self._cache = Location.parse(config.cache) / "replies" if config.cache else None
        self._resume_at, self._reached = 0.0, False
        self._stopped = threading.Event()
        self._unanswered: Counter[str] = Counter()
        self._answered = 0

    @property
    def affordable(self) -> int:
        """How many questions the budget pays for, if none must be asked twice. The check takes one request."""
        return self.ledger.budget - 1

    def check(self) -> None:
        """Find a wrong address, key or model with one short request, unless the cache shows that they have worked."""
        if self._known(_PROBE):
            return
        try:
            reply = self._send(_PROBE)
        except TurnedAway as refusal:
            raise PcctError(self._cannot_use(refusal.reason)) from None
        if reply.fault == "not a chat completion":
            raise PcctError(self._cannot_use("it does not answer as a chat server does"))

    def announce(self, prompts: Sequence[Prompt], count: int) -> None:
        """Say what `count` requests like these will cost."""
        tokens = count * (sum(prompt.tokens() for prompt in prompts) / max(len(prompts), 1) + _TOKENS_AN_ANSWER)
        self.progress.tell(
            f"{self.config.teacher} at {redacted(self.config.teacher_url or '')} will get {count:,} requests, of about "
            f"{int(float(f'{tokens:.2g}')):,} tokens in all, less any that it has answered before. "
            f"With retries, the most is {self.ledger.budget:,} (--teacher-budget)."
        )

    def ask(self, prompts: Sequence[Prompt]) -> list[Answer | None]:
        """Return each prompt's answer, or None where there is none. If the budget runs out, the last go without."""
        prompts = [self._masked(prompt) for prompt in prompts]
        distinct = {self._key(prompt): prompt for prompt in prompts}
        answers: dict[str, Answer | None] = {}
        faults: list[str | None] = []
        track(lambda: len(answers) / max(len(distinct), 1))
        threads = ThreadPoolExecutor(self.config.teacher_concurrency)
        try:
            keys = {threads.submit(self._answer, prompt): key for key, prompt in distinct.items()}
            for future in as_completed(keys):
                reply, is_new = future.result()
                answers[keys[future]] = reply.answer
                self._answered += reply.answer is not None
                self._unanswered.update(filter(None, [reply.fault]))
                if is_new:
                    faults.append(reply.fault)
                    self._stop_if_failing(faults)
        except BaseException:
            self._stopped.set()
            raise
        finally:
            threads.shutdown(cancel_futures=True)
        if prompts and not self._answered:
            raise PcctError(self._failing(self._unanswered))
        return [answers[self._key(prompt)] for prompt in prompts]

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
                f"({_listed(self._unanswered)}). Nothing was learned from its silence."
            )

    def _masked(self, prompt: Prompt) -> Prompt:
        """The instructions may hold words of the corpus too, such as the things that a text compares."""
        return Prompt(self.mask(prompt.instructions), self.mask(prompt.text), prompt.schema)

    def _answer(self, prompt: Prompt) -> tuple[Reply, bool]:
        """Return the last reply, and whether it tells how the server is doing now."""
        if known := self._known(prompt):
            return known, False
        earlier = self.ledger.replies(self._key(prompt))
        if len(earlier) >= _PAID_TRIES:
            return earlier[-1], False
        bad: Reply | None = None
        for _ in range(_PAID_TRIES - len(earlier)):
            try:
                reply = self._send(prompt)
            except TurnedAway as refusal:
                if not self._reached and not refusal.final:
                    raise PcctError(self._cannot_use(refusal.reason)) from None
                return Reply(fault=refusal.reason), True
            if reply is _UNAFFORDABLE:
                return bad or reply, bad is not None
            if reply.answer is not None:
                break
            bad = reply
        return reply, True

    def _known(self, prompt: Prompt) -> Reply | None:
        key = self._key(prompt)
        replies = self.ledger.replies(key)
        if self._cache and (self._cache / key).exists():
            replies.append(read_reply(self._cache / key))
        return next((reply for reply in replies if reply.answer is not None), None)

    def _send(self, prompt: Prompt) -> Reply:
        """Return the reply to one paid request. While the server turns it away, wait and send it again."""
        key, tries = self._key(prompt), 0
        while True:
            self._wait(self._resume_at - time.monotonic())
            entry = self.ledger.open(key)
            if entry is None:
                return _UNAFFORDABLE
            try:
                reply = self._client.send(prompt)
            except PcctError:
                self.ledger.cancel(entry)
                raise
            except TurnedAway as refusal:
                self.ledger.cancel(entry)
                tries += 1
                self._back_off(refusal, tries)
                continue
            self._reached = True
            self.ledger.close(entry, reply)
            if self._cache and reply.answer is not None:
                self._cache.make_folder()
                write_reply(self._cache / key, reply)
            return reply

    def _back_off(self, refusal: TurnedAway, tries: int) -> None:
        """A rate limit or Retry-After holds back every thread, since it speaks of the whole account."""
        if refusal.wait is not None and refusal.wait > _LONGEST_WAIT:
            raise PcctError(
                f"The server at {self.config.teacher_url} asks for a wait of {refusal.wait / 60:,.0f} minutes "
                f"({refusal.reason}). Run the same command then, and it will carry on."
            ) from None
        if refusal.final or tries >= self._most_tries(refusal):
            raise refusal
        wait = max(refusal.wait or 0, _FIRST_WAIT * 2 ** min(tries - 1, _MOST_DOUBLINGS))
        if refusal.rate_limited or refusal.wait is not None:
            self._resume_at = max(self._resume_at, time.monotonic() + wait)
        else:
            self._wait(wait)

    def _most_tries(self, refusal: TurnedAway) -> int:
        if refusal.rate_limited:
            return _RATE_LIMITED_TRIES
        if self._reached or refusal.wait is not None:
            return _FREE_TRIES
        return _TRIES_OF_A_NEW_SERVER

    def _wait(self, seconds: float) -> None:
        if self._stopped.wait(max(0, seconds)):
            raise TurnedAway("the job has stopped", final=True)

    def _stop_if_failing(self, faults: list[str | None]) -> None:
        failures = Counter(filter(None, faults))
        in_a_row = all(faults[-_FAILURES_IN_A_ROW:])
        if failures.total() >= _FAILURES_IN_A_ROW and (in_a_row or failures.total() > _FAILED_SHARE * len(faults)):
            raise PcctError(self._failing(failures))

    def _failing(self, failures: Counter[str]) -> str:
        return (
            f"The teacher {self.config.teacher} gave no answer about {failures.total():,} texts ({_listed(failures)}). "
            "Mend the server and run the same command, which keeps the answers so far, or choose another --teacher. "
            "A slow server needs a longer teacher_timeout, and a model that thinks needs teacher_options."
        )

    def _cannot_use(self, reason: str) -> str:
        return (
            f"Cannot ask {self.config.teacher} at {self.config.teacher_url} ({reason}). "
            "Check that the server is running, and check --teacher-url and --teacher."
        )

    def _key(self, prompt: Prompt) -> str:
        config = self.config
        request = [config.teacher_url, config.teacher, config.teacher_options, prompt.messages(), prompt.schema]
        return hashlib.blake2b(json.dumps(request).encode(), digest_size=16).hexdigest()


def _listed(faults: Counter[str]) -> str:
    return "; ".join(f"{count:,}: {fault}" for fault, count in faults.most_common(3))
