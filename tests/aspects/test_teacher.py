import numpy as np
import pyarrow as pa
import pytest

from pcct_ray.aspects.settings import THRESHOLD, Settings
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.student.keywords import keywords
from pcct_ray.aspects.teachers import naming
from pcct_ray.aspects.teachers.label_model import (
    class_prior,
    entailment_score,
    false_alarms,
    fuse,
    neighbour_weights,
    sentiment,
)
from pcct_ray.aspects.teachers.prompt_search import TrialScorer, reliability
from pcct_ray.aspects.teachers.signal_reader import SignalReader
from pcct_ray.aspects.teachers.signals import Signals
from pcct_ray.corpus.categories import parse_categories
from pcct_ray.corpus.text import clauses
from pcct_ray.runs.progress import Progress


def consult(names, texts, tiny, share=1.0, given=None):
    """The signals, and the number of pairs that the NLI model was asked about."""
    settings = Settings.build(tiny)
    teacher, asked = SignalReader(parse_categories(names), texts, share, [settings.template], settings), []
    answer = teacher.entailment.model.model
    teacher.entailment.model.model = lambda pairs: asked.append(len(pairs)) or answer(pairs)
    given = pa.array(given or [None] * len(texts), pa.list_(pa.int32()))
    return Signals.from_table(teacher(pa.table({"text": texts, "given": given}))), sum(asked)


def test_two_hundred_names_cost_no_more_than_three_questions_a_text(tiny, reviews):
    signals, asked = consult([f"topic {number}" for number in range(200)], reviews[:20], tiny)
    assert (~np.isnan(signals.entailment)).sum(1).tolist() == [3] * 20
    assert asked <= 20 * 3 * 3  # Whether each applies, and whether it is good or bad.
    assert fuse(signals, np.zeros((20, 200), bool), Settings()).best.sum(1) == pytest.approx(1)


def test_the_budget_never_drops_an_example(tiny, reviews):
    signals, _ = consult("food,wait_time: queues and delays", reviews[:41], tiny, 0.25, [None] * 40 + [[1]])
    assert len(signals) == 11
    assert signals.text[-1] == reviews[40]
    assert not np.isnan(signals.opinion[-1, 1]).any()


@pytest.mark.parametrize("texts", [["good food"], ["!!!", "123"], ["[MASK] [SEP]", "x" * 250]])
def test_the_smallest_and_oddest_samples_give_finite_labels(tiny, texts):
    signals, _ = consult("food,staff", texts, tiny)
    soft_labels = fuse(signals, np.zeros((len(texts), 2), bool), Settings())
    assert all(np.isfinite(target).all() for target in (soft_labels.applies, soft_labels.best, soft_labels.sentiment))


def test_a_category_that_is_not_discussed_stays_empty():
    """Texts are about the first category, the second, or nothing. None is about the third."""
    random, about = np.random.default_rng(0), np.arange(150) % 3
    truth = (about[:, None] == np.arange(3)) & [True, True, False]
    signals = Signals(
        text=np.array(["text"] * 150, object),
        embedding=np.eye(8)[about] + random.normal(0, 0.1, (150, 8)),
        similarity=(0.3 * truth + random.normal(0, 0.04, truth.shape))[..., None],
        clause=np.zeros(truth.shape),
        word=0.2 + 0.3 * truth,
        entailment=np.where(truth, 2.0, -5.0) + random.normal(0, 1, truth.shape),
        opinion=np.full((*truth.shape, 2), np.nan),
        overall=np.full((150, 2), np.nan),
        predicted=random.choice(list("abcdefgh"), (150, 1, 3)),
        named=np.zeros(truth.shape, bool),
        even=np.ones(150, bool),
    )
    applies = fuse(signals, np.zeros(truth.shape, bool), Settings()).applies >= THRESHOLD
    assert (applies == truth).all()
    progress = Progress()
    for _ in range(2):
        progress.warn_if_empty(dict(zip("abc", applies.sum(0), strict=True)), 150)
    assert [warning[:31] for warning in progress.warnings] == ['Almost no segment is about "c".']


