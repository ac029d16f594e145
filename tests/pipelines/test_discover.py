"""From no names to themes, on one local Ray."""

import json
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from conftest import STUDENT
from planted import REASONS, TEXTS, TOPICS, summary_of
from processes import config
from scripted_server import completion, serving

import pcct_ray
from pcct_ray.aspects.manifest import Manifest, text_key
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


def test_discovered_names_go_into_a_job_that_finds_their_themes(word_embedder, tmp_path):
    settings = {"embedders": [word_embedder], "no_split": True}
    with serving(lambda request: completion(summary_of(request.text))) as server:
        asking = {"teacher_url": server.url, "teacher": "big", "teacher_budget": 101}
        found = pcct_ray.discover(pd.Series(TEXTS), output=tmp_path / "found", count=3, **asking, **settings)
    assert len(server.requests) == 101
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
    results = pcct_ray.run(tmp_path / "in", categories_file=names, output=tmp_path / "out", **settings)
    themes = results.summary("themes")
    assert themes.groupby("category")["segments"].agg(tuple).to_dict() == {"screen": (30, 30), "wifi": (30, 30)}
    assert [TOPICS[text] for text in themes["example"]] == themes["category"].tolist()
    assert results.summary("categories").query("level == 'parent'")["complaints"].tolist() == [120]

    pd.DataFrame({"text": list(texts)[:5]}).to_csv(tmp_path / "in/second.csv", index=False)
    appended = pcct_ray.run(tmp_path / "in", output=tmp_path / "out", append=True)
    assert appended.summary("themes")["segments"].sum() == len(texts) + 5
    assert "parent" in set(appended.summary("categories")["level"])


@pytest.mark.parametrize(("texts", "cause"), [(TEXTS[:10], "only 10 different"), (TEXTS[:1] * 99, "only one text")])
def test_too_few_texts_get_a_message(word_embedder, tiny_chat, texts, cause, tmp_path):
    with pytest.raises(pcct_ray.PcctError, match=f"{cause}.*at least 50"):
        pcct_ray.discover(pd.Series(texts), output=tmp_path, summariser=tiny_chat, embedders=[word_embedder])
    assert json.loads((tmp_path / "run.json").read_text())["counts"] == {}  # Any command may now take the folder.


def test_a_summariser_that_writes_nonsense_gives_no_categories(word_embedder, tiny_chat, tiny_t5, tmp_path):
    settings = {"output": tmp_path, "embedders": [word_embedder], "teacher_budget": 8}
    with pytest.raises(pcct_ray.PcctError, match="cannot be the summariser"):
        pcct_ray.discover(pd.Series(TEXTS), summariser=tiny_t5, **settings)
    with pytest.raises(pcct_ray.PcctError, match="No topic stands out"):
        pcct_ray.discover(pd.Series(TEXTS), summariser=tiny_chat, **settings)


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
