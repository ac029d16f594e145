"""run.json, and lifting that of an earlier release."""

import json

import pytest

from pcct_ray.aspects.settings import Settings
from pcct_ray.errors import PcctError
from pcct_ray.models.settings import DEFAULT_TEACHER, SMALL_NLI
from pcct_ray.preference.settings import PreferenceSettings
from pcct_ray.runs.record import RunRecord
from pcct_ray.runs.storage import Location


def stored(folder, version=1, **fields):
    record = RunRecord.new({}, "same").model_dump(exclude_defaults=True) | {"format_version": version} | fields
    (folder / "run.json").write_text(json.dumps(record))
    return RunRecord.read(Location.parse(folder))


@pytest.mark.parametrize(
    ("version", "earlier", "given", "differing"),
    [
        (1, {"learning_rate": 1e-4, "nli_model": SMALL_NLI}, {}, None),
        (1, {"teacher": DEFAULT_TEACHER, "nli_model": SMALL_NLI}, {}, None),
        (1, {"teacher": "small", "learning_rate": 1e-4}, {"teacher": "small"}, None),
        (1, {"learning_rate": 1e-4}, {"learning_rate": 5e-5}, "learning_rate"),
        (1, {"learning_rate": 5e-5}, {}, "learning_rate"),
        (1, {"teacher": DEFAULT_TEACHER, "learning_rate": 1e-4}, {}, "learning_rate"),
        (1, {"teacher": "small", "learning_rate": 1e-4}, {}, "teacher"),
        (2, {"nli_model": SMALL_NLI}, {}, "nli_model"),
    ],
)
def test_a_folder_from_before_a_default_changed_is_still_its_commands_result(
    version, earlier, given, differing, tmp_path
):
    stored(tmp_path, version, settings=earlier).write(Location.parse(tmp_path))  # As a new report would.
    new = RunRecord.new(Settings.build(given).identity(), "same")
    difference = RunRecord.read(Location.parse(tmp_path)).difference_from(new)
    assert difference == (differing and f"a run with other settings ({differing})")


def test_a_ranking_from_the_earlier_default_teacher_is_still_its_commands_result(tmp_path):
    earlier = stored(tmp_path, 1, settings={"command": "prefer predict", "teacher": DEFAULT_TEACHER})
    assert earlier.difference_from(RunRecord.new(PreferenceSettings().identity(), "same")) is None


def test_an_earlier_preference_model_is_not_the_result_of_another_learning_rate(tmp_path):
    earlier = stored(tmp_path, 1, settings={"command": "prefer train", "learning_rate": 1e-4})
    new = RunRecord.new(PreferenceSettings(learning_rate=3e-4).identity(), "same")
    assert earlier.difference_from(new) == "a run with other settings (learning_rate)"


def test_a_field_of_the_wrong_type_is_named(tmp_path):
    with pytest.raises(PcctError, match='damaged at "counts"'):
        stored(tmp_path, 2, counts={"records": "many"})


def test_a_field_that_a_later_release_added_survives_a_save(tmp_path):
    stored(tmp_path, 2, reviewed=12).write(Location.parse(tmp_path))
    assert json.loads((tmp_path / "run.json").read_text())["reviewed"] == 12
