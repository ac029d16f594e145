"""Having a large model behind a server name the proposed categories."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import regex

from pcct_ray.corpus.labels.categories import Category, canonical_name
from pcct_ray.models.endpoint.prompts import Prompt, record

if TYPE_CHECKING:
    from pcct_ray.models.endpoint.endpoint import Endpoint

Proposal = dict[str, Any]

_INSTRUCTIONS = """You name a category for sorting reviews, tickets or posts. Its texts often use these words: {words}.
Read one of them. Name the category in one to three words, in the text's language, as an analyst would.
Name what writers talk about: not how they feel, and not what the product is called.
If one of those words does that well, use it. If the text has no topic, give an empty name.
Answer with JSON alone: {{"name": "..."}}"""
_SCHEMA = record(name={"type": "string"})
_NAME = regex.compile(r"(?=.{2,40}$)\w[\w-]*(?: \w[\w-]*){0,3}")


def named_by_server(proposals: Sequence[Proposal], given: Sequence[Category], endpoint: "Endpoint") -> list[Proposal]:
    """Return the proposals under the names that most of their `typical` texts get.

    A name needs two texts' votes, so no one text decides it. Proposals that get the same name become one.
    """
    shown = max(1, endpoint.affordable // max(len(proposals), 1))
    owners, prompts = [], []
    for owner, proposal in enumerate(proposals):
        instructions = _INSTRUCTIONS.format(words=f"{proposal['category']}, {proposal['description']}".rstrip(", "))
        for text in proposal["typical"][:shown]:
            owners.append(owner)
            prompts.append(Prompt(instructions, text, _SCHEMA))
    endpoint.announce(prompts, min(len(prompts), endpoint.affordable))
    votes = [Counter[str]() for _ in proposals]
    for owner, answer in zip(owners, endpoint.ask(prompts), strict=True):
        if answer:
            votes[owner][canonical_name(answer["name"])] += 1

    taken = {category.phrase for category in given}
    named: dict[str, Proposal] = {}
    for proposal, cast in zip(proposals, votes, strict=True):
        seconded = [name for name, count in cast.most_common() if count > 1 and _NAME.fullmatch(name)]
        name = next(iter(seconded), proposal["category"])
        if name in named:
            named[name] |= {column: named[name][column] + proposal[column] for column in ("rows", "sentiments")}
        elif name not in taken and 2 * cast[""] <= cast.total():
            named[name] = proposal | {"category": name}
    return list(named.values())
