"""`pcct report` on finished folders: the tables of summary/, gold, and whose files may be replaced."""

import json
import shutil

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import RELEASED_RUNS
from finished import NAMES, label_row, labelled, with_parents
from simulated import FOOD, PARKING, STAFF, review_rows, reviewed, summary_rows

import pcct_ray
from pcct_ray.analysis import record_batches
from pcct_ray.cli.main import main
from pcct_ray.corpus.labels.labelled import read_labelled
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.record import RunRecord

ALL = ["--group-by", "shop", "--date-column", "day", "--rating-column", "stars"]
RATES = ["category", "records", "mentions", "praise", "complaints", "complaint_rate", "low", "high"]


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reported")
    assert main(["report", reviewed(folder, review_rows()), *ALL, "--period", "month"]) == 0
    return folder


@pytest.fixture
def folder(reported, tmp_path):
    return shutil.copytree(reported, tmp_path / "out")


def noted(folder):
    return json.loads((folder / "run.json").read_text())["findings"]


def files(folder):
    return {file.name: file.read_bytes() for file in (folder / "summary").iterdir()}


def test_the_tables_count_records_as_pandas_does(reported):
    results = pcct_ray.results(reported)
    assert {name: list(results.summary(name)) for name in ("categories", "groups", "trends", "drivers")} == {
        "categories": RATES,
        "groups": ["column", "value", *RATES, "flagged"],
        "trends": ["period", *RATES, "flagged"],
        "drivers": [
            "category",
            "sentiment",
            "records",
            "effect",
            "low",
            "high",
            "total",
            "mean_rating",
            "contradicted",
        ],
    }
    frame = results.records().dropna(subset="text")
    frame["month"] = pd.to_datetime(frame["input_day"], format="%d-%b-%y").dt.strftime("%Y-%m-01")
    for name, key, column in (("groups", "value", "input_shop"), ("trends", "period", "month")):
        found = results.summary(name).query("category == 'food'").set_index(key).sort_index()
        by_value = frame["sentiment_food"].groupby(frame[column])
        assert found["records"].to_dict() == by_value.size().to_dict()
        assert found["mentions"].to_dict() == by_value.count().to_dict()
        assert found["complaints"].to_dict() == by_value.agg(lambda felt: (felt == "negative").sum()).to_dict()
        assert found["complaint_rate"].tolist() == pytest.approx(found["complaints"] / found["records"], abs=1e-6)


def test_the_trends_of_groups_any_category_and_the_rating_count_as_pandas_does(reported):
    results = pcct_ray.results(reported)
    frame = results.records().dropna(subset="text")
    frame["month"] = pd.to_datetime(frame["input_day"], format="%d-%b-%y").dt.strftime("%Y-%m-01")
    complains = frame.filter(like="sentiment_") == "negative"
    keys = [frame["input_shop"], frame["month"]]

    group_trends = results.summary("group_trends")
    assert list(group_trends) == ["column", "value", *results.summary("trends")]
    food = group_trends.query("category == 'food'").set_index(["value", "period"])
    assert food["records"].to_dict() == frame.groupby(keys).size().to_dict()
    assert food["complaints"].to_dict() == complains["sentiment_food"].groupby(keys).sum().to_dict()

    anything = complains.any(axis=1)
    expected = {("", ""): anything.sum()} | anything.groupby(keys).sum().to_dict()
    expected |= {(shop, ""): count for shop, count in anything.groupby(keys[0]).sum().items()}
    expected |= {("", month): count for month, count in anything.groupby(keys[1]).sum().items()}
    assert results.summary("any_category").set_index(["value", "period"])["complaints"].to_dict() == expected

    stars = frame["input_stars"].astype(float)
    ratings = results.summary("ratings").set_index("period")
    means = {"": stars.mean()} | stars.groupby(frame["month"]).mean().to_dict()
    assert ratings["mean_rating"].to_dict() == pytest.approx(means, abs=1e-6)
    assert ratings["high"].iloc[0] - stars.mean() == pytest.approx(1.96 * stars.sem(), rel=0.01)


