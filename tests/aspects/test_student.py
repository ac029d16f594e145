import json
import shutil
import subprocess
import sys

import numpy as np
import objectives
import pyarrow as pa
import pytest
import torch
from conftest import STUDENT
from scipy.special import logit

import pcct_ray
from pcct_ray.aspects.labels import with_output_columns
from pcct_ray.aspects.manifest import Manifest, text_key
from pcct_ray.aspects.scorer import Labeller, Scorer, SegmentLabeller, WindowScorer
from pcct_ray.aspects.scores import EVIDENCE, decision_margins
from pcct_ray.aspects.settings import THRESHOLD, Settings
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.student.augmentation import training_rows
from pcct_ray.aspects.student.distillation import Distillation
from pcct_ray.aspects.student.evidence import strongest_runs
from pcct_ray.aspects.tokeniser import Tokeniser
from pcct_ray.corpus.labels.categories import parse_categories
from pcct_ray.models.settings import Schedule
from pcct_ray.models.tokens import Tokens
from pcct_ray.models.training_loop import Training
from pcct_ray.preference.judges.pair_labeller import PairLabeller
from pcct_ray.preference.settings import PreferenceManifest, PreferenceSettings
from pcct_ray.runs.storage import Location

FILLER = [
    "we came here on a sunday",
    "my sister was with us",
    "we will be back",
    "it was our first time",
    "we came back",
]


@pytest.fixture(scope="module")
def folder(tiny_lm, tmp_path_factory):
    """A student that has learned from a teacher who knows four opinions."""
    categories = parse_categories("staff,food,price")
    opinions = [("fresh food", {0: 2}), ("cold food", {0: 0}), ("kind staff", {2: 2}), ("rude staff", {2: 0})]
    rows = opinions + [(text, {}) for text in FILLER] + [(" ".join([text] * 3), {}) for text in FILLER]
    rows += [(" ".join(("we will be back " * 5).split()[start : start + 14]), {}) for start in range(4)]
    rows += [(f"{text} {text} {opinion}", label) for text in FILLER for opinion, label in opinions]
    pairs = [
        (f"{food} {joint} {staff}", first | second)
        for food, first in opinions[:2]
        for staff, second in opinions[2:]
        for joint in ("and", "but")
    ]
    taught = SoftLabels.certain(*zip(*rows * 6, strict=True), 3)
    manifest = Manifest(
        network="student",
        categories=categories,
        keywords={},
        reads_emoji=True,
        overall_sentiment=True,
        discounts_long_records=True,
        window=16,
        template=Settings.template,
        examples={text_key("Rude  staff!"): {"price": "neutral", "food": "positive"}, text_key("great food!"): {}},
    )
    torch.manual_seed(0)
    soft_labels = taught + SoftLabels.certain(*zip(*pairs * 12, strict=True), 3)
    objective = Distillation(manifest, soft_labels, tiny_lm)
    list(Training(objective, Schedule(steps=500, batch_size=32, learning_rate=5e-3, refresh_every=500, seed=0)).steps())
    folder = tmp_path_factory.mktemp("student")
    objective.export(folder)
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return pcct_ray.load(folder)


def felt(row):
    return dict(zip(row["categories"], row["sentiments"], strict=True))


def test_each_category_has_its_own_sentiment(model):
    first, second = model.predict(["fresh food but rude staff", "cold food but kind staff"])
    assert felt(first) == {"food": "positive", "staff": "negative"}
    assert felt(second) == {"food": "negative", "staff": "positive"}
    assert first["confidence"] == first["scores"][first["category"]] == max(first["scores"].values())
    assert list(first["scores"]) == model.categories == ["staff", "food", "price"]


def test_the_whole_texts_sentiment_is_given_only_when_asked(model):
    assert "sentiment" not in model.predict(["fresh food"])[0]
    rows = model.predict(["fresh food", "rude staff"], sentiment=True, threshold=1)
    assert [(row["categories"], row["sentiment"]) for row in rows] == [([], "positive"), ([], "negative")]
    assert pcct_ray.load(STUDENT).predict(["fresh food"], sentiment=True)[0]["sentiment"] is None


