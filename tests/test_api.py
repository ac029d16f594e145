"""The Python API and the engine's stages, on one local Ray."""

import pyarrow as pa
import pytest
import ray.data

import pcct_ray
from pcct_ray.categories import parse_categories
from pcct_ray.corpus.labelled import Labelled
from pcct_ray.engine.sampling import draw_sample
from pcct_ray.engine.tune import search_aspects
from pcct_ray.progress import Progress
from pcct_ray.request import FitRequest
from pcct_ray.settings import Settings
from pcct_ray.storage import Location

pytestmark = pytest.mark.usefixtures("local_ray")


def dataset(texts, blocks=1):
    return ray.data.from_arrow([pa.table({"text": texts[start::blocks]}) for start in range(blocks)])


def test_a_sample_depends_on_the_seed_alone(reviews):
    sample = draw_sample(dataset(reviews), 30, seed=0)["text"].to_pylist()
    assert len(set(sample)) == 30
    assert draw_sample(dataset(reviews[::-1] * 2, blocks=7), 30, seed=0)["text"].to_pylist() == sample
    assert draw_sample(dataset(reviews), 30, seed=1)["text"].to_pylist() != sample


def test_the_order_of_names_and_texts_changes_nothing(tiny, reviews, tmp_path):
    texts, examples = reviews[:50], [{"text": reviews[0], "categories": ["Wait time"]}]
    options = {"examples": examples, "steps": 4, "teacher_budget": 30, **tiny}
    first = pcct_ray.fit(dataset(texts), ["food", "wait_time", "food safety"], tmp_path / "a", **options)
    second = pcct_ray.fit(dataset(texts[::-1], 3), ["food safety", "food", "wait_time"], tmp_path / "b", **options)
    expected = first.predict(texts)
    assert second.predict(texts) == expected
    assert expected[0]["categories"] == ["wait_time"]
    assert len({row["scores"]["food"] for row in expected}) > 40

    rows = ray.data.from_items([{"Body": text, "category": index} for index, text in enumerate(texts)])
    found = pcct_ray.label(rows, first, text_column="body").to_arrow_refs()
    found = sorted(pa.concat_tables(ray.get(found)).to_pylist(), key=lambda row: row["input_category"])
    assert [row["categories"] for row in found] == [row["categories"] for row in expected]
    with pytest.raises(pcct_ray.PcctError, match="overwrite"):
        pcct_ray.fit(dataset(texts), ["food", "wait_time", "food safety"], tmp_path / "a", **options)


def test_an_error_in_an_actor_reaches_the_user_as_itself(tiny_lm, tmp_path):
    from pcct_ray.cli.console import logging_to

    broken = tmp_path / "broken"
    Location.parse(tiny_lm).copy_folder(Location.parse(broken))
    (broken / "model.safetensors").unlink()
    with (
        pytest.raises(pcct_ray.PcctError, match=r"^Cannot get the model .*broken"),
        logging_to(Location.parse(tmp_path)),
    ):
        pcct_ray.fit(dataset(["good food"]), "a,b", tmp_path / "out", preset="paper", encoder=str(broken))


def test_the_search_scores_every_trial(tiny, reviews, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "pcct_ray.aspects.search.GRID",
        {"template": ["So [MASK]."], "vocabulary_size": [], "top_k": [], "match": [100.0]},
    )
    settings = Settings.build(tiny | {"teacher_budget": 80, "margin": 0, "match": 10})
    gold = [Labelled(text, ["food" if "food" in text else "service"], []) for text in reviews[:30]]
    request = FitRequest(parse_categories("food,service"), settings)
    trials = search_aspects(dataset(reviews), request, gold, Location.parse(tmp_path), Progress())
    assert [(trial["template"], trial["match"], trial["gold"] > 0) for trial in trials] == [
        (Settings.template, 10, True),
        (Settings.template, 100, False),
        ("So [MASK].", 10, True),
        ("So [MASK].", 100, False),
    ]
    assert trials[1]["agreement"] == 0
