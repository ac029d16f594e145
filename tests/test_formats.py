"""Models saved by a release open in every later one. A new format adds to released/, and replaces nothing."""

import json
from pathlib import Path

import pytest

import pcct_ray

RELEASED = sorted((Path(__file__).parent / "released").iterdir())


@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
def test_a_released_model_gives_the_labels_that_it_gave(folder):
    expected = json.loads((folder / "expected.json").read_text())
    found = pcct_ray.load(folder).predict(expected)
    for row, wanted in zip(found, expected.values(), strict=True):
        assert row["scores"] == pytest.approx(wanted["scores"], abs=1e-4)
        assert (row["categories"], row["sentiments"]) == (wanted["categories"], wanted["sentiments"])
