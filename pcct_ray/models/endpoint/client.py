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
from pcct_ray.models.endpoint.messages import Prompt, Reply, Schema
from pcct_ray.models.settings import KEY_VARIABLE, LearningSettings

NOT_A_COMPLETION = "not a chat completion"
_CUT_OFF = "cut off"
_MAX_CONNECT_SECONDS = 4
_MAX_ANSWER_TOKENS = 400
_MAX_REASONING_TOKENS = 3000
# OpenAI gives these as an error's type or as its code, mostly with the status of a rate limit.
_NO_CREDIT = re.compile(r"insufficient_quota|credit_balance|billing_|_(spend|usage)_limit")
_OUTPUT_LIMIT_REACHED = re.compile(r"output limit was reached|higher max_(completion_)?tokens")
_OUTPUT_LIMIT_TOO_HIGH = re.compile(r"context (length|size|window)|too large|max_(new|total)_tokens|max_model_len")
_NO_SYSTEM_ROLE = re.compile(
    r"system.{0,40}\b(role|message|prompt|instruction)|(role|support).{0,40}\bsystem|roles must alternate"
    r"|developer instruction"
)
# A server that ignores the schema may put a code fence or the model's thoughts around the JSON.
_JSON_OBJECT = re.compile(r"\{.*\}", re.DOTALL)


@dataclass(eq=False)
class RequestRejected(Exception):
    """The server did no work on a request, and so does not charge for it."""

    reason: str
    retry_after: float | None = None
    is_permanent: bool = False
    is_rate_limit: bool = False


@dataclass(frozen=True)
class _Dialect:
    """How a request is worded. Ollama needs the first two defaults, and OpenAI's reasoning models refuse them."""

    limit_field: str = "max_tokens"
    has_temperature: bool = True
    has_system_role: bool = True
    has_schema: bool = True

    def adapted_to(self, complaint: str) -> "_Dialect":
        """Return the dialect with one change that the server's complaint asks for, or unchanged if there is none."""
        if self.has_system_role and _NO_SYSTEM_ROLE.search(complaint):
            return replace(self, has_system_role=False)
        if self.limit_field == "max_tokens" and "max_completion_tokens" in complaint:
            return replace(self, limit_field="max_completion_tokens")
        if self.has_temperature and "temperature" in complaint:
            return replace(self, has_temperature=False)
        if self.has_schema and ("response_format" in complaint or "json_schema" in complaint):
            return replace(self, has_schema=False)
        return self


