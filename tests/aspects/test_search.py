"""How `pcct tune aspects` judges a trial."""

import numpy as np
import pytest

from pcct_ray.aspects.pcct.search import TrialScorer, mean_f_beta, seed_rows
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.labels.categories import parse_categories


def test_a_category_that_no_text_names_is_seeded_by_its_likeliest_texts():
    texts, scores = np.array(["good food", "seafood", *"abcde"]), np.arange(14).reshape(7, 2)
    food, staff = seed_rows(texts, parse_categories("food,staff"), scores)
    assert (food.tolist(), staff.tolist()) == ([0], [6, 5, 4, 3, 2])


def test_mean_f_beta_by_hand():
    truth = np.array([[1, 0], [1, 0], [0, 1], [0, 0]], bool)
    labels = np.array([[1, 0], [0, 0], [0, 1], [1, 0]], bool)
    assert mean_f_beta(labels, truth) == pytest.approx(100 * (1.25 / 1.5 + 1) / 2)
    assert mean_f_beta(np.zeros_like(truth), truth) == 0


@pytest.mark.parametrize(
    ("given", "score"),
    [
        ({"teacher": "small"}, 0),
        ({"teacher": "small", "as_printed": True}, 0),
        ({"preset": "paper"}, 100),
        ({"preset": "paper", "as_printed": ["overlap"]}, 100 * 1.25 / 2.25),
    ],
)
def test_a_trial_is_scored_by_the_pseudo_labels_that_its_fit_would_get(given, score):
    """The two vocabularies share 19 of their 20 words, so neither leads by the margin."""
    truth = np.arange(200)[:, None] // 100 == np.arange(2)
    shared = list("abcdefghijklmnopqrs")
    texts = np.where(truth[:, 0], "food", "staff")
    words = np.array([[[*shared, "y" if first else "z"]] for first in truth[:, 0]])
    categories = parse_categories("food,staff")
    scorer = TrialScorer(texts, words, truth * 0.9, truth[:0], categories, [Settings.template], Settings.build(given))
    trial = {"template": Settings.template, "vocabulary_size": 20, "top_k": 20, "match": 60.0}
    assert scorer(trial) == {"agreement": pytest.approx(score)}
