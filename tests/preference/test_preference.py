"""Labels, passages, the cross-encoder and the ranking."""

import itertools
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from conftest import ROOT
from finished import preferred
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from pcct_ray.cli.main import main
from pcct_ray.errors import PcctError
from pcct_ray.models.settings import Schedule
from pcct_ray.models.training_loop import Training
from pcct_ray.preference.entities.mentions import Gazetteer
from pcct_ray.preference.entities.name_lists import read_synonyms
from pcct_ray.preference.judges.cross_encoder import CrossEncoderJudge, FineTuning, training_examples
from pcct_ray.preference.judges.pair_labeller import PairLabeller
from pcct_ray.preference.pairs import LABELS, Pair, decide, parse_label
from pcct_ray.preference.passages import pose_question, select_passages
from pcct_ray.preference.ranking import count_preferences, rank
from pcct_ray.preference.settings import PreferenceManifest, PreferenceSettings
from pcct_ray.runs.finished import open_finished_run
from pcct_ray.runs.storage import Location

KNOWN = Gazetteer({"University of Pennsylvania": ["Penn", "UP"], "Penn State": ["PSU"], "Portland": ["UP"]})


@given(st.text(max_size=60), st.text(min_size=1, max_size=5), st.text(min_size=1, max_size=5))
def test_any_names_in_any_text_give_the_same_question_both_ways(text, a, b):
    (first, flipped), (second, unflipped) = (
        pose_question(Pair(f"{a} {text} {b}", *names), KNOWN, 100) for names in ((a, b), (b, a))
    )
    assert first == second
    assert first is None or flipped != unflipped


