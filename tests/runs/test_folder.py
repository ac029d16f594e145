"""The output folder: when a job resumes, and that it destroys nothing that is not its own."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from conftest import RELEASED_RUNS, STUDENT

from pcct_ray.aspects.settings import Settings
from pcct_ray.cli.main import main
from pcct_ray.corpus.labels.categories import parse_categories
from pcct_ray.errors import PcctError
from pcct_ray.pipelines.categories.request import FitRequest
from pcct_ray.runs.folder import RunFolder
from pcct_ray.runs.parts import write_part
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.record import RunRecord
from pcct_ray.runs.storage import Location


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("id,Review\n1,Good food. Slow staff.\n")


def opened(seed=0, fingerprint="input", overwrite=False, progress=None):
    record = RunRecord.new({"seed": seed}, fingerprint)
    return RunFolder("out", record, progress or Progress(), overwrite=overwrite, writes=["labels", "report.html"])


def save_budgets(folder):
    folder.record.budgets = {"steps": 7}
    folder.save()


def work(folder, page):
    save_budgets(folder)
    (folder.work / "labels").make_folder()
    write_part(folder.work / "labels" / f"part-{len(page):06}.parquet", pa.table({"page": [page]}))
    (folder.work / "report.html").write_text(page)


def finish(folder, page):
    with folder.claimed():
        work(folder, page)
        folder.commit()


def contents(folder="out"):
    files = (file for file in Path(folder).rglob("*") if file.is_file() and file.name != ".lock")
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def test_a_folder_resumes_only_the_same_job():
    first = opened()
    with first.claimed():
        assert opened(1, "new").record.settings == {"seed": 1}  # Nothing has been done yet.
        save_budgets(first)
        with pytest.raises(PcctError, match="Another job"), opened(1, overwrite=True).claimed():
            pass
    assert opened().earlier_result() is None
    assert opened().record.budgets == opened(overwrite=True).record.budgets == {"steps": 7}
    assert opened(1, overwrite=True).record.budgets == {}
    with pytest.raises(PcctError, match=r"other settings \(seed\)"):
        opened(1)
    with pytest.raises(PcctError, match="other input"):
        opened(0, "new")
    finish(opened(), "page")
    assert opened().earlier_result().reused
    assert opened(overwrite=True).earlier_result() is None


def test_a_pretrained_model_changed_in_place_is_another_setting(tiny, tiny_lm):
    request = FitRequest(parse_categories("a,b"), Settings.build(tiny | {"encoder": shutil.copytree(tiny_lm, "own")}))
    first = RunFolder("own/out", RunRecord.new(request.identity(), "input"), Progress(), overwrite=False)
    with first.claimed():
        save_budgets(first)
    Path("own/job.log").write_text("started")
    assert RunFolder("own/out", RunRecord.new(request.identity(), "input"), Progress(), overwrite=False).record.budgets
    Path("own/model.safetensors").write_bytes(b"other weights")
    with pytest.raises(PcctError, match=r"other settings \(model_folders\)"):
        RunFolder("own/out", RunRecord.new(request.identity(), "input"), Progress(), overwrite=False)


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
@pytest.mark.parametrize(
    "file", ["work/a.txt", "model/pcct.json", "labels/part-0.parquet", "labels", "report.html", "run.json", "run.log"]
)
def test_a_users_file_in_a_results_place_is_never_replaced(file, flags, capsys):
    Path("out", file).parent.mkdir(parents=True)
    Path("out", file).write_text("mine")
    assert main(["label", "in.csv", "--categories", "a,b", "--output", "out", *flags]) == 2
    said = capsys.readouterr().err
    assert f"out/{file}," in said
    assert "--overwrite" not in said
    assert contents() == {file: b"mine"}


def test_overwriting_is_asked_for_and_leaves_the_users_other_files():
    Path("out/model").mkdir(parents=True)
    Path("out/model/pcct.json").write_text("mine")
    with pytest.raises(PcctError, match="--overwrite"):
        opened()
    finish(opened(overwrite=True), "first")
    finish(opened(1, overwrite=True), "second")
    assert sorted(contents()) == ["labels/part-000006.parquet", "model/pcct.json", "report.html", "run.json"]
    assert contents()["model/pcct.json"] == b"mine"


@pytest.mark.parametrize("file", ["labels/notes.txt", "work/notes.txt"])
def test_a_file_that_the_user_added_to_a_finished_folder_is_never_removed(file):
    finish(opened(), "first")
    Path("out", file).parent.mkdir(exist_ok=True)
    Path("out", file).write_text("mine")
    assert opened().earlier_result()
    with pytest.raises(PcctError, match=f"No job of pcct wrote .*{file}"):
        opened(1, overwrite=True)


def test_old_results_stay_until_the_new_ones_are_whole():
    finish(opened(), "first")
    before = contents()
    with (second := opened(1, overwrite=True)).claimed():
        work(second, "second")
    assert before.items() < contents().items()
    assert opened().earlier_result()
    with (again := opened(1, overwrite=True)).claimed():
        again.commit()
    assert sorted(contents()) == ["labels/part-000006.parquet", "report.html", "run.json"]
    assert contents()["report.html"] == b"second"


@pytest.mark.parametrize("step", range(9))
def test_a_job_that_dies_while_its_results_move_finishes_on_the_next_run(step, monkeypatch):
    finish(opened(), "first")
    steps = iter(range(step))

    def dying(method):
        def call(*arguments):
            next(steps)
            return method(*arguments)

        return call

    with (second := opened(1, overwrite=True)).claimed(), monkeypatch.context() as patch:
        work(second, "second")
        for name in ("remove", "write_json"):
            patch.setattr(Location, name, dying(getattr(Location, name)))
        with pytest.raises(StopIteration):
            second.commit()
    if not (again := opened(1, overwrite=True)).earlier_result():
        with again.claimed():
            again.commit()
    assert sorted(contents()) == ["labels/part-000006.parquet", "report.html", "run.json"]
    assert contents()["report.html"] == b"second"


@pytest.mark.parametrize("file", ["records.json", "rows/part-000000.parquet", "model/head.safetensors"])
def test_work_that_a_power_cut_emptied_is_done_again(file):
    with (first := opened()).claimed():
        first.record.counts.segments = 5
        first.save()
        Path("out/work", file).parent.mkdir(exist_ok=True)
        Path("out/work", file).touch()
    with (again := opened(progress=(progress := Progress()))).claimed():
        assert (again.record.counts.segments, contents("out/work")) == (None, {})
    assert f"{file} is damaged, so the job starts again" in progress.warnings[0]


@pytest.fixture
def earlier():
    """A folder in which the first release fitted a model and labelled with it."""
    shutil.copytree(RELEASED_RUNS / "labels", "out")
    shutil.copytree(STUDENT, "out/model", ignore=shutil.ignore_patterns("expected.json"))
    record = json.loads(Path("out/run.json").read_text())
    record["settings"]["model"] = None
    Path("out/run.json").write_text(json.dumps(record))
    return contents()


@pytest.mark.parametrize(
    "arguments",
    [
        "label in.csv --categories a,b --encoder out/model/encoder",
        "label in.csv --model out",
        "label out/labels --model {student}",
        "prefer train pairs.csv --encoder out/model/encoder",
        "tune aspects in.csv --categories a,b --encoder out/model/encoder",
    ],
)
def test_a_job_never_replaces_what_it_reads(earlier, arguments, capsys):
    Path("pairs.csv").write_text("text,a,b,label\nGo beats C,Go,C,a\n")
    assert main([*arguments.format(student=STUDENT).split(), "--output", "out", "--overwrite"]) == 2
    assert "which this job reads" in capsys.readouterr().err
    assert contents() == earlier


@pytest.mark.parametrize("file", ["head.safetensors", "encoder/model.safetensors"])
def test_a_truncated_model_costs_no_results(earlier, file, capsys):
    weights = Path(shutil.copytree(STUDENT, "cut"), file)
    weights.write_bytes(weights.read_bytes()[:-1])
    assert main(["label", "in.csv", "--model", "cut", "--output", "out", "--overwrite"]) == 2
    assert "incomplete or damaged" in capsys.readouterr().err
    assert contents() == earlier
