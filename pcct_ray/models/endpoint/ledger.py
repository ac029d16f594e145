"""The account of the requests that a job has sent, which holds it to its budget however often it resumes."""

import json
import threading
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

from pcct_ray.runs.storage import Location


@dataclass(frozen=True)
class Reply:
    """What came of one request that the server may charge for."""

    answer: dict[str, Any] | None = None
    fault: str | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0


_LOST = Reply(fault="lost when the job was interrupted")


def read_reply(file: Location) -> Reply:
    try:
        return Reply(**file.read_json())
    except (ValueError, TypeError):  # A power cut can leave a file empty.
        return _LOST


def write_reply(file: Location, reply: Reply) -> None:
    file.write_text(json.dumps(asdict(reply)))


class Ledger:
    """A request is entered before it is sent, so one that a kill cuts off still counts. Any thread may call it."""

    def __init__(self, budget: int) -> None:
        self.budget = budget
        self._replies: dict[str, dict[str, Reply]] = {}
        """By the prompt's key, and then by entry."""
        self._spent = 0
        self._folder: Location | None = None
        self._lock = threading.Lock()

    def keep_in(self, folder: Location) -> None:
        """Store the entries in this folder from now on, and take over those that an interrupted run left there."""
        folder.make_folder()
        files = [file for file in folder.files() if file.name.endswith(".reply")]
        for replies in self._replies.values():
            for entry, reply in replies.items():
                write_reply(folder / entry, reply)
        with ThreadPoolExecutor(16) as threads:
            for file, reply in zip(files, threads.map(read_reply, files), strict=True):
                self._replies.setdefault(_key_of(file.name), {})[file.name] = reply
        self._folder, self._spent = folder, sum(map(len, self._replies.values()))

    def replies(self, key: str) -> list[Reply]:
        return list(self._replies.get(key, {}).values())

    def open(self, key: str) -> str | None:
        """Return a new entry for a request, or None if the budget is spent."""
        with self._lock:
            if self._spent >= self.budget:
                return None
            self._spent += 1
        entry = f"{key}-{uuid.uuid4().hex[:8]}.reply"
        self.close(entry, _LOST)
        return entry

    def close(self, entry: str, reply: Reply) -> None:
        self._replies.setdefault(_key_of(entry), {})[entry] = reply
        if self._folder:
            write_reply(self._folder / entry, reply)

    def cancel(self, entry: str) -> None:
        """Strike out a request that the server turned away, which costs nothing."""
        del self._replies[_key_of(entry)][entry]
        if self._folder:
            (self._folder / entry).remove()
        with self._lock:
            self._spent -= 1

    def totals(self) -> dict[str, Any]:
        replies = [reply for key in self._replies for reply in self.replies(key)]
        return {
            "requests": len(replies),
            "prompt_tokens": sum(reply.prompt_tokens for reply in replies),
            "completion_tokens": sum(reply.completion_tokens for reply in replies),
            "bad_replies": dict(Counter(reply.fault for reply in replies if reply.fault)),
        }


def _key_of(entry: str) -> str:
    return entry.partition("-")[0]