def test_what_was_planted_is_flagged_and_told(reported):
    results = pcct_ray.results(reported)
    groups, trends = (results.summary(name).query("flagged") for name in ("groups", "trends"))
    assert groups.query("complaint_rate > 0.2")[["value", "category"]].values.tolist() == [["North", FOOD]]
    assert trends.query("complaint_rate > 0.1")["period"].tolist() == ["2024-05-01", "2024-06-01"]
    assert (set(groups["category"]), set(trends["category"])) == ({FOOD}, {STAFF})
    effects = results.summary("drivers").set_index(["category", "sentiment"])["effect"].to_dict()
    planted = {(FOOD, "negative"): -1.5, (STAFF, "negative"): -0.5, (PARKING, "negative"): 0, (FOOD, "positive"): 0}
    assert effects == pytest.approx(planted, abs=0.12)

    trend, cost, group, commonest, second_cost = noted(reported)["sentences"]
    assert cost.startswith("Complaints about food pull the rating down most. A review with one is rated 1.5 points")
    assert commonest.startswith("People complain about food most.")
    assert group.startswith("The shop “North” stands out")
    assert trend.startswith(f"Complaints about {STAFF} have risen") and " May 2024 on (" in trend
    assert second_cost.startswith(f"Complaints about {STAFF} pull the rating down.")


def test_a_rise_that_only_the_mix_of_groups_made_says_so(tmp_path, reported):
    rows = []
    for row in range(2, 802):
        late = row > 401
        shop = "Bad" if (row % 5 > 0) == late else "Good"
        felt = {FOOD: "negative"} if shop == "Bad" and row % 2 else {}
        rows.append(label_row(row, f"Visit {row}.", felt, shop=shop) | {"input_day": f"2024-0{1 + late}-01"})
    assert main(["report", labelled(tmp_path, rows, keep=["shop", "day"]), *ALL[:4]]) == 0
    assert noted(tmp_path)["sentences"][0].endswith("A different mix of shop accounts for nearly all of that.")
    changes = pcct_ray.results(tmp_path).summary("changes")
    assert changes[["mix_column", "mix_share"]].values.tolist() == [["shop", pytest.approx(1, abs=0.02)]] * 2
    assert "mix" not in " ".join(noted(reported)["sentences"])


def test_a_record_counts_once_for_a_parent_and_the_childrens_rows_stay(folder, reported):
    with_parents(folder, {STAFF: "visit", PARKING: "visit"})
    assert main(["report", str(folder)]) == 0
    results = pcct_ray.results(folder)
    for name in ("categories", "groups", "trends", "drivers", "group_trends"):
        children = results.summary(name).query("level == 'category'")
        assert children.drop(columns=["level", "parent"]).equals(pcct_ray.results(reported).summary(name))
        assert set(results.summary(name).query("level == 'parent'")["category"]) == {"visit"}
    complains = results.records()[[f"sentiment_{STAFF}", f"sentiment_{PARKING}"]] == "negative"
    assert results.summary("categories")["complaints"].iloc[-1] == complains.any(axis=1).sum() < complains.sum().sum()


def test_a_value_stays_text_in_the_tables(reported):
    assert {row["value"] for row in summary_rows(reported, "groups")} == {"North", "South", "'=East", "007"}
    assert {row["flagged"] for row in summary_rows(reported, "groups")} == {"true", "false"}


def test_nothing_depends_on_where_batches_end(folder, monkeypatch):
    before = files(folder), (folder / "report.html").read_text()
    monkeypatch.setattr(record_batches, "_MAX_BATCH_SEGMENTS", 701)
    assert main(["report", str(folder)]) == 0
    assert (files(folder), (folder / "report.html").read_text()) == before


