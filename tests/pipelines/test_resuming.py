"""Jobs that are killed outright, or run out of disk, and are then given the same command again."""

import json
import os
import re
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest
from conftest import STUDENT
from processes import BIN, config, files_with, finished, pcct, started, wait_for
from scripted_server import KEY, by_name, serving

from pcct_ray.cli.main import main


def parts(folder):
    """Each finished part, with what would change if it were written again."""
    return {file.name: (file.stat().st_ino, file.stat().st_mtime_ns) for file in folder.glob("*.parquet")}


def checkpointed(output, name):
    snapshot = output / "work" / name / "checkpoint_manager_snapshot.json"
    return snapshot.exists() and '"step"' in snapshot.read_text()


def kill_when(condition, *command):
    with started(BIN / "pcct", *command) as job:
        wait_for(condition, job)


def assert_ray_ends_with(driver):
    """Kill the driver alone. Without help, two of Ray's agents would live for ever."""
    family = driver.children(recursive=True)
    driver.kill()
    driver.wait()

    def living():
        with suppress(psutil.NoSuchProcess):
            return [member for member in family if member.is_running() and member.status() != psutil.STATUS_ZOMBIE]
        return family

    try:
        wait_for(lambda: not living(), seconds=30)
    finally:
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def assert_unfinished(output):
    assert json.loads((output / "run.json").read_text())["status"] == "running"
    assert not any((output / name).exists() for name in ("labels", "preferences", "report.html"))


def resumed_at(output):
    return [int(step) for step in re.findall(r"training from step (\d+)", (output / "run.log").read_text())]


