"""Seeded simulations of the statistics: intervals cover, chance raises few flags, and what is planted is found."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.stats import fisher_exact

from pcct_ray.analysis.statistics.accuracy import accuracy, checks_to_halve
from pcct_ray.analysis.statistics.checked import MIN_CHECKS_TO_CORRECT
from pcct_ray.analysis.statistics.drivers import regress_ratings
from pcct_ray.analysis.statistics.rates import ALPHA, Estimate, compare_with_rest, corrected, corrected_by_row, wilson
from pcct_ray.analysis.statistics.tallies import Tally, rate_table


@pytest.fixture
def random():
    return np.random.default_rng(0)


def coverage(estimate, truth):
    return ((estimate.low <= truth) & (truth <= estimate.high)).mean()


def flags(codes, complaints, alpha, is_independent=True):
    tally = Tally.zeros(codes.max() + 1, complaints.shape[1])
    tally.add(codes, complaints, complaints & False, complaints, np.broadcast_to(is_independent, len(codes)))
    total = tally.total()
    return rate_table(tally, total, total, alpha).comparison.flagged


def noisy_labeller(random, rates, records, checked, runs):
    """A labeller that misses 30% of complaints and invents one in 5% of the rest. A column is one run."""
    rates = np.asarray(rates)[:, None]
    joint = np.hstack([(1 - rates) * 0.95, rates * 0.3, (1 - rates) * 0.05, rates * 0.7])[:, None]
    confusion = random.multinomial(checked, joint, (len(rates), runs)).reshape(-1, runs, 2, 2)
    unchecked = random.multinomial(records - checked, joint, (len(rates), runs)).reshape(-1, runs, 2, 2)
    return wilson((confusion + unchecked)[..., 1, :].sum(-1), np.array(records)), confusion


@pytest.mark.parametrize(("records", "rate"), [(30, 0.1), (200, 0.02), (200, 0.5), (5000, 0.1)])
def test_intervals_cover_about_95_percent(random, records, rate):
    assert 0.92 <= coverage(wilson(random.binomial(records, rate, 4000), np.array(records)), rate) <= 0.98


@pytest.mark.parametrize(("rate", "checked"), [(0.02, 300), (0.1, 100), (0.1, 300), (0.4, 300), (0.4, 3000)])
def test_corrected_intervals_cover_where_the_models_own_do_not(random, rate, checked):
    labelled, confusion = noisy_labeller(random, [rate], 20_000, checked, 3000)
    estimate = corrected(labelled, confusion)
    assert coverage(labelled, rate) < 0.05
    assert 0.93 <= coverage(estimate, rate) <= 0.985
    assert estimate.rate.mean() == pytest.approx(rate, abs=0.002)


def test_the_correction_is_the_power_tuned_prediction_powered_estimate_and_beats_gold_alone(random):
    truth = random.random(20_000) < 0.3
    labels = np.where(random.random(20_000) < 0.9, truth, ~truth)
    confusion = np.zeros((1, 1, 2, 2), int)
    np.add.at(confusion[0, 0], (labels[:400].astype(int), truth[:400].astype(int)), 1)
    estimate = corrected(wilson(np.array([[labels.sum()]]), np.array([[20_000]])), confusion)
    weight = np.cov(truth[:400], labels[:400])[0, 1] / labels[:400].var(ddof=1)
    assert estimate.rate.item() == pytest.approx(weight * labels.mean() + (truth[:400] - weight * labels[:400]).mean())
    alone = wilson(truth[:400].sum(), np.array(400))
    assert estimate.high - estimate.low < 0.75 * (alone.high - alone.low)


@pytest.mark.parametrize(("checked", "helps"), [(MIN_CHECKS_TO_CORRECT // 2, False), (MIN_CHECKS_TO_CORRECT, True)])
def test_the_correction_lessens_the_error_only_from_enough_checks(random, checked, helps):
    rates = np.geomspace(0.02, 0.3, 20_000)
    precision, recall = random.uniform(0.5, 0.9, (2, len(rates)))
    found = rates * recall
    invented = found / precision - found
    joint = np.column_stack([1 - rates - invented, rates - found, invented, found])
    labelled = wilson(random.binomial(20_000, found + invented), np.array(20_000))
    estimate = corrected(labelled, random.multinomial(checked, joint).reshape(-1, 2, 2))
    assert (abs(estimate.rate - rates).mean() < abs(labelled.rate - rates).mean()) == helps


def labels_and_truths(random, categories, errs_by_record):
    """Records of varied lengths. A quarter of the labels are hard: either those of a quarter of the records, or any."""
    shape = (50_000, categories)
    truth = random.random(shape) < random.gamma(2, 0.5, (shape[0], 1)) * np.geomspace(0.35, 0.03, categories)
    is_hard = random.random((shape[0], 1) if errs_by_record else shape) < 0.25
    chances = np.where(truth, np.where(is_hard, 0.15, 0.95), np.where(is_hard, 0.2, 0.01))
    return random.random(shape) < chances, truth


@pytest.mark.parametrize("checked", [30, 200])
@pytest.mark.parametrize(("categories", "errs_by_record"), [(4, False), (12, True)])
def test_the_intervals_of_precision_and_recall_cover(random, categories, errs_by_record, checked):
    predicted, truth = labels_and_truths(random, categories, errs_by_record)
    samples = [accuracy(predicted[drawn], truth[drawn]) for drawn in random.integers(len(truth), size=(500, checked))]
    for measure, labels in (("precision", predicted), ("recall", truth)):
        estimates = np.array([getattr(sample, measure) for sample in samples]).swapaxes(0, 1)
        right = predicted & truth
        assert 0.93 <= coverage(Estimate(*estimates[..., :-1]), right.sum(0) / labels.sum(0)) <= 0.99
        assert 0.92 <= coverage(Estimate(*estimates[..., -1]), right.sum() / labels.sum()) <= 0.985


@pytest.mark.parametrize("checked", [10, 100])
def test_the_further_checks_halve_the_overall_intervals(random, checked):
    predicted, truth = labels_and_truths(random, 4, errs_by_record=True)
    ratios = []
    for drawn in random.integers(len(truth), size=(100, 2000)):
        before = accuracy(predicted[drawn[:checked]], truth[drawn[:checked]])
        more = drawn[: checked + checks_to_halve(before)]
        after = accuracy(predicted[more], truth[more])
        for old, new in ((before.precision, after.precision), (before.recall, after.recall)):
            ratios.append((new.high - new.low)[-1] / (old.high - old.low)[-1])
    assert np.median(ratios) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("checked", [0, 3])
def test_without_a_label_precision_and_recall_could_be_anything(checked):
    nothing = np.zeros((checked, 2), bool)
    measured = accuracy(nothing, nothing)
    for estimate in (measured.precision, measured.recall):
        assert (estimate.low.tolist(), estimate.high.tolist()) == ([0, 0, 0], [1, 1, 1])
    assert (checks_to_halve(measured) is None) == (checked == 0)


@pytest.mark.parametrize("checked_a_group", [40, 150])
def test_corrected_intervals_of_groups_cover(random, checked_a_group):
    rates = np.array([0.05, 0.1, 0.1, 0.1, 0.2, 0.2, 0.3, 0.4])
    labelled, confusion = noisy_labeller(random, rates, 2000, checked_a_group, 300)
    estimate = corrected_by_row(labelled, confusion, labelled.rate.mean(0), confusion.sum(0))
    assert 0.93 <= coverage(estimate, rates[:, None]) <= 0.985
    assert np.median(estimate.rate, 1) == pytest.approx(rates, abs=0.015)


def test_shuffled_dates_and_groups_raise_a_flag_in_at_most_one_run_in_twenty(random):
    complaints = random.random((3000, 5)) < [0.02, 0.05, 0.1, 0.2, 0.4]
    groups, months = random.zipf(1.6, 3000).clip(max=30) - 1, random.integers(12, size=3000)
    raised = 0
    for _ in range(400):
        groups, months = random.permutation(groups), random.permutation(months)
        tables = [flags(codes, complaints, ALPHA / 2) for codes in (groups, months)]
        raised += any(table.any() for table in tables)
    assert 0 < raised <= 20


def test_a_planted_doubling_is_flagged(random):
    months = np.arange(6000) % 12
    found = []
    for _ in range(40):
        rates = np.full((6000, 4), 0.1)
        rates[months == 7, 0] = 0.2
        complaints = random.random(rates.shape) < rates
        found.append(flags(months, complaints, ALPHA / 2)[7, 0])
    assert np.mean(found) >= 0.95


def test_a_flag_is_fishers_test_with_bonferronis_correction(random):
    records = random.integers(5, 400, (60, 1))
    counts = random.binomial(records, random.uniform(0.02, 0.4, (60, 1)))
    tables = np.hstack([counts, records, counts.sum() - counts, records.sum() - records])
    expected = []
    for events, size, other_events, other_size in tables:
        table = [[events, size - events], [other_events, other_size - other_events]]
        expected.append(2 * min(fisher_exact(table, side).pvalue for side in ("less", "greater")) < ALPHA / 60)
    assert 5 < sum(expected) < 55
    assert compare_with_rest(counts, records, counts.sum(), records.sum(), ALPHA).flagged[:, 0].tolist() == expected


def test_copies_of_one_complaint_raise_no_flag(random):
    groups, complaints = np.arange(1000) % 10, random.random((1000, 1)) < 0.05
    groups[:40], complaints[:40] = 3, True
    is_first = np.arange(1000) >= 39
    assert flags(groups, complaints, ALPHA)[3, 0]
    assert not flags(groups, complaints, ALPHA, is_first).any()


def rated(random, records):
    """Two complaints that tend to come together, and ratings that vary more where there is one."""
    unhappy = random.random((records, 1)) < 0.3
    complaints = random.random((records, 2)) < np.where(unhappy, 0.5, 0.03)
    praise = ~complaints & (random.random((records, 2)) < 0.3)
    noise = random.normal(0, 0.4 + 0.8 * complaints.any(1))
    return complaints, praise, 4 + complaints @ [-1.9, 0] + praise @ [0.3, 0.1] + noise


def test_planted_rating_effects_are_recovered_and_their_intervals_cover(random):
    truths = {(0, "negative"): -1.9, (1, "negative"): 0, (0, "positive"): 0.3, (1, "positive"): 0.1}
    errors, covered, false_findings = [], [], 0
    for _ in range(300):
        batch = rated(random, 600)
        fitted = regress_ratings(lambda batch=batch: [batch], 2)
        errors.append([fitted.get(*term).effect - truth for term, truth in truths.items()])
        covered.append([fitted.get(*term).low <= truth <= fitted.get(*term).high for term, truth in truths.items()])
        false_findings += fitted.get(1, "negative").supported
    assert np.abs(np.mean(errors, 0)).max() < 0.02
    assert 0.93 <= np.mean(covered) <= 0.985
    assert np.mean(covered, 0).min() >= 0.92
    assert false_findings <= 15


def test_the_regression_in_batches_is_that_of_statsmodels(random):
    complaints, praise, ratings = rated(random, 900)
    batches = [(complaints[at : at + 100], praise[at : at + 100], ratings[at : at + 100]) for at in range(0, 900, 100)]
    driver = regress_ratings(lambda: batches, 2).get(0, "negative")
    expected = sm.OLS(ratings, sm.add_constant(np.hstack([complaints, praise]).astype(float))).fit(cov_type="HC3")
    assert driver.effect == pytest.approx(expected.params[1])
    assert [driver.low, driver.high] == pytest.approx(expected.conf_int()[1], abs=0.003)
    assert driver.total == pytest.approx(expected.params[1] * complaints[:, 0].mean())


def test_effects_that_cannot_be_told_apart_are_left_out(random):
    complaints, praise, ratings = rated(random, 500)
    complaints[:, 1] = complaints[:, 0]
    fitted = regress_ratings(lambda: [(complaints, praise, ratings)], 2)
    assert fitted.inseparable == [0, 1]
    assert {driver.sentiment for driver in fitted.drivers} == {"positive"}


def test_where_every_record_has_one_label_complaints_are_set_against_praise(random):
    terms = np.eye(4, dtype=bool)[random.integers(4, size=400)]
    fitted = regress_ratings(lambda: [(terms[:, :2], terms[:, 2:], 5 - terms[:, :2] @ [3.0, 1.0])], 2)
    assert [driver.effect for driver in fitted.drivers] == pytest.approx([-3, -1])
