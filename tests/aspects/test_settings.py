"""Which teacher and models the settings mean."""

import pytest
from processes import config

from pcct_ray.aspects.settings import COMMERCIAL_NLI, Settings
from pcct_ray.cli.main import main
from pcct_ray.models.settings import DEFAULT_TEACHER, LARGE_NLI, SMALL_NLI


def test_a_setting_that_the_teacher_does_not_use_gets_a_warning():
    assert Settings.build({"teacher": "small", "top_k": 5}).unused_warning() is None
    assert '"top_k"' in Settings.build({"teacher": "large", "top_k": 5}).unused_warning()
    assert '"teacher"' in Settings.build({"teacher": "large", "preset": "paper"}).unused_warning()


@pytest.mark.parametrize(
    ("given", "teacher", "nli_model"),
    [
        ({}, DEFAULT_TEACHER, LARGE_NLI),
        ({"nli_model": COMMERCIAL_NLI}, DEFAULT_TEACHER, COMMERCIAL_NLI),
        ({"teacher": "small"}, "small", SMALL_NLI),
        ({"teacher": "small", "nli_model": "mine"}, "small", "mine"),
        ({"nli_model": "mine"}, DEFAULT_TEACHER, "mine"),
        ({"embedders": ["mine"]}, DEFAULT_TEACHER, LARGE_NLI),
        ({"preset": "paper"}, "small", SMALL_NLI),
        ({"nli_model": "mine", "teacher": "large"}, "large", "mine"),
    ],
)
def test_naming_one_model_changes_no_other(given, teacher, nli_model):
    settings = Settings.build(given)
    assert (settings.teacher, settings.nli_model, settings.unused_warning()) == (teacher, nli_model, None)


def test_a_model_that_cannot_answer_is_refused_as_a_teacher(tiny, tiny_lm, tmp_path, capsys):
    (tmp_path / "in.txt").write_text("Good food.")
    command = ["fit", tmp_path / "in.txt", "--categories", "a,b", "--config", config(tmp_path, tiny)]
    assert main([*map(str, command), "--teacher", tiny_lm, "--output", str(tmp_path / "out")]) == 2
    assert "cannot answer questions" in capsys.readouterr().err
