"""The few lines that close a job."""

from pcct_ray.cli.terminal import print_table
from pcct_ray.preference.standings import Standings
from pcct_ray.report.page import PAGE
from pcct_ray.runs.folder import RunFolder

_MOST_ROWS = 25


def print_summary(folder: RunFolder) -> None:
    counts = folder.record["counts"]
    rejected = sum(counts["rejected"].values())
    print(f"\n{counts['records']:,} records gave {counts['segments']:,} segments; {rejected:,} records were rejected.")
    if "categories" not in counts:
        print(f"The model is in {folder.model}")
        return
    ranked = sorted(counts["categories"].items(), key=lambda item: -item[1]["segments"])
    feelings = [name for name in ("positive", "neutral", "negative") if any(name in found for _, found in ranked)]
    rows = [
        [name, f"{found['segments']:,}", _share(found["segments"], counts["segments"])]
        + [_share(found.get(feeling, 0), found["segments"]) for feeling in feelings]
        for name, found in [*ranked[:_MOST_ROWS], ("(none)", {"segments": counts["no_category"]})]
    ]
    rows[-1][3:] = [""] * len(feelings)
    print()
    print_table(["category", "segments", "share", *feelings], rows)
    if len(ranked) > _MOST_ROWS:
        print(f"run.json has the other {len(ranked) - _MOST_ROWS} categories.")
    print(f"\nThe labels are in {folder.location / 'labels'}\nThe report is {folder.location / PAGE}")


def print_preferences(folder: RunFolder, standings: Standings) -> None:
    counts, labels = folder.record["counts"], standings.labels
    rejected = sum(counts["rejected"].values())
    print(f"\n{counts['records']:,} records gave {counts['pairs']:,} pairs; {rejected:,} records were rejected.")
    print(f"{labels['a']:,} prefer a, {labels['b']:,} prefer b, and {labels['none']:,} prefer neither.")
    if folder.record["settings"]["entities"]:
        for group in standings.ranked[:3]:
            rows = [
                [
                    place.entity,
                    *(f"{value:+.2f}" for value in (place.strength, place.low, place.high)),
                    f"{place.comparisons:,}",
                ]
                for place in group[:_MOST_ROWS]
            ]
            print()
            print_table(["entity", "strength", "low", "high", "comparisons"], rows)
        print(f"\nThe ranking is {folder.location / 'ranking.csv'}", end="")
    print(f"\nThe preferences are in {folder.location / 'preferences'}\nThe report is {folder.location / PAGE}")


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.0%}" if whole else "-"
