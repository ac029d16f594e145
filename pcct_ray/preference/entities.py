"""Reading files of entities and their synonyms."""

import csv
import re

from pcct_ray.corpus.files.sources import read_small_text
from pcct_ray.corpus.labels.lists import is_workbook, parse_json, read_list
from pcct_ray.errors import PcctError, quoted
from pcct_ray.preference.mentions import Gazetteer, merged
from pcct_ray.preference.spellings import spelling_key

MAX_ENTITIES = 2000
MAX_NAMES = 20_000
MAX_NAME = 200
_ENTITY_HEADERS = (
    *("entity", "entities", "name", "names", "brand", "brands", "product", "products"),
    *("company", "companies", "competitor", "competitors"),
)


def read_synonyms(name: str, what: str) -> dict[str, list[str]]:
    """From JSON `{name: [synonyms]}`, or lines of `name: synonym, synonym`. A repeated name adds to its synonyms."""
    entries = _entries(name, what)
    if not all(spelling_key(entity) for entity, _ in entries):
        raise PcctError(f"The {what} {name} has synonyms without a name. Write name: synonym, synonym.")
    found = merged(*({entity.strip(): [*filter(spelling_key, map(str.strip, others))]} for entity, others in entries))
    spellings = [spelling for entity, synonyms in found.items() for spelling in (entity, *synonyms)]
    if len(spellings) > MAX_NAMES:
        raise PcctError(f"The {what} {name} has over {MAX_NAMES:,} names and synonyms, the limit. Split it.")
    if long := [spelling for spelling in spellings if len(spelling) > MAX_NAME]:
        raise PcctError(
            f"In {name}, {quoted(long[:1])} is over {MAX_NAME} characters. Check that it is the right file."
        )
    return found


def read_entities(name: str, about: str | None = None, *, alone: bool = False) -> dict[str, list[str]]:
    """Return the file's entities, and the one that the texts are `about`. `alone` allows a single entity."""
    found = read_synonyms(name, "entities file")
    if about and not Gazetteer(found).known_as(about):
        found[about.strip()] = []
    if len(found) < (1 if alone else 2):
        raise PcctError(f"{name} must name at least two entities. Write one a line, as name: synonym, synonym.")
    if len(found) > MAX_ENTITIES:
        raise PcctError(f"{name} has {len(found):,} entities, over the limit of {MAX_ENTITIES:,}. Rank fewer at once.")
    return found


def _entries(name: str, what: str) -> list[tuple[str, list[str]]]:
    text = "" if is_workbook(name) else read_small_text(name, what).strip()
    if not text.startswith("{"):
        return [(entity, _split(rest)) for entity, rest in read_list(name, what, _ENTITY_HEADERS, hashtags=True)]
    content = parse_json(text, name, 'Write {"name": ["synonym"]}.')
    entries = [(key, _split(value) if isinstance(value, str) else value or []) for key, value in content.items()]
    for key, synonyms in entries:
        if not isinstance(synonyms, list) or not all(isinstance(synonym, str) for synonym in synonyms):
            raise PcctError(f'In {name}, the synonyms of {quoted([key])} must be a list, such as ["one", "two"].')
    return entries


def _split(synonyms: str) -> list[str]:
    separator = next(iter(re.findall(r"[;\t]", synonyms)), ",")
    return next(csv.reader([synonyms.replace("\n", separator)], delimiter=separator, skipinitialspace=True), [])
