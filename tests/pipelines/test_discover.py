"""From no names to themes, on one local Ray."""

import json
import shutil
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pytest
from conftest import STUDENT
from planted import REASONS, TEXTS, TOPICS, summary_of
from processes import config

import pcct_ray
from pcct_ray.aspects.discovery import summaries
from pcct_ray.aspects.manifest import Manifest, text_key
from pcct_ray.aspects.settings import Settings
from pcct_ray.cli.main import main
from pcct_ray.corpus.labels.categories import parse_categories
from pcct_ray.runs.storage import Location

pytestmark = pytest.mark.usefixtures("local_ray")


def model_that_knows(complaints, folder):
    """A stored student, given the two categories of these texts and the texts as its examples."""
    shutil.copytree(STUDENT.with_name("format-2-student"), folder)
    examples = {text_key(text): {topic: "negative"} for text, topic in complaints.items()}
    categories = parse_categories(sorted(set(complaints.values())))
    stored = Manifest.load(Location.parse(folder))
    replace(stored, categories=categories, examples=examples, keywords={}, complaints=[]).save(folder)
    return folder


def fill_cache_with_good_summaries(settings, monkeypatch):
    """A tiny model writes nonsense, so the job finds its summaries in the cache. Its long names are never valid."""

    def complete(prompts):
        return [summary_of(text) for _, text, _ in prompts]

    monkeypatch.setattr(summaries, "_load_completer", lambda _name: complete)
    summaries.Summariser(settings)(pa.table({"kind": ["summary"] * len(TEXTS), "text": TEXTS}))


def test_discovered_names_go_into_a_job_that_finds_their_themes(word_embedder, tiny_chat, tmp_path, monkeypatch):
    settings = {"embedders": [word_embedder], "no_split": True}
    summarising = {"summariser": tiny_chat, "cache": str(tmp_path / "cache")}
    fill_cache_with_good_summaries(Settings(**summarising), monkeypatch)
    found = pcct_ray.discover(pd.Series(TEXTS), output=tmp_path / "found", count=3, **summarising, **settings)
    proposals = found.categories().set_index("category")
    assert proposals["share"].to_dict() == pytest.approx(dict.fromkeys(REASONS, 60 / len(TEXTS)), abs=1e-4)
    sample = pd.read_csv(tmp_path / "found/sample.csv").dropna()
    assert dict(zip(sample["text"], sample["category"], strict=True)) == TOPICS
    assert list(found.summary("themes")) == ["category", "sentiment", "theme", "segments", "example", "exact"]

    names = tmp_path / "found/categories.txt"
    edited = names.read_text().replace("\nbattery", "\n# battery")
    names.write_text(edited.replace("\nwifi", "\nparts > wifi").replace("\nscreen", "\nparts > screen"))
    texts = {text: topic for text, topic in TOPICS.items() if topic != "battery"}
    (tmp_path / "in").mkdir()
    pd.DataFrame({"text": list(texts)}).to_csv(tmp_path / "in/first.csv", index=False)
    settings |= {"model": model_that_knows(texts, tmp_path / "model"), "themes": True, "precision": "float32"}
    settings |= summarising
    results = pcct_ray.run(tmp_path / "in", categories_file=names, output=tmp_path / "out", **settings)
    themes = results.summary("themes")
    assert themes.groupby("category")["segments"].agg(tuple).to_dict() == {"screen": (30, 30), "wifi": (30, 30)}
    assert [TOPICS[text] for text in themes["example"]] == themes["category"].tolist()
    assert not any(name in text for name in themes["theme"] for text in TEXTS)  # The summariser wrote them.
    assert results.summary("categories").query("level == 'parent'")["complaints"].tolist() == [120]

    pd.DataFrame({"text": list(texts)[:5]}).to_csv(tmp_path / "in/second.csv", index=False)
    appended = pcct_ray.run(tmp_path / "in", output=tmp_path / "out", append=True)
    assert appended.summary("themes")["segments"].sum() == len(texts) + 5
    assert set(appended.summary("themes")["theme"]) == set(themes["theme"])
    assert "name" not in json.loads((tmp_path / "out/run.json").read_text())["seconds"]
    assert "parent" in set(appended.summary("categories")["level"])


@pytest.mark.parametrize(("texts", "cause"), [(TEXTS[:10], "only 10 different"), (TEXTS[:1] * 99, "only one text")])
def test_too_few_texts_get_a_message(word_embedder, tiny_chat, texts, cause, tmp_path):
    with pytest.raises(pcct_ray.PcctError, match=f"{cause}.*at least 50"):
        pcct_ray.discover(pd.Series(texts), output=tmp_path, summariser=tiny_chat, embedders=[word_embedder])
    assert json.loads((tmp_path / "run.json").read_text())["counts"] == {}  # Any command may now take the folder.


def test_an_encoder_decoder_is_refused_as_the_summariser(word_embedder, tiny_t5, tmp_path):
    with pytest.raises(pcct_ray.PcctError, match="cannot be the summariser"):
        pcct_ray.discover(pd.Series(TEXTS), output=tmp_path, embedders=[word_embedder], summariser=tiny_t5)


def test_a_preview_shows_each_name_and_writes_nothing(tiny, tiny_t5, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.txt").write_text("\n".join(TEXTS))
    command = ["preview", "in.txt", "--categories", "wifi,battery", "--sample", "12", "--teacher", tiny_t5]
    assert main([*command, "--config", str(config(tmp_path, tiny))]) == 0
    said = capsys.readouterr().out
    assert "The teacher read 12 sentences" in said
    assert [line.split()[0] for line in said.split("\n\n")[1].splitlines()] == ["category", "wifi", "battery", "(none)"]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["config.toml", "in.txt"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("preview in.txt", "Name the categories"),
        ("discover in.txt --output out --count 0", "from 1 to 100"),
        ("label in.txt --output out --categories a,b --preset paper --themes", "Themes need sentiments"),
        (f"label in.txt --output out --model {STUDENT.with_name('format-1-paper')} --themes", "Themes need sentiments"),
    ],
)
def test_a_mistake_is_named(command, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.txt").write_text("Good food.")
    assert main(command.split()) == 2
    assert cause in capsys.readouterr().err
