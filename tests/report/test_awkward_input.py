"""What the page says, and does not say, of input that is ordinary but awkward."""

import html
import re
from datetime import date

import pytest
from finished import label_row
from simulated import FOOD, PARKING, STAFF, daily_rows, reviewed, summary_rows

from pcct_ray.analysis.findings.wording import percent
from pcct_ray.cli.main import main

TURN = date(2024, 3, 13)


def usual_rows(records=600, **cells):
    return [row | cells for row in daily_rows(lambda *_: [0.15, 0.1, 0.08], records)]


def page_of(folder, rows):
    flags = ["--group-by", "shop", "--date-column", "day", "--rating-column", "stars"]
    assert main(["report", reviewed(folder, rows), *flags]) == 0
    page = (folder / "report.html").read_text()
    return page[page.index("<main>") : page.index("</main>")]


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", page)).split())


def test_an_export_of_one_star_reviews_is_not_all_yes_and_has_no_costs(tmp_path):
    text = text_of(page_of(tmp_path, usual_rows(input_stars="1")))
    assert "with a mean rating of 1.00." in text
    assert "Every rating is the same" in text
    assert "Complaints by cost" not in text
    assert summary_rows(tmp_path, "drivers") == []


def test_two_stars_do_not_contradict_a_complaint_where_no_review_has_more(tmp_path):
    rows = [row | {"input_stars": "2" if PARKING in row["categories"] else "1"} for row in usual_rows()]
    assert "mislabelled" not in page_of(tmp_path, rows)


@pytest.mark.parametrize("records", [1, 600])
def test_one_date_and_one_group_are_not_said_to_be_steady(tmp_path, records):
    text = text_of(page_of(tmp_path, usual_rows(records, input_day="2024-01-05", input_shop="A")))
    assert f"{records} review{'s' * (records > 1)}, from 5 Jan 2024, with" in text
    assert "too few dates or reviews to show a change" in text
    for claim in ("No change beyond", "have changed over time", "No shop differs", "than the other groups"):
        assert claim not in text


def test_a_cost_leads_to_the_rated_reviews_that_it_counts(tmp_path):
    rows = [row | {"input_stars": ""} if row["row"] % 3 == 0 else row for row in usual_rows()]
    count = sum(FOOD in row["categories"] for row in rows if row["input_stars"])
    page = page_of(tmp_path, rows)
    assert f"The {count} such reviews" in page
    assert f'"#category=food&amp;sentiment=negative&amp;rated=yes" data-count="{count}"' in page


def test_a_rise_of_two_categories_in_three_is_not_called_general(tmp_path):
    rows = daily_rows(lambda day, _: [0.4, 0.3, 0.07] if day >= TURN else [0.1, 0.1, 0.12], 1000)
    text = text_of(page_of(tmp_path, rows))
    assert "The largest part of that is about food." in text
    assert "general" not in text


def test_complaints_that_explain_more_than_the_whole_fall_are_not_nearly_all_of_it(tmp_path):
    rows = daily_rows(lambda day, _: [0.7 if day >= TURN else 0.1, 0, 0], 1000, costs=(2.5, 0, 0))
    for row in rows:
        if row["input_day"] < TURN.isoformat() and not row["categories"]:
            row["input_stars"] = "4"
        elif not row["categories"]:
            row["input_stars"] = "5"
    assert "account for more than all of that" in page_of(tmp_path, rows)


def test_nothing_costs_most_beside_categories_whose_costs_are_unknown(tmp_path):
    rows = []
    for row in daily_rows(lambda *_: [0.1, 0.3, 0], 600, costs=(1, 3, 0)):
        felt = dict.fromkeys(row["categories"], "negative")
        if STAFF in felt:
            felt[PARKING] = "negative"
        rows.append(row | label_row(row["row"], row["text"], felt))
    assert "Complaints about food pull the rating down. " in page_of(tmp_path, rows)


def test_many_complaints_that_the_ratings_contradict_are_not_called_too_few(tmp_path):
    rows = daily_rows(lambda *_: [0.3, 0, 0], 600, costs=(0, 0, 0))
    rows = [row | {"input_stars": "5" if row["categories"] else "1"} for row in rows]
    assert "apart from those that may be mislabelled" in page_of(tmp_path, rows)


def test_the_shares_of_the_overview_and_the_worst_groups_have_their_counts(tmp_path):
    rows = daily_rows(lambda _, shop: [0.5 if shop == "North" else 0.1, 0.1, 0.1], 600)
    text = text_of(page_of(tmp_path, rows))
    complaints = sum(bool(row["categories"]) for row in rows)
    assert f"({complaints}) of reviews complain about at least one" in text
    assert f"({600 - complaints}) have no category" in text
    others = [FOOD in row["categories"] for row in rows if row["input_shop"] != "North"]
    assert f"against {sum(others)} of {len(others)}, " in text


def test_an_unreadable_cell_is_masked_before_it_is_cut_short(tmp_path):
    rows = usual_rows(100)
    rows[0]["input_day"] = "This text slipped into the dates, so write to writer.name@example.com"
    page = page_of(tmp_path, rows)
    assert "slipped into the dates" in page
    assert "writer.name" not in page


def test_only_all_is_a_hundred_percent():
    assert [percent(share) for share in (0.994, 0.998, 1)] == ["99%", ">99%", "100%"]