def test_options_are_remembered_until_they_are_changed(folder):
    assert main(["report", str(folder), "--period", "quarter", "--group-by", "shop", "--group-by", "DAY"]) == 0
    assert {row["period"] for row in summary_rows(folder, "trends")} == {"2024-01-01", "2024-04-01"}
    assert {row["column"] for row in summary_rows(folder, "groups")} == {"shop", "day"}
    assert json.loads((folder / "run.json").read_text())["findings"]["options"]["group_by"][-1] == "DAY"
    assert main(["report", str(folder), "--date-column", "", "--group-by", ""]) == 0
    assert sorted(files(folder)) == ["accuracy.csv", "any_category.csv", "categories.csv", "drivers.csv", "ratings.csv"]
    with pytest.raises(pcct_ray.PcctError, match="with --date-column"):
        pcct_ray.results(folder).summary("trends")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--group-by", "city"], 'Choose among "shop", "day" and "stars"'),
        (["--date-column", "shop"], "and not dates"),
        (["--rating-column", "day"], "and not ratings"),
        (["--date-column", "", "--period", "week"], "--period needs dates"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(folder, flags, cause, capsys):
    before = files(folder), noted(folder)
    assert main(["report", str(folder), *flags]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert (files(folder), noted(folder)) == before


def test_unreadable_dates_and_ratings_are_counted_and_left_out(tmp_path, capsys):
    cells = [("2024-01-05", "5")] * 7 + [("soon", "4"), ("soon", "n/a"), (None, "1")]
    rows = [label_row(row, f"Soup {row}.", {FOOD: "negative"}) for row in range(2, 12)]
    rows = [row | {"input_day": day, "input_stars": stars} for row, (day, stars) in zip(rows, cells, strict=True)]
    assert main(["report", reviewed(tmp_path, rows), *ALL]) == 0
    for said in (capsys.readouterr().err, (tmp_path / "report.html").read_text()):
        assert "2 records have an unreadable date" in said and "1 record has no date" in said
        assert "1 record has an unreadable rating" in said
    assert [summary_rows(tmp_path, name)[0]["records"] for name in ("categories", "trends")] == ["10", "7"]


def test_duplicates_are_told_and_can_be_counted_once(tmp_path, capsys):
    rows = [label_row(row, f"Fine {row}.", {}, shop="AB"[row % 2]) for row in range(2, 202)]
    rows += [label_row(row, "Awful soup.", {FOOD: "negative"}, shop="B") for row in range(202, 242)]
    rows += [label_row(242, "Awful soup.", {FOOD: "negative"}, shop="A")]
    assert main(["report", labelled(tmp_path, rows), "--group-by", "shop"]) == 0
    assert "39 of the records are exact duplicates" in capsys.readouterr().out
    assert {row["flagged"] for row in summary_rows(tmp_path, "groups")} == {"false"}
    assert noted(tmp_path)["sentences"] == []
    for flag, expected in (("--drop-duplicates", ("202", "2")), ("--no-drop-duplicates", ("241", "41"))):
        assert main(["report", str(tmp_path), flag]) == 0
        food = summary_rows(tmp_path, "categories")[0]
        assert (food["records"], food["complaints"]) == expected


def test_a_model_without_sentiment_gives_mentions_and_no_complaints(tmp_path):
    reviewed(tmp_path, review_rows(300))
    [part] = (tmp_path / "labels").iterdir()
    table = pq.read_table(part).drop_columns(["sentiments", "sentiment_scores"])
    pq.write_table(table.append_column("sentiments", pa.nulls(len(table), pa.list_(pa.string()))), part)
    assert main(["report", str(tmp_path), *ALL]) == 0
    food = summary_rows(tmp_path, "categories")[0]
    assert (int(food["mentions"]) > 100, food["complaints"], food["complaint_rate"]) == (True, "", "")
    assert float(food["mention_low"]) < int(food["mentions"]) / 300 < float(food["mention_high"])
    assert {row["mention_flagged"].lower() for row in summary_rows(tmp_path, "trends")} >= {"false"}
    assert summary_rows(tmp_path, "drivers") == []
    assert noted(tmp_path)["sentences"][0].startswith("People mention food most.")
    assert summary_rows(tmp_path, "ratings")[0]["records"] == "300"


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_a_random_sample_that_needs_no_correction_changes_no_rate(folder, ending):
    sample = str(folder / f"random.{ending}")
    before = pcct_ray.results(folder).summary("categories")
    assert main(["export", str(folder), "--random", "300", "--format", ending]) == 0
    assert main(["report", str(folder), "--gold", sample]) == 0
    after = pcct_ray.results(folder).summary("categories")
    assert (noted(folder)["gold"], noted(folder)["warnings"]) == (300, [])
    assert after["complaint_rate"].tolist() == pytest.approx(before["complaint_rate"].tolist())
    assert (after["high"] > before["high"]).all()


def test_a_checked_sample_corrects_the_rates_for_one_report(folder):
    assert main(["export", str(folder), "--random", "600"]) == 0
    sample = pd.read_csv(folder / "random.csv", keep_default_na=False)
    assert sample["row"].is_unique and sample["row"].mean() == pytest.approx(1200, abs=80)
    # The model missed a complaint about parking in every fourth review.
    missed = (sample["row"] % 4 == 0) & ~sample["categories"].str.contains(PARKING)
    sample.loc[missed, ["categories", "sentiments"]] += [f"; {PARKING}", "; mixed"]
    sample.to_csv(folder / "checked.csv")
    assert main(["report", str(folder), "--gold", str(folder / "checked.csv")]) == 0
    truth = 1 - 0.75 * 0.96
    parking = pcct_ray.results(folder).summary("categories").iloc[2]
    assert parking["uncorrected_rate"] < 0.06 < parking["low"] < truth < parking["high"] < 0.35
    for name in ("groups", "trends", "group_trends"):
        rates = pcct_ray.results(folder).summary(name).query("category == 'parking'")["complaint_rate"]
        assert np.median(rates) == pytest.approx(truth, abs=0.06)
    assert any("by the model's labels" in sentence for sentence in noted(folder)["sentences"])
    assert "chance alone and" not in (folder / "report.html").read_text()
    assert main(["report", str(folder)]) == 0
    assert "chance alone and" in (folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("gold", "cause"),
    [
        ("text,categories\nThis was visit number 2.,food\n", "needs a sentiment for each"),
        ("text,categories,sentiments\nNever written.,food,negative\n", "pcct export --random"),
    ],
)
def test_gold_that_cannot_correct_anything_is_refused(folder, gold, cause, capsys):
    (folder / "gold.csv").write_text(gold)
    assert main(["report", str(folder), "--gold", str(folder / "gold.csv")]) == 2
    assert cause in capsys.readouterr().err


def test_gold_that_was_not_drawn_at_random_gets_a_warning(folder, capsys):
    assert main(["export", str(folder), "--random", "300"]) == 0
    pd.read_csv(folder / "random.csv").query("sentiments == 'negative'").to_csv(folder / "picked.csv")
    assert main(["report", str(folder), "--gold", str(folder / "picked.csv")]) == 0
    assert "does not look like a random sample" in capsys.readouterr().err


def test_a_workbook_has_the_tables_after_the_labels_and_still_serves_as_examples(tmp_path):
    assert main(["report", reviewed(tmp_path, review_rows(40)), *ALL]) == 0
    assert main(["export", str(tmp_path), "--by", "record", "--format", "xlsx"]) == 0
    book = openpyxl.load_workbook(tmp_path / "records.xlsx")
    added = ["any_category", "group_trends", "changes", "ratings", "change_drivers"]
    assert book.sheetnames == ["Sheet1", "categories", "groups", "trends", "drivers", *added]
    assert {(cell.value, cell.data_type != "f") for cell in book["groups"]["B"][1:]} >= {("=East", True), ("007", True)}
    assert book["categories"]["B2"].value == 40
    assert len(read_labelled(str(tmp_path / "records.xlsx"), NAMES)) == 40


class TestAFolderOfTheFirstRelease:
    @pytest.fixture
    def released(self, tmp_path):
        return shutil.copytree(RELEASED_RUNS / "labels", tmp_path / "out")

    def test_its_summary_can_be_read_without_writing_to_it(self, released):
        assert set(pcct_ray.results(released).summary("groups")["column"]) == {"restaurant"}
        assert not (released / "summary").exists()

    def test_the_users_files_can_share_summary_through_a_report_and_an_overwrite(self, released):
        (released / "summary").mkdir()
        (released / "summary/trends.csv").write_text("mine")
        assert main(["report", str(released)]) == 0
        assert sorted(files(released)) == [
            "accuracy.csv",
            "any_category.csv",
            "categories.csv",
            "groups.csv",
            "trends.csv",
        ]
        folder = RunFolder(
            str(released),
            RunRecord.new({"command": "fit"}, "new"),
            Progress(),
            overwrite=True,
            writes=["summary/categories.csv"],
        )
        with folder.claimed():
            (folder.work / "summary").make_folder()
            (folder.work / "summary/categories.csv").write_text("new")
            folder.commit()
        assert files(released) == {"trends.csv": b"mine", "categories.csv": b"new"}

    @pytest.mark.parametrize("name", ["summary", "summary/groups.csv"])
    def test_a_users_file_in_the_way_is_named_and_kept(self, released, name, capsys):
        (released / name).parent.mkdir(exist_ok=True)
        (released / name).write_text("mine")
        assert main(["report", str(released)]) == 2
        assert f"No job of pcct wrote {released / name}," in capsys.readouterr().err
        assert (released / name).read_text() == "mine"
        assert (released / "run.json").read_bytes() == (RELEASED_RUNS / "labels/run.json").read_bytes()
