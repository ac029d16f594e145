"""The few lines that close a job."""

from collections.abc import Sequence

from pcct_ray.run_folder import RunFolder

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
    print(f"\nThe labels are in {folder.location / 'labels'}")


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    lines = [[printable(cell) for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *rest in lines:
        cells = [cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True)]
        print("  ".join([first.ljust(widths[0]), *cells]).rstrip())


def printable(text: str) -> str:
    """Users' text on one line, with nothing that a terminal would take as a command."""
    return "".join(character if character.isprintable() else " " for character in text)


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.0%}" if whole else "-"
