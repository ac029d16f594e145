"""The instruction-tuned teacher, with tiny models and with made-up answers."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from processes import config
from scipy.special import logit

from pcct_ray.aspects.english.phrases import NLI_PROBES
from pcct_ray.aspects.english.questions import VERDICTS
from pcct_ray.aspects.settings import INSTRUCTED, THRESHOLD, Settings
from pcct_ray.aspects.teachers import fusion, small_models
from pcct_ray.aspects.teachers.instructed import InstructedTeacher, worth_asking
from pcct_ray.aspects.teachers.interview import Answers
from pcct_ray.aspects.teachers.naming import find_subject
from pcct_ray.aspects.teachers.signals import Signals
from pcct_ray.aspects.teachers.weights import fitted_weights
from pcct_ray.cli.main import main
from pcct_ray.corpus.categories import in_learning_order, parse_categories
from pcct_ray.corpus.emoji_words import spelt_out
from pcct_ray.corpus.labelled import Labelled
from pcct_ray.models.instruction import InstructionModel
from pcct_ray.runs.record import difference


def run_here(_name, table, build, rows, _gib=0):
    stage = build()
    return pa.concat_tables(stage(table.slice(start, rows)) for start in range(0, len(table), rows))


@pytest.fixture
def asked(monkeypatch):
    """Every question that reaches the large model, but for those that calibrate it."""
    questions, answer = [], InstructionModel.__call__

    def noting(model, batch):
        questions.extend(question for question in batch if "Is this good?" not in question.prompt)
        return answer(model, batch)

    monkeypatch.setattr(InstructionModel, "__call__", noting)
    return questions


def teach(names, pool, settings, examples=()):
    teacher = InstructedTeacher(in_learning_order(parse_categories(names)), Settings.build(settings))
    return teacher.teach(pool, examples, run_here)


def test_two_hundred_names_get_a_shortlist_and_the_budget_holds(tiny, tiny_t5, reviews, asked):
    names = [f"topic {number}" for number in range(200)]
    teaching = teach(names, reviews[:60], tiny | {"teacher": tiny_t5, "teacher_budget": 6})
    assert len(teaching.labels) == 24
    assert [len(question.options) for question in asked if "OPTIONS:\n- topic" in question.prompt] == [8] * 6
    assert teaching.labels.best.sum(1) == pytest.approx(1)
    assert "cannot tell what plain test sentences are about" in teaching.warnings[0]


def test_a_description_reaches_the_teacher_and_a_cache_pays_once(tiny, tiny_chat, reviews, asked, tmp_path):
    settings = tiny | {"teacher": tiny_chat, "teacher_budget": 4, "cache": str(tmp_path)}
    examples = [Labelled("So slow.", ["wait"], [])]
    first = teach(["wait: queues and delays", "food"], reviews[:20], settings, examples)
    assert any("- wait (queues and delays)" in question.prompt for question in asked)
    assert list(first.examples.texts) == ["So slow."]
    asked.clear()
    second = teach(["food", "wait: queues and delays"], reviews[:20], settings, examples)
    assert not asked
    assert (first.labels.applies == second.labels.applies).all()


def test_with_one_more_category_a_cache_keeps_what_still_holds(tiny, tiny_t5, reviews, asked, tmp_path):
    settings = tiny | {"teacher": tiny_t5, "teacher_budget": 40, "cache": str(tmp_path), "subject": "cafe"}
    teach("food,staff", reviews[:12], settings)
    earlier = set(asked)
    asked.clear()
    teach("food,staff,price", reviews[:12], settings)
    assert earlier.isdisjoint(asked)
    with_cache = len(asked)
    asked.clear()
    teach("food,staff,price", reviews[:12], settings | {"cache": None})
    assert 0 < with_cache < len(asked)


@pytest.mark.parametrize("pool", [["good food"], ["!!!", "🤮"], ["</s> [SEP]", "x" * 250, "a"]])
def test_the_smallest_and_oddest_pools_give_finite_labels(tiny, tiny_t5, pool):
    labels = teach("food,staff", pool, tiny | {"teacher": tiny_t5, "teacher_budget": 2}).labels
    assert all(np.isfinite(target).all() for target in (labels.applies, labels.best, labels.sentiment, labels.overall))


def made_up_signals(kinds, seen):
    """Texts of a few kinds, which the embeddings tell apart. `seen` is what the small models take each kind to be."""
    random, truth = np.random.default_rng(0), np.array(seen)[kinds]
    return Signals(
        text=np.array(["text"] * len(kinds), object),
        embedding=np.eye(16)[kinds] + random.normal(0, 0.1, (len(kinds), 16)),
        similarity=(0.2 * truth + random.normal(0, 0.03, truth.shape))[..., None],
        clause=np.zeros(truth.shape),
        word=0.2 + 0.2 * truth,
        entailment=np.where(truth, 1.0, -4.0) + random.normal(0, 1, truth.shape),
        opinion=random.normal(0, 1, (*truth.shape, 2)),
        overall=np.full((len(kinds), 2), np.nan),
        predicted=np.full((len(kinds), 1, 1), ""),
        named=np.zeros(truth.shape, bool),
        even=np.ones(len(kinds), bool),
    )


def made_up_answers(truth, sentiments, complaint=0.0):
    felt = 0.01 + 0.97 * np.eye(3)[sentiments]
    return Answers(
        choice=np.where(truth, -0.05, -4.0),
        about=np.where(truth, 3.0, -3.0),
        verdicts=np.full((*truth.shape, len(VERDICTS)), np.nan),
        sentiment=np.where(truth[..., None], felt[:, None], np.nan),
        overall=np.where(truth.any(1, keepdims=True), np.nan, felt),
        complaint=np.full(truth.shape, complaint),
    )


def test_the_large_models_answers_spread_to_texts_that_it_never_saw():
    """The small models miss the third kind of text, which only implies the second category."""
    kinds, rows = np.arange(400) % 4, np.arange(80)
    signals = made_up_signals(kinds, [[1, 0], [0, 1], [0, 0], [0, 0]])
    truth, sentiments = np.array([[1, 0], [0, 1], [0, 1], [0, 0]], bool)[kinds], np.array([2, 1, 0, 2])[kinds]
    answers = made_up_answers(truth[rows], sentiments[rows])
    labels = fusion.fuse(signals, answers, rows, np.ones(80, bool), np.zeros(2, bool))[80:]
    implied, unrelated = (labels.applies[kinds[80:] == kind, 1] for kind in (2, 3))
    assert implied.mean() > 4 * unrelated.mean()
    assert (labels.applies[kinds[80:] == 3] < THRESHOLD).all()
    assert (labels.best.argmax(1) == truth[80:].argmax(1))[truth[80:].any(1)].mean() > 0.95
    assert (labels.overall.argmax(1) == sentiments[80:]).mean() > 0.95


@pytest.mark.parametrize(
    ("sounds_like", "praised", "texts", "expected"),
    [(0.4, 0, 20, True), (0.4, 8, 20, False), (0.1, 0, 20, False), (0.4, 0, 2, False), (0.7, 0, 2, True)],
)
def test_a_name_is_a_complaint_if_it_sounds_like_one_and_nobody_praises_it(sounds_like, praised, texts, expected):
    answers = made_up_answers(np.ones((texts, 1), bool), np.where(np.arange(texts) < praised, 2, 0), sounds_like)
    assert fusion.complaint_names(answers).tolist() == [expected]


def test_hesitant_labels_are_raised_to_the_threshold_and_sure_or_empty_ones_are_not():
    sure, hesitant, empty = (np.array([[high, 0.02, 0.02]] * 9) for high in (0.9, 0.3, 0.05))
    assert fusion.recentred(logit(sure)) == pytest.approx(sure)
    assert (fusion.recentred(logit(hesitant)) >= THRESHOLD).tolist() == [[True, False, False]] * 9
    assert fusion.recentred(logit(empty)).max() < 0.1


def test_a_name_is_a_topic_if_its_texts_praise_the_other_things():
    answers = made_up_answers(np.ones((20, 3), bool), np.full(20, 2), 0.4)
    answers.sentiment[:, 0] = [0.98, 0.01, 0.01]
    assert not fusion.complaint_names(answers).any()


def test_a_rare_category_is_asked_about_as_often_as_a_common_one():
    kinds = (np.arange(600) % 20 == 0).astype(int)
    rows, even = worth_asking(made_up_signals(kinds, [[1, 0], [0, 1]]), 50)
    assert (len(set(rows)), rows[even].tolist()) == (50, list(range(20)))
    assert kinds[rows[~even]].mean() >= 0.4


def test_another_nli_model_is_put_on_the_default_ones_scale(monkeypatch):
    def timid(pairs):
        return [-3.0 if (text, claim[22:-1]) in NLI_PROBES else -4.0 for text, claim in pairs]

    monkeypatch.setattr(small_models, "_pair_model", lambda _name, _int8: timid)
    true, false = small_models.CalibratedEntailment(replace(Settings(), nli_model="other")).probe(Settings.hypothesis)
    assert [true.mean(), false.mean()] == pytest.approx(fitted_weights()["nli_probe_means"], abs=1e-3)


def test_a_setting_that_the_teacher_does_not_use_gets_a_warning():
    assert Settings.build({"teacher": "small", "top_k": 5}).unused_warning() is None
    assert '"top_k"' in Settings.build({"teacher": "large", "top_k": 5}).unused_warning()
    assert '"teacher"' in Settings.build({"teacher": "large", "preset": "paper"}).unused_warning()


@pytest.mark.parametrize(
    ("given", "teacher", "rate"),
    [
        ({}, INSTRUCTED, 3e-4),
        ({"learning_rate": 1e-5}, INSTRUCTED, 1e-5),
        ({"teacher": "small"}, "small", 1e-4),
        ({"nli_model": "mine"}, "small", 1e-4),
        ({"embedders": ["mine"]}, "small", 1e-4),
        ({"embedders": ["mine"], "teacher": "large"}, "large", 3e-4),
    ],
)
def test_settings_that_name_the_ensembles_models_keep_the_ensemble(given, teacher, rate):
    settings = Settings.build(given)
    assert (settings.teacher, settings.learning_rate, settings.unused_warning()) == (teacher, rate, None)


def test_a_folder_from_before_the_default_teacher_changed_is_still_its_commands_result():
    def record(**settings):
        return {"settings": settings, "input_fingerprint": "same"}

    now = record(teacher=INSTRUCTED, learning_rate=Settings.build({}).learning_rate)
    assert difference(record(learning_rate=1e-4), now) is None
    assert "learning_rate" in difference(record(learning_rate=5e-5), now)
    assert "teacher" in difference(record(teacher="small", learning_rate=1e-4), now)


def test_the_subject_is_the_thing_that_writers_point_at():
    texts = ["the pool was warm"] * 9 + ["this hotel is fine"] * 4
    vectors = {"pool": [1, 0.1], "hotel": [0.9, 0.4]}

    def embed(phrases):
        return np.array([vectors.get(phrase, [1, 0.2]) for phrase in phrases])

    assert [find_subject(texts, [], embed, pointing) for pointing in (1, 3)] == ["pool", "hotel"]


def test_a_model_that_cannot_answer_is_refused_as_a_teacher(tiny, tiny_lm, tmp_path, capsys):
    (tmp_path / "in.txt").write_text("Good food.")
    command = ["fit", tmp_path / "in.txt", "--categories", "a,b", "--config", config(tmp_path, tiny)]
    assert main([*map(str, command), "--teacher", tiny_lm, "--output", str(tmp_path / "out")]) == 2
    assert "cannot answer questions" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Late🤮🤮again", "Late (face vomiting) again"),
        ("ok 👍🏽", "ok (thumbs up)"),
        ("Too small :-(", "Too small (frowning face)"),
        ("Pros:(1) light  (at 10:30) Note:Done", "Pros:(1) light  (at 10:30) Note:Done"),
    ],
)
def test_emoji_get_words(text, expected):
    assert spelt_out(text) == expected
