"""Proposing categories, finding themes and previewing names, without Ray."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from finished import label_row
from planted import REASONS, TEXTS, TOPICS, summary_of

from pcct_ray.aspects.discovery import summaries
from pcct_ray.aspects.discovery.product_names import ProductNames
from pcct_ray.aspects.discovery.proposals import Proposer
from pcct_ray.aspects.discovery.sample import SampleEmbedder, representatives
from pcct_ray.aspects.discovery.summaries import Summariser, parse_summary, with_summaries
from pcct_ray.aspects.discovery.theme_finder import EmbeddingSentiment, Stratum, ThemeFinder
from pcct_ray.aspects.discovery.theme_sample import stratified_sample
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.teachers.pool import cached_embedder
from pcct_ray.aspects.teachers.preview import preview_of
from pcct_ray.corpus.labels.categories import Category, parse_categories
from pcct_ray.corpus.labels.lists import read_categories
from pcct_ray.report.export import categories_file

NAMES = ProductNames.from_texts(TEXTS)


@pytest.fixture(scope="module")
def embed(word_embedder):
    return cached_embedder(word_embedder, Settings())


def proposals(embedder, given=(), count=3, texts=TEXTS, summarise=summary_of, **settings):
    settings = Settings.build({"embedders": [embedder], **settings})
    sample = SampleEmbedder(settings)(pa.table({"text": texts}))
    rows = representatives(sample, 80, seed=0)
    written = pa.Table.from_pylist([summarise(texts[row]) for row in rows])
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
    assert proposals(word_embedder, summarise=lambda _: {"point": "", "aspect": ""}) == {}


def test_the_subject_and_a_phrase_that_would_break_the_file_name_nothing(word_embedder):
    def summarise(text):
        summary = summary_of(text)
        return summary | {"aspect": summary["aspect"].replace("Wifi", "wifi: > a, b")}

    found = proposals(word_embedder, summarise=summarise, subject="Screens")
    assert sorted(name.split()[0] for name in found) == ["battery", "screen", "wifi"]
    assert {"screen", "wifi"}.isdisjoint(found) and all(name.replace(" ", "").isalpha() for name in found)


@pytest.mark.parametrize(
    ("line", "summary"),
    [
        ("lid came loose (build quality)", ("lid came loose", "build quality")),
        ("lid came loose (build quality) and more (x)", ("lid came loose", "build quality")),
        ("lid came loose (build", ("lid came loose", "build")),
        ("build quality", ("build quality", "build quality")),
        ("", ("", "")),
    ],
)
def test_a_summary_is_read_from_its_line(line, summary):
    assert parse_summary(line) == summary


def test_summaries_are_cached_and_another_languages_aspects_are_translated(tiny_chat, tmp_path, monkeypatch):
    texts = pa.table({"text": ["the soup was cold", "rude staff"]})
    settings = Settings(summariser=tiny_chat, cache=str(tmp_path))
    english = Summariser(settings)(texts)
    assert all(english["aspect"].to_pylist())

    monkeypatch.setattr(summaries, "_load_completer", lambda _: lambda asked: [cue + text for _, text, cue in asked])
    assert Summariser(settings)(texts) == english
    german = Summariser(replace(settings, language="de"))(texts)
    assert german["aspect"].to_pylist() == [f"\nGerman: {aspect}" for aspect in english["aspect"].to_pylist()]


def test_the_products_names_are_masked():
    texts = ["I like this hotel, and the pool is warm.", "We stayed at the Grand Palace for the pool."] * 10
    names = ProductNames.from_texts(texts)
    assert [names.masked(text) for text in texts[:2]] == [
        "I like it, and the pool is warm.",
        "We stayed at it for the pool.",
    ]


def test_themes_are_the_reasons_and_a_repeated_text_is_none(embed):
    texts = [text for text, topic in TOPICS.items() if topic == "wifi"] + ["My parcel is late"] * 70 + ["Awful"] * 9
    themes = ThemeFinder(embed, EmbeddingSentiment(embed), NAMES).themes(wifi_complaints(texts))
    assert len(themes) == 2
    for reason in REASONS["wifi"]:
        [theme] = [theme for theme in themes if reason in theme.name]
        assert sorted(theme.rows) == [row for row, text in enumerate(texts) if reason in text]


def test_a_complaint_is_not_named_by_the_praise_beside_it_and_a_verdict_is_no_theme(embed):
    def score_sentiment(_stratum, texts):
        return np.array(["drops" in text for text in texts], float)

    days = ["today", "lately", "nightly", "weekly"]
    texts = [f"The wifi is a lovely wifi, but it drops near router {day}" for day in days]
    texts += [f"The wifi is {word} bad, it is, as it is" for word in ("really", "very", "so", "just")]
    [theme] = ThemeFinder(embed, score_sentiment, NAMES).themes(wifi_complaints(texts))
    assert theme.name.startswith("it drops near router")
    assert sorted(theme.rows) == [0, 1, 2, 3]


def test_a_remark_in_a_script_without_word_breaks_can_have_a_theme():
    texts = [f"ไวไฟหลุดบ่อยมาก {number}" for number in range(4)]
    finder = ThemeFinder(
        lambda found: np.array([[text in texts, text not in texts] for text in found], float).reshape(-1, 2),
        lambda _stratum, found: np.ones(len(found)),
        NAMES,
    )
    [theme] = finder.themes(wifi_complaints(texts))
    assert sorted(theme.rows) == [0, 1, 2, 3]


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
