import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pcct_ray.aspects.pcct import clustering, vocabulary
from pcct_ray.aspects.pcct.objectives import ClusterTargets
from pcct_ray.aspects.settings import Settings
from pcct_ray.corpus.labels.categories import parse_categories
from pcct_ray.models.settings import Schedule
from pcct_ray.models.training_loop import global_batches

PAPER = Settings.build({"preset": "paper"})


def test_vocabulary_is_the_most_often_predicted_words():
    counts = vocabulary.count_words([["pizza", "menu"], ["pizza", "soup"], ["soup", "pizza"], ["bread"]])
    assert vocabulary.top_words(counts, 3) == ["pizza", "soup", "bread"]


def test_a_vocabulary_keeps_the_tenth_of_its_words_that_most_lead_the_other_categories():
    food = Counter({"same": 100, "other": 95, "pizza": 70, "menu": 80, "soup": 30, "tip": 20})
    staff = Counter({"same": 10, "waiter": 6, "menu": 7, "tip": 5, "pizza": 1})  # Fewer segments name it.
    settings = replace(PAPER, vocabulary_size=20)
    assert vocabulary.vocabularies([food, staff], settings) == [["pizza", "soup"], ["waiter", "tip"]]
    printed = replace(PAPER, vocabulary_size=2, as_printed=("overlap",))
    assert vocabulary.vocabularies([food, staff], printed) == [["same", "other"], ["same", "menu"]]


def test_a_vocabulary_is_never_empty():
    counts = [Counter({"the": 2}), Counter({"the": 2, "soup": 1})]
    assert vocabulary.vocabularies(counts, replace(PAPER, vocabulary_size=1)) == [["the"], ["the"]]


word_lists = st.lists(st.lists(st.sampled_from("abcdefgh"), unique=True, min_size=1), min_size=1, max_size=5)


@given(word_lists, word_lists)
def test_overlap_is_a_share_of_the_vocabulary_or_for_the_small_teacher_of_the_shorter_list(predictions, vocabularies):
    expected = [[len({*p} & {*v}) / len(v) for v in vocabularies] for p in predictions]
    np.testing.assert_allclose(vocabulary.overlaps(predictions, vocabularies, PAPER), expected)
    expected = [[len({*p} & {*v}) / min(len(p), len(v)) for v in vocabularies] for p in predictions]
    np.testing.assert_allclose(vocabulary.overlaps(predictions, vocabularies, Settings()), expected)


def small_teachers_choices(overlaps, **settings):
    labels = vocabulary.pseudo_labels(np.array(overlaps), Settings(**settings))
    assert labels.sum(1).max() == 1
    return np.where(labels.any(1), labels.argmax(1), -1).tolist()


def test_the_small_teachers_pseudo_label_needs_the_match_and_the_margin():
    overlaps = [[0.8, 0.2], [0.6, 0.1], [0.7, 0.8], [0.75, 0.8], [0.9, 0.9], [0.0, 0.95]]
    assert small_teachers_choices(overlaps) == [0, -1, 1, -1, -1, 1]
    assert small_teachers_choices(overlaps, match=50, margin=0) == [0, 0, 1, 1, -1, 1]


def test_a_vocabulary_that_fits_everything_has_no_head_start():
    assert small_teachers_choices([[0.9, 0.4], [0.8, 0.7]]) == [0, 1]


def test_each_category_of_the_pseudo_labels_weighs_the_same():
    weights = clustering.balancing_weights(torch.tensor([0, 0, 0, 2, -1])[:, None] == torch.arange(3))
    assert weights.sum(1).tolist() == pytest.approx([2 / 3] * 3 + [2, 0])
    assert clustering.balancing_weights(torch.zeros(2, 2, dtype=torch.bool)).sum() == 0


