"""The Python API on data in memory."""

import html
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import ray.data
from conftest import RELEASED_RUNS, ROOT, STUDENT
from simulated import store_checks

import pcct_ray
from pcct_ray.corpus.readers.frames import as_file, paths_in
from pcct_ray.corpus.records import open_corpus
from pcct_ray.runs.storage import Location

TEXTS = ["great food", None, "rude staff"]


@pytest.fixture(scope="module")
def model():
    return pcct_ray.load(STUDENT)


@pytest.mark.parametrize(
    "texts",
    [
        pd.DataFrame({"id": [1, 2, 3], "Text": TEXTS}),
        pd.Series(TEXTS, dtype="string"),
        pd.Series(TEXTS, dtype="category", index=[9, 9, 1]),
        ["great food", pd.NA, "rude staff"],
        ["great food", pd.NaT, "rude staff"],
        np.array(["great food", np.nan, "rude staff"], object),
        pa.table({"text": TEXTS}),
        pa.chunked_array([TEXTS]),
        [{"text": text} for text in TEXTS],
    ],
    ids=lambda texts: type(texts).__name__,
)
def test_predict_reads_the_texts_of_any_container(model, texts):
    assert model.predict(texts) == model.predict(["great food", "", "rude staff"])


def test_predict_never_labels_the_names_of_columns(model):
    frame = pd.DataFrame({"body": TEXTS, "stars": [5, 3, 1]})
    with pytest.raises(pcct_ray.PcctError, match='Its columns are "body" and "stars"; choose one with text_column'):
        model.predict(frame)
    assert model.predict(frame, text_column="body", threshold=np.float32(0.5)) == model.predict(TEXTS, threshold=0.5)


def test_a_list_is_paths_only_if_it_names_files(tmp_path):
    real = str(RELEASED_RUNS / "reviews.csv")
    for paths in ([real, "mistyped.cvs"], ["absent.csv", "s3://bucket/in"], [str(tmp_path)]):
        assert paths_in(paths) == paths
    for texts in (["Good food.", "It cannot open a.csv"], ["https://example.org/menu"], ["x" * 5000, "\0", ""], []):
        assert paths_in(texts) is None


def test_odd_columns_reach_the_job():
    frame = pd.DataFrame({0: ["a", 7, pd.NA], "when": pd.to_datetime(["2020-01-02"] * 3), "meta": [{}, {}, {}]})
    with as_file(frame) as file:
        corpus = open_corpus([file], "0", ["when"])
        records = list(corpus.tables[0].records(corpus.kept))
    assert [record.text for record in records] == ["a", "7", None]
    assert records[0].kept["when"].year == 2020


def test_a_program_without_ray_runs_jobs_quietly_and_can_then_start_its_own(tmp_path):
    code = f"""if True:
        import os, ray, pcct_ray
        before = dict(os.environ)
        print(len(pcct_ray.run(["Good food. Rude staff."], model={str(STUDENT)!r}, output="out").segments()))
        print(ray.is_initialized(), dict(os.environ) == before)
        ray.init(address="local", num_cpus=1, include_dashboard=False, logging_level="ERROR")
        print(ray.get(ray.remote(lambda: 7).remote()))
    """
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.stdout.split() == ["2", "False", "True", "7"], done.stderr
    assert "INFO" not in done.stderr


def interrupting(method, name):
    """Wrap a method of Location, so that it is interrupted where the file has this name."""

    def call(location, *arguments):
        if location.name == name:
            raise KeyboardInterrupt
        return method(location, *arguments)

    return call


