"""The local teachers with tiny models, and the sampler and the head with made-up answers."""

from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from in_process import teach_here

from pcct_ray.aspects.english.phrases import NLI_PROBES
from pcct_ray.aspects.english.verdicts import find_subject_nouns, with_plain_verdicts
from pcct_ray.aspects.settings import THRESHOLD, Settings
from pcct_ray.aspects.soft_labels import SoftLabels, save_answers
from pcct_ray.aspects.student.diagnostics import keywords
from pcct_ray.aspects.teachers import head, local
from pcct_ray.aspects.teachers.interface import EmbeddedTexts, unit
from pcct_ray.aspects.teachers.local import NliScores, choice_bias, combine_scores, prior_logits
from pcct_ray.aspects.teachers.pool import Pool, find_subject
from pcct_ray.aspects.teachers.teaching import complaint_names, teach
from pcct_ray.corpus.labels.categories import parse_categories
from pcct_ray.corpus.labels.labelled import Labelled
from pcct_ray.corpus.text.cleaning import clauses, spell_out_emoji
from pcct_ray.models.encoders import Entailment
from pcct_ray.models.instruction import InstructionModel
from pcct_ray.models.settings import LARGE_NLI
from pcct_ray.pipelines.categories.request import FitRequest
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location


@pytest.fixture
def asked(monkeypatch):
    """Every question that reaches the large model, but for those that calibrate it."""
    questions, answer = [], InstructionModel.__call__

    def noting(model, batch):
        questions.extend(question for question in batch if "Is this good?" not in question.prompt)
        return answer(model, batch)

    monkeypatch.setattr(InstructionModel, "__call__", noting)
    return questions


@pytest.fixture
def hypotheses(monkeypatch):
    """Every hypothesis that reaches the NLI model."""
    seen, answer = [], Entailment.__call__
    monkeypatch.setattr(
        Entailment, "__call__", lambda model, first, second: seen.extend(second) or answer(model, first, second)
    )
    return seen


def taught(names, pool, settings, examples=(), progress=None):
    return teach_here(FitRequest(parse_categories(names), Settings.build(settings), examples), pool, progress)


def test_two_hundred_names_get_shortlists_and_the_budget_holds(tiny, tiny_t5, reviews, asked, hypotheses):
    names, progress = [f"topic {number}" for number in range(200)], Progress()
    teaching = taught(
        names, [text[:90] for text in reviews[:24]], tiny | {"teacher": tiny_t5, "teacher_budget": 6}, (), progress
    )
    assert (len(teaching.answers), len(teaching.extended)) == (6, 18)
    assert [len(question.options) for question in asked] == [10] * 6
    assert 0 < sum(hypothesis.startswith("This example is about topic") for hypothesis in hypotheses) <= 6 * 3
    assert teaching.answers.best.sum(1) == pytest.approx(1)
    [warning] = progress.warnings
    assert "cannot tell what plain test sentences are about" in warning


def test_a_description_reaches_both_models_and_a_cache_pays_once(tiny, tiny_chat, reviews, asked, hypotheses, tmp_path):
    settings = tiny | {"teacher": tiny_chat, "teacher_budget": 4, "cache": str(tmp_path)}
    examples = [Labelled("So slow.", ["wait"], [])]
    first = taught(["wait: queues and delays", "food"], reviews[:20], settings, examples)
    assert all("- wait (queues and delays)" in question.prompt for question in asked) and asked
    assert any("queues and delays" in hypothesis for hypothesis in hypotheses)
    asked.clear()
    hypotheses.clear()
    second = taught(["food", "wait: queues and delays"], reviews[:20], settings, examples)
    assert not asked and not hypotheses
    assert (first.extended.applies == second.extended.applies).all()


def test_with_one_more_category_a_cache_keeps_what_still_holds(tiny, tiny_t5, reviews, hypotheses, tmp_path):
    settings = tiny | {"teacher": tiny_t5, "teacher_budget": 40, "cache": str(tmp_path), "subject": "cafe"}
    taught("food,staff", reviews[:12], settings)
    asked_of_food = hypotheses.count("This example is about food.")
    hypotheses.clear()
    taught("food,staff,price", reviews[:12], settings)
    assert "This example is about price." in hypotheses
    assert hypotheses.count("This example is about food.") <= 12 - asked_of_food < 6


