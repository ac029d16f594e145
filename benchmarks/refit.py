"""Fit the instruction-tuned teacher's weights on the development files, and write them into the package.

Each set is also scored with weights that were fitted on the others alone, which shows what a new domain can expect.
"""

import json
import random
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from benchmarks import harness
from pcct_ray.aspects.settings import INSTRUCTED, THRESHOLD, Settings
from pcct_ray.aspects.teachers import fusion, weights
from pcct_ray.aspects.teachers.ensemble import read_signals
from pcct_ray.aspects.teachers.instructed import InstructedTeacher
from pcct_ray.aspects.teachers.interface import LONGEST_TEXT
from pcct_ray.aspects.teachers.sentiments import verdict_features
from pcct_ray.aspects.teachers.small_models import CalibratedEntailment
from pcct_ray.corpus.categories import in_learning_order, parse_categories
from pcct_ray.corpus.labelled import SENTIMENTS
from pcct_ray.engine.steps import Build

SETS = [
    "restaurant_open",
    "mams",
    "fabsa",
    "nhs_survey",
    "app_intents",
    "oposum_tv",
    "oposum_keyboards",
]
READ, ASKED = 400, 120
# Too few sentences of this file speak of the restaurant as a whole for its subject to be found.
SUBJECTS = {"mams": "restaurant"}
# The sets differ in how much their labellers marked, so with more features these fit the sets and not the texts.
BEST = ["likeness", "choice", "confirmed", "correction"]
ABOUT = ["ensemble", "confirmed", "correction"]
APPLIES = ["about", "about_any", "best"]
_OFFSETS = np.arange(-2, 2, 0.1)

Weights = dict[str, dict[str, float]]


@dataclass(frozen=True)
class DevSet:
    name: str
    features: fusion.Features
    truth: np.ndarray
    verdicts: np.ndarray
    """The teacher's, for each true category that it was offered and that has a true sentiment."""
    true_sentiment: np.ndarray

    def stacked(self, names: list[str]) -> np.ndarray:
        return np.stack([self.features[name] for name in names], -1)

    def logits(self, coefficients: dict[str, float]) -> np.ndarray:
        return self.stacked(list(coefficients)) @ np.array(list(coefficients.values()))


def run_here(name: str, table: pa.Table, build: Build, rows: int, gib: float = 0) -> pa.Table:
    """The sets are small, and nearly all of a later run comes from the cache."""
    return build()(table)


def load(folder: Path, settings: Settings) -> DevSet:
    records = harness.records(folder / "dev.jsonl")
    records = [record for record in records if len(record["text"]) <= LONGEST_TEXT]
    random.Random(0).shuffle(records)
    settings = replace(settings, subject=SUBJECTS.get(folder.name))
    categories = in_learning_order(parse_categories((folder / "categories.txt").read_text().split("\n")))
    names = [category.name for category in categories]
    found = read_signals(categories, [record["text"] for record in records[:READ]], 1.0, [], [], settings, run_here)
    answers = InstructedTeacher(categories, settings).interview(
        found.signals, np.arange(ASKED), found.subject, run_here
    )

    cheap = fusion.cheap_features(found.signals)
    cheap = {name: values[:ASKED] for name, values in cheap.items()}
    truth = np.array([[name in record["labels"] for name in names] for record in records[:ASKED]])
    verdicts, true_sentiment = [], []
    for row, record in enumerate(records[:ASKED]):
        for name, value in zip(record["labels"], record.get("sentiment", []), strict=False):
            found = answers.verdicts[row, names.index(name)]
            if value in SENTIMENTS and not np.isnan(found).any():
                verdicts.append(found)
                true_sentiment.append(SENTIMENTS.index(value))
    features = cheap | fusion.answer_features(answers, cheap["likeness"], np.ones(ASKED, bool))
    return DevSet(folder.name, features, truth, np.array(verdicts), np.array(true_sentiment, int))


