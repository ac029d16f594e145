"""Ray's real autoscaler, with the provider that starts its nodes on this machine."""

import os
from contextlib import contextmanager

import pyarrow.parquet as pq
import pytest
import ray
import torch
import yaml
from conftest import REVIEWS, ROOT, STUDENT
from processes import BIN, free_port, started, wait_for
from ray.autoscaler._private.fake_multi_node.node_provider import (
    FAKE_HEAD_NODE_ID,
    FAKE_HEAD_NODE_TYPE,
    FakeMultiNodeProvider,
)
from refusing_provider import RefusingProvider

import pcct_ray
from pcct_ray.cli.main import main
from pcct_ray.engine.resources import claim_device

STAGES = ["initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray"]


@contextmanager
def autoscaling(folder, monkeypatch, provider_class):
    """Be connected to a head with one CPU, which can start one GPU worker. The folder becomes the head's home."""
    address = f"127.0.0.1:{free_port()}"
    worker = {"CPU": 1, "GPU": 1, "object_store_memory": 10**8}
    # Ray's wheel lacks the defaults of the type "fake_multinode", so its provider is named as an external one.
    provider = {"type": "external", "module": f"{provider_class.__module__}.{provider_class.__name__}"}
    provider |= {"use_node_id_as_ip": True, "disable_node_updaters": True}
    provider |= {"disable_launch_config_check": True, "gcs_address": address, "head_node_id": FAKE_HEAD_NODE_ID}
    config = {
        "cluster_name": "test",
        "max_workers": 1,
        "idle_timeout_minutes": 0.1,
        "provider": provider,
        "auth": {},
        "head_node_type": FAKE_HEAD_NODE_TYPE,
        "available_node_types": {
            FAKE_HEAD_NODE_TYPE: {"resources": {"CPU": 1}, "node_config": {}, "max_workers": 0},
            "gpu": {"resources": worker, "node_config": {}, "min_workers": 0, "max_workers": 1},
        },
    }
    config |= {f"{stage}_commands": [] for stage in STAGES} | {"file_mounts": {}, "cluster_synced_files": []}
    file = folder / "ray_bootstrap_config.yaml"
    file.write_text(yaml.safe_dump(config))
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("PCCT_LOGICAL_GPUS", "1")
    environment = os.environ | {"RAY_FAKE_CLUSTER": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1", "PYTHONUNBUFFERED": "1"}
    environment |= dict.fromkeys(["RAY_CLOUD_INSTANCE_ID", "RAY_OVERRIDE_NODE_ID_FOR_TESTING"], FAKE_HEAD_NODE_ID)
    environment |= {"RAY_enable_autoscaler_v2": "1", "RAY_NODE_TYPE_NAME": FAKE_HEAD_NODE_TYPE}
    command = [BIN / "ray", "start", "--head", "--block", "--num-cpus=1", "--num-gpus=0", "--disable-usage-stats"]
    command += ["--include-dashboard=false", "--node-ip-address=127.0.0.1", f"--port={address.partition(':')[2]}"]
    command += [f"--autoscaling-config={file}", f"--dashboard-agent-listen-port={free_port()}"]
    environment |= {"PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), os.environ["PYTHONPATH"]])}
    with started(*command, env=environment, start_new_session=True) as head:
        assert any("Ray runtime started" in line for line in head.stdout)
        ray.init(address=address, log_to_driver=False)
        try:
            yield
        finally:
            ray.shutdown()


def label(output, *flags):
    return main(
        ["label", str(REVIEWS), "--model", str(STUDENT), "--precision", "float32", "--output", str(output), *flags]
    )


def test_a_job_scales_up_from_zero_and_the_cluster_down_again(tmp_path, monkeypatch, capfd):
    with autoscaling(tmp_path, monkeypatch, FakeMultiNodeProvider):
        assert label(tmp_path / "cpu", "--gpus", "0") == 0
        assert len(ray.nodes()) == 1

        assert label(tmp_path / "gpu") == 0
        assert "Waiting for a GPU worker" in capfd.readouterr().err
        if not torch.cuda.is_available():
            undeclared = ray.remote(lambda: os.environ.pop("PCCT_LOGICAL_GPUS") and claim_device())
            with pytest.raises(pcct_ray.PcctError, match=r"was given a GPU that torch .* cannot use"):
                ray.get(undeclared.options(num_gpus=1, num_cpus=0).remote())
        wait_for(lambda: "GPU" not in ray.cluster_resources())

    on_cpu, on_gpu = (pq.read_table(tmp_path / name / "labels") for name in ("cpu", "gpu"))
    rounded = ["confidence", "scores", "sentiment_scores"]
    assert on_gpu.drop_columns(rounded).equals(on_cpu.drop_columns(rounded))
    assert on_gpu["confidence"].to_pylist() == pytest.approx(on_cpu["confidence"].to_pylist(), abs=1e-4)
    assert '"prepare"' in (tmp_path / "gpu/run.json").read_text()


def test_waiting_for_a_gpu_ends_with_the_autoscalers_reason(tmp_path, monkeypatch, capfd):
    with autoscaling(tmp_path, monkeypatch, RefusingProvider):
        assert label(tmp_path / "out", "--gpu-wait", "0.3") == 2
    error = capfd.readouterr().err.splitlines()[-1]
    assert error.startswith(
        'error: No GPU worker started within 0.3 minutes. The autoscaler could not start a "gpu" node'
    )
    assert "(not authorized to perform iam:PassRole)" in error
