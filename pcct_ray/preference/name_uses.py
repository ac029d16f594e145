"""What each name matched, and which names are suspicious."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from pcct_ray.errors import quoted
from pcct_ray.preference.mentions import Gazetteer
from pcct_ray.preference.ordinary_words import kind_of

_SEEN, _PASSED_OVER, _LOWER_CASE = "seen: ", "passed over: ", "lower case: "
_FEWEST_DOUBTS, _DOUBTFUL_SHARE, _MOST_WARNED_OF = 3, 0.25, 8


@dataclass
class Uses:
    """How an entity's names were written."""

    matched: Counter[str] = field(default_factory=Counter)
    passed_over: Counter[str] = field(default_factory=Counter)
    example: str = ""


def uses_by_entity(gazetteer: Gazetteer, entities: Iterable[str], texts: Iterable[str]) -> dict[str, Uses]:
    """Return the uses of every entity, the most often matched first."""
    uses = {entity: Uses() for entity in entities}
    for text in texts:
        for start, end, key, is_name in gazetteer.matches(text):
            owners = [uses[owner] for owner in gazetteer.owners(key) if owner in uses]
            for found in owners:
                counts = found.matched if is_name and len(owners) == 1 else found.passed_over
                counts[text[start:end]] += 1
                if counts is found.matched and not found.example:
                    found.example = text[max(0, start - 40) : end + 40]
    return dict(sorted(uses.items(), key=lambda item: -item[1].matched.total()))


def count_doubtful(gazetteer: Gazetteer, texts: Iterable[str]) -> Counter[str]:
    """Count the uses of the names that are ordinary words or are shared. Counts of several parts can be added up."""
    counts = Counter[str]()
    for text in texts:
        for start, end, key, is_name in gazetteer.matches(text):
            if kind_of(key) or len(gazetteer.owners(key)) > 1:
                counts[_SEEN + key] += 1
                counts[_PASSED_OVER + key] += not is_name
                counts[_LOWER_CASE + key] += is_name and text[start:end].islower()
    return counts


def warnings(gazetteer: Gazetteer, counts: Mapping[str, int]) -> Iterator[str]:
    """Yield what is suspicious in the counts of `count_doubtful`."""
    seen = Counter({name.removeprefix(_SEEN): count for name, count in counts.items() if name.startswith(_SEEN)})
    ordinary, shared = [], []
    for key, count in seen.most_common():
        passed_over, lower_case = (counts.get(kind + key, 0) for kind in (_PASSED_OVER, _LOWER_CASE))
        # A common word that is matched both with a capital and without may well be two things.
        mixed = min(lower_case, count - passed_over - lower_case) if kind_of(key) == "common" else 0
        if max(passed_over, mixed) >= max(_FEWEST_DOUBTS, _DOUBTFUL_SHARE * count):
            ordinary.append(key)
        if len(gazetteer.owners(key)) > 1 and count - passed_over >= _FEWEST_DOUBTS:
            shared.append(key)
    if ordinary:
        yield (
            f"These names are often ordinary words here: {quoted(ordinary, _MOST_WARNED_OF)}. They count only where "
            "their case and context say so. See what they match with pcct inspect --entities."
        )
    if shared:
        yield (
            f"Several entities share the synonyms {quoted(shared, _MOST_WARNED_OF)}, which count only where a thread "
            "settles which is meant. Give each synonym to one entity."
        )