@pytest.mark.parametrize("is_small", [True, False])
@pytest.mark.parametrize("pool", [["good food"], ["!!!", "🤮"], ["</s> [SEP] [MASK]", "x" * 250, "a"]])
def test_the_smallest_and_oddest_pools_give_finite_labels(tiny, tiny_t5, pool, is_small):
    teaching = taught("food,staff", pool, tiny | {"teacher": "small" if is_small else tiny_t5, "teacher_budget": 2})
    labels = teaching.answers + teaching.extended
    assert sorted(labels.texts) == sorted(pool)
    assert all(np.isfinite(target).all() for target in (labels.applies, labels.best, labels.sentiment, labels.overall))


def test_the_models_scores_add_up_to_categories_and_sentiments():
    """The texts are praise of both categories, a story that only complains, a plain fact, and a bare verdict."""
    nothing = [np.nan] * 3
    similarity = np.array([[0.3, 0.3], [0, 0.3], [0.3, 0], [0, 0]])
    choice = np.log([[0.9, 0.1], [0.01, 0.99], [0.99, 0.01], [0.99, 0.01]])
    scores = NliScores(
        about=np.array([[4, -1], [-7, 4], [5, -7], [-5, -7]]),
        opinion=np.array([[[-8, -8, 4]] * 2, [nothing, [-6, 3, -8]], [[-7, -6, -7], nothing], [nothing] * 2]),
        overall=np.array([nothing] * 3 + [[4, 4, -8]]),
    )
    labels = combine_scores(np.array([*"abcd"]), prior_logits(similarity, choice), scores)
    applies = labels.applies >= THRESHOLD
    assert applies.tolist() == [[True, True], [False, True], [True, False], [False, False]]
    assert labels.sentiment[applies].argmax(1).tolist() == [2, 2, 0, 1]
    assert labels.overall.argmax(1).tolist() == [2, 0, 1, 0]
    assert not labels.sentiment[3].any()


def test_a_complaint_about_one_category_leaves_another_that_is_only_named_neutral():
    opinion = np.array([[[-6, 4, -8], [-6, 2, -8]], [[3, 4, -8], [2, 2, -8]]])
    scores = NliScores(about=np.full((2, 2), 4), opinion=opinion, overall=np.full((2, 3), np.nan))
    assert combine_scores(np.array([*"ab"]), np.zeros((2, 2)), scores).sentiment.argmax(-1).tolist() == [[0, 1], [0, 0]]


def test_a_name_that_is_chosen_for_nearly_everything_loses_a_close_call():
    choice = np.log([[0.6, 0.4]] + [[0.99, 0.01]] * 19)
    assert (choice - choice_bias(choice)).argmax(1).tolist() == [1] + [0] * 19


class KnowingTeacher:
    def __init__(self, truth):
        self.truth, self.rounds = truth, []

    def ask(self, texts):
        self.rounds.append(texts.text.astype(int))
        return SoftLabels.certain(list(texts.text), [self.truth[row] for row in self.rounds[-1]], 3)


def teach_kinds(kinds, near, labels, questions, sounds_bad=(False,) * 3, meanings=([0], [1], [2], [3])):
    """Teach on texts of a few kinds, which the embeddings tell apart.

    By kind, `near` is its likeness to the names, `labels` its answer, and `meanings` the axes of its embedding.
    """
    random = np.random.default_rng(0)
    embedding = np.eye(16)[np.array(meanings)[kinds]].sum(1) + random.normal(0, 0.1, (len(kinds), 16))
    similarity = 0.3 * np.array(near)[kinds] + random.normal(0, 0.03, (len(kinds), 3))
    texts = EmbeddedTexts(np.arange(len(kinds)).astype(str).astype(object), embedding, similarity)
    teacher, pool = KnowingTeacher([labels[kind] for kind in kinds]), Pool(texts, texts[:0], "", np.array(sounds_bad))
    return teach(teacher, pool, SoftLabels.certain([], [], 3), questions, 0, Progress()), teacher.rounds


