"""The GPU path against the CPU's. The card is a real one where there is one, and otherwise a pretend one."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import objectives
import pyarrow as pa
import pytest
import torch
from pretend_card import pretend_card

from pcct_ray.aspects.pcct.mask_filler import PromptScorer
from pcct_ray.aspects.scorer import Labeller
from pcct_ray.aspects.settings import Settings
from pcct_ray.aspects.teachers.local import CalibratedEntailment
from pcct_ray.aspects.teachers.pool import cached_embedder
from pcct_ray.models.completion import LineCompleter
from pcct_ray.models.instruction import InstructionModel, Question
from pcct_ray.models.pretrained import best_device
from pcct_ray.models.runtime import mixed_precision, run_by_length
from pcct_ray.models.settings import Schedule
from pcct_ray.models.training_loop import Training
from pcct_ray.runs.storage import Location

needs_a_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(params=["pretend", pytest.param("real", marks=[pytest.mark.gpu, needs_a_card])])
def card(request):
    if request.param == "pretend" and torch.cuda.is_available():
        pytest.skip("there is a real card")
    with pretend_card() if request.param == "pretend" else nullcontext():
        yield best_device()


def test_a_tensor_left_behind_is_an_error(card):
    moved = torch.ones(2).to(card)
    with pytest.raises(RuntimeError, match="two devices"):
        moved + torch.ones(2)
    with pytest.raises(TypeError):
        (moved * 2).numpy()
    assert (moved * torch.tensor(2))[torch.tensor([1])].cpu().numpy().tolist() == [2]


@pytest.mark.parametrize("name", ["format-1-student", "format-1-paper"])
def test_labels_in_bf16_agree_with_the_cpus(card, name, reviews):
    model, texts = Location.parse(Path(__file__).parent / "released" / name), pa.table({"text": reviews})
    fast, exact = (Labeller(model, "text", None, precision) for precision in ("auto", "float32"))
    exact.scorer.network.cpu()
    assert (fast.scorer.network.device.type, fast.scorer.precision) == ("cuda", "bf16")
    assert np.mean(np.array(fast(texts)["category"]) == np.array(exact(texts)["category"])) > 0.95


def test_the_scoring_stages_in_bf16_agree_with_float32(card, tiny, reviews):
    settings = Settings.build(tiny)
    texts = pa.table({"text": reviews[:30]})

    def read():
        """A stage remembers its answers, so each reading has new ones."""
        entailment = CalibratedEntailment(settings)(reviews[:30], ["it is about food"] * 30)
        embeddings = cached_embedder(settings.embedders[0], settings)(reviews[:30])
        return PromptScorer(settings)(texts), entailment, embeddings

    words, exact, embeddings = read()
    with mixed_precision(card):
        assert not torch.backends.cuda.cudnn_sdp_enabled()
        rough_words, rough, rough_embeddings = read()
    assert torch.backends.cuda.cudnn_sdp_enabled()
    both = zip(words["words"].to_pylist(), rough_words["words"].to_pylist(), strict=True)
    assert np.mean([len({*exact} & {*rough}) / len(exact) for exact, rough in both]) > 0.9
    assert (embeddings * rough_embeddings).sum(1).min() > 0.99
    assert 0 < np.abs(exact - rough).mean() < 0.1


@pytest.mark.parametrize("teacher", ["tiny_t5", "tiny_chat"])
def test_the_teacher_in_bf16_agrees_with_float32(card, teacher, reviews, request):
    questions = [Question(text, ("food", "the staff was rude")) for text in reviews[:12]]
    rough, exact = (InstructionModel(request.getfixturevalue(teacher), kind) for kind in ("auto", "float32"))
    assert rough.precision == "bf16"
    assert 0 < np.abs(np.array(rough(questions)) - exact(questions)).mean() < 0.2


def test_the_summariser_in_bf16_begins_most_lines_as_in_float32(card, tiny_chat, reviews):
    texts = [(review, "is") for review in reviews[:12]]
    rough, exact = (LineCompleter(tiny_chat, kind)("the food", texts) for kind in ("auto", "float32"))
    assert np.mean([first[:1] == second[:1] for first, second in zip(rough, exact, strict=True)]) > 0.6


@pytest.mark.parametrize("name", ["distillation", "masked_lm", "clustering", "cross_encoder", "gat"])
def test_training_lowers_the_loss(card, name, tiny_lm, tiny_nli):
    torch.manual_seed(0)
    options = {"steps": 1} if name == "clustering" else {}  # Or else the weight of one of its losses would rise.
    objective = getattr(objectives, name)(tiny_nli if name == "cross_encoder" else tiny_lm, **options).to(card)
    losses = list(Training(objective, Schedule(steps=30, batch_size=7, learning_rate=0.005, seed=0)).steps())
    assert sum(losses[-5:]) < sum(losses[:5])


@pytest.mark.gpu
@needs_a_card
@torch.no_grad()
def test_a_batch_too_large_for_the_card_is_halved():
    row_bytes = torch.cuda.mem_get_info()[0] // 5

    def sums(batch):
        torch.empty((len(batch["input_ids"]), row_bytes), dtype=torch.uint8, device="cuda")
        return batch["input_ids"].sum(1)

    assert run_by_length(sums, [[number] for number in range(16)], 0, torch.device("cuda")).tolist() == list(range(16))