def test_emoji_are_read_as_words(model):
    emoji, words = (model.predict([text]) for text in ["the food 👎👎", "the food (thumbs down)"])
    assert emoji == words


def evidence_of(text, row):
    spans = zip(row["categories"], row["evidence"], strict=True)
    return {name: text[span["start"] : span["end"]] for name, span in spans}


def test_the_evidence_is_the_strongest_run_of_a_texts_own_tokens(tokenizer):
    attention = torch.tensor([[9, 0.5, 0.01, 0.01, 0.01, 1, 0.1, 0.9, 0.01, 9, 9], [1] * 11, [1] * 11])
    mask = (torch.arange(11) < torch.tensor([[10], [5], [2]])).long()
    runs = strongest_runs(attention.log()[..., None], mask, Tokens(tokenizer, 512))
    assert runs[:, 0].tolist() == [[5, 7], [1, 3], [0, 0]]


@pytest.mark.parametrize("start", ["", "<p> \n", "we will be back " * 200, "&nbsp;we will<br /> be back " * 200])
def test_the_evidence_lies_in_the_text_as_given_and_in_the_window_that_gave_the_score(model, start):
    text = f"{start}rude staff"
    [row] = model.predict([text], evidence=True)
    assert set(evidence_of(text, row)["staff"].split()) & {"rude", "staff"}
    assert "evidence" not in model.predict([text])[0]


def test_each_category_has_its_own_evidence(model):
    text = "fresh food but rude staff"
    evidence = evidence_of(text, model.predict([text], evidence=True)[0])
    assert evidence["food"] in "fresh food but"
    assert evidence["staff"] in "but rude staff"


def test_every_category_has_evidence_even_in_a_text_that_the_user_labelled(folder):
    texts = ["Rude staff!", "  rude   STAFF!", ""]
    spans = Scorer(Location.parse(folder))(texts, 0.4)[..., EVIDENCE].astype(int)
    plain, spaced, empty = ([text[start:end] for start, end in own] for text, own in zip(texts, spans, strict=True))
    assert all(plain)
    assert [words.lower().split() for words in plain] == [words.lower().split() for words in spaced]
    assert empty == ["", "", ""]


def test_a_second_reading_gives_its_own_evidence(folder, reviews):
    fast, exact = (Scorer(Location.parse(folder), precision) for precision in ("int8", "float32"))
    first_reading = fast(reviews[:60], 0.4)
    fast.margin = np.median(decision_margins(first_reading, 0.4))
    doubtful = np.flatnonzero(decision_margins(first_reading, 0.4) < fast.margin)
    expected = exact([reviews[row] for row in doubtful], 0.4)
    assert expected[..., EVIDENCE].any()
    assert fast(reviews[:60], 0.4)[doubtful] == pytest.approx(expected, abs=1e-4)


def test_a_name_that_is_a_complaint_is_never_praised(folder, tmp_path):
    description = shutil.copytree(folder, tmp_path / "model") / "pcct.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | {"complaints": ["staff"]}))
    [row] = pcct_ray.load(description.parent).predict(["fresh food and kind staff"])
    assert felt(row) == {"food": "positive", "staff": "negative"}


def test_augmentation_repeats_rare_texts_and_never_praises_a_complaint():
    taught = SoftLabels.certain(["the soup was hot"] * 32 + ["it came late"] * 2, [{0: 2}] * 32 + [{1: 0}] * 2, 2)
    found = training_rows(taught[:0], taught, taught[:0], parse_categories("food,late delivery"), ["late delivery"], 0)
    texts = found.texts.tolist()
    assert (texts.count("it came late"), texts.count("the soup was hot")) == (2 * 8, 32 * 2)
    assert any("soup" in text and "hot" not in text for text in texts)
    assert not any("{" in text for text in texts)
    assert set(found.sentiment[found.applies[:, 0] > 0.5, 0].argmax(1)) == {0, 1, 2}
    assert set(found.sentiment[found.applies[:, 1] > 0.5, 1].argmax(1)) == {0}


