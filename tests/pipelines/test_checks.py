"""Records that were checked on the review page: they measure the model, correct its rates, and fail no report."""

import shutil

import pandas as pd
import pytest
from finished import NAMES, label_row, labelled, with_parents
from simulated import FOOD, PARKING, STAFF, daily_rows, reviewed, store_checks

import pcct_ray
from pcct_ray.analysis.options import FindingsOptions
from pcct_ray.cli.main import main
from pcct_ray.corpus.labels.answers import PERSON_FOLDER
from pcct_ray.corpus.labels.labelled import read_labelled
from pcct_ray.pipelines.categories.findings import has_new_checks, renewed_if_asked
from pcct_ray.runs.finished import open_finished_run
from pcct_ray.runs.progress import Progress

ROWS = daily_rows(lambda day, shop: [0.3, 0.1, 0.05], records=600)
BY_SHOP_AND_DAY = ["--group-by", "shop", "--date-column", "day"]


def checks_of(rows):
    """By a person who finds that the model missed a complaint about parking in every third review."""
    checks = []
    for row in rows:
        labels = dict(zip(row["categories"], row["sentiments"], strict=True))
        if row["row"] % 3 == 0:
            labels[PARKING] = "negative"
        checks.append((row["text"], labels))
    return checks


def as_gold(file, checks):
    rows = [(text, ";".join(labels), ";".join(labels.values())) for text, labels in checks]
    pd.DataFrame(rows, columns=["text", "categories", "sentiments"]).to_csv(file, index=False)
    return ["--gold", str(file)]


def report(folder, *flags):
    assert main(["report", str(folder), *flags]) == 0
    return open_finished_run(str(folder)).record.findings


def table(folder, name):
    return pcct_ray.results(folder).summary(name)


@pytest.fixture
def folder(tmp_path):
    reviewed(tmp_path / "out", ROWS)
    return tmp_path / "out"


def test_stored_checks_give_what_the_same_gold_gives(folder, tmp_path):
    with_parents(folder, {STAFF: "place", PARKING: "place"})
    other = shutil.copytree(folder, tmp_path / "other")
    checks = checks_of(ROWS[::4])
    store_checks(folder, checks)
    worked_out = table(folder, "categories")
    findings = report(folder, *BY_SHOP_AND_DAY)
    report(other, *BY_SHOP_AND_DAY, *as_gold(tmp_path / "gold.csv", checks))
    assert (findings.gold, findings.warnings) == (150, [])
    for file in (other / "summary").iterdir():
        assert (folder / "summary" / file.name).read_text() == file.read_text()
    pd.testing.assert_frame_equal(worked_out, table(folder, "categories"))
    for _, row in worked_out.set_index("category").loc[[PARKING, "place"]].iterrows():
        assert row["complaint_rate"] > row["uncorrected_rate"] + 0.2


def test_gold_joins_the_stored_checks_and_wins_where_both_have_a_record(folder, tmp_path):
    store_checks(folder, [(row["text"], {}) for row in ROWS[::10]])
    gold = [(row["text"], {FOOD: "negative"}) for row in ROWS[::15]]
    findings = report(folder, *as_gold(tmp_path / "gold.csv", gold))
    assert findings.gold == 60 + 40 - 20
    assert table(folder, "accuracy").query("measure == 'recall'")["labels"].tolist() == [40, 40, 0, 0]
    assert "this one rests on 80" in findings.warnings[0]


def test_a_text_that_many_wrote_counts_as_often_as_it_was_checked(tmp_path):
    folder = labelled(tmp_path / "out", [label_row(row, "Good.", {FOOD: "positive"}) for row in range(2, 12)])
    checks = [("Good.", {FOOD: "positive"})] * 3
    store_checks(folder, checks)
    assert report(folder, *as_gold(tmp_path / "gold.csv", checks[:2])).gold == 3


def test_the_table_and_the_closing_lines_have_the_counts(tmp_path, capsys):
    by_model = [{FOOD: "negative", STAFF: "positive"}, {FOOD: "neutral"}, {FOOD: "negative"}, {}, {}]
    by_person = [{FOOD: "negative", STAFF: "mixed"}, {FOOD: "neutral", STAFF: "negative"}, {}, {STAFF: "positive"}]
    folder = labelled(tmp_path, [label_row(row, f"Visit {row}.", felt) for row, felt in enumerate(by_model, 2)])
    report(folder)
    assert f"To measure it, run pcct review {folder}" in capsys.readouterr().out
    assert table(folder, "accuracy").empty

    store_checks(folder, [(f"Visit {row}.", labels) for row, labels in enumerate(by_person, 2)])
    report(folder)
    rows = table(folder, "accuracy").set_index(["category", "measure"])
    assert rows["right"].tolist() == [3, 3, 2, 2, 2, 2, 1, 1, 0, 0, 0, 0]
    assert rows["labels"].tolist() == [4, 5, 3, 3, 2, 2, 1, 3, 1, 0, 0, 0]
    assert rows.loc[(FOOD, "precision"), ["low", "high"]].tolist() == pytest.approx([0.2077, 0.9385], abs=1e-4)
    assert rows.loc[PARKING, "estimate"].isna().all()
    assert rows.loc[("", "recall"), ["records", "checks_to_halve", "checks_to_correct"]].tolist() == [4, 24, 1]
    lines = [line.split()[:2] for line in capsys.readouterr().out.splitlines()]
    assert ["precision", "75%"] in lines and ["recall", "60%"] in lines

    assert main(["export", folder, "--by", "record", "--format", "xlsx"]) == 0
    assert len(pd.read_excel(tmp_path / "records.xlsx", "accuracy", engine="openpyxl")) == 12
    assert len(read_labelled(str(tmp_path / "records.xlsx"), NAMES)) == 5


