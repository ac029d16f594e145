"""Whole jobs in processes of their own: on an embedded Ray, and submitted to a real head node."""

import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import ROOT
from processes import BIN, config, files_with, free_port, kill_family, pcct
from scripted_server import KEY, completion, serving
from transformers import AutoModel

import pcct_ray
from pcct_ray.corpus.fingerprints import FINGERPRINT_TYPE

NAMES = ["service", "food", "wait_time"]


@pytest.fixture
def texts(reviews):
    return [*reviews[:40], "", "!!!", "A literal [MASK] here.", "good food " * 300]


@pytest.fixture
def source(texts, tmp_path):
    with (tmp_path / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "category"), *((text, f"{row:03}") for row, text in enumerate(texts))])
    return tmp_path / "in.csv"


def check_output(output, texts):
    """Every record is accounted for, in the columns of the contract. Returns the rows in order."""
    table = pq.read_table(output / "labels")
    contract = {
        **{"source": pa.string(), "row": pa.int64(), "segment": pa.int32(), "start": pa.int32(), "end": pa.int32()},
        **{"text": pa.string(), "category": pa.string(), "confidence": pa.float32(), "sentiment": pa.string()},
        **{"categories": pa.list_(pa.string()), "sentiments": pa.list_(pa.string())},
        "scores": pa.struct([(name, pa.float32()) for name in NAMES]),
        "sentiment_scores": pa.list_(pa.struct([(name, pa.float32()) for name in ("negative", "neutral", "positive")])),
        "evidence": pa.list_(pa.struct([("start", pa.int32()), ("end", pa.int32())])),
    }
    contract["fingerprint"] = FINGERPRINT_TYPE
    assert {field.name: field.type for field in table.schema if not field.name.startswith("input_")} == contract
    rows = table.sort_by([("row", "ascending"), ("segment", "ascending")]).to_pylist()
    assert len({(row["row"], row["segment"]) for row in rows}) == len(rows)
    assert {row["row"] for row in rows} == set(range(len(texts))) - {40}
    assert all(texts[row["row"]][row["start"] : row["end"]] == row["text"] for row in rows)
    kept = {"input_category": "040"} if "input_category" in table.column_names else {}
    rejected = pq.read_table(output / "rejected").drop_columns("fingerprint").to_pylist()
    assert rejected == [{"source": "in.csv", "row": 40, "reason": "blank", **kept}]
    record = json.loads((output / "run.json").read_text())
    assert (record["status"], record["counts"]["records"]) == ("complete", len(texts))
    return rows


def listeners(process):
    found = set()
    for member in [process, *process.children(recursive=True)]:
        try:
            found |= {link.laddr.ip for link in member.net_connections() if link.status == psutil.CONN_LISTEN}
        except psutil.Error:
            continue
    return {address.removeprefix("::ffff:") for address in found}


def test_the_default_job_on_an_embedded_ray(tiny, tiny_t5, source, texts, tmp_path):
    output, home = tmp_path / "out", tmp_path / "home"
    home.mkdir()
    (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    command = [
        BIN / "pcct",
        "label",
        source,
        "--categories",
        ",".join(NAMES),
        "--group-by",
        "category",
        "--output",
        output,
    ]
    command += ["--config", config(tmp_path, tiny | {"steps": 4}), "--teacher", tiny_t5]
    # The job must keep to loopback by itself.
    ours = ("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "GLOO_SOCKET_IFNAME", "RAY_AUTH_TOKEN")
    environment = {name: value for name, value in os.environ.items() if name not in ours} | {"HOME": str(home)}
    job, addresses = (
        psutil.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True),
        set(),
    )
    while job.poll() is None:
        addresses |= listeners(job)
        time.sleep(2)
    said, progress = job.communicate()
    assert job.returncode == 0, progress
    assert addresses and addresses <= {"127.0.0.1", "::1"}
    assert [file.name for file in home.iterdir()] == ["ray_bootstrap_config.yaml"]
    assert 'The text is the column "text" of "in.csv".' in progress.splitlines()
    stages = [line.split()[0] for line in progress.splitlines() if line.endswith("...")]
    assert stages == ["Starting", "Reading", "Embedding", "The", "Training", "Labelling", "Finding", "Rating"]
    assert set(pq.read_table(output / "answers")["teacher"].to_pylist()) == {tiny_t5}
    assert str(output / "labels") in said
    rows = check_output(output, texts)
    assert all(row["input_category"] == f"{row['row']:03}" for row in rows)
    assert all(len(row["sentiments"]) == len(row["categories"]) for row in rows)
    assert {row["sentiment"] for row in rows} <= {"negative", "neutral", "positive"}
    assert all([max(found, key=found.get) for found in row["sentiment_scores"]] == row["sentiments"] for row in rows)
    assert all(len(row["evidence"]) == len(row["categories"]) for row in rows)
    assert all(0 <= span["start"] < span["end"] <= len(row["text"]) for row in rows for span in row["evidence"])

    assert (output / "summary/groups.csv").read_text().count("\n") - 1 == len(NAMES) * (len(texts) - 1)

    written = {file: file.stat().st_mtime_ns for file in output.rglob("*")}
    again = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (again.stdout, again.stderr) == (f"Already done. The result is in {output}\n", "")
    assert {file: file.stat().st_mtime_ns for file in output.rglob("*")} == written
    pcct(*command[1:], "--keep", "category", "--group-by", "Category")
    assert json.loads((output / "run.json").read_text())["findings"]["options"]["group_by"] == ["category", "Category"]


@pytest.fixture(scope="module")
def submit(tmp_path_factory):
    """Starts a head node with a single CPU, the size on which a careless job hangs."""
    dashboard, log = free_port(), tmp_path_factory.mktemp("head") / "head.log"
    start = [
        BIN / "ray",
        "start",
        "--head",
        "--block",
        "--num-cpus=1",
        "--disable-usage-stats",
        f"--port={free_port()}",
    ]
    start += ["--node-ip-address=127.0.0.1", "--dashboard-host=127.0.0.1", f"--dashboard-port={dashboard}"]
    start += [f"--dashboard-agent-listen-port={free_port()}"]

    def run(ray_options, *arguments, script="jobs/pcct.py"):
        entrypoint = [sys.executable, script, *map(str, arguments)]
        command = [
            BIN / "ray",
            "job",
            "submit",
            f"--address=http://127.0.0.1:{dashboard}",
            *ray_options,
            "--",
            *entrypoint,
        ]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)

    with log.open("w") as file:
        environment = os.environ | {"PYTHONUNBUFFERED": "1", "OPENAI_API_KEY": KEY}
        head = psutil.Popen(start, cwd=ROOT, stdout=file, stderr=file, env=environment)
    try:
        deadline = time.monotonic() + 180
        while "Ray runtime started" not in log.read_text():
            assert head.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.5)
        yield run
    finally:
        kill_family(head)


