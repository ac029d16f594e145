"""One request to a chat server, and what its response means."""

import json
import os
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import jsonschema
import openai

from pcct_ray.errors import PcctError
from pcct_ray.models.endpoint.ledger import Reply
from pcct_ray.models.endpoint.prompts import Prompt, Schema
from pcct_ray.models.teacher_config import KEY_VARIABLE, TeacherConfig

_CONNECT_SECONDS = 4
_ANSWER_TOKENS, _THINKING_TOKENS = 400, 3000
_BUSY = (408, 409, 429)
# A server that ignores the schema may put a code fence or the model's thoughts around the JSON.
_OBJECT = re.compile(r"\{.*\}", re.DOTALL)


class TurnedAway(Exception):
    """The server did no work on a request, and so does not charge for it.

    Args:
        reason: Why, for the user to read.
        wait: The seconds that the server asked to be left alone for.
        final: Whether the same request would be turned away again.
    """

    def __init__(self, reason: str, wait: float | None = None, final: bool = False) -> None:
        super().__init__(reason)
        self.reason, self.wait, self.final = reason, wait, final


class ChatClient:
    """Sends a request once. No error that leaves here holds the key, or has the library's own as its cause."""

    def __init__(self, config: TeacherConfig) -> None:
        self.config = config
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise PcctError(f"{KEY_VARIABLE} has a character that no key has. Set it again.")
        timeout = openai.Timeout(config.teacher_timeout, connect=_CONNECT_SECONDS)
        # The library insists on a key, and a local server ignores it.
        self._client = openai.OpenAI(
            base_url=config.teacher_url, api_key=self._key or "none", timeout=timeout, max_retries=0
        )
        self._limit_name, self._limit = "max_tokens", _ANSWER_TOKENS
        self._sampling = {"temperature": 0}

    def send(self, prompt: Prompt) -> Reply:
        """Return the reply, good or bad. Raises TurnedAway, or PcctError if no request can succeed."""
        fields = self._sampling | {self._limit_name: self._limit}
        schema = {"name": "answer", "strict": True, "schema": prompt.schema}
        body: dict[str, Any] = {"model": self.config.teacher, "messages": prompt.messages(), **fields}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
        try:
            completion = self._client.chat.completions.create(**body, extra_body=self.config.teacher_options)
            return self._read(completion, prompt.schema)
        except openai.APIStatusError as error:
            raise self._meaning_of(error, fields) from None
        except openai.APIConnectionError as error:
            if type(error.__cause__).__name__.startswith(("Connect", "Proxy")):
                raise TurnedAway("no connection") from None
            return Reply(fault="timed out" if isinstance(error, openai.APITimeoutError) else "connection lost")
        except (ValueError, AttributeError, LookupError, TypeError):
            return Reply(fault="not a chat completion")

    def _read(self, completion: Any, schema: Schema) -> Reply:
        choice = completion.choices[0]
        tokens = [int(getattr(completion.usage, name, 0) or 0) for name in ("prompt_tokens", "completion_tokens")]
        if choice.finish_reason == "length":
            self._limit = _THINKING_TOKENS  # A model that thinks first needs far more.
            return Reply(None, "cut off", *tokens)
        if choice.finish_reason == "content_filter" or choice.message.refusal:
            return Reply(None, "refused", *tokens)
        found = _OBJECT.search((choice.message.content or "").rpartition("</think>")[2])
        try:
            answer = json.loads(found[0] if found else "")
            jsonschema.Draft202012Validator(schema).validate(answer)
        except (ValueError, RecursionError, jsonschema.ValidationError):
            return Reply(None, "not the JSON that was asked for", *tokens)
        return Reply(answer, None, *tokens)

    def _meaning_of(self, error: openai.APIStatusError, sent: dict[str, int]) -> Exception:
        status, url = error.status_code, self.config.teacher_url
        if status in (401, 403):  # Its message may quote a part of the key.
            cause = f"refuses the key in {KEY_VARIABLE}" if self._key else f"needs a key, and {KEY_VARIABLE} is not set"
            return PcctError(f"The server at {url} {cause} (HTTP {status}). Set it to a key that may use this model.")
        said = self._message(error)
        if status in (404, 405):
            return PcctError(
                f"The server at {url} has no model {self.config.teacher}, or is no chat server ({said}). "
                "Check --teacher, and --teacher-url, which usually ends in /v1."
            )
        if status == 402 or error.code == "insufficient_quota":
            return PcctError(f"The account at {url} has no credit ({said}). Add some, and run the same command.")
        if status in _BUSY or status >= 500:
            return TurnedAway(said, _retry_after(error.response.headers))
        # OpenAI's reasoning models refuse these two fields, and Ollama needs both.
        if "max_tokens" in sent and "max_completion_tokens" in said:
            self._limit_name = "max_completion_tokens"
            return TurnedAway(said, wait=0)
        if "temperature" in sent and "temperature" in said:
            self._sampling = {}
            return TurnedAway(said, wait=0)
        return TurnedAway(said, final=True)

    def _message(self, error: openai.APIStatusError) -> str:
        said = str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.body or "")
        said = said.replace(self._key, "***") if self._key else said
        return f"HTTP {error.status_code}: {' '.join(said.split())[:200]}".removesuffix(": ")


def _retry_after(headers: Any) -> float | None:
    """The header is a number of seconds, or a date."""
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