def write_lines(file, rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return file


@pytest.fixture
def server(monkeypatch):
    """It stalls after 30 requests, until `carry_on` is set."""

    def respond(request):
        if len(found.requests) > 30:
            found.carry_on.wait(300)
        return by_name(request)

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with serving(respond) as found:
        found.carry_on = threading.Event()
        yield found


def test_a_job_killed_while_asking_training_and_labelling(server, tiny_lm, reviews, tmp_path, capsys):
    count, output = 16_000, tmp_path / "out"
    source = write_lines(tmp_path / "in.jsonl", ({"text": f"{reviews[row % 200]} {row}"} for row in range(count)))
    with source.open("a") as file:
        file.write('{"text": "torn\n')
    command = ["label", source, "--categories", "food,staff", "--no-split", "--output", output]
    command += ["--teacher-url", server.url, "--teacher", "big", "--teacher-budget", "200", "--no-themes"]
    command += ["--config", config(tmp_path, {"encoder": tiny_lm, "embedders": [tiny_lm], "steps": 150})]
    embeddings, labels = output / "work/embeddings/out", output / "work/labels"

    with started(BIN / "pcct", *command) as job:
        wait_for(lambda: (output / "work/embeddings").exists(), job)
        assert main([*map(str, command), "--overwrite"]) == 2
        assert "Another job is writing" in capsys.readouterr().err
        wait_for(lambda: len(server.requests) == 38, job)
    embedded, answered = parts(embeddings), {request.text for request in server.requests[:30]}
    server.carry_on.set()

    assert main([*map(str, command), "--seed", "1"]) == 2
    assert "other settings (seed)" in capsys.readouterr().err
    original = source.read_text()
    source.write_text(original.replace("food", "fool", 1))
    assert main(list(map(str, command))) == 2
    assert "other input" in capsys.readouterr().err
    source.write_text(original)

    kill_when(lambda: checkpointed(output, "student"), *command)
    assert embedded == parts(embeddings)
    assert answered.isdisjoint(request.text for request in server.requests[38:])
    assert not (output / "model").exists()

    with started(BIN / "pcct", *command, "--workers", "2") as job:
        wait_for(lambda: len(parts(labels)) > 1, job)
        assert_ray_ends_with(job)
    assert resumed_at(output)[-1] > 0
    assert_unfinished(output)
    labelled = parts(labels)
    (labels / labelled.popitem()[0]).write_bytes(b"")  # As a power cut can leave it.

    said = pcct(*command)
    assert labelled.items() < parts(output / "labels").items()
    record = json.loads((output / "run.json").read_text())
    used = record["counts"]["teacher"]
    assert (len(server.requests), used["requests"], used["prompt_tokens"]) == (200, 200, 192 * 100)
    assert record["agreement"]["food"]["teacher"] > 0
    assert "agreement" not in said and "pcct review" in said
    assert len(pq.read_table(output / "answers")) == used["answers"]
    assert 'id="agreement"' in (output / "report.html").read_text()
    assert {request.key for request in server.requests} == {KEY}
    assert files_with(KEY, output, Path(os.environ["RAY_TMPDIR"])) == []
    assert pq.read_table(output / "labels")["row"].to_pylist() == list(range(count))
    assert pq.read_table(output / "rejected").drop_columns("fingerprint").to_pylist() == [
        {"source": "in.jsonl", "row": count, "reason": "unreadable: not valid JSON"}
    ]


def test_a_preference_job_killed_while_training(spacy_model, tiny_lm, reviews, tmp_path):
    def pairs(count):
        for row in range(count):
            verdict, label = [("beats", "a"), ("loses to", "A<B"), ("is near", "none")][row % 3]
            text = f"{reviews[row % 200][:40]}. Ivy {verdict} Elm {row}."
            yield {"text": text, "a": "The Ivy", "b": "Elm", "label": label}

    fit, output = tmp_path / "fit", tmp_path / "out"
    (tmp_path / "synonyms.txt").write_text("the ivy: Ivy")
    command = ["prefer", "train", write_lines(tmp_path / "train.jsonl", pairs(320)), "--output", fit]
    command += ["--preset", "paper", "--parser", "spacy", "--synonyms", tmp_path / "synonyms.txt"]
    settings = {"encoder": tiny_lm, "layers": 2, "width": 24, "steps": 150, "batch_size": 16, "learning_rate": 0.01}
    command += ["--config", config(tmp_path, settings)]

    def graphs():
        return {name: stamp for folder in fit.glob("work/graphs-*") for name, stamp in parts(folder).items()}

    kill_when(lambda: checkpointed(fit, "preference"), *command)
    parsed = graphs()
    with started(BIN / "pcct", *command) as job:
        wait_for(lambda: len(resumed_at(fit)) > 1, job)
        assert parsed and graphs().items() <= parsed.items()
        finished(job)
    assert resumed_at(fit)[-1] > 0

    command = ["prefer", "predict", write_lines(tmp_path / "in.jsonl", pairs(400)), "--output", output]
    pcct(*command, "--model", (fit / "model").rename(tmp_path / "moved"))
    table = pq.read_table(output / "preferences").to_pydict()
    assert table["row"] == list(range(400))
    assert sum(label == ("a", "b", "none")[row % 3] for row, label in enumerate(table["label"])) > 330


def test_a_full_disk_gives_one_line_and_a_folder_that_resumes(reviews, tmp_path):
    if subprocess.run(["sh", "-c", "unshare --map-root-user --mount true"], capture_output=True).returncode:
        pytest.skip("this system gives no private mounts, so no small disk can be made")
    source = write_lines(tmp_path / "in.jsonl", ({"text": f"{reviews[row % 200]} {row}"} for row in range(12_000)))
    (tmp_path / "disk").mkdir()
    script = """
        mount -t tmpfs -o size=420k tmpfs disk
        "$@" > first 2>&1; echo $? > status
        cp -r disk/out full
        mount -o remount,size=20m disk
        "$@" && cp -r disk/out out
    """
    command = [BIN / "pcct", "label", source, "--no-split", "--model", STUDENT, "--output", tmp_path / "disk/out"]
    with started("unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *command, cwd=tmp_path) as shell:
        said, _ = shell.communicate(timeout=600)
    first = (tmp_path / "first").read_text()
    assert first.splitlines()[-1] == "error: The disk is full. Free some space, then run the same command to carry on."
    assert "Traceback" not in first
    assert (tmp_path / "status").read_text() == "2\n"
    assert_unfinished(tmp_path / "full")
    assert shell.returncode == 0, said
    assert pq.read_table(tmp_path / "out/labels")["row"].to_pylist() == list(range(12_000))
