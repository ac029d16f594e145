"""One request to a chat server, and what its response means."""

import json
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import jsonschema
import openai

from pcct_ray.errors import PcctError
from pcct_ray.models.endpoint.ledger import Reply
from pcct_ray.models.endpoint.prompts import Prompt, Schema
from pcct_ray.models.settings import KEY_VARIABLE, LearningSettings

_CONNECT_SECONDS = 4
_ANSWER_TOKENS, _THINKING_TOKENS = 400, 3000
_RATE_LIMITED, _BUSY = 429, (408, 409, 429)
# OpenAI gives these as an error's type or as its code, mostly with the status of a rate limit.
_NO_CREDIT = re.compile(r"insufficient_quota|credit_balance|billing_|_(spend|usage)_limit")
_OUTPUT_LIMIT_REACHED = re.compile(r"output limit was reached|higher max_(completion_)?tokens")
_OUTPUT_LIMIT_TOO_HIGH = re.compile(r"context (length|size|window)|too large|max_(new|total)_tokens|max_model_len")
_NO_SYSTEM_ROLE = re.compile(
    r"system.{0,40}\b(role|message|prompt|instruction)|(role|support).{0,40}\bsystem|roles must alternate"
    r"|developer instruction"
)
# A server that ignores the schema may put a code fence or the model's thoughts around the JSON.
_OBJECT = re.compile(r"\{.*\}", re.DOTALL)


class TurnedAway(Exception):
    """The server did no work on a request, and so does not charge for it.

    Args:
        reason: Why, for the user to read.
        wait: The seconds that the server asked to be left alone for.
        final: Whether the same request would be turned away again.
        rate_limited: Whether the account has sent too many requests.
    """

    def __init__(self, reason: str, wait: float | None = None, final: bool = False, rate_limited: bool = False) -> None:
        super().__init__(reason)
        self.reason = reason
        self.wait = wait
        self.final = final
        self.rate_limited = rate_limited


@dataclass(frozen=True)
class _Dialect:
    """How a request is worded. Ollama needs the first two defaults, and OpenAI's reasoning models refuse them."""

    limit_name: str = "max_tokens"
    has_temperature: bool = True
    has_system_role: bool = True
    has_schema: bool = True

    def mended(self, complaint: str) -> "_Dialect":
        """Return the dialect without the first thing that a server's complaint names and that it still has."""
        if self.has_system_role and _NO_SYSTEM_ROLE.search(complaint):
            return replace(self, has_system_role=False)
        if self.limit_name == "max_tokens" and "max_completion_tokens" in complaint:
            return replace(self, limit_name="max_completion_tokens")
        if self.has_temperature and "temperature" in complaint:
            return replace(self, has_temperature=False)
        if self.has_schema and ("response_format" in complaint or "json_schema" in complaint):
            return replace(self, has_schema=False)
        return self


