"""Rank the colleges from the raw College posts, with no labels, and compare that with what the crowd said."""

import json
import random
import statistics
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
_SPLITS = 100
Verdicts = dict[tuple[int, frozenset[str]], str | None]
"""The winner, if any, by post and pair."""


def verdicts(rows: list[dict[str, Any]]) -> Verdicts:
    return {(row["row"], frozenset((row["a"], row["b"]))): row.get(row["label"]) for row in rows}


def strengths(predicted: Verdicts, entities: list[str]) -> dict[str, float]:
    """Return the ranking that a job would make of these verdicts."""
    posts: dict[int, list[tuple[str, str]]] = {}
    for (post, pair), winner in predicted.items():
        if winner:
            posts.setdefault(post, []).append((winner, min(pair - {winner})))
    strength_of = {}
    for group in rank(entities, *count_votes(posts.values())):
        for place in group:
            if place.strength is not None:
                strength_of[place.entity] = place.strength
    return strength_of


def correlation(first: dict[str, float], second: dict[str, float]) -> float:
    """Return Spearman's correlation of two rankings, over the entities that both have."""
    both = sorted(first.keys() & second.keys())
    return float(spearmanr([first[entity] for entity in both], [second[entity] for entity in both]).statistic)


def split_half_correlation(crowd: Verdicts, entities: list[str]) -> float:
    """Return the mean correlation between the rankings from two random halves of the posts."""
    posts = sorted({post for post, _ in crowd})
    correlations = []
    for seed in range(_SPLITS):
        first_half = set(random.Random(seed).sample(posts, len(posts) // 2))
        halves: list[Verdicts] = [{}, {}]
        for (post, pair), winner in crowd.items():
            halves[post in first_half][post, pair] = winner
        correlations.append(correlation(strengths(halves[0], entities), strengths(halves[1], entities)))
    return statistics.mean(correlations)


def shares(predicted: Verdicts, crowd: Verdicts) -> str:
    """Return how many of the crowd's preferences get a pair, and how many of the predicted ones are the crowd's."""
    paired = [key in predicted for key, winner in crowd.items() if winner]
    agreed = [winner == crowd[key] for key, winner in predicted.items() if winner and key in crowd]
    return " | ".join(f"{sum(marks) / len(marks):.1%}" for marks in (paired, agreed))


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    folder = arguments.data.resolve() / "preference/college"
    work = Path(arguments.work).resolve()
    judged = harness.records(folder / "all.jsonl")
    posts: dict[tuple[str, str], int] = {}
    for row in judged:
        row["row"] = posts.setdefault((row["text"], row["discussion"]), len(posts))
    work.mkdir(parents=True, exist_ok=True)
    lines = [json.dumps({"text": text, "discussion": discussion}) + "\n" for text, discussion in posts]
    if not (work / "posts.jsonl").exists():
        (work / "posts.jsonl").write_text("".join(lines), encoding="utf-8")
    entities = list(json.loads((folder / "synonyms.json").read_bytes()))
    crowd = verdicts(judged)
    held_out = verdicts([row for row in judged if row["fold"] == 0])
    expected = strengths(crowd, entities)
    print(
        f"Two halves of the crowd's own labels correlate at {split_half_correlation(crowd, entities):.2f}.\n",
        flush=True,
    )

    print("| | paired | the crowd's | fold 0: paired | the crowd's | Spearman | colleges | on judged pairs |")
    print("|---" * 8 + "|")
    for title, (name, *flags) in RUNS.items():
        flags += ["--entities", str(folder / "synonyms.json"), "--cache", str(work / "cache")]
        harness.pcct("prefer", "predict", work / "posts.jsonl", "--output", work / name, *flags)
        rows: Any = pcct_ray.results(work / name).preferences().to_dict("records")
        predicted = verdicts(rows)
        ranked = strengths(predicted, entities)
        cells = [title, shares(predicted, crowd), shares(predicted, held_out)]
        cells += [f"{correlation(ranked, expected):.2f}", str(len(ranked.keys() & expected.keys()))]
        on_judged_pairs = {key: winner for key, winner in predicted.items() if key in crowd}
        cells.append(f"{correlation(strengths(on_judged_pairs, entities), expected):.2f}")
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
