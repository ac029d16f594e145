"""Scoring options with tiny instruction-shaped models, and loading embedders."""

import json
import shutil

import numpy as np
import pytest
import torch

from pcct_ray.models.answer_cache import CachedModel
from pcct_ray.models.encoders import Embedder
from pcct_ray.models.hub import REVISIONS, hub_options
from pcct_ray.models.instruction import InstructionModel, Question

QUESTIONS = [
    Question("the soup was cold. what is it about?", ("staff", "food was cold", "food was great", "xyz")),
    Question("rude staff?", ("the staff", "no")),
    Question("we waited an hour for the bill and nobody came. is it about the service?", ("a", "no")),
]


@pytest.fixture(scope="module", params=["tiny_t5", "tiny_chat"])
def name(request):
    return request.getfixturevalue(request.param)


@torch.no_grad()
def plain_likelihood(model, question, option):
    """One unpadded pass for one option, with no cache."""
    prompt = [*model.opening, *model.tokens.plain([model._prompt_text(question)])[0], *model.closing]
    prompt = [token for token in prompt if token != model.tokens.tokenizer.unk_token_id]
    [answer] = model.tokens.plain([option])
    if model.model.config.is_encoder_decoder:
        logits = model.model(torch.tensor([prompt]), labels=torch.tensor([answer])).logits[0]
    else:
        logits = model.model(torch.tensor([prompt + answer])).logits[0, len(prompt) - 1 : -1]
    return logits.log_softmax(-1)[range(len(answer)), answer].sum().item()


def test_an_option_is_scored_by_all_its_tokens_whatever_its_batch(name):
    model = InstructionModel(name, "float32")
    for question, scores in zip(QUESTIONS, model(QUESTIONS), strict=True):
        assert scores == pytest.approx(
            [plain_likelihood(model, question, option) for option in question.options], abs=1e-3
        )


def test_an_option_can_be_scored_by_as_much_as_tells_it_from_the_others(name):
    model = InstructionModel(name, "float32")
    question = Question("what is it about?", ("staff was rude", "food was cold again", "food was great"), True)
    expected = [plain_likelihood(model, question, start) for start in ("staff", "food was cold", "food was great")]
    assert model([question, QUESTIONS[1]])[0] == pytest.approx(expected, abs=1e-3)


def test_an_option_that_begins_another_must_end(tiny_t5):
    model = InstructionModel(tiny_t5, "float32")
    alone, beside = model([Question("what?", ("food", "staff")), Question("what?", ("food", "food was cold"))])
    assert beside[0] < alone[0] - 0.1


@pytest.mark.parametrize("precision", ["int8", "bf16"])
def test_the_fast_precisions_stay_close(name, precision):
    exact, fast = (np.concatenate(InstructionModel(name, kind)(QUESTIONS)) for kind in ("float32", precision))
    assert 0 < np.abs(fast - exact).mean() < 0.15


def test_an_embedder_uses_its_own_pooling_and_prefix(tiny_lm, tmp_path):
    from sentence_transformers import SentenceTransformer

    SentenceTransformer(tiny_lm, prompts={"query": "the food "}).save(str(tmp_path))
    pooling = tmp_path / "1_Pooling/config.json"
    pooling.write_text(json.dumps(json.loads(pooling.read_text()) | {"pooling_mode": "cls"}))
    texts = ["rude staff", "we waited an hour"]
    expected = SentenceTransformer(str(tmp_path)).encode_query(texts, normalize_embeddings=True)
    assert not np.allclose(expected, SentenceTransformer(tiny_lm).encode(texts, normalize_embeddings=True), atol=0.1)
    embedder = Embedder(str(tmp_path))
    centred = expected - embedder.centre
    assert embedder(texts) == pytest.approx(centred / np.linalg.norm(centred, axis=1, keepdims=True), abs=1e-4)


def test_embeddings_that_all_look_alike_are_spread_out(tiny_lm, reviews):
    embedder = Embedder(tiny_lm)
    assert np.linalg.norm(embedder.centre) > 0.6
    embeddings = embedder(reviews[:30])
    assert (embeddings @ embeddings.T).mean() < 0.5


def test_a_cache_loads_its_model_only_for_what_is_new(tiny_lm, tmp_path):
    asked, folder = [], str(shutil.copytree(tiny_lm, tmp_path / "model"))

    def cached():
        return CachedModel(
            lambda: lambda texts: asked.extend(texts) or [len(text) for text in texts], folder, "length", str(tmp_path)
        )

    assert np.ravel(cached()(["a", "bb", "a"])).tolist() == [1, 2, 1]
    (next(tmp_path.glob("length-*")) / "torn.parquet").touch()
    assert np.ravel(cached()(["ccc", "bb"])).tolist() == [3, 2]
    assert asked == ["a", "bb", "ccc"]
    (tmp_path / "model/model.safetensors").write_bytes(b"other weights")
    cached()(["a"])
    assert asked[3:] == ["a"]


def test_only_a_model_that_is_cached_whole_is_loaded_without_the_network(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    name = "google/flan-t5-large"
    snapshot = tmp_path / "models--google--flan-t5-large/snapshots" / REVISIONS[name]
    snapshot.mkdir(parents=True)
    for file in ("config.json", "model.safetensors", "tokenizer.json"):
        assert hub_options(name) == {"revision": REVISIONS[name], "local_files_only": False}
        (snapshot / file).touch()
    assert hub_options(name)["local_files_only"]
    (snapshot / "model.safetensors.index.json").write_text('{"weight_map": {"layer": "model-1.safetensors"}}')
    assert not hub_options(name)["local_files_only"]
    (snapshot / "model-1.safetensors").touch()
    assert hub_options(name)["local_files_only"]
