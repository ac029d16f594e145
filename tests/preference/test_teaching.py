"""Preferences from a local teacher."""

import json
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from transformers import AutoModelForSequenceClassification

import pcct_ray
from pcct_ray.models.settings import LARGE_NLI, SMALL_TEACHER
from pcct_ray.pipelines.config import PredictConfig
from pcct_ray.preference.entities.mentions import Gazetteer
from pcct_ray.preference.judges.pair_teachers import PreferenceTeacher, without_open_questions
from pcct_ray.preference.pairs import LABELS, Pair, decide
from pcct_ray.preference.passages import Question, pose_question, questions_as_json
from pcct_ray.preference.settings import PreferenceSettings


@pytest.mark.parametrize(
    ("flags", "teacher"),
    [({}, LARGE_NLI), ({"teacher": SMALL_TEACHER}, SMALL_TEACHER), ({"encoder": "own/nli"}, LARGE_NLI)],
)
def test_only_the_teacher_flag_switches_the_teacher_off(flags, teacher):
    assert PredictConfig.from_flags({"output": "out", **flags}).settings.teacher == teacher


def test_what_a_post_quotes_is_not_its_writers_view():
    post = '[quote="x"] [quote]Ivy wins[/quote] Yes, Ivy. [/quote] No, Elm. <blockquote>Ivy!</blockquote>'
    assert pose_question(Pair(post, "Ivy", "Elm"), Gazetteer({}), 400) == (Question(("No, Xeno.",), False), True)


def test_the_teacher_is_not_shown_open_questions():
    passages = (
        "Is Xeno faster than Yara? Thanks.",
        "does Xeno beat Yara",
        "Should I? Why pick Xeno?",
        "Isn't Yara best?",
    )
    assert without_open_questions(passages) == ["Why pick Xeno?", "Isn't Yara best?"]


def questions_table(questions):
    return pa.table({"text": list(map(json.dumps, questions))})


def test_each_side_takes_its_strongest_passage_and_needs_a_clear_lead(tiny_nli):
    def entails(claims):
        """A hypothesis is about the side that it names first, and "it" is the second."""
        for premise, hypothesis in claims:
            side = "Xeno" if hypothesis.startswith("Xeno") or hypothesis.endswith("favours Xeno.") else "Yara"
            yield 5.0 * (f"{side} wins" in premise) + 2.0 * (f"{side} is fine" in premise)

    teacher = PreferenceTeacher(PreferenceSettings(teacher=tiny_nli))
    teacher.entails = lambda claims: list(entails(claims))
    expected = {
        (("Xeno and Yara.", "Yara wins"), True): "b",
        (("Xeno wins",), False): "a",
        (("Xeno is fine",), False): "none",
        (("Xeno wins", "Yara wins"), True): "none",
        (("Is it true that Xeno wins?",), False): "none",
    }
    found = teacher(questions_table(expected))["probabilities"].to_pylist()
    assert [LABELS[label] for label in decide(np.array(found))] == list(expected.values())


@pytest.mark.parametrize("model", ["tiny_nli", "tiny_t5"])
def test_the_teacher_is_an_nli_or_an_instruction_tuned_model(model, request):
    teacher = PreferenceTeacher(PreferenceSettings(teacher=request.getfixturevalue(model)))
    questions = [(["Xeno has good food"], False), (["Is Xeno good?"], False)]
    read, unread = teacher(questions_table(questions))["probabilities"].to_pylist()
    assert sum(read) == pytest.approx(1) and read[0] != read[1] and unread[0] == unread[1]
    assert teacher(questions_table(questions[1:]))["probabilities"].to_pylist() == [unread]


@pytest.fixture
def sure_nli(tiny_nli, tmp_path_factory):
    """The tiny model with far larger log-odds, so that one side nearly always has a clear lead."""
    folder = shutil.copytree(tiny_nli, tmp_path_factory.mktemp("sure") / "nli")
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    model.classifier.weight.data *= 1e6
    model.save_pretrained(folder)
    return str(folder)


def test_a_taught_job_mirrors_exactly_when_a_and_b_are_swapped(local_ray, sure_nli, tiny_nli, reviews, tmp_path):
    texts = [f"Ivy {text[:40]} Elm." if row % 3 else f"{text[:40]} Elm." for row, text in enumerate(reviews[:90])]
    forwards = pd.DataFrame({"text": [*texts, "Nothing is named."], "a": "Ivy", "b": "Elm"})
    backwards = forwards.assign(a="Elm", b="Ivy")
    sampled = [questions_as_json(Gazetteer({}), 400, pa.table(pairs)) for pairs in (forwards, backwards)]
    assert sampled[0].equals(sampled[1])

    flags = {"teacher": sure_nli, "encoder": tiny_nli, "teacher_budget": 70, "steps": 3}
    found = pcct_ray.prefer(pd.concat([forwards, backwards]), output=tmp_path, **flags).preferences()
    record = json.loads((tmp_path / "run.json").read_text())
    assert record["counts"]["taught"] == 70 and "train" in record["seconds"]
    assert np.array_equal(found[:91][["p_a", "p_b", "p_none"]], found[91:][["p_b", "p_a", "p_none"]])
    assert found["p_a"].nunique() > 20


def test_a_job_finds_a_threads_entities_in_its_other_files(local_ray, tiny_nli, tmp_path):
    (tmp_path / "1.csv").write_text("text,thread\nElm for me.,7\nElm for me.,8\n")
    (tmp_path / "2.csv").write_text("text,thread\nIvy or Elm?,7\nOak or Elm?,8\n")
    flags = {"entities": ["Ivy", "Elm", "Oak"], "thread_column": "thread", "teacher": tiny_nli, "encoder": tiny_nli}
    found = pcct_ray.prefer([tmp_path / "1.csv", tmp_path / "2.csv"], output=tmp_path / "out", **flags).preferences()
    picks = found[found["text"] == "Elm for me."]
    assert picks[["input_thread", "a", "b"]].to_numpy().tolist() == [["7", "Ivy", "Elm"], ["8", "Elm", "Oak"]]
