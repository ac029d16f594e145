import copy
import os
import sys

import numpy as np
import objectives
import pyarrow as pa
import pytest
import ray
import ray.train
import torch
from ray.train.torch import TorchTrainer
from safetensors.torch import load_file

from pcct_ray.aspects.pcct.mask_filler import PromptScorer
from pcct_ray.aspects.pcct.objectives import ConstrainedClustering
from pcct_ray.aspects.settings import Settings
from pcct_ray.engine.training import data_parallel, torch_config, train
from pcct_ray.models.settings import Schedule
from pcct_ray.models.training_loop import Training, world
from pcct_ray.runs.storage import Location

BUILDERS = [
    objectives.clustering,
    objectives.masked_lm,
    objectives.distillation,
    objectives.cross_encoder,
    objectives.gat,
]
SCHEDULE = Schedule(steps=4, batch_size=4, learning_rate=0.01, refresh_every=2, seed=0)


@pytest.fixture(scope="module")
def workers(local_ray):
    """Workers cannot import the tests, so the tests' code travels with the job."""
    for module in (objectives, sys.modules[__name__]):
        ray.cloudpickle.register_pickle_by_value(module)


def loss_and_gradient(build, encoders, before=lambda objective: None):
    torch.manual_seed(0)
    objective = build(encoders[build is objectives.cross_encoder]).eval()
    before(objective)
    batch = torch.tensor([0, 1, 3, 2, 6])  # The two shares differ in size and in labels.
    with torch.no_grad():
        stops = [objective.refresh(batch.unique(), 2) for _ in range(2)]
    training = Training(objective, SCHEDULE, data_parallel) if world().size > 1 else Training(objective, SCHEDULE)
    training.step = 2
    for _ in range(3):  # DistributedDataParallel sorts its buckets anew in the second step.
        loss = training.backward(batch)
    gradient = torch.cat([p.grad.flatten() for p in objective.parameters() if p.grad is not None])
    return {"loss": loss, "gradient": gradient, "stops": torch.tensor(stops)}


@pytest.mark.skipif(torch.cuda.is_available(), reason="The models would be on the GPU.")
@pytest.mark.parametrize(
    ("asked", "has_it", "expected"),
    [(True, True, torch.bfloat16), (True, False, torch.float32), (False, True, torch.float32)],
)
def test_a_cpu_fits_in_bf16_only_if_asked_and_able(asked, has_it, expected, tiny_lm, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_it)
    settings = Settings.build({"preset": "paper", "encoder": tiny_lm, "cpu_bf16": asked, "batch_size": 4})
    scorer, objective = PromptScorer(settings), objectives.clustering(tiny_lm)
    seen = []
    for encoder in (scorer.filler.model.base_model, objective.network.encoder):
        layer = encoder.encoder.layer[0].output.dense
        layer.register_forward_hook(lambda _layer, _inputs, output: seen.append(output.dtype))
    scorer(pa.table({"text": ["good food"]}))
    list(Training(objective, settings.schedule(1)).steps())
    assert len(seen) >= 3 and set(seen) == {expected}


def test_two_workers_give_the_gradient_of_one_though_one_runs_out_of_memory(workers, tiny_lm, tiny_nli, tmp_path):
    failures = []

    def fail_in_the_first_backward_pass(objective):
        def fail(_gradient):
            hook.remove()
            failures.append(objective)
            raise torch.OutOfMemoryError

        if world().rank == 1:
            weight = next(weight for weight in objective.parameters() if weight.requires_grad and weight.ndim == 2)
            hook = weight.register_hook(fail)

    def worker():
        found = [loss_and_gradient(build, (tiny_lm, tiny_nli), fail_in_the_first_backward_pass) for build in BUILDERS]
        assert len(failures) == world().rank * len(BUILDERS)
        torch.save(found, tmp_path / f"{world().rank}.pt")

    scaling = ray.train.ScalingConfig(num_workers=2, resources_per_worker={"CPU": 0.5})
    run = ray.train.RunConfig(storage_path=str(tmp_path))
    TorchTrainer(worker, torch_config=torch_config(), scaling_config=scaling, run_config=run).fit()
    alone = [loss_and_gradient(build, (tiny_lm, tiny_nli)) for build in BUILDERS]
    assert all(found["gradient"].norm() > 0.01 for found in alone)
    assert alone[0]["stops"].tolist() == [False, True]
    for rank in range(2):
        torch.testing.assert_close(torch.load(tmp_path / f"{rank}.pt"), alone, atol=1e-4, rtol=1e-3)


def test_a_worker_that_dies_carries_on_from_its_checkpoint(workers, tiny_lm, tmp_path):
    steps = tmp_path / "steps"

    def build():
        def die_once_at_step_three(_module, arguments):
            with steps.open("a") as file:
                file.write(str(arguments[2]))
            if steps.read_text() == "0123":
                ray.train.get_all_reported_checkpoints()  # Waits until Ray has recorded the checkpoint.
                os._exit(1)

        objective = objectives.masked_lm(tiny_lm)
        objective.register_forward_pre_hook(die_once_at_step_three)
        return objective

    result, taken = train(build, SCHEDULE, None, Location.parse(tmp_path), "run")
    assert (steps.read_text(), taken) == ("0123123", 4)
    unbroken = objectives.masked_lm(tiny_lm)
    list(Training(unbroken, SCHEDULE).steps())
    name = "bert.encoder.layer.0.output.dense.weight"
    saved = load_file((result / "model.safetensors").path)[name]
    torch.testing.assert_close(saved, unbroken.model.state_dict()[name], atol=1e-3, rtol=1e-3)


