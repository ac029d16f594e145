"""Models and output folders of a release open in every later one. A new format adds a folder, and replaces none."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from conftest import RELEASED_RUNS
from pandas.testing import assert_frame_equal

import pcct_ray
from pcct_ray.cli.main import main
from pcct_ray.preference.entities.mentions import Gazetteer
from pcct_ray.preference.judges.pair_labeller import load_judge
from pcct_ray.preference.pairs import Pair
from pcct_ray.preference.settings import PreferenceManifest
from pcct_ray.runs.storage import Location

TESTS = Path(__file__).parent
RELEASED = sorted(TESTS.glob("released/format-*"))
JOBS = TESTS / "released-jobs"
RELEASES = ["088af27", "6b934d4"]
CATEGORIES = {"food", "staff", "price"}

# The commands that wrote the folders in JOBS, less --output.
COMMANDS = {
    "088af27/labels": "label reviews.csv --categories food,staff,price --examples examples.csv --encoder tiny-bert"
    " --teacher-budget 100 --steps 1500 --group-by restaurant",
    "6b934d4/labels": "label reviews.csv --categories-file categories.txt --examples examples.csv --encoder tiny-bert"
    " --teacher-budget 30 --steps 600 --group-by restaurant --date-column date --rating-column rating",
    "6b934d4/preferences": "prefer predict comments.csv --entities languages.txt"
    " --model ../released-preference/format-1-cross-encoder",
}


@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
def test_a_released_model_gives_the_labels_that_it_gave(folder):
    expected = json.loads((folder / "expected.json").read_text())
    found = pcct_ray.load(folder).predict(expected)
    for row, wanted in zip(found, expected.values(), strict=True):
        assert row["scores"] == pytest.approx(wanted["scores"], abs=1e-4)
        assert (row["categories"], row["sentiments"]) == (wanted["categories"], wanted["sentiments"])


@pytest.mark.parametrize(
    "folder", sorted(Path(__file__).with_name("released-preference").iterdir()), ids=lambda f: f.name
)
def test_a_released_preference_model_gives_the_probabilities_that_it_gave(folder, request):
    model, expected = Location.parse(folder), json.loads((folder / "expected.json").read_text())
    manifest = PreferenceManifest.load(model)
    if manifest.settings.preset == "paper":
        request.getfixturevalue("spacy_model")
    found = load_judge(manifest, model, Gazetteer(manifest.synonyms))([Pair(text, "Ivy", "Elm") for text in expected])
    assert found.tolist() == [pytest.approx(row, abs=1e-4) for row in expected.values()]


@pytest.mark.parametrize(
    ("folder", "flags", "file"),
    [
        ("labels", [], "segments.csv"),
        ("labels", ["--by", "record"], "records.csv"),
        ("preferences", [], "preferences.csv"),
    ],
)
def test_a_released_folder_exports_what_it_exported(folder, flags, file, tmp_path):
    assert main(["export", str(RELEASED_RUNS / folder), *flags, "--output", str(tmp_path / file)]) == 0
    assert_frame_equal(pd.read_csv(tmp_path / file), pd.read_csv(RELEASED_RUNS / "expected" / file))


@pytest.mark.parametrize(("folder", "quote"), [("labels", "Harbour Table"), ("preferences", "Elm beats")])
def test_a_released_folder_gets_its_report_again(folder, quote, tmp_path):
    copy = shutil.copytree(RELEASED_RUNS / folder, tmp_path / "out")
    (copy / "report.html").unlink()
    assert main(["report", str(copy)]) == 0
    assert quote in (copy / "report.html").read_text()


def test_a_released_folder_gets_the_scores_that_it_got(capsys):
    assert main(["evaluate", str(RELEASED_RUNS / "labels"), "--gold", str(RELEASED_RUNS / "gold.csv"), "--json"]) == 0
    expected = json.loads((RELEASED_RUNS / "expected/scores.json").read_text())
    assert expected.items() <= json.loads(capsys.readouterr().out).items()


@pytest.mark.parametrize(
    "command",
    [
        "label reviews.csv --model ../released/format-1-student --group-by restaurant --output labels",
        "prefer predict comments.csv --entities entities.txt --output preferences"
        " --model ../released-preference/format-1-cross-encoder",
    ],
)
def test_a_released_folder_is_known_as_its_own_jobs_result(command, monkeypatch, capsys):
    monkeypatch.chdir(RELEASED_RUNS)
    assert main(command.split()) == 0
    assert capsys.readouterr().out.startswith("Already done.")


def test_a_released_folder_is_not_the_result_of_reading_its_input_another_way(monkeypatch, capsys):
    monkeypatch.chdir(RELEASED_RUNS)
    command = "label reviews.csv --model ../released/format-1-student --group-by restaurant --output labels"
    assert main([*command.split(), "--encoding", "cp1250"]) == 2
    assert "other settings (encoding)" in capsys.readouterr().err


@pytest.fixture
def jobs(tmp_path, monkeypatch):
    """Work in a copy of the released jobs' inputs and output folders."""
    shutil.copytree(TESTS / "released-preference", tmp_path / "released-preference")
    monkeypatch.chdir(shutil.copytree(JOBS, tmp_path / "jobs"))


