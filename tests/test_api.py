"""The Python API and the engine's stages, on one local Ray."""

import json
import tomllib
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ray.data
from llama_cpp_server import llama_cpp
from processes import config
from scripted_server import KEY

import pcct_ray
from pcct_ray.aspects.settings import Settings
from pcct_ray.cli.main import main
from pcct_ray.corpus.records import open_corpus
from pcct_ray.engine.datasets import draw_sample
from pcct_ray.pipelines.preferences.train import parse_graphs, search_layers
from pcct_ray.pipelines.reading import RecordParts, write_record_parts
from pcct_ray.preference.pairs import Pair
from pcct_ray.preference.settings import PreferenceManifest, PreferenceSettings
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

pytestmark = pytest.mark.usefixtures("local_ray")
NAMES = ["food", "wait_time", "food safety"]


def dataset(texts, blocks=1):
    return ray.data.from_arrow([pa.table({"text": texts[start::blocks]}) for start in range(blocks)])


def test_a_sample_depends_on_the_seed_alone(reviews):
    sample = draw_sample(dataset(reviews), 30, seed=0)["text"].to_pylist()
    assert len(set(sample)) == 30
    assert draw_sample(dataset(reviews[::-1] * 2, blocks=7), 30, seed=0)["text"].to_pylist() == sample
    assert draw_sample(dataset(reviews), 30, seed=1)["text"].to_pylist() != sample


def test_one_large_file_gives_as_many_parts_as_many_small_ones(reviews, tmp_path):
    def part_sizes(files):
        (folder := tmp_path / str(files)).mkdir()
        for number in range(files):
            rows = (json.dumps({"text": text}) + "\n" for text in reviews[:200][number::files])
            (folder / f"{number}.jsonl").write_text("".join(rows))
        corpus, work = open_corpus([str(folder)], "text", []), Location.parse(tmp_path / f"work-{files}")
        work.make_folder()
        return [part.records for part in write_record_parts(corpus, 2000, work, 0)]

    one, many = part_sizes(1), part_sizes(50)
    assert sum(one) == sum(many) == 200
    assert abs(len(one) - len(many)) <= 1
    assert max(one) < 40


@pytest.mark.parametrize("lines_in_a_cell", [2, 30_000])
def test_a_file_that_is_read_in_ranges_gives_each_record_once(lines_in_a_cell, reviews, tmp_path):
    """The longer cell hides its closing quote from the cut that falls inside it, so the file is read again whole."""
    texts = [f"{reviews[row % 200][:20]} {row}" for row in range(30_000)]
    texts[15_000] = "one more line of it\n" * lines_in_a_cell
    pd.DataFrame({"text": texts, "id": range(len(texts))}).to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "b.txt").write_text("A small file comes last.\n")
    corpus, work = open_corpus([str(tmp_path)]), Location.parse(tmp_path / "work")
    work.make_folder()
    cuts = write_record_parts(corpus, 100_000, work, 0, range_bytes=200_000)
    first_rows = {cut.name: cut.first_row for cut in cuts}
    assert list(first_rows) == Parts.found_in(work).names
    found = RecordParts(work, list(first_rows), first_rows).read_all()
    assert found["text"].to_pylist() == [*texts, "A small file comes last."]
    assert found["row"].to_pylist() == [*range(len(texts)), 0]
    assert any(first_rows.values()) == (lines_in_a_cell == 2)


@pytest.fixture(scope="module")
def options(tiny, reviews):
    examples = [{"text": reviews[0], "categories": ["Wait time"]}]
    return {"examples": examples, "steps": 4, "teacher_budget": 30, "seed": 1, **tiny}


@pytest.fixture(scope="module")
def first(local_ray, options, reviews, tmp_path_factory):
    """A model, fitted as in the first release's example. Ray was started in another folder, and gets whole paths."""
    folder = tmp_path_factory.mktemp("first")
    (folder / "sentences").mkdir()
    pq.write_table(pa.table({"text": reviews[:50]}), folder / "sentences/0.parquet")
    sentences = ray.data.read_parquet(f"{folder}/sentences/")
    with chdir(folder):
        return pcct_ray.fit(sentences, NAMES, "out", text_column="text", **options)


def test_the_order_of_names_and_texts_and_their_container_change_nothing(first, options, reviews, tmp_path):
    texts, examples = reviews[:50], pd.DataFrame(options["examples"])
    frame, names = pd.DataFrame({"text": [*texts[::-1], pd.NA]}), ["food safety", "food", "wait_time"]
    second = pcct_ray.fit(frame, names, tmp_path / "b", **options | {"examples": examples})
    expected = first.predict(texts)
    assert second.predict(texts) == expected
    assert expected[0]["categories"] == ["wait_time"]
    assert len({row["scores"]["food"] for row in expected}) > 40

    rows = ray.data.from_items([{"Body": text, "category": index} for index, text in enumerate(texts)])
    found = pcct_ray.label(rows, first, text_column="body").to_arrow_refs()
    found = sorted(pa.concat_tables(ray.get(found)).to_pylist(), key=lambda row: row["input_category"])
    assert [row["categories"] for row in found] == [row["categories"] for row in expected]
    with pytest.raises(pcct_ray.PcctError, match="overwrite"):
        pcct_ray.fit(dataset(texts), NAMES, Path(first.path).parent, **options)


