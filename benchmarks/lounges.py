"""Label the Skytrax lounge reviews, and compare each category's sentiment with the reviewer's own stars for it."""

from collections.abc import Sequence

import pandas as pd

import pcct_ray
from benchmarks import harness

STARS = {
    "comfort": "comfort_rating",
    "cleanliness": "cleanliness_rating",
    "drinks": "bar_beverages_rating",
    "food": "catering_rating",
    "washrooms": "washrooms_rating",
    "wifi": "wifi_connectivity_rating",
    "staff": "staff_service_rating",
}
KEPT = ["date", "airline", "airport", "lounge_type", "overall_rating", *STARS.values(), "recommended"]
HEADER = [
    "category",
    "reviews",
    "stars: complaint / mixed / praise",
    "agreement",
    "commoner side",
    "Spearman: own / other stars",
]
_SIDES = {"negative": -1, "mixed": 0, "positive": 1}


def agreement_row(records: pd.DataFrame, name: str) -> list[str]:
    """Compare the reviews that have both a sentiment for the category and stars for it."""
    all_stars = records[[f"input_{column}" for column in STARS.values()]].apply(pd.to_numeric, errors="coerce")
    all_stars.columns = pd.Index(list(STARS))
    side = records[f"sentiment_{name}"].map(_SIDES)
    known = side.notna() & all_stars[name].notna()
    side, all_stars = side[known], all_stars[known]
    stars = all_stars[name]

    clear = (side != 0) & (stars != 3)
    liked = stars[clear] > 3
    agreement = (liked == (side[clear] > 0)).mean()
    correlations = all_stars.corrwith(side, method="spearman")
    return [
        name,
        f"{len(side):,}",
        " / ".join(f"{stars[side == value].mean():.1f}" for value in _SIDES.values()),
        f"{agreement:.0%}",
        f"{max(liked.mean(), 1 - liked.mean()):.0%}",
        f"{correlations[name]:.2f} / {correlations.drop(name).mean():.2f}",
    ]


def print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |")


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    output = arguments.work / "lounges"
    harness.pcct(
        *("label", arguments.data / "dated" / "skytrax_lounges.csv", "--text-column", "text", "--output", output),
        *("--categories", ",".join(STARS), "--keep", ",".join(KEPT), "--teacher-budget", "800"),
        *("--teacher", "small", "--no-themes"),
        *("--group-by", "airline", "--group-by", "lounge_type"),
        *("--date-column", "date", "--rating-column", "overall_rating"),
    )
    records = pcct_ray.results(output).records()
    print_row(HEADER)
    print_row(["---"] * len(HEADER))
    for name in STARS:
        print_row(agreement_row(records, name))


if __name__ == "__main__":
    main()
