"""Proposing categories, finding themes and previewing names, without Ray."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from finished import label_row
from planted import REASONS, TEXTS, TOPICS

from pcct_ray.aspects.discovery.clustering import neighbour_weights
from pcct_ray.aspects.discovery.judge import Judge
from pcct_ray.aspects.discovery.opinions import RoughSentiment
from pcct_ray.aspects.discovery.phrases import Phrases
from pcct_ray.aspects.discovery.product_names import ProductNames
from pcct_ray.aspects.discovery.scopes import sample_scopes
from pcct_ray.aspects.discovery.taxonomy import Taxonomist
from pcct_ray.aspects.discovery.themes import ThemeFinder
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.soft_labels import SoftLabels
from pcct_ray.aspects.teachers.interface import unit
from pcct_ray.aspects.teachers.pool import cached_embedder
from pcct_ray.aspects.teachers.preview import preview_of
from pcct_ray.corpus.labels.categories import Category, parse_categories
from pcct_ray.corpus.labels.lists import read_categories
from pcct_ray.report.categories_file import categories_file

NAMES = ProductNames.found_in(TEXTS)


@pytest.fixture(scope="module")
def embed(word_embedder):
    return cached_embedder(word_embedder, Settings())


def proposals(embed, count=3, given=(), judge=None, texts=TEXTS):
    taxonomist = Taxonomist(texts, embed(list(map(NAMES.masked, texts))), NAMES, embed, judge)
    return {found.category.name: found for found in taxonomist.propose(count, list(map(Category, given)))}


def test_the_topics_are_found_and_neither_the_product_nor_an_opinion_is_one(embed):
    found = proposals(embed)
    assert set(found) == set(REASONS)
    for name, proposal in found.items():
        assert Counter(TOPICS.get(TEXTS[row]) for row in proposal.rows) == {name: 60}
        assert [TOPICS[text] for text in proposal.examples] == [name] * 3


def test_only_what_the_given_categories_miss_is_proposed(embed):
    found = proposals(embed, given=["Battery", "wifi"])
    assert next(iter(found)) == "screen"
    assert {TOPICS[TEXTS[row]] for proposal in found.values() for row in proposal.rows} == {"screen"}


def test_bare_opinions_have_no_topic(embed):
    assert proposals(embed, texts=TEXTS[len(TOPICS) :]) == {}


def test_a_name_that_the_teacher_rejects_is_not_proposed(embed, tiny_t5, monkeypatch):
    judge = Judge(Settings(teacher=tiny_t5))
    assert 0 < judge.fit(TEXTS[:2], Category("wifi")) < 1
    forwards, backwards = (judge.preferences(TEXTS[:2], names) for names in (["food", "staff"], ["staff", "food"]))
    assert forwards.tolist() == backwards[::-1].tolist()
    monkeypatch.setattr(judge, "fit", lambda _texts, category: 0.6 * (category.name in ("battery", "screen")))
    assert set(proposals(embed, judge=judge)) == {"battery", "screen"}


def test_the_products_names_are_masked_and_name_nothing():
    texts = ["I like this hotel, and the pool is warm.", "We stayed at the Grand Palace for the pool."] * 10
    names = ProductNames.found_in(texts)
    assert [names.masked(text) for text in texts[:2]] == [
        "I like it, and the pool is warm.",
        "We stayed at it for the pool.",
    ]
    assert {"hotel", "palace", "grand palace", "pool"} & set(Phrases.found_in(texts, names).words) == {"pool"}


def test_themes_are_the_reasons_and_a_repeated_text_is_none(embed):
    texts = [text for text, topic in TOPICS.items() if topic == "wifi"] + ["My parcel is late"] * 70 + ["Awful"] * 9
    themes = ThemeFinder(embed, RoughSentiment(embed), NAMES).themes(texts, [False] * len(texts), "wifi", "negative")
    assert len(themes) == 2
    for reason in REASONS["wifi"]:
        [theme] = [theme for theme in themes if reason in theme.name]
        assert sorted(theme.rows) == [row for row, text in enumerate(texts) if reason in text]


def test_a_complaint_is_not_named_by_the_praise_beside_it_and_a_verdict_is_no_theme(embed):
    def feel(_category, _sentiment, texts):
        return np.array(["drops" in text for text in texts], float)

    days = ["today", "lately", "nightly", "weekly"]
    texts = [f"The wifi is a lovely wifi, but it drops near router {day}" for day in days]
    texts += [f"The wifi is {word} bad, it is, as it is" for word in ("really", "very", "so", "just")]
    [theme] = ThemeFinder(embed, feel, NAMES).themes(texts, [False] * 8, "wifi", "negative")
    assert theme.name.startswith("it drops near router")
    assert sorted(theme.rows) == [0, 1, 2, 3]


def test_a_remark_in_a_script_without_word_breaks_can_have_a_theme():
    texts = [f"ไวไฟหลุดบ่อยมาก {number}" for number in range(4)]
    finder = ThemeFinder(
        lambda found: np.array([[text in texts, text not in texts] for text in found], float).reshape(-1, 2),
        lambda _category, _sentiment, found: np.ones(len(found)),
        NAMES,
    )
    [theme] = finder.themes(texts, [False] * 4, "wifi", "negative")
    assert sorted(theme.rows) == [0, 1, 2, 3]


def test_the_sample_for_themes_is_bounded_even_and_independent_of_the_parts():
    kinds = [{"food": "negative"}] * 7 + [{"food": "positive", "parking": "neutral"}, {}, {}]
    rows = [label_row(row, f"text {row}", kinds[row % 10]) for row in range(5000)]
    table = pa.Table.from_pylist(rows).append_column("sentiment", pa.array(["negative", "positive"] * 2500))
    sample = sample_scopes(lambda: [table], seed=0)
    assert sample.equals(sample_scopes(lambda: [table[700:], table[:700]], seed=0))
    scopes = sample.to_pandas().groupby(["category", "sentiment"])["weight"]
    totals = {("", "negative"): 500, ("food", "negative"): pytest.approx(3500, rel=0.06), ("food", "positive"): 500}
    assert scopes.sum().to_dict() == totals
    assert scopes.size().max() < 1600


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


def test_a_text_is_not_its_own_neighbour():
    weights = neighbour_weights(unit(np.random.default_rng(0).normal(size=(300, 4))))
    assert not weights.diagonal().any()
    assert weights.sum(1) == pytest.approx(1)
