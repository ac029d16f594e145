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
from pcct_ray.preference.judging import load_judge
from pcct_ray.preference.manifest import PreferenceManifest
from pcct_ray.preference.mentions import Gazetteer
from pcct_ray.preference.pairs import Pair
from pcct_ray.runs.storage import Location

RELEASED = sorted((Path(__file__).parent / "released").iterdir())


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