@pytest.mark.usefixtures("local_ray")
class TestOnTheProgramsRay:
    def test_label_keeps_a_frames_index_and_columns(self, model):
        frame = pd.DataFrame({"body": pd.array(TEXTS, "string"), "category": [1, 2, 3]}, index=["z", "a", "a"])
        found = pcct_ray.label(frame, model, text_column="body")
        expected = model.predict(TEXTS)
        assert list(frame) == ["body", "category"]
        assert list(found) == ["body", "input_category", *expected[0]]
        assert found.index.equals(frame.index)
        assert found["categories"].tolist() == [row["categories"] for row in expected]
        assert found["scores"].tolist() == [pytest.approx(row["scores"], abs=1e-5) for row in expected]

    def test_run_splits_a_frame_as_the_command_line_splits_its_file(self, model, tmp_path):
        frame = pd.read_csv(RELEASED_RUNS / "reviews.csv")
        found = pcct_ray.run(frame, model=model, output=tmp_path, group_by="restaurant")
        released = pcct_ray.results(RELEASED_RUNS / "labels")
        columns = ["row", "segment", "text", "input_restaurant", "categories", "sentiments"]
        assert found.segments()[columns].equals(released.segments()[columns])
        records = found.records()
        assert records["row"].tolist() == list(frame.index)
        assert records["rejected"].dropna().to_dict() == {12: "blank"}
        assert html.escape((tmp_path / "report.html").read_text()) in found._repr_html_()

        written = (tmp_path / "run.json").read_text()
        pcct_ray.run(frame, model=STUDENT, output=tmp_path, group_by="restaurant")
        assert (tmp_path / "run.json").read_text() == written
        with pytest.raises(pcct_ray.PcctError, match=r"other input.*overwrite=True"):
            pcct_ray.run(frame[:5], model=model, output=tmp_path, group_by="restaurant")
        with pytest.raises(pcct_ray.PcctError, match="Did you mean no_split"):
            pcct_ray.run(frame, model=model, output=tmp_path, nosplit=True)

    def test_a_dataset_is_stored_in_its_order(self):
        with as_file(ray.data.from_arrow([pa.table({"text": [f"text {row}"]}) for row in range(9)])) as file:
            assert pd.read_parquet(file)["text"].tolist() == [f"text {row}" for row in range(9)]

    def test_preferences_from_a_list(self, tmp_path):
        texts = pd.read_csv(RELEASED_RUNS / "comments.csv")["text"].tolist()
        trained = ROOT / "tests/released-preference/format-1-cross-encoder"
        found = pcct_ray.prefer(texts, entities=["Ivy", "Elm", "Oak"], model=trained, output=tmp_path)
        released = pcct_ray.results(RELEASED_RUNS / "preferences")
        assert found.preferences()[["a", "b", "label"]].equals(released.preferences()[["a", "b", "label"]])
        assert found.ranking().equals(released.ranking())
        with pytest.raises(pcct_ray.PcctError, match="comes from pcct label"):
            found.records()

    def test_a_job_that_the_first_release_left_unfinished_starts_again(self, tmp_path, caplog):
        output = shutil.copytree(RELEASED_RUNS / "unfinished", tmp_path / "out")
        found = pcct_ray.run(RELEASED_RUNS / "reviews.csv", model=STUDENT, output=output)
        assert "An earlier release began the job" in caplog.text
        assert (
            len(found.segments())
            == json.loads((RELEASED_RUNS / "unfinished/run.json").read_text())["counts"]["segments"]
        )
        # The job remembers its files and its model, so the same file is nothing to append.
        again = pcct_ray.run(RELEASED_RUNS / "reviews.csv", output=output, append=True)
        assert again.segments().equals(found.segments())
        assert list(json.loads((output / "run.json").read_text())["inputs"]["files"]) == ["reviews.csv"]

    def test_an_append_keeps_every_label_and_survives_interruptions(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        output = shutil.copytree(RELEASED_RUNS / "labels", Path("out"))
        released = pcct_ray.results("out").segments()
        for year in ("in/2024", "in/2025"):
            Path(year).mkdir(parents=True)
        Path("in/2025/a.csv").write_text("restaurant,review\nNew,Good pizza. Slow waiter.\nNew,\n")

        def refused(cause, inputs="in", **flags):
            with pytest.raises(pcct_ray.PcctError, match=cause):
                pcct_ray.run(inputs, output="out", append=True, **flags)

        refused("Name the same one with --model")
        shutil.copytree(STUDENT, output / "model")  # From here on, it is the folder of a job that fitted its model.
        record = json.loads((output / "run.json").read_text())
        record["settings"]["model"] = None
        (output / "run.json").write_text(json.dumps(record))
        shutil.copy(RELEASED_RUNS / "reviews.csv", "in/2024")
        refused("that had another --closed", closed=True)
        refused("knows only", categories=["food", "wine"])
        store_checks(output, [("Good pizza. Slow waiter.", {"food": "positive"})], ["staff", "food"])

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Location, "write_text", interrupting(Location.write_text, "report.html"))
            pcct_ray.run("in", output="out", append=True)
        assert pcct_ray.results("out").segments().equals(released)
        labelled_at = Path("out/work/labels/part-000001-000000.parquet").stat().st_mtime_ns
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Location, "move", interrupting(Location.move, "rejected"))
            pcct_ray.run("in", output="out", append=True)

        found = pcct_ray.run("in", ["food", "staff"], output="out", append=True)
        assert Path("out/labels/part-000001-000000.parquet").stat().st_mtime_ns == labelled_at
        assert found.segments()[list(released)][: len(released)].equals(released)
        keys = found.records()[["source", "row"]].values.tolist()
        assert keys == [*(["reviews.csv", row] for row in range(13)), ["../2025/a.csv", 0], ["../2025/a.csv", 1]]
        assert len(pd.read_parquet("out/labels")) == len(released) + 2
        assert "New" in set(found.summary("groups")["value"])
        assert set(found.summary("accuracy")["records"]) == {1}
        assert "model" in json.loads((output / "run.json").read_text())["entries"]
        assert (pcct_ray.load("out").categories, Path("out/work").exists()) == (["staff", "food"], False)

        Path("in").rename("moved")
        assert len(pcct_ray.run("moved", output="out", append=True).records()) == len(keys)

        # One file is replaced by the next month's, and the one that the first release read grows.
        Path("moved/2025/a.csv").write_text("restaurant,review\nNew,The soup was warm.\n")
        with Path("moved/2024/reviews.csv").open("a") as file:
            file.write(Path("moved/2024/reviews.csv").read_text().splitlines()[1] + "\n")
        records = pcct_ray.run("moved", output="out", append=True).records()
        assert records[["source", "row"]].values.tolist() == [*keys, ["reviews.csv", 13], ["../2025/a.csv@2", 0]]
        with Path("moved/2025/a.csv").open("a") as file:
            file.write("New,\n")
        records = pcct_ray.run("moved", output="out", append=True).records()
        assert records[["source", "row", "rejected"]].values.tolist()[-1] == ["../2025/a.csv@2", 1, "blank"]
        assert json.loads((output / "run.json").read_text())["counts"]["records"] == len(records) == len(keys) + 3

    def test_ambiguous_dates_stop_a_long_input_before_it_is_labelled(self, tmp_path, monkeypatch):
        monkeypatch.setattr("pcct_ray.pipelines.categories.findings.SAMPLED_RECORDS", 1)
        frame = pd.DataFrame({"text": ["Good food."] * 3, "day": ["01/02/2024"] * 3})
        with pytest.raises(pcct_ray.PcctError, match="--date-order"):
            pcct_ray.run(frame, model=STUDENT, output=tmp_path, date_column="day")
        assert not (tmp_path / "work/labels").exists()
        assert json.loads((tmp_path / "run.json").read_text())["counts"] == {}  # Any command may now take the folder.
