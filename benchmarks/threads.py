"""Rank the colleges from the raw College posts, with no labels, and compare that with what the crowd said."""

import json
from pathlib import Path
from typing import Any

from scipy.stats import spearmanr

import pcct_ray
from benchmarks import harness
from pcct_ray.preference.ranking import count_votes, rank

RUNS = {
    "--teacher small, no threads": ("plain", "--teacher", "small"),
    "--thread-column": ("threads", "--thread-column", "discussion"),
}
Verdicts = dict[tuple[int, frozenset[str]], str | None]
"""The winner, if any, by post and pair."""


def verdicts(rows: list[dict[str, Any]]) -> Verdicts:
    return {(row["row"], frozenset((row["a"], row["b"]))): row.get(row["label"]) for row in rows}


def strengths(found: Verdicts, entities: list[str]) -> dict[str, float]:
    """Return the ranking that a job would make of these verdicts."""
    posts: dict[int, list[tuple[str, str]]] = {}
    for (post, pair), winner in found.items():
        if winner:
            posts.setdefault(post, []).append((winner, min(pair - {winner})))
    places = [place for group in rank(entities, *count_votes(posts.values())) for place in group]
    return {place.entity: place.strength for place in places if place.strength is not None}


def shares(found: Verdicts, crowd: Verdicts) -> str:
    """Return how many of the crowd's preferences get a pair, and how many of those found are the crowd's."""
    paired = [key in found for key, winner in crowd.items() if winner]
    agreed = [winner == crowd[key] for key, winner in found.items() if winner and key in crowd]
    return " | ".join(f"{sum(marks) / len(marks):.1%}" for marks in (paired, agreed))


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    folder, work = arguments.data.resolve() / "preference/college", Path(arguments.work).resolve()
    judged = harness.records(folder / "all.jsonl")
    posts = {post: row for row, post in enumerate(dict.fromkeys((row["text"], row["discussion"]) for row in judged))}
    judged = [row | {"row": posts[row["text"], row["discussion"]]} for row in judged]
    work.mkdir(parents=True, exist_ok=True)
    lines = [json.dumps({"text": text, "discussion": discussion}) + "\n" for text, discussion in posts]
    if not (work / "posts.jsonl").exists():
        (work / "posts.jsonl").write_text("".join(lines), encoding="utf-8")
    entities = list(json.loads((folder / "synonyms.json").read_bytes()))
    crowd, held_out = verdicts(judged), verdicts([row for row in judged if row["fold"] == 0])
    expected = strengths(crowd, entities)

    print("| | paired | the crowd's | fold 0: paired | the crowd's | Spearman | colleges |\n" + "|---" * 7 + "|")
    for title, (name, *flags) in RUNS.items():
        flags += ["--entities", str(folder / "synonyms.json"), "--cache", str(work / "cache")]
        harness.pcct("prefer", "predict", work / "posts.jsonl", "--output", work / name, *flags)
        rows: Any = pcct_ray.results(work / name).preferences().to_dict("records")
        found = verdicts(rows)
        ranked = strengths(found, entities)
        both = sorted(ranked.keys() & expected.keys())
        correlation = spearmanr([ranked[entity] for entity in both], [expected[entity] for entity in both]).statistic
        cells = [title, shares(found, crowd), shares(found, held_out), f"{correlation:.2f}", str(len(both))]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
