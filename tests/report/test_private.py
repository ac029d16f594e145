"""Private details stay out of the files that are made to be forwarded."""

import finished
import pytest
from finished import label_row, labelled, preferred, with_themes
from simulated import FOOD, summary_rows

from pcct_ray.cli.main import main

DETAILS = ["writer.name@example.com", "555-0147", "4111 1111"]
TEXT = "The soup was cold. Mail writer.name@example.com, ring (212) 555-0147, and refund 4111 1111 1111 1111."


def forwarded(folder):
    return "".join(file.read_text() for file in [folder / "report.html", *folder.glob("summary/*")])


def shown(folder, *flags):
    assert main(["report", str(folder), *flags]) == 0
    return [detail for detail in DETAILS if detail in forwarded(folder)]


def test_a_report_and_its_tables_are_masked_unless_the_command_says_not(tmp_path):
    rows = [label_row(row, f"{TEXT} {row}", {FOOD: "negative"}, shop=DETAILS[0]) for row in range(2, 42)]
    rows += [label_row(row, f"Fine {row}.", {}, shop="other@example.com") for row in range(42, 142)]
    rows += [label_row(142, "Fine.", {}, shop="4006381333931")]
    rows = [row | {"input_stars": "4" if row["row"] > 2 else "(212) 555-0147"} for row in rows]
    labelled(tmp_path, rows, keep=["shop", "stars"])
    with_themes(tmp_path, {(FOOD, "negative", f"Mail {DETAILS[0]}"): rows[:5]})
    assert shown(tmp_path, "--group-by", "shop", "--rating-column", "stars") == []
    assert {row["value"] for row in summary_rows(tmp_path, "groups")} == {"[email] 1", "[email] 2", "4006381333931"}
    [theme] = summary_rows(tmp_path, "themes")
    assert theme["example"] == "The soup was cold. Mail [email], ring [phone], and refund [card]. 2"
    assert main(["export", str(tmp_path)]) == 0
    assert TEXT in (tmp_path / "segments.csv").read_text()

    assert shown(tmp_path, "--no-mask") == DETAILS
    assert summary_rows(tmp_path, "themes")[0]["example"] == f"{TEXT} 2"
    assert shown(tmp_path) == []


@pytest.mark.parametrize("length", [290, 5990])
def test_a_text_that_is_cut_short_shows_no_part_of_a_detail(tmp_path, length):
    rows = [label_row(2, "x" * length + " 4111 1111 1111 1111" + " and so on" * 50, {FOOD: "negative"})]
    assert main(["report", labelled(tmp_path, rows)]) == 0
    assert "x [card]" in forwarded(tmp_path) and " 4111" not in forwarded(tmp_path)


def test_a_report_of_preferences_is_masked(tmp_path, monkeypatch):
    monkeypatch.setattr(finished, "HOSTILE", f"Ivy beats Elm, {TEXT.replace('. ', ' ')}")
    preferred(tmp_path, [("Ivy", "Elm", "a")] * 3, ["Ivy", "Elm"])
    assert shown(tmp_path) == []
    assert shown(tmp_path, "--no-mask") == DETAILS
