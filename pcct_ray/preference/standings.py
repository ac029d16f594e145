"""Counting a job's preferences into a ranking, with quotes for the most compared pairs."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow.compute as pc

from pcct_ray.analysis.duplicates import copied_rows
from pcct_ray.analysis.quotes import BestQuotes
from pcct_ray.analysis.standings import Side, Standings
from pcct_ray.corpus.text.cleaning import clean_text
from pcct_ray.corpus.text.masking import Mask, masked
from pcct_ray.preference.entities import MAX_ENTITIES
from pcct_ray.preference.mentions import Gazetteer
from pcct_ray.preference.pairs import LABELS, Pair
from pcct_ray.preference.passages import evidence
from pcct_ray.preference.ranking import count_votes, rank
from pcct_ray.preference.spellings import spelling_key
from pcct_ray.runs.finished import FinishedRun
from pcct_ray.runs.parts import Parts

_DUELS, _SENTENCES = 20, 3

Decided = tuple[str, str, dict[str, Any]]


def digest_preferences(run: FinishedRun, mask: Mask = masked) -> Standings:
    """Count the preferences. A copy of an earlier record has no vote."""
    parts, entities = run.parts("preferences"), run.record.settings["entities"]
    labels, spelt = Counter(dict.fromkeys(LABELS, 0)), dict[str, str]()
    for table in parts.tables(["label"]):
        labels.update(table["label"].to_pylist())
    decided = partial(_decided, parts, copied_rows(parts), spelt)
    posts = groupby(decided(["source", "row"]), key=lambda found: _post(found[2]))
    wins, votes = count_votes([(winner, loser) for winner, loser, _ in of_post] for _, of_post in posts)
    # A pair file or a column of subjects can name any number of entities, and the most compared are ranked.
    played = Counter(entity for pair in wins.elements() for entity in pair)
    entities = list(dict.fromkeys([*entities, *(entity for entity, _ in played.most_common())]))[:MAX_ENTITIES]
    known = set(entities)
    among_known = {pair: count for pair, count in wins.items() if known.issuperset(pair)}
    groups = rank(entities, among_known, votes) if entities else []
    gazetteer = Gazetteer(run.record.synonyms)
    duels = _duels(decided(["text", "p_a", "p_b", "category"]), wins, gazetteer, mask)
    return Standings(dict(labels), wins, groups, duels)


def _post(row: dict[str, Any]) -> tuple[str, int]:
    """Return what the pairs of one post share. They lie together."""
    return row["source"], row["row"]


def _duels(
    decided: Iterator[Decided], wins: Counter[tuple[str, str]], gazetteer: Gazetteer, mask: Mask
) -> list[tuple[Side, Side]]:
    played = Counter({(a, b): wins[a, b] + wins[b, a] for a, b in wins if (wins[a, b], b) > (wins[b, a], a)})
    shown = [pair for pair, _ in played.most_common(_DUELS)]
    sides = {}
    for pair in shown:
        for a, b in (pair, pair[::-1]):
            sides[a, b] = Side(a, wins[a, b], Counter(), BestQuotes(_SENTENCES, mask))
    for winner, loser, row in decided:
        if side := sides.get((winner, loser)):
            side.categories.update(filter(None, [row["category"]]))
            if (sure := max(row["p_a"], row["p_b"])) > side.sentences.bar:
                side.sentences.offer(sure, evidence(Pair(mask(clean_text(row["text"])), winner, loser), gazetteer))
    return [(sides[a, b], sides[b, a]) for a, b in shown]


def _decided(parts: Parts, is_copy: np.ndarray, spelt: dict[str, str], columns: list[str]) -> Iterator[Decided]:
    """The winner, loser and row of each preference. An entity keeps the first spelling that it was met in."""
    start = 0
    for table in parts.tables(["a", "b", "label", *columns]):
        counted = table.filter(~is_copy[start : start + len(table)])
        start += len(table)
        for row in counted.filter(pc.not_equal(counted["label"], "none")).to_pylist():
            a, b = (spelt.setdefault(spelling_key(row[side]), row[side].strip()) for side in "ab")
            if a != b:
                yield (a, b, row) if row["label"] == "a" else (b, a, row)