def test_a_segment_gets_every_category_that_passes_the_match_and_every_one_that_it_names():
    overlaps = np.array([[0.75, 0.6, 1], [0, 0, 0.7]])
    texts = ["Seafood", "Food and staff"]
    categories = parse_categories("food,staff,view")
    labels = vocabulary.instance_constraint(overlaps, texts, categories, PAPER)
    assert labels.tolist() == [[True, False, True], [True, True, True]]
    printed = vocabulary.instance_constraint(overlaps, texts, categories, replace(PAPER, as_printed=("matching",)))
    assert printed.tolist() == [[True, False, True], [False, False, True]]


def test_attention_is_scaled_by_the_root_of_the_width():
    keywords, name = torch.eye(4)[:2], torch.tensor([2 * math.log(3), 0, 0, 0])
    torch.testing.assert_close(clustering.attention_centroid(keywords, name), torch.tensor([0.75, 0.25, 0, 0]))


def test_centring_takes_away_only_the_part_along_the_mean():
    found = clustering.centred(torch.tensor([[3.0, 1, 0], [-1, 2, 5]]), torch.tensor([2.0, 0, 0]))
    assert found.tolist() == [[0, 1, 0], [0, 2, 5]]


def test_assignment_is_a_softmax_of_dot_products():
    log_p = clustering.log_assignment(torch.tensor([[math.log(4), 0.0]]), torch.eye(2))
    torch.testing.assert_close(log_p.exp(), torch.tensor([[0.8, 0.2]]))


def test_target_by_hand():
    q = clustering.target_assignment(torch.tensor([[0.8, 0.2], [0.7, 0.3]]))
    first = torch.tensor([0.64 / 1.5, 0.04 / 0.5])
    torch.testing.assert_close(q[0], first / first.sum())


@given(st.integers(0, 1000), st.sampled_from([0.1, 1.0, 300.0]))
def test_cluster_loss_is_the_kl_divergence_however_sharp_the_assignment(seed, scale):
    log_p = (scale * torch.randn(6, 4, generator=torch.Generator().manual_seed(seed))).log_softmax(1)
    q = clustering.target_assignment(log_p.exp())
    torch.testing.assert_close(q.sum(1), torch.ones(6))
    torch.testing.assert_close(clustering.cluster_loss(log_p, q), torch.nn.functional.kl_div(log_p, q, reduction="sum"))


def test_instance_loss_leaves_out_unlabelled_segments():
    log_p = torch.tensor([[0.5, 0.5], [0.9, 0.1], [0.75, 0.25]]).log()
    assert clustering.instance_loss(log_p, torch.tensor([[1, 0], [0, 0], [0, 1]])).item() == pytest.approx(math.log(8))


def test_alpha_moves_the_loss_from_clustering_to_instances():
    losses = [clustering.overall_loss(torch.tensor(4.0), torch.tensor(8.0), clustering.alpha(s, 3)) for s in range(3)]
    assert losses == [4, 6, 8]


def test_training_stops_when_no_hard_label_changes():
    p = torch.tensor([[0.9, 0.1], [0.2, 0.8], [0.7, 0.3]])
    targets, upcoming = ClusterTargets(3, 2, torch.device("cpu")), torch.tensor([1])
    assert not targets.refresh(lambda rows: p[rows], upcoming)
    assert not targets.refresh(lambda rows: p.flip(1)[rows], upcoming)
    assert targets.refresh(lambda rows: p.flip(1)[rows].sqrt(), upcoming)


@given(st.integers(1, 40), st.integers(1, 9), st.integers(1, 9))
def test_batches_are_full_and_use_rows_evenly(size, steps, batch_size):
    batches = global_batches(
        size, Schedule(steps=steps, batch_size=batch_size, learning_rate=1, refresh_every=1, seed=0)
    )
    uses = batches.flatten().bincount(minlength=size)
    assert batches.shape == (steps, batch_size)
    assert uses.max() - uses.min() <= 1


def test_the_target_evens_the_clusters_sizes():
    p = torch.tensor([[0.9, 0.1]] * 9 + [[0.6, 0.4]])
    assert clustering.target_assignment(p)[-1].argmax() == 1