def read_csv(path):
    return pd.read_csv(path, keep_default_na=False)


@pytest.mark.parametrize("closed", [False, True], ids=["open", "closed"])
@pytest.mark.parametrize("release", RELEASES)
def test_a_trained_student_gives_the_varied_labels_that_it_gave(release, closed):
    file = "closed-predictions.json" if closed else "predictions.json"
    expected = json.loads((JOBS / release / "expected" / file).read_text(encoding="utf-8"))
    model = pcct_ray.load(JOBS / release / "labels/model")
    rows = model.predict(list(expected), closed=closed, sentiment=True)

    categories = set()
    sentiments = set()
    for row, (text, wanted) in zip(rows, expected.items(), strict=True):
        assert row["scores"] == pytest.approx(wanted["scores"], abs=1e-4), text
        assert row["confidence"] == pytest.approx(wanted["confidence"], abs=1e-4), text
        for column in ("category", "categories", "sentiments"):
            assert row[column] == wanted[column], text
        # A model of format 1 has no sentiment for the whole text.
        assert row["sentiment"] == wanted.get("sentiment"), text
        categories.update(row["categories"])
        sentiments.update(row["sentiments"])
    assert categories == CATEGORIES
    assert sentiments >= {"positive", "negative"}


@pytest.mark.parametrize("release", RELEASES)
def test_a_fitted_folder_opens_with_its_segments(release):
    segments = pcct_ray.results(JOBS / release / "labels").segments()
    expected = read_csv(JOBS / release / "expected/segments.csv")
    assert segments["text"].tolist() == expected["text"].tolist()
    for column in ("categories", "sentiments"):
        assert segments[column].str.join("; ").tolist() == expected[column].tolist()
    assert set(segments["category"].dropna()) == CATEGORIES
    assert set(segments["sentiments"].explode().dropna()) == {"positive", "neutral", "negative"}


@pytest.mark.parametrize("release", RELEASES)
def test_a_fitted_folder_opens_with_its_records(release):
    records = pcct_ray.results(JOBS / release / "labels").records()
    expected = read_csv(JOBS / release / "expected/records.csv")
    for category in CATEGORIES:
        column = f"sentiment_{category}"
        assert records[column].fillna("").tolist() == expected[column].tolist()
        assert set(records[column]) >= {"positive", "negative"}


@pytest.mark.parametrize("name", ["categories", "groups", "trends", "drivers", "themes"])
def test_a_fitted_folder_opens_with_its_findings(name):
    table = pcct_ray.results(JOBS / "6b934d4/labels").summary(name)
    expected = read_csv(JOBS / f"6b934d4/labels/summary/{name}.csv")
    assert set(table["category"]) >= CATEGORIES
    assert_frame_equal(table.fillna(""), expected, check_dtype=False)