def test_none_unless_closed(model):
    [row], [closed] = model.predict(["we will be back"]), model.predict(["we will be back"], closed=True)
    assert (row["category"], row["confidence"], row["categories"], row["sentiments"]) == (None, None, [], [])
    assert closed["categories"] == [closed["category"]]
    assert sum(closed["scores"].values()) == pytest.approx(1)
    assert len(model.predict(["we will be back"], threshold=0)[0]["categories"]) == 3


def test_the_end_of_a_long_text_is_read(model):
    long = "we will be back " * 200
    assert model.predict([long])[0]["categories"] == []
    assert felt(model.predict([long + "rude staff"])[0]) == {"staff": "negative"}
    assert model.predict([long + "rude staff"], closed=True)[0]["category"] == "staff"


def test_examples_are_obeyed(model):
    corrected, emptied = model.predict(["rude staff!", "Great food!"])
    assert felt(corrected) == {"price": "neutral", "food": "positive"}
    assert emptied["categories"] == []


def test_odd_texts_get_a_row_each(model):
    rows = model.predict(["", None, "!!!", "[MASK]", "great food", "\ud83d", "great food"])
    assert len(rows) == 7
    assert rows[4] == rows[6]
    assert np.isfinite([list(row["scores"].values()) for row in rows]).all()
    assert model.predict([]) == []
    with pytest.raises(pcct_ray.PcctError, match="list of texts"):
        model.predict("great food")


