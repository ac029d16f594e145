"""Preferences from a local teacher."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import pcct_ray
from pcct_ray.models.settings import DEFAULT_TEACHER, SMALL_TEACHER
from pcct_ray.pipelines.config import PredictConfig
from pcct_ray.preference.entities.mentions import Gazetteer
from pcct_ray.preference.judges.pair_teachers import PreferenceTeacher, spell_out_signs, without_open_questions
from pcct_ray.preference.pairs import Pair
from pcct_ray.preference.passages import Question, pose_question, questions_as_json
from pcct_ray.preference.settings import PreferenceSettings


@pytest.mark.parametrize(
    ("flags", "teacher"),
    [({}, DEFAULT_TEACHER), ({"teacher": SMALL_TEACHER}, SMALL_TEACHER), ({"encoder": "own/nli"}, DEFAULT_TEACHER)],
)
def test_only_the_teacher_flag_switches_the_teacher_off(flags, teacher):
    assert PredictConfig.from_flags({"output": "out", **flags}).settings.teacher == teacher


def test_what_a_post_quotes_is_not_its_writers_view():
    post = '[quote="x"] [quote]Ivy wins[/quote] Yes, Ivy. [/quote] No, Elm. <blockquote>Ivy!</blockquote>'
    assert pose_question(Pair(post, "Ivy", "Elm"), Gazetteer({}), 400) == (Question(("No, Xeno.",), False), True)


def test_signs_between_names_are_spelt_out_but_not_arrows():
    assert spell_out_signs("Xeno >>> Yara, Yara<Xeno") == "Xeno is better than Yara, Yara is worse than Xeno"
    assert spell_out_signs("Xeno -> Yara, Xeno <3 and Yara >= Xeno") == "Xeno -> Yara, Xeno <3 and Yara >= Xeno"


def test_the_teacher_is_not_shown_open_questions():
    passages = (
        "Is Xeno faster than Yara? Thanks.",
        "does Xeno beat Yara",
        "Should I? Why pick Xeno?",
        "Isn't Yara best?",
    )
    assert without_open_questions(passages) == ["Why pick Xeno?", "Isn't Yara best?"]


def test_each_side_takes_its_strongest_passage(tiny_t5):
    def ask(prompts):
        """Favours the entity that a passage praises, in whichever way the question is put."""
        for prompt in prompts:
            praised = next((name for name in ("Xeno", "Yara") if f"{name} wins" in prompt.prompt), "nobody")
            agrees = f"that {praised} is better" in prompt.prompt
            right = {praised, "yes" if agrees else "no", "positive" if praised == "Xeno" else "neutral"}
            right |= {"the writer does not say"} if praised == "nobody" else set()
            yield np.array([4.0 * (option in right) for option in prompt.options])

    teacher = PreferenceTeacher(PreferenceSettings(teacher=tiny_t5))
    teacher.ask = ask
    questions = [(["Xeno and Yara.", "Yara wins"], True), (["Xeno wins"], False), (["Xeno and Yara."], True)]
    questions.append((["Is it true that Xeno wins?"], False))
    found = teacher(pa.table({"text": list(map(json.dumps, questions))}))["probabilities"].to_pylist()
    assert np.argmax(found, axis=1).tolist() == [1, 0, 2, 2]


def test_a_taught_job_mirrors_exactly_when_a_and_b_are_swapped(local_ray, tiny_t5, tiny_nli, reviews, tmp_path):
    texts = [f"Ivy {text[:40]} Elm." if row % 3 else f"{text[:40]} Elm." for row, text in enumerate(reviews[:90])]
    forwards = pd.DataFrame({"text": [*texts, "Nothing is named."], "a": "Ivy", "b": "Elm"})
    backwards = forwards.assign(a="Elm", b="Ivy")
    sampled = [questions_as_json(Gazetteer({}), 400, pa.table(pairs)) for pairs in (forwards, backwards)]
    assert sampled[0].equals(sampled[1])

    flags = {"teacher": tiny_t5, "encoder": tiny_nli, "teacher_budget": 70, "steps": 3}
    found = pcct_ray.prefer(pd.concat([forwards, backwards]), output=tmp_path, **flags).preferences()
    record = json.loads((tmp_path / "run.json").read_text())
    assert record["counts"]["taught"] == 70 and "train" in record["seconds"]
    assert np.array_equal(found[:91][["p_a", "p_b", "p_none"]], found[91:][["p_b", "p_a", "p_none"]])
    assert found["p_a"].nunique() > 80


def test_a_job_finds_a_threads_entities_in_its_other_files(local_ray, tiny_t5, tiny_nli, tmp_path):
    (tmp_path / "1.csv").write_text("text,thread\nElm for me.,7\nElm for me.,8\n")
    (tmp_path / "2.csv").write_text("text,thread\nIvy or Elm?,7\nOak or Elm?,8\n")
    flags = {"entities": ["Ivy", "Elm", "Oak"], "thread_column": "thread", "teacher": tiny_t5, "encoder": tiny_nli}
    found = pcct_ray.prefer([tmp_path / "1.csv", tmp_path / "2.csv"], output=tmp_path / "out", **flags).preferences()
    picks = found[found["text"] == "Elm for me."]
    assert picks[["input_thread", "a", "b"]].to_numpy().tolist() == [["7", "Ivy", "Elm"], ["8", "Elm", "Oak"]]
