"""Several nodes that come and go, logical GPUs, and S3 storage."""

import json
import os
import re
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import objectives
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ray
import ray.train
from conftest import REVIEWS, ROOT
from processes import BIN, config, finished, free_port, pcct, started, wait_for
from ray.cluster_utils import Cluster

from pcct_ray.cli.main import main
from pcct_ray.engine.cluster import check_shared
from pcct_ray.engine.stages import map_parts
from pcct_ray.engine.training import train
from pcct_ray.errors import PcctError
from pcct_ray.models.settings import Schedule
from pcct_ray.models.training_loop import world
from pcct_ray.runs.lock import LOCK_FILE, locked
from pcct_ray.runs.parts import Parts
from pcct_ray.runs.storage import Location

SECRET = "hunter2hunter2"


@pytest.fixture
def cluster():
    """A head with no CPUs of its own, so that all the work is on nodes that can be taken away."""
    for module in (objectives, sys.modules[__name__]):
        ray.cloudpickle.register_pickle_by_value(module)
    health = {"health_check_period_ms": 500, "health_check_failure_threshold": 6, "health_check_initial_delay_ms": 0}
    head = {"num_cpus": 0, "include_dashboard": False, "_system_config": health}
    found = Cluster(initialize_head=True, head_node_args=head)
    yield found
    ray.shutdown()
    found.shutdown()


def node_id():
    return ray.get_runtime_context().get_node_id()


def test_a_node_that_joins_gets_work_and_one_that_dies_loses_none(cluster, tmp_path):
    first = cluster.add_node(num_cpus=1)
    ray.init(address=cluster.address)
    source, target = (
        Parts.write(pa.table({"n": range(100)}), Location.parse(tmp_path / "in"), 1),
        Location.parse(tmp_path / "out"),
    )
    hurry = tmp_path / "hurry"

    def stage(table):
        time.sleep(0 if hurry.exists() else 1)
        return table.append_column("node", pa.array([node_id()]))

    def nodes():
        return {table["node"][0].as_py() for table in Parts.found_in(target).tables()}

    with ThreadPoolExecutor() as threads:
        job = threads.submit(map_parts, source, target, lambda: stage)
        try:
            wait_for(nodes)
            second = cluster.add_node(num_cpus=1)
            wait_for(lambda: time.sleep(0.5) or second.node_id in nodes())
            cluster.remove_node(first, allow_graceful=False)
        finally:
            hurry.touch()
        found = job.result(300).parts.read_all()
    assert found["n"].to_pylist() == list(range(100))
    assert set(found["node"].to_pylist()) == {first.node_id, second.node_id}

    # Each process has its own /proc/self, which makes this a folder that only the driver sees.
    descriptor = os.open(tmp_path, os.O_RDONLY)
    check_shared(Location.parse(tmp_path), [source.folder])
    with pytest.raises(PcctError, match="other nodes cannot see it"):
        check_shared(Location.parse(f"/proc/self/fd/{descriptor}"), [])
    os.close(descriptor)


def test_training_outlives_a_node(cluster, tiny_lm, tmp_path):
    nodes = [cluster.add_node(num_cpus=1) for _ in range(2)]
    ray.init(address=cluster.address)
    log, removed = tmp_path / "steps", tmp_path / "removed"

    def build():
        def note(_module, arguments):
            if arguments[2] == 2 and not removed.exists():
                ray.train.get_all_reported_checkpoints()  # Waits until Ray has recorded the checkpoint.
                (tmp_path / f"waiting-{node_id()}").touch()
                while not removed.exists():
                    time.sleep(0.1)
            elif world()[0] == 0:
                with log.open("a") as file:
                    file.write(str(arguments[2]))

        objective = objectives.masked_lm(tiny_lm)
        objective.register_forward_pre_hook(note)
        return objective

    schedule = Schedule(steps=4, batch_size=16, learning_rate=0.01, seed=0)
    with ThreadPoolExecutor() as threads:
        job = threads.submit(train, build, schedule, 2, Location.parse(tmp_path), "run")
        try:
            wait_for(lambda: job.done() or len(list(tmp_path.glob("waiting-*"))) == 2)
            cluster.remove_node(nodes[1], allow_graceful=False)
        finally:
            removed.touch()
        result, steps = job.result(300)
    assert re.fullmatch("013?123", log.read_text())  # A worker can outlast its node by a step.
    assert steps == 4
    assert (result / "model.safetensors").exists()


