"""The fast student: its training, its cascade, and the jobs that choose, keep and reuse one."""

import json
import math
import shutil

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import torch
from conftest import ROOT

import pcct_ray
from pcct_ray.aspects.manifest import FAST_STUDENT, Manifest
from pcct_ray.aspects.scorer import Scorer, SegmentLabeller
from pcct_ray.aspects.scores import SCORE, SENTIMENT, WIDTH, decision_margins
from pcct_ray.aspects.student.diagnostics import fidelity
from pcct_ray.aspects.tokeniser import text_windows
from pcct_ray.errors import PcctError
from pcct_ray.pipelines.categories import fast_student, stages
from pcct_ray.runs.record import Fidelity
from pcct_ray.runs.storage import Location

MODEL = ROOT / "tests/released-jobs/6b934d4/labels/model"


def record_of(output):
    return json.loads((output / "run.json").read_text())


def labels_of(output):
    return pq.read_table(output / "labels").sort_by([(name, "ascending") for name in ("source", "row", "segment")])


@pytest.fixture(scope="module")
def texts(reviews):
    return pd.Series(reviews)


@pytest.fixture(scope="module")
def output(local_ray, texts, tmp_path_factory):
    """A job that stopped between training and labelling, and was run again."""
    folder = tmp_path_factory.mktemp("fast") / "out"
    model = shutil.copytree(MODEL, folder.with_name("model"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fast_student, "_MIN_STEPS", 80)
        patch.setattr(stages, "_load_segment_labeller", None)
        with pytest.raises(TypeError):
            pcct_ray.run(texts, model=model, output=folder, student="fast")
    trained = (folder / "work" / FAST_STUDENT).stat().st_mtime_ns
    pcct_ray.run(texts, model=model, output=folder, student="fast")
    assert (folder / FAST_STUDENT).stat().st_mtime_ns == trained
    return folder


@pytest.fixture
def scorer(output):
    return Scorer(Location.parse(MODEL), "float32", Location.parse(output / FAST_STUDENT))


def test_it_gives_every_column_and_follows_the_full_students_scores(output):
    fast = labels_of(output)
    segments = fast.select(["source", "row", "segment", "start", "end", "text"])
    full = SegmentLabeller(Location.parse(MODEL), 0.4, "float32")(segments)
    assert all(fast[field.name].type == field.type for field in full.schema)
    assert fast["scores"] != full["scores"]
    correlations = pd.DataFrame(fast["scores"].to_pylist()).corrwith(pd.DataFrame(full["scores"].to_pylist()))
    assert correlations.min() > 0.5
    for row in fast.to_pylist():
        assert all(row["text"][span["start"] : span["end"]] for span in row["evidence"])

    student = record_of(output)["student"]
    assert student["name"] == "fast"
    assert student["fidelity"]["texts"] == math.ceil(len(fast) / 10)
    assert "a fast model" in (output / "report.html").read_text()


def test_a_text_reads_the_same_in_any_batch(scorer, reviews):
    texts = ["", "food", *reviews[:20], "good food " * 200]
    alone = np.concatenate([scorer([text], 0.4) for text in texts])
    assert scorer(texts, 0.4) == pytest.approx(alone, abs=1e-4)


def test_the_full_student_reads_just_what_the_fast_one_is_unsure_of(scorer, reviews):
    windows = text_windows(scorer.network.tokens, scorer.manifest, reviews[:60])
    scorer.fast_student.margin = torch.tensor(0.0)
    fast = scorer.score_windows(windows, 0.4)
    margins = decision_margins(fast, 0.4)
    scorer.fast_student.margin = torch.tensor(np.median(margins))
    is_unsure = margins < np.median(margins)
    expected = np.where(is_unsure[:, None, None], Scorer(Location.parse(MODEL)).score_windows(windows, 0.4), fast)
    assert 0 < is_unsure.sum() < 60
    assert scorer.score_windows(windows, 0.4) == pytest.approx(expected, abs=1e-4)


def test_append_labels_with_the_kept_one(output, scorer, tmp_path):
    folder = shutil.copytree(output, tmp_path / "out")
    new = pd.Series(["The waiter spilt soup on the wine list"])
    with pytest.raises(PcctError, match="another --student"):
        pcct_ray.run(new, output=folder, append=True, student="full")
    pcct_ray.run(new, output=folder, append=True, precision="auto")
    [row] = [row for row in labels_of(folder).to_pylist() if row["text"] == new[0]]
    expected = Scorer(Location.parse(MODEL), "auto", Location.parse(output / FAST_STUDENT))(new.tolist(), 0.4)
    assert [row["scores"][name] for name in scorer.manifest.columns] == pytest.approx(expected[0, :, SCORE], abs=1e-4)
    assert record_of(folder)["student"] == record_of(output)["student"]

    weights = (folder / FAST_STUDENT).read_bytes()
    assert weights == (output / FAST_STUDENT).read_bytes()
    (folder / FAST_STUDENT).write_bytes(weights[:-1])
    with pytest.raises(PcctError, match="missing or damaged"):
        pcct_ray.run(pd.Series(["More soup"]), output=folder, append=True)


def test_one_that_lies_beside_the_saved_model_is_taken_over(output, texts, tmp_path):
    earlier = shutil.copytree(output, tmp_path / "earlier")
    shutil.copytree(MODEL, earlier / "model")
    pcct_ray.run(texts[:3], model=earlier, output=tmp_path / "out", student="fast")
    assert (tmp_path / "out" / FAST_STUDENT).read_bytes() == (output / FAST_STUDENT).read_bytes()


def test_auto_trains_none_for_a_category_that_is_too_rare(output, texts, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(fast_student, "SAMPLE_SIZE", 99)
    monkeypatch.setattr(fast_student, "_TRAINING_COST", 0)
    caplog.set_level("INFO", "pcct_ray")
    folder = shutil.copytree(output, tmp_path / "out")
    pcct_ray.run(texts, model=MODEL, output=folder, overwrite=True)
    record = record_of(folder)
    assert record["student"]["name"] == "full" and "fast_train" not in record["seconds"]
    assert 'The full student labels, since the sample has too few texts of "food"' in caplog.text
    assert not (folder / FAST_STUDENT).exists()


@pytest.mark.parametrize(
    ("figures", "fault"),
    [({"f1": 0.8}, "F1 of only 80%"), ({"sentiment": 0.7}, "only 70%"), ({"miscounted": ["food"]}, '"food"')],
)
def test_one_that_disagrees_has_a_fault(figures, fault):
    good = {"texts": 20, "f1": 0.95, "sentiment": 0.9, "miscounted": []}
    assert fast_student._fidelity_fault(Fidelity(**good)) is None
    assert fault in fast_student._fidelity_fault(Fidelity(**good | figures))


def test_a_miscount_must_be_beyond_a_tenth_and_beyond_chance():
    manifest = Manifest.load(Location.parse(MODEL))

    def complaints(rows):
        scores = np.zeros((1000, len(manifest.columns), WIDTH), np.float32)
        scores[rows, 0, SCORE] = 1
        scores[..., SENTIMENT] = [1, 0, 0]
        return scores

    def miscounted(full, fast):
        return fidelity(manifest, complaints(full), complaints(fast), 0.4)["miscounted"]

    assert miscounted(slice(200), slice(170)) == manifest.columns[:1]
    assert miscounted(slice(200), slice(185)) == []
    assert miscounted(slice(10), slice(7)) == []
    assert fidelity(manifest, complaints(slice(30)), complaints(slice(10)), 0.4)["f1"] == 0.5


def test_the_papers_method_has_none(texts, tmp_path):
    for options in ({"model": ROOT / "tests/released/format-1-paper"}, {"categories": ["a", "b"], "preset": "paper"}):
        with pytest.raises(PcctError, match="no fast student"):
            pcct_ray.run(texts, output=tmp_path / "out", student="fast", **options)