def test_the_head_learns_what_a_name_does_not_show_and_what_only_shares_its_words():
    """The second kind only implies the second category. The third is near to its name, and is answered no."""
    kinds = np.arange(400) % 4
    teaching, rounds = teach_kinds(kinds, [[1, 0, 0], [0, 0, 0], [0, 1, 0], [0, 0, 0]], [{0: 2}, {1: 0}, {}, {}], 80)
    assert list(map(len, rounds)) == [52, 28]
    assert len(set(np.concatenate(rounds))) == 80
    expected = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 0], [0, 0, 0]], bool)[kinds[teaching.extended.texts.astype(int)]]
    assert ((teaching.extended.applies >= THRESHOLD) == expected).all()


def test_the_head_extends_the_sentiments_that_are_given_and_invents_none():
    kinds = np.arange(60) % 2
    texts = EmbeddedTexts(np.array([""] * 60), np.eye(2)[kinds], np.zeros((60, 2)))
    given = SoftLabels.certain([""] * 40, [{0: 0}, {0: 2}] * 5 + [{0: None}] * 30, 2)
    assert head.predict(texts, np.arange(40), given).overall.argmax(1).tolist() == (2 * kinds).tolist()
    assert not head.predict(texts, np.arange(10, 40), given[10:]).overall.any()


@pytest.mark.parametrize(
    ("applies", "expected"), [([1, 0, 0, 0], THRESHOLD), ([0.5, 0.5, 0, 0], 1 / 3), ([0.01, 0.01, 0, 0], 0.2)]
)
def test_the_cut_is_half_of_the_f1_that_the_head_expects(applies, expected):
    assert head.best_threshold(np.array([applies])) == pytest.approx(expected)


def test_a_rare_category_is_asked_about_far_beyond_its_share():
    kinds = (np.arange(1000) % 50 == 49).astype(int)
    teaching, _ = teach_kinds(kinds, [[1, 0, 0], [0, 1, 0]], [{0: 2}, {1: 0}], 100)
    assert teaching.answers.applies[:, 1].sum() >= 5


@pytest.mark.parametrize(("sounds_bad", "praised", "expected"), [(True, 1, True), (True, 8, False), (False, 0, False)])
def test_a_name_is_a_complaint_if_it_sounds_like_one_and_hardly_anyone_praises_it(sounds_bad, praised, expected):
    answers = SoftLabels.certain([""] * 20, [{0: 2}] * praised + [{0: 0}] * (20 - praised), 1)
    assert complaint_names(answers, np.array([sounds_bad])).tolist() == [expected]


def test_praise_never_has_a_category_that_is_a_complaint():
    """The last kind is rare praise of the first name's topic. Only the second topic shows what praise looks like."""
    kinds = np.where(np.arange(400) % 50 == 0, 3, np.arange(400) % 3)
    near = [[1, 0, 0], [0, 1, 0], [0, 1, 0], [1, 0, 0]]
    answers, meanings = [{0: 0}, {1: 0}, {1: 2}, {0: 2}], [[0, 2], [1, 2], [1, 3], [0, 3]]
    teaching, _ = teach_kinds(kinds, near, answers, 200, (True, False, False), meanings)
    labels = teaching.answers + teaching.extended
    assert teaching.complaints.tolist() == [True, False, False]
    assert ((labels.applies[:, 0] >= THRESHOLD) == (kinds[labels.texts.astype(int)] == 0)).all()


def test_answers_are_stored_by_teacher_and_name(tmp_path):
    model, person = SoftLabels.certain(["cold soup"], [{0: 0}], 2), SoftLabels.certain(["so slow"], [{1: None}], 2)
    save_answers(Location.parse(tmp_path), ["food", "wait"], {"big": model, "idle": model[:0], "examples": person})
    first, second = pq.read_table(tmp_path).to_pylist()
    negative = {"negative": 1, "neutral": 0, "positive": 0}
    assert list(first.values()) == [
        "big",
        "cold soup",
        {"food": 1, "wait": 0},
        {"food": negative, "wait": None},
        negative,
    ]
    assert list(second.values()) == ["examples", "so slow", {"food": 0, "wait": 1}, {"food": None, "wait": None}, None]


