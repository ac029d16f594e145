"""The columns of groups, dates and ratings, through the commands."""

import json

from finished import label_row, labelled
from simulated import FOOD, summary_rows

from pcct_ray.cli.main import main


def test_the_spellings_of_a_group_count_under_the_commonest(tmp_path):
    shops = ["united airlines", "United  Airlines", "UNITED\u00a0AIRLINES\u200b", *["United Airlines"] * 2]
    shops += ["Joe's", "Joe\u2019s", "Joe's", "Peña", "Pen\u0303a", "Peña", "Pena"]
    rows = [label_row(row, f"Visit {row}.", {FOOD: "negative"}, shop=shop) for row, shop in enumerate(shops, 2)]
    assert main(["report", labelled(tmp_path, rows), "--group-by", "shop"]) == 0
    sizes = {row["value"]: int(row["records"]) for row in summary_rows(tmp_path, "groups")}
    assert sizes == {"United Airlines": 5, "Joe's": 3, "Peña": 3, "Pena": 1}


def test_two_files_on_two_scales_over_the_same_dates_give_the_effect_of_one(tmp_path, capsys):
    rows = []
    for source, factor in (("five.csv", 1), ("ten.csv", 2)):
        for row in range(100):
            stars = row % 5 + 1
            kept = {"source": source, "input_stars": str(stars * factor), "input_day": f"2024-01-{row % 28 + 1}"}
            rows.append(label_row(row, f"Visit {row} of {source}.", {FOOD: "negative"} if stars < 3 else {}) | kept)
    folder = labelled(tmp_path, rows, keep=["stars", "day"])
    assert main(["report", folder, "--rating-column", "stars", "--date-column", "day"]) == 0
    assert float(summary_rows(tmp_path, "drivers")[0]["effect"]) == -2.5
    assert '"ten.csv" seem to be on a scale of 10' in capsys.readouterr().err


def test_inspect_shows_how_dates_and_ratings_are_read(tmp_path, capsys):
    file = tmp_path / "in.csv"
    file.write_text("day,stars,review\n01/02/2025,Excellent-5,Good food. Slow staff.\nsoon,99,Fine.\n,2,Bad.\n,5,\n")
    command = ["inspect", str(file), "--date-column", "Day", "--rating-column", "stars"]
    assert main([*command, "--dump"]) == 2
    assert "--date-order" in capsys.readouterr().err

    assert main([*command, "--date-order", "dmy", "--dump"]) == 0
    records = map(json.loads, capsys.readouterr().out.splitlines())
    assert [(record["segments"], record["date"], record["rating"]) for record in records] == [
        (["Good food.", "Slow staff."], "2025-02-01", 5),
        (["Fine."], None, None),
        (["Bad."], None, 2),
        ([], None, None),
    ]

    assert main([*command, "--date-order", "mdy"]) == 0
    assert capsys.readouterr().out.splitlines()[-2:] == [
        'dates: 2025-01-02 to 2025-01-02; 1 blank and 1 unreadable, such as "soon"',
        'ratings: 2 to 5; 0 blank and 1 unreadable, such as "99"',
    ]