class ChatClient:
    """Sends single requests. Its errors never contain the API key, and are not chained to the library's errors."""

    def __init__(self, settings: LearningSettings) -> None:
        self._settings = settings
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise PcctError(f"{KEY_VARIABLE} has a character that no key has. Set it again.")
        address = urlsplit(settings.teacher_url or "")
        query = dict(parse_qsl(address.query, keep_blank_values=True))
        # Azure's deployments, which are asked for by version, take the key in a header of their own.
        headers = {"api-key": self._key} if self._key and "api-version" in query else None
        self._client = openai.OpenAI(
            base_url=address._replace(query="").geturl(),
            default_query=query,
            api_key=self._key or "none",  # The library insists on a key, and a local server ignores it.
            default_headers=headers,
            timeout=openai.Timeout(settings.teacher_timeout, connect=_MAX_CONNECT_SECONDS),
            max_retries=0,
        )
        self._dialect = _Dialect()
        self._output_limit = _MAX_ANSWER_TOKENS

    def send(self, prompt: Prompt) -> Reply:
        """Return the reply, good or bad, after rewording the request for as long as the server objects to its wording.

        Raises RequestRejected, or PcctError if no request can succeed.
        """
        dialect = self._dialect
        output_limit: int | None = self._output_limit
        while True:
            try:
                reply = self._request(prompt, dialect, output_limit)
                break
            except openai.APIStatusError as error:
                complaint = _wording_complaint(error)
                if _OUTPUT_LIMIT_REACHED.search(complaint):
                    reply = Reply(fault=_CUT_OFF)
                    break
                if output_limit and _OUTPUT_LIMIT_TOO_HIGH.search(complaint):
                    output_limit = None  # The server then allows whatever its context has room for.
                elif dialect.adapted_to(complaint) != dialect:
                    dialect = dialect.adapted_to(complaint)
                else:
                    raise self._translate_error(error) from None
        if dialect != _Dialect():  # A request that began earlier must not undo what another thread has learned.
            self._dialect = dialect
        if reply.fault == _CUT_OFF:
            self._output_limit = _MAX_REASONING_TOKENS
        return reply

    def _request(self, prompt: Prompt, dialect: _Dialect, output_limit: int | None) -> Reply:
        body: dict[str, Any] = {"model": self._settings.teacher, "messages": prompt.messages(dialect.has_system_role)}
        if output_limit:
            body[dialect.limit_field] = output_limit
        if dialect.has_temperature:
            body["temperature"] = 0
        if dialect.has_schema:
            schema = {"name": "answer", "strict": True, "schema": prompt.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        try:
            completion = self._client.chat.completions.create(**body, extra_body=self._settings.teacher_options)
            return _parse_completion(completion, prompt.schema)
        except openai.APIConnectionError as error:
            if type(error.__cause__).__name__.startswith(("Connect", "Proxy")):
                raise RequestRejected("no connection") from None
            fault = "timed out" if isinstance(error, openai.APITimeoutError) else "connection lost"
            return Reply(fault=fault)
        except (ValueError, AttributeError, LookupError, TypeError):
            return Reply(fault=NOT_A_COMPLETION)

    def _translate_error(self, error: openai.APIStatusError) -> PcctError | RequestRejected:
        """Return a PcctError if no request can succeed, and otherwise a RequestRejected for this request."""
        status = error.status_code
        url = self._settings.teacher_url
        if status in (401, 403):  # Its message may quote a part of the key.
            cause = f"refuses the key in {KEY_VARIABLE}" if self._key else f"needs a key, and {KEY_VARIABLE} is not set"
            return PcctError(f"The server at {url} {cause} (HTTP {status}). Set it to a key that may use this model.")
        message = _error_message(error)
        if self._key:
            message = message.replace(self._key, "***")
        reason = f"HTTP {status}: {' '.join(message.split())[:200]}".removesuffix(": ")
        if status in (404, 405):
            return PcctError(
                f"The server at {url} has no model {self._settings.teacher}, or is no chat server ({reason}). "
                "Check --teacher, and --teacher-url, which usually ends in /v1."
            )
        if status == 402 or _NO_CREDIT.search(f"{error.type} {error.code}"):
            return PcctError(f"The account at {url} has no credit ({reason}). Add some, and run the same command.")
        if status in (408, 409, 429) or status >= 500:
            return RequestRejected(reason, _retry_after(error.response.headers), is_rate_limit=status == 429)
        return RequestRejected(reason, is_permanent=True)


def _parse_completion(completion: Any, schema: Schema) -> Reply:
    choice = completion.choices[0]
    usage = Reply(
        prompt_tokens=int(getattr(completion.usage, "prompt_tokens", 0) or 0),
        completion_tokens=int(getattr(completion.usage, "completion_tokens", 0) or 0),
    )
    if choice.finish_reason == "length":
        return usage._replace(fault=_CUT_OFF)
    if choice.finish_reason == "content_filter" or choice.message.refusal:
        return usage._replace(fault="refused")
    after_thoughts = (choice.message.content or "").split("</think>")[-1]
    match = _JSON_OBJECT.search(after_thoughts)
    if match:
        with suppress(ValueError, RecursionError, jsonschema.ValidationError):
            answer = json.loads(match[0])
            jsonschema.Draft202012Validator(schema).validate(answer)
            return usage._replace(answer=answer)
    return usage._replace(fault="not the JSON that was asked for")


def _error_message(error: openai.APIStatusError) -> str:
    if isinstance(error.body, dict):
        return str(error.body.get("message", error.body))
    return str(error.body or "")


def _wording_complaint(error: openai.APIStatusError) -> str:
    """Return what the server finds wrong with a request's wording, or "" if the error is about something else."""
    message = _error_message(error).lower()
    if error.status_code in (400, 422):
        return message
    refused_role = _NO_SYSTEM_ROLE.search(message)
    if refused_role and error.status_code == 500:  # llama.cpp gives 500 if its chat template refuses a role.
        return refused_role[0]
    return ""


def _retry_after(headers: Any) -> float | None:
    """Return the seconds to wait. The header gives either those or a date."""
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
