import re
from fnmatch import fnmatch

import pytest
import ray
import torch
import yaml
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr
from ray.autoscaler._private.util import prepare_config, validate_config

from pcct_ray.aspects.settings import Settings
from pcct_ray.engine.resources import HEAVY_GIB, LIGHT_GIB, Hardware, WorkerPool, autoscaled_gpus, claim_device
from pcct_ray.errors import PcctError
from pcct_ray.pipelines.categories.request import FitRequest

clusters = st.lists(st.integers(1, 64), min_size=1, max_size=5)


@given(clusters, st.floats(0, 8), st.integers(0, 1000), st.booleans())
def test_actors_fit_every_node_and_use_most_of_the_cpus(cpus, gib, parts, heavy):
    pool = Hardware(tuple(cpus), 0, gib_per_cpu=gib).actors(parts, HEAVY_GIB if heavy else LIGHT_GIB)
    assert pool.cpus == pool.threads <= min(cpus)
    assert 0.8 * sum(cpus) <= pool.size * pool.threads <= sum(cpus)


@pytest.mark.parametrize(
    ("gib", "parts", "heavy", "threads"),
    [
        (32, 100, True, 1),
        (12, 100, True, 2),
        (12, 100, False, 1),
        (2, 100, False, 4),
        (32, 12, True, 2),
        (32, 1, True, 4),
    ],
)
def test_actors_are_as_many_as_memory_holds_and_parts_keep_busy(gib, parts, heavy, threads):
    hardware = Hardware.of([{"memory": 1}, {"CPU": 8, "memory": gib * 2**30}])
    assert hardware.actors(parts, HEAVY_GIB if heavy else LIGHT_GIB) == WorkerPool(8 // threads, threads, 0, threads)


@given(clusters, st.none() | st.integers(1, 16), st.integers(1, 64))
def test_trainers_can_always_be_placed(cpus, wanted, batch_size):
    pool = Hardware(tuple(cpus), 0).trainers(wanted, batch_size)
    assert 1 <= pool.size <= min(batch_size, sum(node // pool.cpus for node in cpus))
    assert 0 < pool.cpus < 1 or pool.cpus == int(pool.cpus)


@pytest.mark.parametrize("head", [{}, {"CPU": 2}])
def test_each_gpu_gets_an_actor_and_a_trainer(head):
    hardware = Hardware.of([head, {"CPU": 8, "GPU": 1}, {"CPU": 16, "GPU": 2}])
    assert hardware.actors() == hardware.trainers(None, 64) == WorkerPool(size=3, cpus=0, gpus=1, threads=2)


def derive_budgets(settings, hardware):
    return FitRequest([], settings).derive_budgets(hardware)


def test_the_budget_follows_the_hardware_unless_it_is_given():
    laptop, server, gpu = Hardware((2,), 0), Hardware((32,), 0), Hardware((4,), 1)
    budgets = [
        derive_budgets(Settings(teacher="small"), hardware)["teacher_budget"] for hardware in (laptop, server, gpu)
    ]
    assert budgets[0] < budgets[1] < budgets[2]
    assert [derive_budgets(Settings(teacher="large"), hardware)["teacher_budget"] for hardware in (laptop, gpu)] == [
        400,
        8000,
    ]
    assert derive_budgets(Settings(teacher_budget=77), gpu) == {"teacher_budget": 77}


def test_a_gpu_lengthens_only_the_papers_pre_training():
    paper = Settings.build({"preset": "paper"})
    assert derive_budgets(paper, Hardware((2,), 0)) == {"steps": 100, "mlm_steps": 20}
    assert derive_budgets(paper, Hardware((4,), 1)) == {"steps": 100, "mlm_steps": 2000}


@pytest.mark.parametrize(
    ("cause", "remedy"),
    [("CUDA error: out of memory", "Other programs hold its memory"), ("Found no NVIDIA driver", "Install a CUDA")],
)
def test_a_card_that_cannot_be_used_gets_the_remedy_for_its_cause(cause, remedy, monkeypatch):
    def refuse(*_, **__):
        raise RuntimeError(cause)

    monkeypatch.setattr(ray, "get_gpu_ids", lambda: [0])
    monkeypatch.setattr(torch, "ones", refuse)
    with pytest.raises(PcctError, match=rf"\({cause}\)\. {remedy}"):
        claim_device()


def test_cluster_yaml_is_valid_and_its_spot_gpus_scale_from_zero():
    config = prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text()))
    validate_config(config)
    head, workers = (config["available_node_types"][name] for name in (config["head_node_type"], "gpu"))
    assert "GPU" not in head["resources"]
    assert (workers["min_workers"], workers["node_config"]["InstanceMarketOptions"]["MarketType"]) == (0, "spot")
    assert autoscaled_gpus(config) == 8
    assert autoscaled_gpus(config | {"max_workers": 3}) == 3


def test_the_head_may_start_workers_with_their_profile_and_image():
    types = yaml.safe_load((ROOT / "cluster.yaml").read_text())["available_node_types"]
    stack = yaml.safe_load((ROOT / "deploy/iam.yaml").read_text())["Resources"]
    profiles = [found["Properties"] for found in stack.values() if found["Type"] == "AWS::IAM::InstanceProfile"]
    roles = {profile["InstanceProfileName"]: profile["Roles"][0]["Ref"] for profile in profiles}
    head, worker = (roles[types[name]["node_config"]["IamInstanceProfile"]["Name"]] for name in ("head", "gpu"))
    [policy] = stack[head]["Properties"]["Policies"]
    allowed = {str(rule["Action"]): rule["Resource"] for rule in policy["PolicyDocument"]["Statement"]}
    assert allowed["iam:PassRole"] == {"Fn::GetAtt": [worker, "Arn"]}
    parameter = types["gpu"]["node_config"]["ImageId"].removeprefix("resolve:ssm:")
    assert fnmatch(parameter, allowed["ssm:GetParameters"]["Fn::Sub"].partition("::parameter")[2])


def test_rays_autoscaler_reads_the_kuberay_job_as_meant():
    job = yaml.safe_load((ROOT / "deploy/rayjob.yaml").read_text())["spec"]
    cluster = {"metadata": {"name": "pcct", "namespace": "default"}, "spec": job["rayClusterSpec"]}
    config = _derive_autoscaling_config_from_ray_cr(cluster)
    assert config["available_node_types"]["gpu"]["min_workers"] == 0
    assert job["entrypoint"].endswith(f"--gpus {autoscaled_gpus(config)}")
    assert job["rayClusterSpec"]["authOptions"] == {"mode": "token"}


@pytest.mark.parametrize("name", ["cluster.yaml", "deploy/Dockerfile"])
def test_a_cluster_has_the_extras_for_a_server_and_for_the_papers_parser(name):
    assert "'.[openai,stanza]'" in (ROOT / name).read_text()


@pytest.mark.parametrize("name", ["cluster.yaml", "deploy/Dockerfile", "deploy/rayjob.yaml"])
def test_the_images_have_the_ray_that_is_tested(name):
    assert set(re.findall(r'(?:rayproject/ray:|rayVersion: ")([\d.]+)', (ROOT / name).read_text())) == {ray.__version__}


def test_sleeping_gpus_are_planned_for_but_not_waited_for():
    hardware = Hardware.of([{"CPU": 4}, {"CPU": 4, "GPU": 2}], gpus=8)
    assert (hardware.actors().size, hardware.trainers(None, 64).size, hardware.trainers(4, 64).size) == (8, 2, 4)
    assert Hardware.of([{"CPU": 4, "GPU": 2}], gpus=0).actors().gpus == 0