class ChatClient:
    """Sends one request that may be charged for. No error that leaves here holds the key, or has the library's own."""

    def __init__(self, config: LearningSettings) -> None:
        self.config = config
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise PcctError(f"{KEY_VARIABLE} has a character that no key has. Set it again.")
        address = urlsplit(config.teacher_url or "")
        query = dict(parse_qsl(address.query, keep_blank_values=True))
        self._client = openai.OpenAI(
            base_url=address._replace(query="").geturl(),
            default_query=query,
            api_key=self._key or "none",  # The library insists on a key, and a local server ignores it.
            # Azure's deployments, which are asked for by version, take the key in a header of their own.
            default_headers={"api-key": self._key} if self._key and "api-version" in query else None,
            timeout=openai.Timeout(config.teacher_timeout, connect=_CONNECT_SECONDS),
            max_retries=0,
        )
        self._dialect = _Dialect()
        self._limit = _ANSWER_TOKENS

    def send(self, prompt: Prompt) -> Reply:
        """Return the reply, good or bad. Raises TurnedAway, or PcctError if no request can succeed."""
        dialect = self._dialect
        limit: int | None = self._limit
        while True:
            try:
                reply = self._request(prompt, dialect, limit)
            except openai.APIStatusError as error:
                complaint = _complaint(error)
                if _OUTPUT_LIMIT_REACHED.search(complaint):
                    return self._cut_off()
                if limit and _OUTPUT_LIMIT_TOO_HIGH.search(complaint):
                    limit = None  # The server then allows whatever its context has room for.
                elif dialect.mended(complaint) != dialect:
                    dialect = dialect.mended(complaint)
                else:
                    raise self._meaning_of(error) from None
            else:
                if dialect != _Dialect():
                    self._dialect = dialect
                return reply

    def _request(self, prompt: Prompt, dialect: _Dialect, limit: int | None) -> Reply:
        body: dict[str, Any] = {"model": self.config.teacher, "messages": prompt.messages(dialect.has_system_role)}
        if limit:
            body[dialect.limit_name] = limit
        if dialect.has_temperature:
            body["temperature"] = 0
        if dialect.has_schema:
            schema = {"name": "answer", "strict": True, "schema": prompt.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        try:
            completion = self._client.chat.completions.create(**body, extra_body=self.config.teacher_options)
            return self._read(completion, prompt.schema)
        except openai.APIConnectionError as error:
            if type(error.__cause__).__name__.startswith(("Connect", "Proxy")):
                raise TurnedAway("no connection") from None
            return Reply(fault="timed out" if isinstance(error, openai.APITimeoutError) else "connection lost")
        except (ValueError, AttributeError, LookupError, TypeError):
            return Reply(fault="not a chat completion")

    def _cut_off(self, *tokens: int) -> Reply:
        self._limit = _THINKING_TOKENS  # A model that thinks first needs far more.
        return Reply(None, "cut off", *tokens)

    def _read(self, completion: Any, schema: Schema) -> Reply:
        choice = completion.choices[0]
        tokens = [int(getattr(completion.usage, name, 0) or 0) for name in ("prompt_tokens", "completion_tokens")]
        if choice.finish_reason == "length":
            return self._cut_off(*tokens)
        if choice.finish_reason == "content_filter" or choice.message.refusal:
            return Reply(None, "refused", *tokens)
        found = _OBJECT.search((choice.message.content or "").rpartition("</think>")[2])
        try:
            answer = json.loads(found[0] if found else "")
            jsonschema.Draft202012Validator(schema).validate(answer)
        except (ValueError, RecursionError, jsonschema.ValidationError):
            return Reply(None, "not the JSON that was asked for", *tokens)
        return Reply(answer, None, *tokens)

    def _meaning_of(self, error: openai.APIStatusError) -> Exception:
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
        if status == 402 or _NO_CREDIT.search(f"{error.type} {error.code}"):
            return PcctError(f"The account at {url} has no credit ({said}). Add some, and run the same command.")
        if status in _BUSY or status >= 500:
            return TurnedAway(said, _retry_after(error.response.headers), rate_limited=status == _RATE_LIMITED)
        return TurnedAway(said, final=True)

    def _message(self, error: openai.APIStatusError) -> str:
        said = str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.body or "")
        said = said.replace(self._key, "***") if self._key else said
        return f"HTTP {error.status_code}: {' '.join(said.split())[:200]}".removesuffix(": ")


def _complaint(error: openai.APIStatusError) -> str:
    """Return what the server finds wrong with a request's wording. llama.cpp reports a template's refusal as a 500."""
    body = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
    said = str(body).lower()
    if error.status_code in (400, 422):
        return said
    refused_role = _NO_SYSTEM_ROLE.search(said) if error.status_code == 500 else None
    return refused_role[0] if refused_role else ""


def _retry_after(headers: Any) -> float | None:
    """The header is a number of seconds, or a date."""
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