def test_a_fitted_folder_has_the_tables_that_its_release_did_not_write():
    results = pcct_ray.results(JOBS / "6b934d4/labels")
    by_period = results.summary("group_trends").groupby(["period", "category"])["complaints"].sum()
    assert by_period.to_dict() == results.summary("trends").set_index(["period", "category"])["complaints"].to_dict()
    assert results.summary("ratings")["mean_rating"][0] == pytest.approx(2.88, abs=0.005)


def test_a_folder_of_preferences_opens_with_its_pairs_and_ranking():
    results = pcct_ray.results(JOBS / "6b934d4/preferences")
    pairs = results.preferences()
    expected = read_csv(JOBS / "6b934d4/expected/preferences.csv")
    columns = ["a", "b", "text", "label"]
    assert pairs[columns].to_dict("records") == expected[columns].to_dict("records")
    assert set(pairs["label"]) == {"a", "b"}
    assert results.ranking()["entity"].tolist() == ["Python", "Java", "Rust", "C++", "JavaScript"]


@pytest.mark.parametrize(
    ("release", "folder", "flags", "file"),
    [
        ("088af27", "labels", [], "segments.csv"),
        ("088af27", "labels", ["--by", "record"], "records.csv"),
        ("6b934d4", "labels", [], "segments.csv"),
        ("6b934d4", "labels", ["--by", "record"], "records.csv"),
        ("6b934d4", "preferences", [], "preferences.csv"),
    ],
)
def test_each_releases_folder_exports_what_it_exported(release, folder, flags, file, jobs):
    assert main(["export", f"{release}/{folder}", *flags, "--output", file]) == 0
    assert_frame_equal(read_csv(file), read_csv(JOBS / release / "expected" / file))


@pytest.mark.parametrize(
    ("folder", "phrases"),
    [
        ("088af27/labels", ["Harbour Table", "The set menu was overpriced."]),
        ("6b934d4/labels", ["Harbour Table", "Complaints about price and food pull the rating down most"]),
        ("6b934d4/preferences", ["JavaScript", "Python is easier to read than Java."]),
    ],
)
def test_each_releases_folder_gets_its_report_again(folder, phrases, jobs):
    page = Path(folder, "report.html")
    page.unlink()
    assert main(["report", folder]) == 0
    for phrase in phrases:
        assert phrase in page.read_text(encoding="utf-8")


def test_a_new_report_counts_the_labels_of_a_folder_that_had_no_findings(jobs):
    assert main(["report", "088af27/labels"]) == 0
    table = pcct_ray.results("088af27/labels").summary("categories").set_index("category")
    records = read_csv(JOBS / "088af27/expected/records.csv")
    for category in CATEGORIES:
        sentiments = records[f"sentiment_{category}"]
        assert table.loc[category, "complaints"] == sentiments.isin(["negative", "mixed"]).sum()
        assert table.loc[category, "praise"] == sentiments.isin(["positive", "mixed"]).sum()


def test_a_new_report_comes_to_the_findings_that_the_folder_had(jobs):
    shutil.rmtree("6b934d4/labels/summary")
    assert main(["report", "6b934d4/labels"]) == 0
    for name in ("categories", "groups", "trends", "drivers", "themes"):
        file = f"6b934d4/labels/summary/{name}.csv"
        expected = read_csv(JOBS / file)
        assert_frame_equal(read_csv(file)[expected.columns], expected, atol=1e-5, obj=name)


@pytest.mark.parametrize("folder", COMMANDS)
def test_each_releases_folder_is_known_as_its_own_jobs_result(folder, jobs, capsys):
    """Those that fitted a model ran with their release's default teacher, whose settings have changed since."""
    assert main([*COMMANDS[folder].split(), "--output", folder]) == 0
    assert capsys.readouterr().out.startswith("Already done.")


@pytest.mark.parametrize("folder", ["088af27/labels", "6b934d4/labels"])
def test_a_fitted_folder_is_not_the_result_of_a_fit_with_another_seed(folder, jobs, capsys):
    assert main([*COMMANDS[folder].split(), "--seed", "1", "--output", folder]) == 2
    assert "other settings (seed)" in capsys.readouterr().err
