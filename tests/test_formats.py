"""Models saved by a release open in every later one. A new format adds a folder, and replaces nothing."""

import json
from pathlib import Path

import pytest

import pcct_ray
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