@pytest.mark.parametrize(
    ("label", "spellings"),
    [
        ("a", ["a", " A ", "BETTER", "A>B", "a > b", "B<A", "Duke"]),
        ("b", ["B", "worse", "A<B", "b>a", "yale"]),
        ("none", ["NONE", "equal", "A=B", "No preference", "N/A"]),
        (None, ["", "1", "maybe", "A>C"]),
    ],
)
def test_labels_are_read_as_users_write_them(label, spellings):
    found = {parse_label(spelling, Pair("", "Duke", "Yale")) for spelling in spellings}
    assert found == {label and LABELS.index(label)}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("s.json", '{"C++": ["cpp", "CXX"], "Go": []}'),
        ("s.json", '{"C++": "cpp\\r\\nCXX", "Go": null}'),
        ("s.txt", "\ufeffC++: cpp, CXX\r\n\r\nGo\r\n"),
        ("s.txt", "C++: cpp\nGo:\nc++ : CXX,"),
        ("s.csv", 'Entity;Synonyms\nC++;"cpp, CXX"\nGo;\n'),
    ],
)
def test_synonyms_read_alike_however_they_were_saved(name, content, tmp_path):
    (tmp_path / name).write_text(content, newline="")
    assert read_synonyms(str(tmp_path / name), "file") == {"C++": ["cpp", "CXX"], "Go": []}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train bad.csv", 'Row 1 of bad.csv has the unknown label "maybe"'),
        ("train unnamed.csv", "with --synonyms"),
        ("train text.csv", 'has no column "a"'),
        ("predict text.csv", "give --entities"),
        ("predict text.csv --entities one.txt", "at least two entities"),
        ("predict bad.csv --synonyms bad.json", "must be a list"),
        ("predict good.csv --thread-column t", "Give --entities too"),
        ("predict text.csv --entities one.txt --about C --thread-column t", "Leave one out"),
        ("predict text.csv --entities one.txt --about-column product", 'has no column "product"'),
        ("predict bad.csv --preset paper", "must be trained first"),
        ("predict bad.csv --model {released}/format-1-student", "Give it as --aspects"),
        ("train good.csv --preset paper", "stanza.Pipeline('en', processors='tokenize,pos,lemma,depparse,coref')"),
        ("train good.csv --preset paper --parser spacy --config c.toml", "python -m spacy download en_absent"),
    ],
)
def test_a_mistake_gives_one_line_and_leaves_nothing(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("good.csv").write_text("Text,A,B,Label\nGo beats C,Go,C,better\n")
    Path("bad.csv").write_text("text,a,b,label\nGo beats C,Go,C,a\nGo or C,Go,C,maybe\n")
    Path("text.csv").write_text("text\nGo beats C\n")
    Path("unnamed.csv").write_text("text,a,b,label\nGolang wins,Go,C,a\n")
    Path("one.txt").write_text("Go: golang")
    Path("bad.json").write_text(json.dumps({"Go": 3}))
    Path("c.toml").write_text('parser_model = "en_absent"')
    assert main(["prefer", *arguments.format(released=ROOT / "tests/released").split(), "--output", "out"]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not Path("out").exists()


@given(st.lists(st.sampled_from(["Xeno is good.", "We went home early that day.", "It rained."]), max_size=60))
def test_passages_are_short_and_hold_every_mention(sentences):
    found = select_passages(" ".join(sentences), ["Xeno"], 100)
    assert all(len(passage) <= 100 for passage in found)
    assert sum(passage.count("Xeno") for passage in found) >= sentences.count("Xeno is good.")


def test_swapping_the_entities_mirrors_the_probabilities_exactly(tiny_nli, reviews):
    texts = [f"{text} Ivy beats Elm." for text in reviews[:20]] + ["Much better than Elm.", "Nothing is named."]
    judge = CrossEncoderJudge(tiny_nli, KNOWN, 400)
    forward, backward = (judge([Pair(text, *names) for text in texts]) for names in (("Ivy", "Elm"), ("Elm", "Ivy")))
    assert np.array_equal(forward, backward[:, [1, 0, 2]])
    assert (forward[:-1, 0] != forward[:-1, 1]).all()
    assert forward[-1].tolist() == [0, 0, 1]
    assert decide(np.array([[0.4, 0.4, 0.2]])).tolist() == [2]


def test_a_fine_tuned_model_reads_one_name_and_the_end_of_a_long_post(tiny_nli, tmp_path):
    filler = "We will be back. " * 300
    taught = {"Ivy good. Elm bad.": 0, "Elm bad. Ivy good.": 0, "Ivy and Elm.": 2, "Elm bad.": 0, "Elm good.": 1}
    taught |= {filler + text: label for text, label in taught.items()}
    manifest = PreferenceManifest(PreferenceSettings(encoder=tiny_nli, passage=100), {"Ivy": ["Hedera"]})
    objective = FineTuning(
        manifest, training_examples([Pair(text, "Ivy", "Elm") for text in taught], list(taught.values()), manifest)
    )
    list(Training(objective, Schedule(steps=250, batch_size=10, learning_rate=0.005, seed=0)).steps())
    objective.export(tmp_path)
    saved = Location.parse(tmp_path)
    texts = [text.replace("Ivy", "HEDERA").replace("Elm", "Oak") for text in taught]
    found = PairLabeller(PreferenceManifest.load(saved), saved, None)(
        pa.table({"text": texts, "a": ["Ivy"] * 10, "b": ["Oak"] * 10})
    )
    assert found["label"].to_pylist() == [LABELS[label] for label in taught.values()]
    (tmp_path / "pcct.json").write_text('{"format_version": 2}')
    with pytest.raises(PcctError, match="Upgrade"):
        PreferenceManifest.load(saved)


def test_the_ranking_by_hand():
    [[first, second], [alone]] = rank(["b", "a", "c"], {("a", "b"): 7500, ("b", "a"): 2500})
    assert (first.entity, first.comparisons, alone.strength, alone.comparisons) == ("a", 10_000, None, 0)
    assert first.strength - second.strength == pytest.approx(np.log(3), abs=1e-3)
    assert first.high - first.strength == pytest.approx(1.96 / np.sqrt(10_000 * 0.75 * 0.25) / 2, rel=1e-2)


def test_a_post_counts_once_in_the_intervals(tmp_path):
    def width(pairs_a_post):
        folder = tmp_path / str(pairs_a_post)
        outcomes = [("Go", "C", label) for label in "aab" * 20 for _ in range(pairs_a_post)]
        run = open_finished_run(preferred(folder, outcomes, ["Go", "C"], pairs_a_post), "prefer predict")
        [[first, _]] = count_preferences(run).groups
        assert first.comparisons == 60 * pairs_a_post
        return first.high - first.low

    assert width(4) == pytest.approx(width(1))


def test_the_intervals_cover_the_true_strengths():
    random, names, covered = np.random.default_rng(0), "abcde", []
    true = dict(zip(names, [-1, -0.5, 0, 0.5, 1], strict=True))
    for _ in range(100):
        wins = {}
        for a, b in itertools.combinations(names, 2):
            wins[a, b] = random.binomial(20, expit(true[a] - true[b]))
            wins[b, a] = 20 - wins[a, b]
        covered += [place.low <= true[place.entity] <= place.high for place in rank(names, wins)[0]]
    assert 0.92 < np.mean(covered) < 0.98


@given(st.dictionaries(st.permutations("abcde").map(lambda order: tuple(order[:2])), st.integers(1, 10**6)))
def test_any_comparisons_give_finite_strengths_that_average_zero(wins):
    groups = rank("abcde", wins)
    assert sorted(place.entity for group in groups for place in group) == list("abcde")
    for group in (group for group in groups if len(group) > 1):
        assert sum(place.strength for place in group) == pytest.approx(0, abs=1e-6)
        assert all(-50 < place.low < place.high < 50 for place in group)
