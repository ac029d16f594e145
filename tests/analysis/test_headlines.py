"""The opening sentences and the warnings of folders in which one thing was planted."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from finished import NAMES, label_row, with_themes
from simulated import FOOD, PARKING, STAFF, daily_rows, reviewed

from pcct_ray.analysis.counted import counted_records
from pcct_ray.analysis.findings import change_headlines
from pcct_ray.analysis.findings.analyse import analyse
from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.analysis.statistics import group_trends
from pcct_ray.report.summary_tables import summary_tables
from pcct_ray.runs.finished import open_finished_run

USUAL = np.array([0.15, 0.1, 0.08])
TURN = date(2024, 3, 13)


def analysed(folder, period=None):
    options = FindingsOptions(("shop",), "day", "stars", period)
    with counted_records(open_finished_run(str(folder)), options) as records:
        return analyse(records)


def sentences(analysis):
    return [finding.sentence for finding in analysis.findings]


def about_time(analysis):
    return [finding for finding in analysis.findings if finding.change]


def table(analysis, name):
    sheet = summary_tables(analysis)[name]
    return pd.DataFrame(list(sheet.rows), columns=sheet.columns)


def in_days(rows, scope):
    first, last = map(date.isoformat, scope.days)
    return [row for row in rows if first <= row["input_day"] <= last]


def general_rise(day, _shop):
    return USUAL * (1.8 if day >= TURN else 1)


def staff_rise_in_north(day, shop):
    return USUAL * [1, 4 if day >= TURN and shop == "North" else 1, 1]


def test_a_general_rise_is_told_as_one_after_the_fall_of_the_rating(tmp_path):
    rows = daily_rows(general_rise)
    analysis = analysed(reviewed(tmp_path, rows))
    rating, whole = about_time(analysis)
    assert analysis.findings[:2] == [rating, whole]
    assert rating.sentence.startswith("The mean rating has fallen: it is ")
    assert "account for nearly all of that, chiefly through food (\u2212" in rating.sentence
    assert whole.sentence.startswith("Complaints as a whole have risen: ")
    assert whole.sentence.endswith("The rise is general, and shows in every category.")
    assert abs((whole.scope.days[0] - TURN).days) <= 3

    stars = [float(row["input_stars"]) for row in in_days(rows, rating.scope)]
    assert (rating.figure, rating.scope.records) == (f"{np.mean(stars):.2f}", len(stars))
    late = in_days(rows, whole.scope)
    assert whole.scope.records == sum(bool(row["categories"]) for row in late)
    assert f"({whole.scope.records} of {len(late):,})" in whole.sentence

    changes = table(analysis, "changes")
    assert changes.loc[0, ["measure", "records"]].tolist() == ["rating", len(stars)]
    assert changes.loc[1, ["category", "count", "records"]].tolist() == ["", whole.scope.records, len(late)]
    assert changes["general"][1:].all() and len(changes) > 2
    assert changes.loc[1, ["leader", "categories_moved"]].tolist() == [FOOD, 3]
    assert changes["mix_share"].abs().max() < 0.05
    fall = changes["estimate"][0] - changes["other_estimate"][0]
    assert table(analysis, "change_drivers")["contribution"].sum() == pytest.approx(fall, rel=0.15)


def test_one_categorys_rise_is_told_once_and_accounts_for_the_rating(tmp_path):
    rows = daily_rows(lambda day, _: USUAL * [1, 1, 4 if day >= TURN else 1])
    rating, category = about_time(analysed(reviewed(tmp_path, rows)))
    assert f"chiefly through {PARKING} (" in rating.sentence
    assert category.sentence.startswith(f"Complaints about {PARKING} have risen: ")


def test_a_category_is_not_the_chief_cause_of_a_fall_that_it_makes_under_half_of(tmp_path, monkeypatch):
    monkeypatch.setattr(change_headlines, "_MAX_NAMED_CATEGORIES", 1)
    rows = daily_rows(lambda day, _: [0.25 if day >= TURN else 0.05] * 3, costs=(1, 1, 1))
    rating = about_time(analysed(reviewed(tmp_path, rows)))[0]
    assert "spread over the categories and led by" in rating.sentence


def test_a_fall_of_the_rating_that_no_category_shows_is_not_blamed_on_one(tmp_path):
    rows = daily_rows(lambda *_: USUAL)
    for row in rows[::3]:
        if row["input_day"] >= TURN.isoformat():
            row["input_stars"] = "1"
    [rating] = about_time(analysed(reviewed(tmp_path, rows)))
    assert rating.sentence.endswith("Complaints and praise account for little of that.")


def test_a_rise_within_one_group_is_told_as_that_groups(tmp_path):
    rows = daily_rows(staff_rise_in_north, costs=(1.5, 0, 1))
    analysis = analysed(reviewed(tmp_path, rows))
    assert analysis.caveats == []  # A complaint that costs nothing does not contradict its ratings.
    [finding] = about_time(analysis)
    assert finding.sentence.startswith(f"In the shop “North”, complaints about {STAFF} have risen: ")
    scope = finding.scope
    assert analysis.summary.columns.groups[0].values[scope.group.row] == "North"
    assert scope.records == sum(
        row["input_shop"] == "North" and STAFF in row["categories"] for row in in_days(rows, scope)
    )
    change = table(analysis, "changes").set_index(["value", "category"]).loc["North", STAFF]
    estimates = change[["estimate", "other_estimate", "elsewhere_estimate", "elsewhere_other_estimate"]]
    assert estimates.tolist() == pytest.approx([0.4, 0.1, 0.1, 0.1], abs=0.05)
    assert f"({change['elsewhere_count']:.0f} of {change['elsewhere_records']:,.0f})" in finding.sentence
    flagged = table(analysed(tmp_path, "month"), "group_trends").query("flagged and complaint_rate > 0.3")
    assert flagged[["value", "period", "category"]].values.tolist() == [["North", "2024-04-01", STAFF]]


def test_the_trends_of_groups_are_bounded_and_keep_the_group_that_changed(tmp_path, monkeypatch):
    rows = daily_rows(staff_rise_in_north)
    monkeypatch.setattr(group_trends, "_MAX_TREND_ROWS", 15)
    analysis = analysed(reviewed(tmp_path, rows), "month")
    assert analysis.summary.columns.groups[0].values[0] != "North"
    assert table(analysis, "group_trends")["value"].tolist() == ["North"] * 4 * len(NAMES)
    assert "cover 1 of its 4 groups" in analysis.caveats[0]


def test_a_peak_has_its_first_and_last_day(tmp_path):
    rows = daily_rows(lambda day, _: USUAL * [1, 1, 9 if date(2024, 2, 7) <= day <= date(2024, 2, 16) else 1])
    rating, peak = about_time(analysed(reviewed(tmp_path, rows)))
    assert rating.sentence.startswith("The mean rating dipped: it was ")
    assert peak.sentence.startswith(f"Complaints about {PARKING} peaked: ")
    assert "from 7 Feb 2024 to 16 Feb 2024" in peak.sentence


@pytest.mark.parametrize("chances", [general_rise, staff_rise_in_north, lambda *_: USUAL])
def test_the_headlines_are_the_same_for_every_period(tmp_path, chances):
    reviewed(tmp_path, daily_rows(chances))
    usual = analysed(tmp_path)
    assert bool(about_time(usual)) == (chances in (general_rise, staff_rise_in_north))
    for period in ("day", "week", "month", "quarter"):
        analysis = analysed(tmp_path, period)
        assert sentences(analysis) == sentences(usual)
        assert table(analysis, "changes").equals(table(usual, "changes"))


def test_a_handful_of_records_makes_no_headline(tmp_path):
    rows = daily_rows(lambda *_: [0.15, 0.1, 0.002])
    for row in range(5000, 5005):
        kept = {"input_day": "2024-05-20", "input_stars": "1"}
        rows.append(label_row(row, f"No space, {row}.", {PARKING: "negative"}, shop="Tiny") | kept)
    analysis = analysed(reviewed(tmp_path, rows))
    assert table(analysis, "groups").query("flagged")["value"].tolist() == ["Tiny"]
    assert not about_time(analysis)
    assert "Tiny" not in " ".join(sentences(analysis))


def test_two_complaints_that_tie_are_said_to(tmp_path):
    rows = daily_rows(lambda *_: [0.15, 0.15, 0.03], costs=(1, 1, 1))
    cost, commonest, next_cost = sentences(analysed(reviewed(tmp_path, rows)))
    assert "pull the rating down most, and are tied within chance" in cost
    assert "most, and these are tied within chance" in commonest
    for sentence in (cost, commonest):
        assert (FOOD in sentence, STAFF in sentence, PARKING in sentence) == (True, True, False)
    for name in (FOOD, STAFF):
        assert f"({sum(name in row['categories'] for row in rows)} of 3,000" in commonest
    assert next_cost.startswith(f"Complaints about {PARKING} pull the rating down. ")


def test_a_category_whose_complaints_have_the_best_ratings_gets_a_warning_and_no_headline(tmp_path):
    def chances(day, shop):
        return [0.15, 0.1, 0.2 + 0.2 * (day >= TURN) + 0.2 * (shop == "North")]

    analysis = analysed(reviewed(tmp_path, daily_rows(chances, costs=(2.5, 2, -1))))
    [warning] = analysis.caveats
    assert f'contradict complaints about "{PARKING}"' in warning and FOOD not in warning
    assert table(analysis, "drivers").query("contradicted")["category"].tolist() == [PARKING]
    assert PARKING in table(analysis, "changes")["category"].tolist()
    assert sentences(analysis) and PARKING not in " ".join(sentences(analysis))


def test_a_theme_says_whether_its_ratings_contradict_it_and_whether_its_count_is_exact(tmp_path):
    rows = daily_rows(lambda *_: USUAL, costs=(1.5, 2, 1))
    food = [row for row in rows if FOOD in row["categories"]]
    for row in food[:12]:
        row["input_stars"] = "5"
    unhappy = [row for row in rows if float(row["input_stars"]) <= 2]
    themes = {
        (FOOD, "negative", "no complaints"): food[:12],
        (FOOD, "negative", "cold soup"): food[12:40],
        (STAFF, "positive", "thanks a lot"): unhappy[:10],
    }
    with_themes(reviewed(tmp_path, rows), themes)
    members = pq.read_table(tmp_path / "themes.parquet").to_pylist()
    weighted = [member | {"weight": 1.02 if member["category"] == STAFF else 1.0} for member in members]
    pq.write_table(pa.Table.from_pylist(weighted), tmp_path / "themes.parquet")

    analysis = analysed(tmp_path)
    assert table(analysis, "themes")[["theme", "records", "exact", "contradicted"]].values.tolist() == [
        ["cold soup", 28, True, False],
        ["no complaints", 12, True, True],
        ["thanks a lot", 10, False, True],
    ]
    [warning] = analysis.caveats
    assert 'the complaint "no complaints" (12 reviews with a mean of 5.00) and the praise "thanks a lot"' in warning