def test_the_first_releases_examples_run_unchanged(first, monkeypatch):
    folder = Path(first.path).parents[1]
    monkeypatch.chdir(folder)
    pcct_ray.label(ray.data.read_parquet(f"{folder}/sentences/"), first).write_parquet(f"{folder}/labelled/")
    [row] = pcct_ray.load("out/model").predict(["Great food but rude staff."])

    assert list(row) == ["category", "confidence", "categories", "sentiments", "scores"]
    assert pq.read_table("labelled").column_names == ["text", *row]
    assert (first.categories, first.path) == (NAMES, str(folder / "out/model"))


def test_a_whole_job_with_llama_cpp_as_its_teacher(llama_server, tiny_lm, reviews, tmp_path, monkeypatch):
    flags = {"encoder": tiny_lm, "embedders": [tiny_lm], "steps": 2, "themes": False, "precision": "float32"}
    with llama_cpp(llama_server, tmp_path, KEY) as url:
        flags |= {"teacher_url": url, "teacher": "tiny", "teacher_budget": 21, "output": tmp_path / "out"}
        with pytest.raises(pcct_ray.PcctError, match="OPENAI_API_KEY is not set"):
            pcct_ray.run(pd.Series(reviews[:30]), "food,service", **flags)
        assert not (tmp_path / "out").exists()
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        results = pcct_ray.run(pd.Series(reviews[:30]), "food,service", **flags)
    used = json.loads((tmp_path / "out/run.json").read_text())["counts"]["teacher"]
    assert (used["requests"], used["answers"], used["bad_replies"]) == (21, 20, {})
    assert used["prompt_tokens"] > used["completion_tokens"] > 20
    assert len(results.records()) == 30


def test_an_error_in_an_actor_reaches_the_user_as_itself(tiny_lm, tmp_path):
    broken = tmp_path / "broken"
    Location.parse(tiny_lm).copy_folder(Location.parse(broken))
    (broken / "model.safetensors").unlink()
    with pytest.raises(pcct_ray.PcctError, match=r"^Cannot get the model .*broken"):
        pcct_ray.fit(dataset(["good food"]), "a,b", tmp_path / "out", preset="paper", encoder=str(broken))


def test_pcct_tune_scores_every_trial_and_trains_the_best(tiny, reviews, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(
        "pcct_ray.aspects.pcct.search.GRID",
        {"template": ["So [MASK]."], "vocabulary_size": [], "top_k": [], "match": [100.0]},
    )
    gold = tmp_path / "gold.csv"
    names = ["food" if "food" in text else "service" for text in reviews[:30]]
    pd.DataFrame({"text": reviews[:30], "categories": names}).to_csv(gold, index=False)
    settings = tiny | {"teacher_budget": 80, "match": 10, "steps": 2, "mlm_steps": 0, "batch_size": 8}
    command = ["tune", "aspects", gold, "--categories", "food,service", "--gold", gold, "--preset", "paper"]
    command += ["--config", config(tmp_path, settings), "--finalists", 1, "--output", tmp_path / "out"]
    assert main(list(map(str, command))) == 0
    trials = json.loads((tmp_path / "out/trials.json").read_text())
    assert [(trial["template"], trial["match"]) for trial in trials] == [
        (Settings.template, 10),
        (Settings.template, 100),
        ("So [MASK].", 10),
        ("So [MASK].", 100),
    ]
    # No overlap passes 100%, so those trials have only the segments that name a category, whatever their template.
    assert trials[0]["gold"] != trials[1]["gold"] == trials[3]["gold"] > 0
    [trained] = [trial for trial in trials if "trained" in trial]
    assert trained == max(trials, key=lambda trial: trial["gold"]) and 0 < trained["trained"] <= 100
    assert tomllib.loads((tmp_path / "out/config.toml").read_text())["template"] == trained["template"]
    assert f"{trained['trained']:.1f}" in capsys.readouterr().out


def test_the_layer_search_parses_once_and_scores_each_depth(spacy_model, tiny_lm, reviews, tmp_path):
    pairs = [
        Pair(f"{text[:30]}. Ivy {('beats', 'trails')[row % 2]} Elm.", "Ivy", "Elm")
        for row, text in enumerate(reviews[:60])
    ]
    settings = PreferenceSettings.build({"preset": "paper", "parser": "spacy", "encoder": tiny_lm, "width": 12})
    manifest = PreferenceManifest(replace(settings, epochs=3, steps=150, learning_rate=0.01, batch_size=16), {})
    work = Location.parse(tmp_path)
    graphs = parse_graphs(pairs, [0, 1] * 30, manifest, work, Progress())
    written = {file: file.stat().st_mtime_ns for file in tmp_path.glob("graphs-*/*")}
    trials = search_layers(
        parse_graphs(pairs, [0, 1] * 30, manifest, work, Progress()), manifest, [1, 2, 3], Progress()
    )
    assert len(written) == len(graphs.parts.names)
    assert written == {file: file.stat().st_mtime_ns for file in tmp_path.glob("graphs-*/*")}
    assert [trial["layers"] for trial in trials] == [1, 2, 3]
    assert max(trial["macro_f1"] for trial in trials) > 80
