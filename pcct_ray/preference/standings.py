"""What the page and ranking.csv say about preferences/."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow.compute as pc

from pcct_ray.analysis.quotes import Best
from pcct_ray.corpus.text import readable
from pcct_ray.errors import quoted
from pcct_ray.preference.entities import MAX_ENTITIES
from pcct_ray.preference.mentions import Gazetteer, spelling_key
from pcct_ray.preference.pairs import LABELS, Pair
from pcct_ray.preference.passages import evidence
from pcct_ray.preference.ranking import Rank, rank
from pcct_ray.report.sheets import write_sheet
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.storage import Location

_DUELS, _SENTENCES = 20, 3


@dataclass(frozen=True)
class Side:
    entity: str
    wins: int
    categories: Counter[str]
    sentences: Best


@dataclass(frozen=True)
class Standings:
    labels: dict[str, int]
    wins: Counter[tuple[str, str]]
    """By (winner, loser)."""
    groups: list[list[Rank]]
    duels: list[tuple[Side, Side]]
    """The most compared pairs, each with its winner first."""

    @property
    def ranked(self) -> list[list[Rank]]:
        return [group for group in self.groups if len(group) > 1]

    def warnings(self) -> Iterator[str]:
        if len(self.ranked) > 1:
            leaders = quoted([group[0].entity for group in self.ranked], 5)
            yield (
                f"The comparisons do not connect the entities. They fall into {len(self.ranked)} groups, "
                f"led by {leaders}, and strengths can be compared only within a group."
            )
        if alone := [group[0].entity for group in self.groups if len(group) == 1]:
            yield f"No preference connects {quoted(alone, 10)} to another entity, so there is no strength to give."

    def write_ranking(self, target: Location) -> None:
        rows = (asdict(place) for group in self.groups for place in group)
        rounded = ({key: round(v, 4) if isinstance(v, float) else v for key, v in row.items()} for row in rows)
        write_sheet(rounded, target, "csv", overwrite=True, mark=False)


def digest_preferences(folder: Location, record: Mapping[str, Any]) -> Standings:
    parts, entities = Parts.found_in(folder / "preferences"), record["settings"]["entities"]
    labels, wins, spelt = Counter(dict.fromkeys(LABELS, 0)), Counter[tuple[str, str]](), dict[str, str]()
    for table in parts.tables(["label"]):
        labels.update(table["label"].to_pylist())
    for winner, loser, _ in _decided(parts, spelt, []):
        wins[winner, loser] += 1
    if not entities:  # A pair file can name any number of them, and the most compared are ranked.
        played = Counter(entity for pair in wins.elements() for entity in pair)
        entities = [entity for entity, _ in played.most_common(MAX_ENTITIES)]
    known = set(entities)
    groups = rank(entities, {pair: count for pair, count in wins.items() if known.issuperset(pair)}) if entities else []
    return Standings(dict(labels), wins, groups, _duels(parts, wins, spelt, Gazetteer(record.get("synonyms", {}))))


def _duels(
    parts: Parts, wins: Counter[tuple[str, str]], spelt: dict[str, str], gazetteer: Gazetteer
) -> list[tuple[Side, Side]]:
    played = Counter({(a, b): wins[a, b] + wins[b, a] for a, b in wins if (wins[a, b], b) > (wins[b, a], a)})
    shown = [pair for pair, _ in played.most_common(_DUELS)]
    sides = {(a, b): Side(a, wins[a, b], Counter(), Best(_SENTENCES)) for pair in shown for a, b in (pair, pair[::-1])}
    for winner, loser, row in _decided(parts, spelt, ["text", "p_a", "p_b", "category"]):
        if side := sides.get((winner, loser)):
            side.categories.update(filter(None, [row["category"]]))
            if (sure := max(row["p_a"], row["p_b"])) > side.sentences.bar:
                side.sentences.offer(sure, evidence(Pair(readable(row["text"]), winner, loser), gazetteer))
    return [(sides[a, b], sides[b, a]) for a, b in shown]


def _decided(parts: Parts, spelt: dict[str, str], columns: list[str]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The winner, loser and row of each preference. An entity keeps the first spelling that it was met in."""
    for table in parts.tables(["a", "b", "label", *columns]):
        for row in table.filter(pc.not_equal(table["label"], "none")).to_pylist():
            a, b = (spelt.setdefault(spelling_key(row[side]), row[side].strip()) for side in "ab")
            if a != b:
                yield (a, b, row) if row["label"] == "a" else (b, a, row)
