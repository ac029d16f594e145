"""The user's lists of entities and synonyms: reading them, and showing how well their names match the texts."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from pcct_ray.corpus.files.sources import read_small_text
from pcct_ray.corpus.labels.lists import is_workbook, parse_json, read_list
from pcct_ray.corpus.readers.json_records import all_are
from pcct_ray.corpus.text.cleaning import vocabulary
from pcct_ray.errors import PcctError, quoted
from pcct_ray.preference.entities.mentions import Gazetteer, spelling_key
from pcct_ray.preference.entities.ordinary_words import word_kind

MAX_ENTITIES = 2000
MAX_NAME_LENGTH = 200
_MAX_NAMES = 20_000
_HEADERS = vocabulary(
    "entity entities name names brand brands product products company companies competitor competitors"
)
_EXAMPLE_MARGIN = 40
_MIN_USES_TO_WARN = 3
_MIN_SHARE_TO_WARN = 0.25
_MAX_NAMES_IN_WARNING = 8

Entry = tuple[str, Sequence[str]]
"""An entity and its synonyms."""


@dataclass
class Uses:
    """How often each spelling of an entity was counted as a mention, and how often it was not."""

    matched: Counter[str] = field(default_factory=Counter)
    passed_over: Counter[str] = field(default_factory=Counter)
    example: str = ""


def read_entities(name: str, about: str | None = None, *, alone: bool = False) -> dict[str, list[str]]:
    """Return each entity in a file with its synonyms.

    Args:
        name: The file.
        about: An entity to add, unless the file has it.
        alone: Whether a single entity is enough.
    """
    entities = read_synonyms(name, "entities file")
    if about and not Gazetteer(entities).known_as(about):
        entities[about.strip()] = []
    if not entities or (len(entities) == 1 and not alone):
        raise PcctError(f"{name} must name at least two entities. Write one a line, as name: synonym, synonym.")
    if len(entities) > MAX_ENTITIES:
        remedy = "Rank fewer at once."
        raise PcctError(f"{name} has {len(entities):,} entities, over the limit of {MAX_ENTITIES:,}. {remedy}")
    return entities


def read_synonyms(name: str, kind: str) -> dict[str, list[str]]:
    """Read JSON `{name: [synonyms]}`, or lines of `name: synonym, synonym`. Messages call the file a `kind`."""
    entries = []
    for entity, others in _read_entries(name, kind):
        if not spelling_key(entity):
            raise PcctError(f"The {kind} {name} has synonyms without a name. Write name: synonym, synonym.")
        entries.append((entity.strip(), [other.strip() for other in others if spelling_key(other)]))
    synonyms = merge_synonyms(entries)
    spellings = list(chain(synonyms, *synonyms.values()))
    if len(spellings) > _MAX_NAMES:
        raise PcctError(f"The {kind} {name} has over {_MAX_NAMES:,} names and synonyms, the limit. Split it.")
    for spelling in spellings:
        if len(spelling) > MAX_NAME_LENGTH:
            remedy = "Check that it is the right file."
            raise PcctError(f"In {name}, {quoted([spelling])} is over {MAX_NAME_LENGTH} characters. {remedy}")
    return synonyms


def merge_synonyms(entries: Iterable[Entry]) -> dict[str, list[str]]:
    """Join the synonyms of an entity that is listed several times, under the first spelling of its name."""
    synonyms: dict[str, list[str]] = {}
    first_spellings: dict[str, str] = {}
    for entity, others in entries:
        first_spelling = first_spellings.setdefault(spelling_key(entity), entity)
        synonyms.setdefault(first_spelling, []).extend(others)
    return synonyms


def uses_by_entity(gazetteer: Gazetteer, entities: Iterable[str], texts: Iterable[str]) -> dict[str, Uses]:
    """Return the uses of all the gazetteer's entities, the most often matched first."""
    uses = {entity: Uses() for entity in entities}
    for text in texts:
        for start, end, key, is_name in gazetteer.matches(text):
            owners = gazetteer.owners(key)
            for owner in owners:
                if not is_name or len(owners) > 1:
                    uses[owner].passed_over[text[start:end]] += 1
                    continue
                uses[owner].matched[text[start:end]] += 1
                if not uses[owner].example:
                    uses[owner].example = text[max(0, start - _EXAMPLE_MARGIN) : end + _EXAMPLE_MARGIN]
    return dict(sorted(uses.items(), key=lambda item: -item[1].matched.total()))


def count_ambiguous_names(gazetteer: Gazetteer, texts: Iterable[str]) -> Counter[str]:
    """Count the uses of names that are ordinary words or are shared. The keys are text, so that JSON can hold them."""
    counts = Counter[str]()
    for text in texts:
        for start, end, key, is_name in gazetteer.matches(text):
            if word_kind(key) or len(gazetteer.owners(key)) > 1:
                counts[f"seen: {key}"] += 1
                counts[f"passed over: {key}"] += not is_name
                counts[f"lower case: {key}"] += is_name and text[start:end].islower()
    return counts


def ambiguity_warnings(gazetteer: Gazetteer, counts: Mapping[str, int]) -> Iterator[str]:
    """Yield what is suspicious in the counts of `count_ambiguous_names`."""
    ordinary = []
    shared = []
    for label, seen in Counter(counts).most_common():
        if not label.startswith("seen: "):
            continue
        key = label.removeprefix("seen: ")
        passed_over = counts.get(f"passed over: {key}", 0)
        lower_case = counts.get(f"lower case: {key}", 0)
        # If a word that is seldom a name is matched both with and without a capital, it probably has two meanings.
        mixed = min(lower_case, seen - passed_over - lower_case) if word_kind(key) == "common" else 0
        if max(passed_over, mixed) >= max(_MIN_USES_TO_WARN, _MIN_SHARE_TO_WARN * seen):
            ordinary.append(key)
        if len(gazetteer.owners(key)) > 1 and seen - passed_over >= _MIN_USES_TO_WARN:
            shared.append(key)
    if ordinary:
        yield (
            f"These names are often ordinary words here: {quoted(ordinary, _MAX_NAMES_IN_WARNING)}. They count only "
            "where their case and context say so. See what they match with pcct inspect --entities."
        )
    if shared:
        yield (
            f"Several entities share the synonyms {quoted(shared, _MAX_NAMES_IN_WARNING)}, which count only where a "
            "thread settles which is meant. Give each synonym to one entity."
        )


def _read_entries(name: str, kind: str) -> list[Entry]:
    text = "" if is_workbook(name) else read_small_text(name, kind).strip()
    if text.startswith("{"):
        items = parse_json(text, name, 'Write {"name": ["synonym"]}.').items()
    else:
        items = read_list(name, kind, _HEADERS, hashtags=True)
    entries: list[Entry] = []
    for entity, synonyms in items:
        if not synonyms or isinstance(synonyms, str):
            synonyms = _split_synonyms(synonyms or "")
        if not isinstance(synonyms, list) or not all_are(synonyms, str):
            raise PcctError(f'In {name}, the synonyms of {quoted([entity])} must be a list, such as ["one", "two"].')
        entries.append((entity, synonyms))
    return entries


def _split_synonyms(text: str) -> list[str]:
    """Split at line ends, and at semicolons or tabs if there are any, or else at commas."""
    match = re.search(r"[;\t]", text)
    separator = match[0] if match else ","
    line = re.sub(r"[\r\n]", separator, text)
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
