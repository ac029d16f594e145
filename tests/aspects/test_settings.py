"""Which teacher and models the settings mean."""

import pytest
from processes import config

from pcct_ray.aspects.settings import COMMERCIAL_NLI, INSTRUCTED, LARGE_NLI, Settings
from pcct_ray.cli.main import main
from pcct_ray.runs.record import WORK_LAYOUT, difference, new_record


def test_a_setting_that_the_teacher_does_not_use_gets_a_warning():
    assert Settings.build({"teacher": "small", "top_k": 5}).unused_warning() is None
    assert '"top_k"' in Settings.build({"teacher": "large", "top_k": 5}).unused_warning()
    assert '"teacher"' in Settings.build({"teacher": "large", "preset": "paper"}).unused_warning()


@pytest.mark.parametrize(
    ("given", "teacher", "nli_model"),
    [
        ({}, INSTRUCTED, LARGE_NLI),
        ({"nli_model": COMMERCIAL_NLI}, INSTRUCTED, COMMERCIAL_NLI),
        ({"teacher": "small"}, "small", Settings.nli_model),
        ({"nli_model": "mine"}, "small", "mine"),
        ({"embedders": ["mine"]}, "small", Settings.nli_model),
        ({"nli_model": "mine", "teacher": "large"}, "large", "mine"),
    ],
)
def test_settings_that_name_the_small_models_keep_the_small_teacher(given, teacher, nli_model):
    settings = Settings.build(given)
    assert (settings.teacher, settings.nli_model, settings.unused_warning()) == (teacher, nli_model, None)


def test_a_folder_from_before_a_default_changed_is_still_its_commands_result():
    def record(layout=6, **settings):
        return new_record(settings, "same") | {"work_layout": layout}

    now, small = (record(**Settings.build(given).identity()) for given in ({}, {"teacher": "small"}))
    assert difference(record(learning_rate=1e-4, nli_model=Settings.nli_model), now) is None
    assert difference(record(teacher=INSTRUCTED, nli_model=Settings.nli_model), now) is None
    assert difference(record(teacher="small", learning_rate=1e-4), small) is None
    assert "learning_rate" in difference(record(learning_rate=5e-5), now)
    assert "learning_rate" in difference(record(teacher=INSTRUCTED, learning_rate=1e-4), now)
    assert "teacher" in difference(record(teacher="small", learning_rate=1e-4), now)
    assert "nli_model" in difference(record(WORK_LAYOUT, nli_model=Settings.nli_model), now)


def test_a_model_that_cannot_answer_is_refused_as_a_teacher(tiny, tiny_lm, tmp_path, capsys):
    (tmp_path / "in.txt").write_text("Good food.")
    command = ["fit", tmp_path / "in.txt", "--categories", "a,b", "--config", config(tmp_path, tiny)]
    assert main([*map(str, command), "--teacher", tiny_lm, "--output", str(tmp_path / "out")]) == 2
    assert "cannot answer questions" in capsys.readouterr().err
