"""The teacher that is a large model behind a server."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.teachers.interface import EmbeddedTexts
from pcct_ray.corpus.labels.categories import Category
from pcct_ray.corpus.labels.labelled import SENTIMENTS
from pcct_ray.models.endpoint.messages import Prompt, as_choices, enum_schema, object_schema

if TYPE_CHECKING:
    from pcct_ray.models.endpoint.endpoint import Endpoint

_INSTRUCTIONS = """You label one text from a collection of reviews, tickets or posts{subject}, in any language.
List every category that the text speaks of, even in other words, with the main one first. List none if none applies.
A category whose name is an event or a fault applies only where that happened.
Give the writer's sentiment about each, and on the whole: negative, neutral or positive. A plain fact is neutral.
Answer with JSON alone: {{"categories": [{{"name": "...", "sentiment": "..."}}], "sentiment": "..."}}

The categories:
{categories}"""

_MAX_OFFERED = 200
"""OpenAI limits a schema's choices."""
_MAX_LIST_BYTES = 6000
"""Ollama drops the start of a prompt of over 4,096 tokens, and does not say so."""


@dataclass(frozen=True)
class ServedTeacher:
    categories: list[Category]
    subject: str
    endpoint: "Endpoint"

    def ask(self, texts: EmbeddedTexts) -> SoftLabels:
        answers = self.endpoint.ask(prompts(texts, self.categories, self.subject))
        columns = {name: column for column, name in enumerate(_names(self.categories))}
        answered = []
        labels = []
        overall = []
        for text, answer in zip(texts.text, answers, strict=True):
            if answer is None:
                continue
            answered.append(text)
            labels.append({columns[item["name"]]: SENTIMENTS.index(item["sentiment"]) for item in answer["categories"]})
            overall.append(SENTIMENTS.index(answer["sentiment"]))
        return replace(SoftLabels.certain(answered, labels, len(columns)), overall=np.eye(3)[overall])


def prompts(texts: EmbeddedTexts, categories: Sequence[Category], subject: str) -> list[Prompt]:
    """Return a prompt for each text. Where the list of categories is too long, it has those nearest to the text."""
    names = _names(categories)
    lines = []
    for name, category in zip(names, categories, strict=True):
        lines.append(f"- {name}: {category.description}".removesuffix(": "))
    lengths = np.array([len(line.encode()) for line in lines])
    about = f" about this: {subject}" if subject else ""
    all_prompts = []
    for text, similarity in zip(texts.text, texts.similarity, strict=True):
        nearest = np.argsort(-similarity, kind="stable")[:_MAX_OFFERED]
        offered = np.sort(nearest[lengths[nearest].cumsum() <= _MAX_LIST_BYTES])
        listed = "\n".join(lines[column] for column in offered)
        instructions = _INSTRUCTIONS.format(subject=about, categories=listed)
        mention = object_schema(
            name=enum_schema(names[column] for column in offered), sentiment=enum_schema(SENTIMENTS)
        )
        schema = object_schema(categories={"type": "array", "items": mention}, sentiment=enum_schema(SENTIMENTS))
        all_prompts.append(Prompt(instructions, text, schema))
    return all_prompts


def _names(categories: Sequence[Category]) -> list[str]:
    return as_choices(category.name for category in categories)