def fit_best(sets: list[DevSet]) -> np.ndarray:
    """Fit a conditional logit, in which any of a text's true categories is a right choice."""

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = coefficients @ coefficients / 2, coefficients.copy()
        for dev in sets:
            features, truth = dev.stacked(BEST)[dev.truth.any(1)], dev.truth[dev.truth.any(1)]
            logits = features @ coefficients
            right = np.where(truth, logits, -np.inf)
            value += (logsumexp(logits, axis=1) - logsumexp(right, axis=1)).sum()
            gradient += np.einsum("tc,tcf->f", softmax(logits, axis=1) - softmax(right, axis=1), features)
        return value, gradient

    return np.asarray(minimize(loss, np.zeros(len(BEST)), jac=True).x)


def fit_logistic(sets: list[DevSet], names: list[str]) -> np.ndarray:
    """Fit the slopes of a logistic regression in which each set has a constant of its own."""
    features = np.concatenate([dev.stacked(names).reshape(dev.truth.size, -1) for dev in sets])
    constants = 3 * np.eye(len(sets)).repeat([dev.truth.size for dev in sets], axis=0)
    truth = np.concatenate([dev.truth.ravel() for dev in sets])
    return np.asarray(
        LogisticRegression(max_iter=1000).fit(np.hstack([features, constants]), truth).coef_[0, : len(names)]
    )


def fit_categories(sets: list[DevSet]) -> Weights:
    """Fit the three regressions. The constant is the one with which the default threshold gives the best mean F1."""
    fitted = {"best": named(BEST, fit_best(sets)), "about": named(ABOUT, fit_logistic(sets, ABOUT))}
    decided = [decision(dev, fitted) for dev in sets]
    slopes = named(APPLIES, fit_logistic(decided, APPLIES))
    choices = [slopes | {"constant": round(float(offset), 1)} for offset in _OFFSETS]
    return fitted | {"applies": max(choices, key=lambda choice: sum(micro_f1(dev, choice) for dev in decided))}


def named(names: list[str], coefficients: np.ndarray) -> dict[str, float]:
    return dict(zip(names, coefficients.round(3).tolist(), strict=True))


def decision(dev: DevSet, fitted: Weights) -> DevSet:
    return replace(dev, features=fusion.decision_features(dev.logits(fitted["best"]), dev.logits(fitted["about"])))


def micro_f1(dev: DevSet, applies: dict[str, float]) -> float:
    return float(f1_score(dev.truth.ravel(), expit(dev.logits(applies)).ravel() >= THRESHOLD))


def fit_sentiment(sets: list[DevSet]) -> np.ndarray:
    """Fit a multinomial regression from the teacher's verdicts to the true sentiment. The sets count equally."""
    sets = [dev for dev in sets if len(dev.verdicts)]
    features = verdict_features(np.concatenate([dev.verdicts for dev in sets]))
    truth = np.concatenate([dev.true_sentiment for dev in sets])
    sizes = np.array([len(dev.verdicts) for dev in sets])
    regression = LogisticRegression(C=0.3, fit_intercept=False, max_iter=1000)
    return np.asarray(regression.fit(features, truth, (sizes.mean() / sizes).repeat(sizes)).coef_.T, float)


def print_held_out_scores(sets: list[DevSet]) -> None:
    print("| set | accuracy | micro-F1 |\n|---|---|---|")
    for dev in sets:
        fitted = fit_categories([other for other in sets if other is not dev])
        best = dev.logits(fitted["best"]).argmax(1)
        accuracy = dev.truth[np.arange(len(best)), best][dev.truth.any(1)].mean()
        print(f"| {dev.name} | {100 * accuracy:.0f} | {100 * micro_f1(decision(dev, fitted), fitted['applies']):.0f} |")


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    arguments = parser.parse_args()
    settings = Settings(teacher=INSTRUCTED, cache=str(arguments.work.resolve() / "cache"))
    sets = [load(arguments.data / "aspects" / name, settings) for name in arguments.sets]
    print_held_out_scores(sets)
    true, false = CalibratedEntailment(settings).probe(settings.hypothesis)
    fitted = {
        "models": [settings.teacher, *settings.embedders, settings.nli_model],
        "sets": arguments.sets,
        **fit_categories(sets),
        "sentiment": fit_sentiment(sets).round(3).tolist(),
        "nli_probe_means": [round(float(true.mean()), 3), round(float(false.mean()), 3)],
    }
    weights.FILE.write_text(json.dumps(fitted, indent=2) + "\n")


if __name__ == "__main__":
    main()