@pytest.mark.parametrize(("name", "expected"), [(LARGE_NLI, 2), ("other", 0)])
def test_another_nli_model_is_trusted_less_than_the_default(monkeypatch, name, expected):
    def knowing(pairs):
        return [2.0 if (text, claim[22:-1]) in NLI_PROBES else -4.0 for text, claim in pairs]

    monkeypatch.setattr(local, "load_pair_model", lambda _name: knowing)
    entailment = local.CalibratedEntailment(replace(Settings(), nli_model=name))
    text, topic = NLI_PROBES[0]
    assert entailment.works
    assert entailment([text], [f"This example is about {topic}."]).tolist() == [expected]


def test_the_subject_is_the_frequent_noun_nearest_the_texts_and_not_a_category():
    def embed(texts):
        return unit(
            np.array(
                [[("kettle" in t) + 0.0, ("lid" in t) + 0.0, ("week" in t) / 9, ("handle" in t) + 0.0] for t in texts]
            )
        )

    texts = [
        "the kettle and the handle",
        "this kettle lasted the week",
        "my kettle and the handle",
        "the week",
        "the handle",
    ]
    assert find_subject(texts, parse_categories("handles,price"), embed) == "kettle"
    assert find_subject(["no nouns here"], parse_categories("a,b"), embed) == ""


@pytest.mark.parametrize(
    ("names", "texts", "expected"),
    [
        ("staff,app bugs", ["I use this service", "your service is dear", "I like this app"] * 3, ["app", "service"]),
        (
            "staff,food",
            ["the service was slow"] * 20 + ["this is it, this hotel"] * 3 + ["this service"] * 2,
            ["hotel"],
        ),
        ("customer service,apps or website", ["this app, this service, this website"] * 3, []),
        (["helpdesk: the service after a sale", "price"], ["this service"] * 3, []),
    ],
)
def test_a_noun_means_the_whole_where_writers_point_at_it_and_no_category_has_it(names, texts, expected):
    assert find_subject_nouns(texts, parse_categories(names)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Good Service, worst app ever", "Good experience, worst experience ever"),
        ("The service was really bad", "The experience was really bad"),
        ("Nice app and service", "Nice experience"),
        ("Poor customer service", "Poor customer service"),
        ("The map in this app is great", "The map in this app is great"),
        ("The app is slow", "The app is slow"),
        ("Great apples", "Great apples"),
    ],
)
def test_only_a_bare_verdict_on_the_whole_loses_its_noun(text, expected):
    assert with_plain_verdicts(text, ["app", "service"]) == expected


def test_the_teachers_models_read_a_plain_verdict_and_the_student_the_writers_words(tiny, tiny_t5, asked):
    pool = ["Good service", "I use this service", "Thanks for your service"]
    teaching = taught("support,price", pool, tiny | {"teacher": tiny_t5, "teacher_budget": 3})
    assert sorted(teaching.answers.texts) == pool
    assert sum("Good experience" in question.prompt for question in asked) == 1


def test_clauses():
    assert clauses("Sadly, cold soup but kind staff, too") == ["Sadly, cold soup", "but kind staff, too"]


def test_the_subject_is_the_thing_that_writers_point_at():
    texts = ["the pool was warm"] * 9 + ["this hotel is fine"] * 4
    vectors = {"pool": [1, 0.1], "hotel": [0.9, 0.4]}

    def embed(phrases):
        return np.array([vectors.get(phrase, [1, 0.2]) for phrase in phrases])

    assert find_subject(texts, [], embed) == "hotel"
    assert find_subject([text.replace("this", "the") for text in texts], [], embed) == "pool"


def test_an_empty_category_is_warned_of_once():
    progress = Progress()
    for _ in range(2):
        progress.warn_of_rare_categories({"a": 50, "b": 50, "c": 0}, 150)
    assert [warning[:31] for warning in progress.warnings] == ['Almost no segment is about "c".']


def test_keywords_set_a_category_apart_and_are_not_grammar():
    texts = ["the soup was cold"] * 9 + ["rude waiter"] * 9
    assert keywords(SoftLabels.certain(texts, [{0: None}] * 9 + [{1: None}] * 9, 2)) == [
        ["cold", "soup"],
        ["rude", "waiter"],
    ]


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
    assert spell_out_emoji(text) == expected
