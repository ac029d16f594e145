"""The GPU path against the CPU's. These skip where there is no card."""

from pathlib import Path

import objectives
import pyarrow as pa
import pytest
import torch

from pcct_ray.aspects.labeller import Labeller
from pcct_ray.encoding.batches import run_by_length
from pcct_ray.learning import Schedule
from pcct_ray.storage import Location
from pcct_ray.training import Training

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")]


@pytest.mark.parametrize("name", ["format-1-student", "format-1-paper"])
def test_labels_in_bf16_agree_with_the_cpus(name, reviews):
    model, texts = Location.parse(Path(__file__).parent / "released" / name), pa.table({"text": reviews})
    fast, exact = (Labeller(model, "text", None, precision) for precision in ("auto", "float32"))
    exact.scorer.network.cpu()
    assert fast.scorer.network.device.type == "cuda"
    assert sum(a == b for a, b in zip(fast(texts)["category"], exact(texts)["category"], strict=True)) > 0.95 * len(
        reviews
    )


@pytest.mark.parametrize(
    "build", [objectives.distillation, objectives.masked_lm, objectives.cross_encoder, objectives.gat]
)
def test_training_lowers_the_loss(build, tiny_lm, tiny_nli):
    objective = build(tiny_nli if build is objectives.cross_encoder else tiny_lm).cuda()
    losses = list(Training(objective, Schedule(steps=40, batch_size=7, learning_rate=0.005, seed=0)).steps())
    assert sum(losses[-5:]) < sum(losses[:5])


@torch.no_grad()
def test_a_batch_too_large_for_the_card_is_halved():
    row_bytes = torch.cuda.mem_get_info()[0] // 5

    def sums(batch):
        torch.empty((len(batch["input_ids"]), row_bytes), dtype=torch.uint8, device="cuda")
        return batch["input_ids"].sum(1)

    assert run_by_length(sums, [[number] for number in range(16)], 0, torch.device("cuda")).tolist() == list(range(16))