def test_the_papers_method_submitted_to_a_head_node(submit, tiny_lm, source, texts, tmp_path):
    training = {"steps": 3, "learning_rate": 1e-9, "mlm_steps": 2, "mlm_learning_rate": 0.01, "batch_size": 8}
    settings = config(tmp_path, {"encoder": tiny_lm, "keywords": "plain", "match": 100, **training})
    method = [source, "--categories", ",".join(NAMES), "--preset", "paper", "--config", settings, "--closed"]
    uploading = ["--working-dir", "."]
    refused = submit(uploading, "label", *method, "--output", "out")
    assert refused.returncode != 0
    assert "Give an absolute path" in refused.stdout

    fitted = submit(uploading, *method, "--output", tmp_path / "first")
    assert fitted.returncode == 0, fitted.stdout
    assert "Joining Ray" in fitted.stdout
    assert 'No segment contains "wait_time"' in fitted.stdout
    # No overlap passes 100%, so only the segments that name a category are in S.
    assert "No segment matched the vocabulary" in fitted.stdout
    counts = json.loads((tmp_path / "first/run.json").read_text())["counts"]["fit"]
    assert counts["trained_on"] == 3 * 8
    assert [name for name, count in counts["pseudo_labels"].items() if not count] == ["wait_time"]
    first = check_output(tmp_path / "first", texts)
    assert all(row["categories"] == [row["category"]] and row["sentiments"] is None for row in first)
    again = pcct_ray.load(tmp_path / "first").predict([row["text"] for row in first], closed=True)
    assert [row["category"] for row in again] == [row["category"] for row in first]
    # Only the further pre-training had a learning rate that could move a weight this far.
    before, after = (
        AutoModel.from_pretrained(folder).get_input_embeddings().weight
        for folder in (tiny_lm, tmp_path / "first/model/encoder")
    )
    assert (after - before).abs().max() > 0.005


def test_the_preference_job_submitted_to_a_head_node(submit, tiny_nli, tmp_path):
    comments, output = ROOT / "examples" / "comments.csv", tmp_path / "out"
    arguments = ["predict", comments, "--entities", comments.with_name("languages.txt"), "--keep", "id"]
    arguments += ["--teacher", "big", "--teacher-budget", "25", "--config", config(tmp_path, {"steps": 2})]
    with serving(lambda _: completion({"preferred": "first"})) as server:
        arguments += ["--teacher-url", server.url]
        done = submit([], *arguments, "--encoder", tiny_nli, "--output", output, script="jobs/preference.py")
    assert done.returncode == 0, done.stdout
    assert "will get 24 requests" in done.stdout and "Training on the teacher's 24 answers" in done.stdout
    assert [request.key for request in server.requests] == [KEY] * 25
    assert KEY not in done.stdout and files_with(KEY, output, Path(os.environ["RAY_TMPDIR"])) == []
    table = pq.read_table(output / "preferences")
    taught = [row for row in table.to_pylist() if 1 in (row["p_a"], row["p_b"])]
    assert [row[row["label"]] for row in taught] == [min(row["a"], row["b"]) for row in taught]
    assert len(taught) == 24
    assert {field.name: field.type for field in table.schema} == {
        **{"row": pa.int64(), "p_a": pa.float32(), "p_b": pa.float32(), "p_none": pa.float32()},
        **dict.fromkeys(["source", "a", "b", "text", "input_id", "label", "category"], pa.string()),
        "fingerprint": FINGERPRINT_TYPE,
    }
    assert table.select(["row", "a", "b", "input_id"]).to_pylist()[8] == {
        "row": 8,
        "a": "Rust",
        "b": "C++",
        "input_id": "9",
    }
    rejected = pq.read_table(output / "rejected").to_pydict()
    assert (rejected["row"], rejected["reason"]) == ([19, 27], ["no pair"] * 2)
    assert sorted(table["row"].to_pylist() + rejected["row"]) == list(range(30))
    with (output / "ranking.csv").open(newline="") as file:
        ranking = list(csv.DictReader(file))
    assert list(ranking[0]) == ["entity", "strength", "low", "high", "comparisons", "chance_above_leader"]
    decided = sum(label != "none" for label in table["label"].to_pylist())
    assert (len(ranking), sum(int(row["comparisons"]) for row in ranking)) == (5, 2 * decided)
