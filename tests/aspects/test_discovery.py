"""Proposing categories, finding themes and previewing names, without Ray."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from finished import label_row
from planted import REASONS, TEXTS, TOPICS, summary_of

from pcct_ray.aspects.discovery import summaries
from pcct_ray.aspects.discovery.proposals import Proposer, is_new_topic, written_categories
from pcct_ray.aspects.discovery.sample import SampleEmbedder, representatives, with_summaries
from pcct_ray.aspects.discovery.summaries import Request, Summariser, split_brackets
from pcct_ray.aspects.discovery.theme_finder import Stratum, ThemeFinder
from pcct_ray.aspects.discovery.theme_names import FoundTheme, inherited_names, named_members
from pcct_ray.aspects.discovery.theme_sample import shared_words, stratified_sample
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.teachers.preview import preview_of
from pcct_ray.corpus.labels.categories import Category, parse_categories
from pcct_ray.corpus.labels.lists import read_categories
from pcct_ray.report.export import categories_file


def proposals(embedder, given=(), count=3, texts=TEXTS, summarise=summary_of, **settings):
    settings = Settings.build({"embedders": [embedder], **settings})
    sample = SampleEmbedder(settings)(pa.table({"text": texts}))
    rows = representatives(sample, 80, seed=0)
    written = [summarise(texts[row]) for row in rows]
    proposer = Proposer(count, list(map(Category, given)), settings)
    *proposed, _unassigned = proposer(with_summaries(sample, rows, written)).to_pylist()
    return {proposal["category"]: proposal for proposal in proposed}


def wifi_complaints(texts):
    return Stratum("wifi", "negative", texts, [False] * len(texts))


def test_the_topics_are_found_and_neither_the_product_nor_an_opinion_is_one(word_embedder):
    found = proposals(word_embedder)
    assert set(found) == set(REASONS)
    for name, proposal in found.items():
        assert Counter(TOPICS.get(TEXTS[row]) for row in proposal["rows"]) == {name: 60}
        assert [TOPICS[text] for text in proposal["examples"]] == [name] * 3


@pytest.mark.parametrize("count", [1, 100])
def test_a_category_holds_only_its_own_topic_whatever_the_count(word_embedder, count):
    found = proposals(word_embedder, count=count)
    assert min(count, 3) <= len(found) <= count
    for name, proposal in found.items():
        assert {TOPICS[TEXTS[row]] for row in proposal["rows"]} == {name.split()[0]}


def test_only_what_the_given_categories_miss_is_proposed(word_embedder):
    found = proposals(word_embedder, given=["Battery", "wifi"])
    assert next(iter(found)) == "screen"
    assert {TOPICS[TEXTS[row]] for proposal in found.values() for row in proposal["rows"]} == {"screen"}


def test_bare_opinions_have_no_topic(word_embedder):
    sample = SampleEmbedder(Settings(embedders=(word_embedder,)))(pa.table({"text": TEXTS}))
    assert sample["has_topic"].to_pylist() == [text in TOPICS for text in TEXTS]
    assert not len(representatives(sample[len(TOPICS) :], 10, seed=0))
    assert proposals(word_embedder, summarise=lambda _: "") == {}


def test_the_subject_and_a_phrase_that_would_break_the_file_name_nothing(word_embedder):
    def summarise(text):
        return summary_of(text).replace("Wifi", "wifi: > a, b")

    found = proposals(word_embedder, summarise=summarise, subject="Screens")
    assert sorted(name.split()[0] for name in found) == ["battery", "screen", "wifi"]
    assert {"screen", "wifi"}.isdisjoint(found) and all(name.replace(" ", "").isalpha() for name in found)


@pytest.mark.parametrize(
    ("line", "summary"),
    [
        ("lid came loose (build quality)", ("lid came loose", "build quality")),
        ("lid came loose (build quality) and more (x)", ("lid came loose", "build quality")),
        ("lid came loose (build", ("lid came loose", "build")),
        ("build quality", ("build quality", "")),
        ("", ("", "")),
    ],
)
def test_a_summary_is_read_from_its_line(line, summary):
    assert split_brackets(line) == summary


def test_lines_are_cached_and_asked_for_in_the_corpuss_language(tiny_chat, tmp_path, monkeypatch):
    requests = [Request("summary", "cold soup"), Request("theme", "{rude} staff", "Complaint"), Request("topic", "bar")]
    table = pa.Table.from_pylist([request._asdict() for request in requests])
    settings = Settings(summariser=tiny_chat, cache=str(tmp_path))
    english = Summariser(settings)(table)["line"].to_pylist()
    assert all(english)

    monkeypatch.setattr(summaries, "_load_completer", lambda _: lambda asked: [text + cue for _, text, cue in asked])
    assert Summariser(replace(settings, language="multi"))(table)["line"].to_pylist() == english
    german = Summariser(replace(settings, language="de"))(table)["line"].to_pylist()
    assert german == [english[0], " {rude} staff\nComplaint in German:", " bar\nTopic in German:"]


def test_a_written_name_is_taken_unless_it_is_in_use_or_would_break_the_file():
    working_names = ("quality", "noise", "cost", "range", "fit")
    lines = ["Sound (bass, volume, Price)", "sounds (hiss, hum)", "a: > b", "fit (reach)", ""]
    categories = written_categories(dict(zip(working_names, lines, strict=True)), ["price"])
    named = [(categories[name].name, categories[name].description) for name in working_names]
    assert named == [("Sound", "bass, volume"), ("hiss", "hum"), ("cost", ""), ("reach", ""), ("fit", "")]
    lines = ["maps (routes)", "Prices (fares)", "overall opinion (liking)", ""]
    assert [is_new_topic(line, ["price"]) for line in lines] == [True, False, False, True]


def themes_of(embedder, texts, mixed=False, shared=("zorbo",), **settings):
    finder = ThemeFinder(shared, Settings(embedders=(embedder,), **settings))
    return finder.themes(Stratum("wifi", "negative", texts, [mixed] * len(texts)))


@pytest.mark.parametrize("shared", [(), ("zorbo", "the")])
def test_themes_are_the_reasons_and_neither_a_repeated_text_nor_a_verdict_is_one(word_embedder, shared):
    texts = [text for text, topic in TOPICS.items() if topic == "wifi"] + ["My parcel is late"] * 70
    texts += ["The wifi is bad", "Bad wifi", "Terrible wifi!", "Awful", "Very disappointed"]
    themes = themes_of(word_embedder, texts, shared=shared)
    assert len(themes) == 2
    for reason in REASONS["wifi"]:
        [theme] = [theme for theme in themes if all(reason in remark for remark in theme.remarks)]
        assert sorted(theme.rows) == [row for row, text in enumerate(texts) if reason in text]


def test_a_text_with_several_categories_counts_by_its_own_clause(word_embedder):
    days = ["today", "lately", "nightly", "weekly"]
    texts = [f"The screen cracked along glass, but the wifi drops near router {day}" for day in days]
    [theme] = themes_of(word_embedder, texts, mixed=True)
    assert sorted(theme.rows) == [0, 1, 2, 3]
    assert all("drops near router" in remark and "screen" not in remark for remark in theme.remarks)


def test_foreign_remarks_make_a_theme_only_for_a_multilingual_embedder(word_embedder):
    texts = [f"ไวไฟหลุดบ่อยมากและช้ามากตลอดทั้งวันทั้งคืน router {number}" for number in range(4)]
    assert themes_of(word_embedder, texts) == []
    [theme] = themes_of(word_embedder, texts, language="th")
    assert sorted(theme.rows) == [0, 1, 2, 3]


def test_the_products_name_is_shared_by_the_strata_and_a_reason_is_not():
    strata = [[text for text in TOPICS if TOPICS[text] == topic] for topic in REASONS]
    shared = shared_words(pa.table({"texts": strata}))
    assert "zorbo" in shared and {"wifi", "drops", "router"}.isdisjoint(shared)
    assert shared_words(pa.table({"texts": strata[:2]})) == []
    assert shared_words(pa.table({"texts": [["slow", "other"]] * 6})) == []


def test_a_theme_keeps_the_name_that_most_of_it_had_and_falls_back_on_a_remark():
    def member(text, **fields):
        return {"category": "wifi", "sentiment": "negative", "text": text, **fields}

    themes = [FoundTheme([member(text) for text in texts], list(texts)) for texts in ("abc", "def", "ghi")]
    earlier = [member(text, theme="drops") for text in "abd"] + [member(text, theme="slow") for text in "xyz"]
    earlier += [member(text, theme="fast", sentiment="positive") for text in "ghi"]
    assert inherited_names(themes, earlier) == ["drops", "", ""]
    named = named_members(themes, ['"drops." | more', "", ""])
    assert [row["theme"] for row in named] == ["drops"] * 3 + ["d"] * 3 + ["g"] * 3
    assert [row["rank"] for row in named] == [0, 1, 2] * 3


def test_the_sample_for_themes_is_bounded_even_and_independent_of_the_parts():
    kinds = [{"food": "negative"}] * 7 + [{"food": "positive", "parking": "neutral"}, {}, {}]
    rows = [label_row(row, f"text {row}", kinds[row % 10]) for row in range(5000)]
    table = pa.Table.from_pylist(rows).append_column("sentiment", pa.array(["negative", "positive"] * 2500))
    sample = stratified_sample(lambda: [table], seed=0)
    assert sample.equals(stratified_sample(lambda: [table[700:], table[:700]], seed=0))
    strata = sample.to_pandas().groupby(["category", "sentiment"])["weight"]
    totals = {("", "negative"): 500, ("food", "negative"): pytest.approx(3500, rel=0.06), ("food", "positive"): 500}
    assert strata.sum().to_dict() == totals
    assert strata.size().max() < 1600


def test_the_file_of_proposals_reads_back_whatever_its_examples_say(tmp_path):
    given = [Category("cost", "fees: and more", "money")]
    examples = ["wifi: bad", "| a | b |", "a,b,c\td", '{"x": 1}']
    found = [{"category": "battery life", "description": "charger, hours", "share": 0.25, "examples": examples}]
    found += [{"category": "name", "description": "", "share": 0.1, "examples": examples}]
    (tmp_path / "categories.txt").write_text(categories_file(given, found))
    expected = [*given, Category("battery life", "charger, hours"), Category("name")]
    assert read_categories(str(tmp_path / "categories.txt")) == expected


def test_a_preview_counts_each_name_and_finds_those_that_are_confused():
    """The columns are in alphabetical order: food, price, staff, waiters."""
    labels = [{2: 0, 3: 0}] * 4 + [{2: 2}, {0: 2}, {0: 2, 2: 0}, {}]
    taught = SoftLabels.certain([f"text {row}" for row in range(8)], labels, 4)
    preview = preview_of(taught, parse_categories("waiters,staff,price,food"), "cafe", np.zeros(4, bool))
    counts = [(reading.name, reading.count, len(reading.examples)) for reading in preview.categories]
    assert counts == [("waiters", 4, 3), ("staff", 6, 3), ("price", 0, 0), ("food", 2, 2)]
    assert preview.categories[1].sentiments == {"negative": 5, "neutral": 0, "positive": 1}
    assert preview.none.examples == ["text 7"]
    assert [(confusion.names, confusion.count) for confusion in preview.confusions] == [(("staff", "waiters"), 4)]
    assert preview.texts == 8