def test_the_stopping_rule_ends_training_before_the_cap(tiny_lm):
    objective = objectives.clustering(tiny_lm)
    training = Training(objective, Schedule(steps=9, batch_size=4, learning_rate=1e-9, refresh_every=2, seed=0))
    assert len(list(training.steps())) == 2


def test_clustering_learns_the_pseudo_labels_and_leaves_the_centroids(tiny_lm):
    objective = objectives.clustering(tiny_lm, steps=60)
    centroids = copy.deepcopy(objective.network.head["centroids"])
    list(Training(objective, Schedule(steps=60, batch_size=7, learning_rate=0.01, refresh_every=60, seed=0)).steps())
    found = objective.network(objective.sequences).argmax(1).tolist()
    assert all(label in (-1, guess) for label, guess in zip(objectives.LABELS, found, strict=True))
    assert torch.equal(objective.network.head["centroids"], centroids)


def test_ablations_of_the_centroids(tiny_lm):
    attention, mean, linear = (
        objectives.clustering(tiny_lm, as_printed=("centring",), **ablation).network
        for ablation in ({}, {"pooling": "mean"}, {"head": "linear"})
    )
    expected = mean.represent(mean.prompts(["soup", "food", "pizza"])).mean(0)
    torch.testing.assert_close(mean.head["centroids"][0], expected)
    assert not torch.allclose(attention.head["centroids"][0], expected)
    assert (linear.head["centroids"].requires_grad, attention.head["centroids"].requires_grad) == (True, False)


@torch.no_grad()
def test_the_mean_segment_favours_no_centroid(tiny_lm):
    centred, printed = (objectives.clustering(tiny_lm, as_printed=undone).network for undone in ((), ("centring",)))
    mean = centred.represent(centred.prompts(objectives.TEXTS)).mean(0)
    torch.testing.assert_close(centred.head["centroids"] @ mean, torch.zeros(2), atol=1e-4, rtol=0)
    assert (printed.head["centroids"] @ mean).abs().min() > 0.1


def test_as_printed_the_loss_is_equations_4_to_9(tiny_lm):
    texts, marks = objectives.TEXTS * 80, np.tile([[1, 0], [1, 1], [0, 0], [1, 0], [0, 0], [0, 0], [1, 0]], (80, 1)) > 0
    settings, batch = Settings(steps=5, as_printed=True), torch.arange(7)
    objective = ConstrainedClustering(tiny_lm, objectives.manifest("prompt"), texts, marks, settings)
    network = objective.network
    with torch.no_grad():
        objective.refresh(batch, 0)
        found = network.represent(network.prompts(["food", "soup", "food", "pizza"]))
        p = network(objective.sequences).exp()
        q = p**2 / p.sum(0)
        q = (q / q.sum(1, keepdim=True))[batch]
        expected = 0.75 * (q * (q / p[batch]).log()).sum() - 0.25 * p[batch].log()[torch.tensor(marks[:7])].sum()
        torch.testing.assert_close(7 * objective(batch, slice(None), 1), expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(network.head["centroids"][0], (found[1:] @ found[0]).softmax(0) @ found[1:])
    assert len(objective.targets.rows) == len(texts)


def test_without_the_instance_constraint_only_the_clustering_loss_is_left(tiny_lm):
    full, ablated, batch = (
        objectives.clustering(tiny_lm),
        objectives.clustering(tiny_lm, instance_constraint=False),
        torch.arange(7),
    )
    with torch.no_grad():
        for objective in (full, ablated):
            objective.refresh(batch, 0)
        assert ablated(batch, slice(None), 4) == full(batch, slice(None), 0) != full(batch, slice(None), 4)


@pytest.mark.parametrize("build", BUILDERS)
def test_a_step_that_runs_out_of_memory_gives_the_same_gradient_in_pieces(build, tiny_lm, tiny_nli):
    def hold_two_rows(_module, arguments, _output):
        if len(arguments[0][arguments[1]]) > 2:
            raise torch.OutOfMemoryError

    cramped = loss_and_gradient(build, (tiny_lm, tiny_nli), lambda found: found.register_forward_hook(hold_two_rows))
    torch.testing.assert_close(cramped, loss_and_gradient(build, (tiny_lm, tiny_nli)), atol=1e-4, rtol=1e-3)


def test_a_checkpoint_in_the_middle_of_a_round_loses_nothing(tiny_lm, tmp_path):
    whole, resumed = (Training(objectives.clustering(tiny_lm), SCHEDULE) for _ in range(2))
    steps = whole.steps()
    next(steps)
    torch.save(whole.state(), tmp_path / "state")
    resumed.restore(torch.load(tmp_path / "state", weights_only=True))
    rest = list(steps)
    assert rest
    assert list(resumed.steps()) == pytest.approx(rest)
