"""Pairs from raw posts, threads and reviews."""

import numpy as np
import pyarrow as pa
import pytest

from pcct_ray.preference.entities.mentions import Gazetteer
from pcct_ray.preference.judges.pair_labeller import PairLabeller
from pcct_ray.preference.pairing import PairFinder, given_pairs
from pcct_ray.preference.passages import Answers, Question
from pcct_ray.preference.settings import PreferenceManifest, PreferenceSettings

TREES = {"Ivy": [], "Elm": ["E1"], "Oak": [], "Yew": [], "Fir": [], "Red Elm": ["E1"]}
KNOWN = Gazetteer(TREES)


def records(texts, **columns):
    reasons = pa.array([None if text else "blank" for text in texts], pa.string())
    return pa.table(
        {"source": ["s"] * len(texts), "row": range(len(texts)), "text": texts, **columns, "reason": reasons}
    )


def pairs_of(finder, table):
    return [(row["row"], row["reason"] or f"{row['a']}/{row['b']}") for row in finder(table)[0].to_pylist()]


def entities_by_thread(gazetteer, entities, column, *parts):
    finder = PairFinder(gazetteer, list(entities), thread_column=column)
    return finder.entities_by_thread(map(finder.count_threads, parts))


def test_every_record_gives_pairs_or_a_reason():
    entities = {"Go": ["golang"], "C": [], "Zig": []}
    found = pairs_of(
        PairFinder(Gazetteer(entities), list(entities)), records(["Zig, C, golang and Go", "Only C", None])
    )
    assert found == [(0, "Go/C"), (0, "Go/Zig"), (0, "C/Zig"), (1, "no pair"), (2, "blank")]
    assert pairs_of(PairFinder(Gazetteer(entities), ["Go", "C"]), records(["Much better than C"])) == [(0, "Go/C")]
    table, counts = given_pairs(KNOWN, [], records(["Go!", "No.", "Go"], input_a=["Go"] * 3, input_b=["C", "C", " "]))
    assert (table["reason"].to_pylist(), counts) == ([None, None, "unreadable: a or b is empty"], {"unnamed": 1})


def test_a_long_list_of_entities_gives_pairs_in_proportion():
    names = [f"item{number}" for number in range(200)]
    assert len(PairFinder(Gazetteer(dict.fromkeys(names, ())), names)(records([", ".join(names)]))[0]) == 594


def test_a_post_is_paired_with_what_its_thread_discusses_wherever_the_other_posts_lie():
    posts = [("No brainer, Elm.", 7), ("Oak.", None), ("Thanks!", 7), ("Ivy, Elm or Oak?", 7), ("E1 for me", 7)]
    table = records([text for text, _ in posts], input_thread=[thread for _, thread in posts])
    discussed = entities_by_thread(KNOWN, TREES, "thread", table[:2], table[2:])
    assert discussed == {"7": ["Elm", "Ivy", "Oak"]}
    found = pairs_of(PairFinder(KNOWN, list(TREES), thread_column="thread", thread_entities=discussed), table)
    assert found == [
        *((0, "Ivy/Elm"), (0, "Elm/Oak"), (1, "no pair"), (2, "no pair")),
        *((3, "Ivy/Elm"), (3, "Ivy/Oak"), (3, "Elm/Oak"), (4, "Ivy/Elm"), (4, "Elm/Oak")),
    ]


def test_a_title_names_the_entities_and_one_named_in_passing_is_left_out():
    table = records(["Elm."] * 3 + ["My uncle had a Fir."], input_title=["12-elm-vs-yew"] * 4)
    discussed = entities_by_thread(KNOWN, TREES, "title", table)
    assert discussed == {"12-elm-vs-yew": ["Elm", "Yew"]}


@pytest.mark.parametrize(
    ("title", "post", "meant"),
    [
        ("7", "Glen Mill it is.", ["Glen Mill"]),
        ("the-mill-in-the-glen", "Hm.", ["Glen Mill"]),
        ("7", "I would stay in Stone Valley.", ["Stone Mill"]),
        ("7", "Stone Elm is not a hint, and nor is a stone.", []),
        ("7", "Nothing says which.", []),
        ("7", "Or the N8?", ["Note 8"]),
        ("7", "Or the N8, if you get the Pro?", ["Note 8 Pro"]),
    ],
)
def test_a_shared_synonym_means_what_its_thread_settles_and_is_never_guessed(title, post, meant):
    listed = {"Glen Mill": ["GM"], "Stone Mill": ["GM"], "Note 8 Pro": ["N8"], "Note 8": ["N8"], "Yew": []}
    known = Gazetteer(listed | {"Stone Elm": []})
    table = records([post, "I vote for GM.", "I vote for Yew."], input_title=[title] * 3)
    discussed = entities_by_thread(known, listed, "title", table[:1], table[1:])
    assert sorted(discussed[title]) == [*meant, "Yew"]


def test_a_review_is_paired_with_what_it_is_about():
    texts = ["Much better than Elm or Oak.", "This Yew is fine.", "Worse than Ivy.", "Beats Ivy."]
    table = records(texts, input_product=["The Yew 3000, green", "yew", "Larch", None])
    assert pairs_of(PairFinder(KNOWN, list(TREES), about_column="product"), table) == [
        *((0, "Elm/Oak"), (0, "Elm/Yew"), (0, "Oak/Yew"), (1, "no pair"), (2, "Ivy/Larch"), (3, "no pair"))
    ]
    assert pairs_of(PairFinder(KNOWN, list(TREES), about="Fir"), table[3:]) == [(3, "Ivy/Fir")]


def test_a_post_that_ranks_two_entities_gives_the_third_no_win():
    first, second = np.eye(3, dtype=np.float32)[:2]
    said = {
        Question(("Xeno beats Yara.",), True): first,
        Question(("Xeno beats Elm.",), False): first,
        Question(("Ivy beats Xeno.",), False): second,
        Question(("Avoid Xeno.",), False): second,
    }
    table = pa.table(
        {"text": ["Ivy beats Elm."] * 3 + ["Avoid Elm."], "a": ["Ivy", "Ivy", "Elm", "Elm"], "b": ["Elm", *["Oak"] * 3]}
    )
    manifest = PreferenceManifest(PreferenceSettings(), TREES)
    found = PairLabeller(manifest, None, None, Answers(by_question=said), in_threads=True)(table)
    assert found["label"].to_pylist() == ["a", "a", "none", "b"]
    quoting = pa.table({"text": ["[quote]Ivy![/quote] Avoid Elm."] * 2, "a": ["Elm"] * 2, "b": ["Ivy", "Oak"]})
    found = PairLabeller(manifest, None, None, Answers(by_question=said), in_threads=True)(quoting)
    assert found["label"].to_pylist() == ["b", "b"]
