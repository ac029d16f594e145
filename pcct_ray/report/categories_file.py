"""Writing discovered categories as a file that people can edit, and that `--categories-file` reads."""

from collections.abc import Mapping, Sequence
from typing import Any

from pcct_ray.corpus.labels.categories import Category

_HEADING = "# Edit or remove any line, and give this file to pcct label --categories-file. Lines with # are not read."


def categories_file(given: Sequence[Category], proposals: Sequence[Mapping[str, Any]]) -> str:
    """Return the given categories, and then each proposal with its share and its examples as comments."""
    lines = [_HEADING]
    if given:
        lines += ["", "# Given", *map(_line, given)]
    for proposal in proposals:
        lines += ["", _line(Category(proposal["category"], proposal["description"]))]
        lines.append(f"#   {proposal['share']:.1%} of the sample, such as:")
        lines += [f"#   - {example}" for example in proposal["examples"]]
    return "\n".join(lines) + "\n"


def _line(category: Category) -> str:
    name = f"{category.parent} > {category.name}" if category.parent else category.name
    return " ".join((f"{name}: {category.description}" if category.description else name).split())
