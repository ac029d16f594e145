"""Checks that a pretrained model can be had, without importing torch."""

import fnmatch
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pcct_ray.errors import PcctError, first_line
from pcct_ray.runs.parts import is_whole
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

Role = Literal["encoder", "masked-lm", "nli", "teacher"]

# The published figures hold for these versions of the default models.
REVISIONS = {
    "google/flan-t5-large": "0613663d0d48ea86ba8cb3d7a44f0f65dc596a2a",
    "MoritzLaurer/deberta-v3-large-zeroshot-v2.0": "cf44676c28ba7312e5c5f8f8d2c22b3e0c9cdae2",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/all-mpnet-base-v2": "e8c3b32edf5434bc2275fc9bab85f82640a19130",
    "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33": "262ae02f29173eec1c250f90804dc7edc677dcff",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    "sentence-transformers/paraphrase-multilingual-mpnet-base-v2": "4328cf26390c98c5e3c738b4460a05b95f4911f5",
    "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli": "8adb042d524ecd5c26d3e3ba0e3fbcf7e2d0864c",
    "distilbert/distilbert-base-uncased": "12040accade4e8a0f71eabdb258fecc2e7e948be",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
}
_VOCABULARIES = ["tokenizer.json", "vocab.txt", "vocab.json", "spiece.model", "spm.model", "tokenizer.model"]
_GENERATORS = ("ForCausalLM", "ForConditionalGeneration", "LMHeadModel")


def hub_options(name: str, *also_needed: str) -> dict[str, Any]:
    """Return the options that load a model's pinned revision, with no network if the hub's cache holds it.

    Left to themselves, the loaders first ask the hub for news, which stalls for minutes where it cannot be reached.

    Args:
        name: The model's hub name or folder.
        also_needed: Files that must be cached, or known not to exist, besides the weights and the tokenizer.
    """
    from huggingface_hub import try_to_load_from_cache

    if Path(name).is_dir():
        return {}
    revision = REVISIONS.get(name)

    def cached(file: str) -> Any:
        return try_to_load_from_cache(name, file, revision=revision)

    index = cached("model.safetensors.index.json")
    shards = json.loads(Path(index).read_text())["weight_map"].values() if isinstance(index, str) else None
    needed = [[shard] for shard in set(shards)] if shards else [["model.safetensors", "pytorch_model.bin"]]
    needed += [["config.json"], _VOCABULARIES]
    whole = all(any(isinstance(cached(file), str) for file in choices) for choices in needed)
    return {"revision": revision, "local_files_only": whole and all(map(cached, also_needed))}


def check_models(roles: Sequence[tuple[str, Role]], progress: Progress) -> None:
    """Check that each named model can be had and suits its role, and say what will be downloaded."""
    for name, role in roles:
        _check_model(name, role)
    for name in dict.fromkeys(name for name, _ in roles):
        if not Path(name).is_dir() and not hub_options(name)["local_files_only"]:
            progress.tell(f"{name} will be downloaded from Hugging Face ({_download_size(name) / 1e6:,.0f} MB).")


def _download_size(name: str) -> int:
    """Return the bytes of a model's weights, in the format that transformers prefers."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url, model_info

    revision = REVISIONS.get(name)
    try:
        files = [file.rfilename for file in model_info(name, revision=revision).siblings or []]
        weights = fnmatch.filter(files, "model*.safetensors") or fnmatch.filter(files, "pytorch_model*.bin")
        return sum(get_hf_file_metadata(hf_hub_url(name, file, revision=revision)).size or 0 for file in weights)
    except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
        raise unavailable(name, error) from None


def _check_model(name: str, role: Role) -> None:
    config = _config(name)
    for file in sorted(Path(name).glob("*.safetensors")) if Path(name).is_dir() else []:
        if not is_whole(Location.parse(file)):
            raise PcctError(f"Cannot get the model {name}, because {file.name} is cut short. Copy it again.")
    architectures = config.get("architectures") or []
    if (
        role == "masked-lm"
        and architectures
        and not any(a.endswith(("MaskedLM", "PreTraining")) for a in architectures)
    ):
        raise PcctError(
            f"{name} cannot fill a mask. Choose a masked language model, such as google-bert/bert-base-uncased."
        )
    if role == "nli" and entailment_index(config.get("id2label") or {}) is None:
        raise PcctError(f'{name} has no "entailment" label. Choose a zero-shot or NLI model.')
    if role == "teacher" and not any(architecture.endswith(_GENERATORS) for architecture in architectures):
        raise PcctError(
            f"{name} cannot answer questions. Give --teacher an instruction-tuned model, such as "
            "google/flan-t5-large, or the word small."
        )


def is_encoder_decoder(name: str) -> bool:
    return bool(_config(name).get("is_encoder_decoder"))


def entailment_index(labels: dict) -> int | None:
    return next((int(index) for index, label in labels.items() if label.lower().startswith("entail")), None)


def unavailable(name: str, error: BaseException) -> PcctError:
    return PcctError(
        f"Cannot get the model {name} ({first_line(error)[:160]}). "
        "Check its name and your connection, or give a folder that holds it."
    )


def _config(name: str) -> dict:
    from huggingface_hub import hf_hub_download

    try:
        path = Path(name, "config.json")
        if not Path(name).is_dir():
            path = Path(hf_hub_download(name, "config.json", **hub_options(name)))
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
        raise unavailable(name, error) from None
