"""Tiny real models, and the environment in which Ray stays on this machine."""

import copy
import csv
import importlib.util
import os
import re
import secrets
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
REVIEWS = ROOT / "examples" / "reviews.csv"
STUDENT = ROOT / "tests/released/format-1-student"
RELEASED_RUNS = ROOT / "tests/released-runs"

# How the developer reaches Hugging Face. The tests' own environment hides the cache and turns the network off.
# pytest-xdist's workers inherit that environment, so the developer's values are handed on under other names.
_cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
HUB_ENVIRONMENT = {
    name: os.environ.setdefault(f"PCCT_TEST_{name}", os.environ.pop(name, default))
    for name, default in {"HF_HOME": str(_cache / "huggingface"), "HF_HUB_OFFLINE": "0"}.items()
}

# Ray reads these when it is imported. Without the bootstrap file it would query cloud metadata addresses.
_home = tempfile.TemporaryDirectory(prefix="pcct-test-")
Path(_home.name, "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
for _name in (
    "RAY_ADDRESS",
    "PCCT_GPUS",
    "PCCT_GPU_WAIT",
    "PCCT_LOGICAL_GPUS",
    "STANZA_RESOURCES_DIR",
    "OPENAI_API_KEY",
):
    os.environ.pop(_name, None)
os.environ.update(
    HOME=_home.name,
    RAY_TMPDIR=_home.name,
    RAY_AUTH_TOKEN=secrets.token_hex(16),
    RAY_USAGE_STATS_ENABLED="0",
    RAY_USAGE_STATS_REPORT_URL="",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    GLOO_SOCKET_IFNAME="lo",
    HF_HUB_OFFLINE="1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    OMP_NUM_THREADS="1",
    OMP_WAIT_POLICY="PASSIVE",  # Two test processes share the cores, and a spinning thread starves the other.
    PYTHONPATH=os.pathsep.join(filter(None, [str(ROOT / "tests/startup"), os.environ.get("PYTHONPATH")])),
)

from hypothesis import settings  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest files first, so that the processes end together."""
    names = ("resuming", "cluster", "jobs", "default_models", "api", "discover", "autoscaling", "notebook")
    names += ("review", "review_in_browser", "fast_student")
    longest = [f"test_{name}" for name in names]
    items.sort(key=lambda item: longest.index(item.path.stem) if item.path.stem in longest else len(longest))


def required(found, what):
    """Programs from outside PyPI. Without one its tests are skipped, except in CI."""
    if not found:
        (pytest.fail if os.environ.get("PCCT_ALL_TESTS") else pytest.skip)(f"{what} is not installed; see .ci/run")
    return found


@pytest.fixture(scope="session")
def spacy_model():
    required(importlib.util.find_spec("en_core_web_sm"), "spaCy's en_core_web_sm")


@pytest.fixture(scope="session")
def weed():
    return required(shutil.which("weed"), "SeaweedFS")


@pytest.fixture(scope="session")
def llama_server():
    return required(shutil.which("llama-server"), "llama.cpp")


@pytest.fixture(scope="session")
def chromium():
    return required(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")


@pytest.fixture(scope="session")
def reviews():
    with REVIEWS.open(encoding="utf-8") as file:
        return [row["review"] for row in csv.DictReader(file)]


@pytest.fixture(scope="session")
def tokenizer(reviews):
    from transformers import BertTokenizer

    counts = Counter(re.findall(r"[a-z]+", " ".join(reviews).lower()))
    letters = "abcdefghijklmnopqrstuvwxyz"
    words = [word for word, _ in counts.most_common(400)] + ["category", "discussed", "mask", "example", "about"]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *".,!?[]'", *letters, *(f"##{c}" for c in letters), *words]
    return BertTokenizer(vocab={token: index for index, token in enumerate(dict.fromkeys(tokens))})


@pytest.fixture(scope="module")
def local_ray():
    import ray

    ray.init(address="local", num_cpus=2, include_dashboard=False)
    yield
    ray.shutdown()


def _shape(tokenizer):
    return {
        "vocab_size": len(tokenizer),
        "hidden_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 64,
        "max_position_embeddings": 128,
        "hidden_dropout_prob": 0.0,
        "attention_probs_dropout_prob": 0.0,
        "initializer_range": 0.2,
    }


def _saved(build, tokenizer, folder):
    import torch

    torch.manual_seed(0)
    build().save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny_lm(tokenizer, tmp_path_factory):
    from transformers import BertConfig, BertForMaskedLM

    return _saved(lambda: BertForMaskedLM(BertConfig(**_shape(tokenizer))), tokenizer, tmp_path_factory.mktemp("lm"))


@pytest.fixture(scope="session")
def tiny_nli(tokenizer, tmp_path_factory):
    from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

    config = DebertaV2Config(
        **_shape(tokenizer),
        pooler_hidden_size=32,
        relative_attention=True,
        position_buckets=32,
        pos_att_type=["p2c", "c2p"],
        share_att_key=True,
        position_biased_input=False,
        id2label={0: "entailment", 1: "not_entailment"},
    )
    return _saved(lambda: DebertaV2ForSequenceClassification(config), tokenizer, tmp_path_factory.mktemp("nli"))


@pytest.fixture(scope="session")
def tiny_t5(tokenizer, tmp_path_factory):
    from transformers import T5Config, T5ForConditionalGeneration

    shape = {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 2, "num_heads": 2, "feed_forward_proj": "gated-gelu"}
    config = T5Config(vocab_size=len(tokenizer), decoder_start_token_id=0, **shape)
    return _saved(lambda: T5ForConditionalGeneration(config), tokenizer, tmp_path_factory.mktemp("t5"))


@pytest.fixture(scope="session")
def tiny_chat(tokenizer, tmp_path_factory):
    from transformers import LlamaConfig, LlamaForCausalLM

    chatting = copy.deepcopy(tokenizer)
    chatting.chat_template = "[CLS] {{ messages[0].content }} [SEP]"
    config = LlamaConfig(**_shape(tokenizer) | {"num_hidden_layers": 2, "max_position_embeddings": 512})
    return _saved(lambda: LlamaForCausalLM(config), chatting, tmp_path_factory.mktemp("chat"))


@pytest.fixture(scope="session")
def word_embedder(tmp_path_factory):
    from planted import save_embedder

    return save_embedder(tmp_path_factory.mktemp("words"))


@pytest.fixture(scope="session")
def tiny(tiny_lm, tiny_nli):
    """Settings that make the default method run on the tiny models."""
    return {
        "teacher": "small",
        "encoder": tiny_lm,
        "embedders": [tiny_lm],
        "prompt_model": tiny_lm,
        "nli_model": tiny_nli,
        "summariser": "none",
    }