def test_an_unasked_category_never_outscores_an_asked_one():
    score = entailment_score(np.array([[3.0, 2.0, np.nan], [-9.0, np.nan, -8.0]]))
    assert score[0, 2] < score[0, 1]
    assert score[1, 1] == score[1, 0]


def test_sentiment_follows_the_better_entailed_verdict():
    found = sentiment(np.array([[4.0, -6.0], [-7.0, -6.0], [-6.0, 4.0], [np.nan, np.nan]]))
    assert found[:3].argmax(1).tolist() == [0, 1, 2]
    assert found[3].tolist() == [0, 0, 0]


def test_a_text_is_not_its_own_neighbour():
    weights = neighbour_weights(naming.unit(np.random.default_rng(0).normal(size=(300, 4))))
    assert not weights.diagonal().any()
    assert weights.sum(1) == pytest.approx(1)


def test_the_subject_is_the_frequent_noun_nearest_the_texts_and_not_a_category():
    def embed(texts):
        return naming.unit(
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
    assert naming.find_subject(texts, parse_categories("handles,price"), embed) == "kettle"
    assert naming.find_subject(["no nouns here"], parse_categories("a,b"), embed) == ""


def test_clauses():
    assert clauses("Sadly, cold soup but kind staff, too") == ["Sadly, cold soup", "but kind staff, too"]


def test_reliability_by_hand():
    truth = np.array([[1, 0], [1, 0], [0, 1], [0, 0]], bool)
    labels = np.array([[1, 0], [0, 0], [0, 1], [1, 0]], bool)
    assert reliability(labels, truth) == pytest.approx(100 * (1.25 / 1.5 + 1) / 2)
    assert reliability(np.zeros_like(truth), truth) == 0


@pytest.mark.parametrize(
    ("given", "score"),
    [
        ({"teacher": "small"}, 0),
        ({"teacher": "small", "as_printed": True}, 0),
        ({"preset": "paper"}, 100),
        ({"preset": "paper", "as_printed": ["matching"]}, 100 * 1.25 / 2.25),
    ],
)
def test_a_trial_is_scored_by_the_pseudo_labels_that_its_fit_would_get(given, score):
    """The two vocabularies share 19 of their 20 words, so neither leads by the margin."""
    truth = np.arange(200)[:, None] // 100 == np.arange(2)
    shared = list("abcdefghijklmnopqrs")
    signals = Signals(
        text=np.array(["text"] * 200, object),
        embedding=truth * 1.0,
        similarity=truth[..., None] * 0.3,
        clause=np.zeros(truth.shape),
        word=truth * 0.3,
        entailment=np.where(truth, 2.0, -5.0),
        opinion=np.full((*truth.shape, 2), np.nan),
        overall=np.full((200, 2), np.nan),
        predicted=np.array([[[*shared, "y" if first else "z"]] for first in truth[:, 0]]),
        named=truth,
        even=np.ones(200, bool),
    )
    scorer = TrialScorer(signals, truth[:0], [Settings.template], Settings.build(given))
    trial = {"template": Settings.template, "vocabulary_size": 20, "top_k": 20, "match": 60.0}
    assert scorer(trial) == {"agreement": pytest.approx(score)}


def test_a_category_that_is_entailed_by_everything_is_marked_down():
    entailment, nearest = np.array([[4.0, -7.0], [0.0, 3.0], [2.0, np.nan]]), np.array([0, 1, 0])
    assert false_alarms(entailment, nearest).tolist() == [3.5, -3.5]


def test_the_prior_counts_only_texts_that_the_nli_model_confirms():
    log_best = np.log(np.array([[1, 1e-9]] * 8 + [[1e-9, 1]] * 8))
    assert class_prior(log_best, np.array([[30.0, -30.0]] * 16)) == pytest.approx([0.9, 0.1])


def test_keywords_set_a_category_apart_and_are_not_grammar():
    texts = ["the soup was cold"] * 9 + ["rude waiter"] * 9
    assert keywords(SoftLabels.certain(texts, [{0: None}] * 9 + [{1: None}] * 9, 2)) == [
        ["cold", "soup"],
        ["rude", "waiter"],
    ]