def test_a_moved_model_predicts_without_ray(folder, tmp_path):
    shutil.copytree(folder, tmp_path / "moved")
    assert {file.suffix for file in folder.rglob("*.*")} <= {".json", ".safetensors", ".txt"}
    code = "import sys, pcct_ray\n"
    code += "print(pcct_ray.load('moved').predict(['rude staff'])[0]['category'], 'ray' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "staff False\n"


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("pcct.json", '{"format_version": 99}', "Upgrade pcct-ray"),
        ("pcct.json", "{", "damaged"),
        ("head.safetensors", "torn", "damaged"),
        ("encoder/model.safetensors", "torn", "Cannot get the model"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(folder, tmp_path, file, content, message):
    shutil.copytree(folder, tmp_path / "model")
    (tmp_path / "model" / file).write_text(content)
    with pytest.raises(pcct_ray.PcctError, match=message):
        pcct_ray.load(tmp_path / "model")


@pytest.fixture(scope="module")
def sentences(reviews):
    return pa.table({"text": [*reviews, *reviews[:20], "we will be back " * 50 + "rude staff"]})


@pytest.mark.parametrize("precision", ["int8", "bf16"])
@pytest.mark.parametrize("threshold", [0.4, None])
def test_the_fast_paths_agree_with_float32(folder, sentences, precision, threshold):
    fast, exact = (
        Labeller(Location.parse(folder), "text", threshold, kind)(sentences) for kind in (precision, "float32")
    )
    rows = list(zip(fast.to_pylist(), exact.to_pylist(), strict=True))
    assert np.mean([felt(first) == felt(second) for first, second in rows]) > 0.95
    assert 0 < np.mean([abs(first["scores"]["food"] - second["scores"]["food"]) for first, second in rows]) < 0.02


def test_int8_gives_a_text_one_result_whatever_is_beside_it(folder, sentences):
    together, alone = (Labeller(Location.parse(folder), "text", 0.4, "auto") for _ in range(2))
    assert together.scorer.precision == "int8"
    one_by_one = [alone(sentences.slice(row, 1))["scores"][0].as_py() for row in range(30)]
    assert one_by_one == [pytest.approx(scores, abs=1e-5) for scores in together(sentences)["scores"].to_pylist()[:30]]


def test_a_repeated_text_is_encoded_once_and_tokenising_ahead_changes_nothing(folder, sentences):
    labeller, read = Labeller(Location.parse(folder), "text", 0.4, "float32"), []
    labeller.scorer.network.encoder.register_forward_hook(lambda _module, _inputs, found: read.append(len(found[0])))
    assert labeller(pa.table({"text": ["rude staff", "cold food", "rude staff"]}))["category"].to_pylist() == [
        *("staff", "food", "staff")
    ]
    assert labeller(pa.table({"text": ["cold food"]}))["category"].to_pylist() == ["food"]
    assert sum(read) == 2
    # Only the labeller drops repeats. That would give it other batches, which some processors round differently.
    model, texts = Location.parse(folder), sentences["text"].unique()
    distinct = pa.table({"text": texts, "segment": np.arange(len(texts)) % 3})
    scored = WindowScorer(model, 0.4, "float32")(Tokeniser(model)(distinct))
    in_three_steps = with_output_columns(Manifest.load(model), 0.4, scored)
    assert in_three_steps.equals(SegmentLabeller(model, 0.4, "float32")(distinct))


def labelled_in_records(model, text, lengths, threshold=0.4):
    """The first segment's labels, in a record of each length."""
    segments = pa.table({"text": [text] * sum(lengths), "segment": np.concatenate(list(map(np.arange, lengths)))})
    rows = SegmentLabeller(Location.parse(model), threshold, "float32")(segments).to_pylist()
    return [row for row in rows if row["segment"] == 0]


def test_a_longer_record_needs_a_surer_segment_up_to_a_limit(folder):
    rows = labelled_in_records(folder, "cold food", [1, 4, 9, 30])
    odds = np.exp(logit([row["scores"]["food"] for row in rows]))
    assert odds[0] / odds == pytest.approx([1, 2, 3, 3], rel=1e-2)
    between = (rows[0]["scores"]["food"] + rows[1]["scores"]["food"]) / 2
    assert [row["categories"] for row in labelled_in_records(folder, "cold food", [1, 4], between)] == [["food"], []]


@pytest.mark.parametrize("case", ["closed", "the user's example", "a released model"])
def test_a_records_length_changes_nothing_for(case, folder):
    model = STUDENT if case == "a released model" else folder
    text = "Rude staff!" if case == "the user's example" else "cold food"
    alone, among_others = labelled_in_records(model, text, [1, 5], None if case == "closed" else 0.4)
    assert among_others["scores"] == pytest.approx(alone["scores"], rel=1e-5)


def test_the_closest_call_is_the_threshold_the_order_or_a_sentiment():
    sure, unsure = [0.9, 0.05, 0.05], [0.5, 0.45, 0.05]
    rows = [[[0.42, *sure], [0.1, *unsure]], [[0.9, *sure], [0.89, *sure]], [[0.9, *unsure], [0.01, *sure]]]
    expected = [logit(0.42) - logit(0.4), logit(0.9) - logit(0.89), np.log(0.5 / 0.45)]
    assert decision_margins(np.array(rows), 0.4) == pytest.approx(expected)


def test_a_preference_carries_the_category_of_its_sentence(folder, tiny_nli):
    aspects = Labeller(Location.parse(folder), "text", 0.4, "auto")
    labeller = PairLabeller(PreferenceManifest(PreferenceSettings(encoder=tiny_nli), {}), None, aspects)
    texts = ["Fresh food. Ivy Elm rude staff.", "Rude staff. Ivy Elm fresh food."]
    assert labeller(pa.table({"text": texts, "a": ["Ivy"] * 2, "b": ["Elm"] * 2}))["category"].to_pylist() == [
        "staff",
        "food",
    ]


def test_a_students_cut_comes_to_lie_at_the_default_threshold(tiny_lm, tmp_path):
    odds = {}
    for cut in (THRESHOLD, 0.25):
        objective = objectives.distillation(tiny_lm)
        objective.threshold = cut
        (tmp_path / str(cut)).mkdir()
        objective.export(tmp_path / str(cut))
        [row] = pcct_ray.load(tmp_path / str(cut)).predict(["good food"])
        odds[cut] = logit(list(row["scores"].values()))
    assert odds[0.25] - odds[THRESHOLD] == pytest.approx(np.log(2), abs=1e-3)


def test_a_paper_model_gives_no_evidence():
    [row] = pcct_ray.load(STUDENT.with_name("format-1-paper")).predict(["good food"], closed=True, evidence=True)
    assert (len(row["categories"]), row["evidence"]) == (1, None)
