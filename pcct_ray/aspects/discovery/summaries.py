"""Having a generative model write a few words: a text's summary, a theme's name, or a category's."""

import tomllib
from collections.abc import Sequence
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import pyarrow as pa
from babel import Locale

from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.text.cleaning import clean_text, spell_out_emoji
from pcct_ray.models.answer_cache import CachedModel, ModelFunction
from pcct_ray.models.endpoint.messages import Prompt, object_schema

if TYPE_CHECKING:
    from pcct_ray.models.endpoint.endpoint import Endpoint

SUMMARISER_GIB = 6
SEPARATOR = " | "
"""It joins the texts of one request."""

_SERVER_FORMAT = '\nAnswer with JSON alone: {"line": "..."}'
_SERVER_SCHEMA = object_schema(line={"type": "string"})


class Request(NamedTuple):
    """A text, and which of the prompts in prompts.toml it goes into."""

    kind: Literal["summary", "theme", "topic"]
    text: str
    feeling: Literal["Complaint", "Praise", ""] = ""


def as_table(requests: Sequence[Request]) -> pa.Table:
    return pa.Table.from_pylist([request._asdict() for request in requests])


class Summariser:
    """The stage that takes a table of Requests, and returns the `line` that the local model writes for each."""

    def __init__(self, settings: Settings) -> None:
        name = settings.summariser
        self.complete = CachedModel(partial(_load_completer, name), name, "lines", settings.cache)
        self.settings = settings

    def __call__(self, requests: pa.Table) -> pa.Table:
        prompts = []
        for row in requests.to_pylist():
            request = Request(**row)
            prompt = _prompt(request, self.settings)
            prompts.append((prompt["examples"], f" {spell_out_emoji(clean_text(request.text))}", f"\n{prompt['cue']}"))
        return pa.table({"line": pa.array(self.complete(prompts), pa.string())})


def ask_server(requests: Sequence[Request], endpoint: "Endpoint", settings: Settings) -> list[str]:
    """Return the line that the server writes for each request, which is empty where it did not answer."""
    prompts = []
    for request in requests:
        instructions = _prompt(request, settings)["instructions"] + _SERVER_FORMAT
        prompts.append(Prompt(instructions, request.text, _SERVER_SCHEMA))
    endpoint.announce(prompts, len(prompts))
    return [answer["line"] if answer else "" for answer in endpoint.ask(prompts)]


def split_brackets(line: str) -> tuple[str, str]:
    """Return what a line says before its brackets, and what it says in them."""
    before, _, rest = line.partition("(")
    inside, _, _ = rest.partition(")")
    return before.strip(), inside.strip()


@cache
def _prompts() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("prompts.toml").read_text(encoding="utf-8"))


def _prompt(request: Request, settings: Settings) -> dict[str, str]:
    """Return the parts of a request's prompt. A corpus in several languages gets its names in English."""
    language = Locale("en").languages.get(settings.language, "English")
    parts = _prompts()[request.kind]
    return {name: part.format(feeling=request.feeling, language=language) for name, part in parts.items()}


def _load_completer(name: str) -> ModelFunction:
    from pcct_ray.models.completion import LineCompleter  # Only workers import this, and torch.

    completer = LineCompleter(name)

    def complete(prompts: Sequence[tuple[str, str, str]]) -> list[str]:
        lines = []
        for examples, alike in groupby(prompts, key=lambda prompt: prompt[0]):
            lines += completer(examples, [(text, cue) for _, text, cue in alike])
        return lines

    return complete