def test_too_few_checks_leave_the_rates_and_say_how_many_more(folder):
    report(folder)
    before = table(folder, "categories")
    checks = checks_of(ROWS[::6])
    store_checks(folder, checks[:99])
    [warning] = report(folder).warnings
    assert "Check 1 more with pcct review" in warning
    pd.testing.assert_frame_equal(table(folder, "categories"), before)
    store_checks(folder, checks[99:])
    assert report(folder).gold == 100


def test_checks_of_other_input_are_only_a_warning(folder):
    store_checks(folder, [(f"Never written {number}.", {}) for number in range(120)])
    findings = report(folder)
    assert (findings.gold, findings.accuracy) == (0, [])
    assert findings.warnings[0].endswith("are not among this job's records, were not used: 120.")


def test_checks_from_before_a_category_was_added_are_only_a_warning(folder):
    store_checks(folder, checks_of(ROWS[::5]), names=[FOOD, PARKING])
    assert report(folder).warnings == ["Records that were checked before a category was added were not used: 120."]


def test_a_damaged_answer_is_only_a_warning(folder):
    store_checks(folder, checks_of(ROWS[::5]))
    file = next((folder / PERSON_FOLDER).iterdir())
    file.write_text("{")
    findings = report(folder)
    assert findings.gold == 0 and file.name in findings.warnings[0]


def test_checks_without_sentiments_measure_mentions_and_correct_no_complaints(folder):
    store_checks(folder, [(text, dict.fromkeys(labels, "")) for text, labels in checks_of(ROWS[::2])])
    findings = report(folder)
    assert findings.gold == 0
    assert [row.get("estimate") for row in findings.accuracy][::2] == [1, None]


def test_checks_correct_the_mentions_of_a_model_without_sentiment(tmp_path):
    folder = reviewed(tmp_path, [row | {"sentiments": None, "sentiment_scores": None} for row in ROWS])
    store_checks(folder, [(text, dict.fromkeys(labels, "")) for text, labels in checks_of(ROWS[::4])])
    assert [row["measure"] for row in report(folder).accuracy] == ["precision", "recall"]
    parking = table(folder, "categories").iloc[2]
    assert parking[["mention_rate", "uncorrected_rate"]].tolist() == pytest.approx([0.37, 0.05], abs=0.04)


def test_checks_of_only_the_older_months_get_a_warning(folder):
    store_checks(folder, checks_of([row for row in ROWS if row["input_day"] < "2024-03-01"]))
    later = sum(row["input_day"] >= "2024-03-01" for row in ROWS)
    [warning] = report(folder, "--date-column", "day").warnings
    assert warning.startswith(f"No checked record is among the {later} from 1 Mar 2024 on.")


def test_checks_of_only_the_earlier_files_get_a_warning_though_a_later_file_repeats_a_text(tmp_path):
    rows = ROWS[:400] + [row | {"text": ROWS[0]["text"]} for row in ROWS[400:]]
    folder = reviewed(tmp_path, rows)
    store_checks(folder, checks_of(rows[:400:3]))
    assert report(folder).warnings[0].startswith("No checked record is among the last 200 of the input.")


def test_a_job_that_is_already_done_renews_its_findings_for_new_checks_only(folder):
    report(folder)
    assert not has_new_checks(open_finished_run(str(folder)))
    store_checks(folder, checks_of(ROWS[::4]))
    run = open_finished_run(str(folder))
    assert has_new_checks(run)
    assert renewed_if_asked(run, FindingsOptions(), Progress()).record.findings.gold == 150

    (folder / "report.html").write_text("left alone")
    renewed_if_asked(open_finished_run(str(folder)), FindingsOptions(), Progress())
    assert (folder / "report.html").read_text() == "left alone"
    shutil.rmtree(folder / PERSON_FOLDER)
    assert has_new_checks(open_finished_run(str(folder)))