@pytest.fixture(scope="module")
def s3(weed, tmp_path_factory):
    """Gives the URI of a path in a bucket on a real server."""
    folder, port = tmp_path_factory.mktemp("s3"), free_port()
    ports = [f"-{role}.port{kind}={free_port()}" for role in ("master", "volume", "filer") for kind in ("", ".grpc")]
    options = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=64"]
    options += [
        "-volume.minFreeSpace=0",
        "-s3",
        f"-s3.port={port}",
        f"-s3.port.grpc={free_port()}",
        "-s3.port.iceberg=0",
    ]
    anonymous = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    identity = {"name": "test", "credentials": [{"accessKey": "test", "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity, {"name": "anonymous", "actions": ["Admin"]}]}))

    def bucket_made():
        with suppress(OSError):
            request = urllib.request.Request(f"http://127.0.0.1:{port}/bucket", method="PUT")
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=5).status == 200
        time.sleep(0.3)
        return False

    server = f'exec "$0" server -dir=. -s3.config=s3.json {" ".join([*ports, *options])} > log 2>&1'
    with started("sh", "-c", server, weed, cwd=folder, env=anonymous) as process:
        wait_for(bucket_made, process)
        yield (
            lambda path: (
                f"s3://test:{SECRET}@bucket/{path}?endpoint_override=127.0.0.1:{port}&scheme=http&region=us-east-1"
            )
        )


def test_a_job_wakes_a_gpu_worker_and_keeps_everything_on_s3(cluster, s3, tiny, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("PCCT_LOGICAL_GPUS", "1")
    cluster.add_node(num_cpus=1)
    home = tmp_path / "home"
    home.mkdir()
    (home / "ray_bootstrap_config.yaml").write_text((ROOT / "cluster.yaml").read_text())
    Location.parse(REVIEWS).copy_file(Location.parse(s3("in/reviews.csv")))
    command = ["label", s3("in"), "--categories", "food,staff", "--output", s3("out"), "--address", cluster.address]
    command += ["--config", config(tmp_path, tiny | {"steps": 3, "themes": False})]
    ray.init(address=cluster.address)

    def gpu_demanded():
        from ray.autoscaler.v2.sdk import get_cluster_status

        time.sleep(0.3)
        demands = get_cluster_status(cluster.address).resource_demands.ray_task_actor_demand
        return any("GPU" in found.bundle for demand in demands for found in demand.bundles_by_count)

    with started(BIN / "pcct", *command, env=os.environ | {"HOME": str(home)}) as job:
        wait_for(gpu_demanded, job)
        assert main(list(map(str, command))) == 2
        assert "Another job is writing" in capsys.readouterr().err
        worker = cluster.add_node(num_cpus=1, num_gpus=1)
        assert "Waiting for a GPU worker" in finished(job)

    actors = [
        actor
        for actor in ray._private.state.actors().values()
        if "PartActor" in actor["ActorClassName"] or "TrainWorker" in actor["ActorClassName"]
    ]
    assert len(actors) >= 3
    assert {actor["Address"]["NodeID"] for actor in actors if actor["Pid"]} == {worker.node_id}
    output = Location.parse(s3("out"))
    record = (output / "run.json").read_json()
    assert (record["status"], record["budgets"]) == ("complete", {"teacher_budget": 20_000})
    table = pq.read_table((output / "labels").path, filesystem=output.filesystem)
    assert (len(table), len(set(table["row"].to_pylist()))) == (record["counts"]["segments"], 222)
    assert {file.path.split("/")[2] for file in output.files()} == {
        "answers",
        "labels",
        "model",
        "rejected",
        "report.html",
        "run.json",
        "summary",
    }
    assert "Already done" in pcct(*command)
    assert not any(SECRET.encode() in file.read_bytes() for file in output.files())
    logs = Path(ray._private.worker._global_node.get_logs_dir_path()).rglob("*.*")
    assert [file.name for file in logs if file.is_file() and SECRET.encode() in file.read_bytes()] == []
    assert main(["inspect", s3("absent.csv")]) == main(["inspect", s3("out/model/encoder/config.json/x")]) == 2
    assert SECRET not in capsys.readouterr().err
    assert main(["export", s3("out"), "--output", str(tmp_path / "out.csv")]) == 0


def test_a_lease_keeps_a_job_out_until_it_lapses(s3):
    folder = Location.parse(s3("leased"))
    (folder / LOCK_FILE).write_json({"job": "other", "host": "elsewhere", "pid": 1, "renewed": time.time()})
    with pytest.raises(PcctError, match="Another job"), locked(folder):
        pass
    (folder / LOCK_FILE).write_json({"job": "other", "host": "elsewhere", "pid": 1, "renewed": time.time() - 61})
    with locked(folder):
        assert (folder / LOCK_FILE).read_json()["pid"] == os.getpid()
    assert not (folder / LOCK_FILE).exists()
