"""From a table of records to a table of pairs, with a `reason` in place of a record that gives none."""

from collections.abc import Sequence
from itertools import combinations

import pyarrow as pa

from pcct_ray.corpus.text import readable
from pcct_ray.preference.mentions import Gazetteer
from pcct_ray.preference.pair_files import entity_fault

# A text that names more entities than this is a list, and only neighbours in it are paired.
_MOST_IN_FULL = 8
_NEIGHBOURS = 3


def given_pairs(gazetteer: Gazetteer, keep: Sequence[str], records: pa.Table) -> tuple[pa.Table, dict[str, int]]:
    """For a pair file. It also counts the texts that name neither of their entities."""
    rows, unnamed = [], 0
    columns = (records[name].to_pylist() for name in ("text", "input_a", "input_b", "reason"))
    for owner, (text, a, b, reason) in enumerate(zip(*columns, strict=True)):
        reason = reason or entity_fault(a, b)
        unnamed += not reason and not gazetteer.find(readable(text), [a.strip(), b.strip()])
        rows.append((owner, a, b, reason))
    own = [f"input_{name}" for name in "ab" if name not in keep]
    return _table(records.drop_columns(own), rows), {"unnamed": unnamed}


def found_pairs(gazetteer: Gazetteer, entities: Sequence[str], records: pa.Table) -> tuple[pa.Table, dict[str, int]]:
    """For unpaired text. Within a pair, the entities keep the order that they have in `entities`."""
    place = {entity: number for number, entity in enumerate(entities)}
    rows: list[tuple[int, str | None, str | None, str | None]] = []
    for owner, (text, reason) in enumerate(
        zip(records["text"].to_pylist(), records["reason"].to_pylist(), strict=True)
    ):
        named = [] if reason else [place[found.entity] for found in gazetteer.find(readable(text), among=place)]
        # With only two entities in all, "much better than X" can only be about the other.
        pairs = [(0, 1)] if named and len(entities) == 2 else _pairs(named)
        rows += [(owner, entities[a], entities[b], None) for a, b in pairs] or [
            (owner, None, None, reason or "no pair")
        ]
    return _table(records, rows), {}


def _pairs(named: list[int]) -> list[tuple[int, int]]:
    if len(set(named)) <= _MOST_IN_FULL:
        return list(combinations(sorted(set(named)), 2))
    near = ((a, b) for at, a in enumerate(named) for b in named[at + 1 : at + 1 + _NEIGHBOURS] if a != b)
    return sorted({(min(pair), max(pair)) for pair in near})


def _table(records: pa.Table, rows: Sequence[tuple[int, str | None, str | None, str | None]]) -> pa.Table:
    owners, a, b, reasons = zip(*rows, strict=True)
    table = records.drop_columns("reason").take(list(owners)).append_column("reason", pa.array(reasons, pa.string()))
    return table.add_column(2, "a", pa.array(a, pa.string())).add_column(3, "b", pa.array(b, pa.string()))
