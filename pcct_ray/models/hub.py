"""Finding pretrained models on the Hugging Face hub, and checking them before a job starts. This needs no torch."""

import fnmatch
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import huggingface_hub

from pcct_ray.errors import PcctError, first_line
from pcct_ray.runs.parts import is_whole
from pcct_ray.runs.progress import Progress
from pcct_ray.runs.storage import Location

Role = Literal["encoder", "masked-lm", "nli", "teacher", "teacher-or-nli", "summariser"]

# The published figures hold for these versions of the default models.
REVISIONS = {
    "google/flan-t5-large": "0613663d0d48ea86ba8cb3d7a44f0f65dc596a2a",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": "31b70e2e869a7173562077fd711b654946d38674",
    "ibm-granite/granite-3.3-2b-instruct": "707f574c62054322f6b5b04b6d075f0a8f05e0f0",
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
_WEIGHT_FILES = {"model.safetensors", "pytorch_model.bin"}
_VOCABULARY_FILES = {"tokenizer.json", "vocab.txt", "vocab.json", "spiece.model", "spm.model", "tokenizer.model"}
_MASKED_LM_SUFFIXES = ("MaskedLM", "PreTraining")
_GENERATOR_SUFFIXES = ("ForCausalLM", "ForConditionalGeneration", "LMHeadModel")


def check_models(roles: Sequence[tuple[str, Role]], progress: Progress) -> None:
    """Check that each named model can be had and suits its role, and say what will be downloaded."""
    for name, role in roles:
        _check_model(name, role)
    for name in dict(roles):
        if not Path(name).is_dir() and not _is_cached(name):
            with fetching(name):
                megabytes = _download_bytes(name) / 1e6
            progress.tell(f"{name} will be downloaded from Hugging Face ({megabytes:,.0f} MB).")


def hub_options(name: str) -> dict[str, Any]:
    """Return the options that load a model's pinned revision, with no network if the hub's cache holds it.

    Without them the loaders first ask the hub for updates, which stalls for minutes where it cannot be reached.
    """
    if Path(name).is_dir():
        return {}
    return {"revision": REVISIONS.get(name), "local_files_only": _is_cached(name)}


def entailment_index(labels: dict) -> int | None:
    """Return the number of the class "entailment", given a configuration's `id2label`."""
    for index, label in labels.items():
        if label.lower().startswith("entail"):
            return int(index)
    return None


def is_nli_model(name: str) -> bool:
    with fetching(name):
        return _has_entailment_class(_read_config(name))


@contextmanager
def fetching(name: str, errors: tuple[type[Exception], ...] = (Exception,)) -> Iterator[None]:
    """Turn these errors into a PcctError. The default is every error, as the hub's client raises many kinds."""
    try:
        yield
    except errors as error:
        raise PcctError(
            f"Cannot get the model {name} ({first_line(error)[:160]}). "
            "Check its name and your connection, or give a folder that holds it."
        ) from error


def _check_model(name: str, role: Role) -> None:
    with fetching(name):
        config = _read_config(name)
    for file in sorted(Path(name).glob("*.safetensors")):
        if not is_whole(Location.parse(file)):
            raise PcctError(f"Cannot get the model {name}, because {file.name} is cut short. Copy it again.")
    classes = config.get("architectures") or []
    if role == "masked-lm" and classes and not any(kind.endswith(_MASKED_LM_SUFFIXES) for kind in classes):
        raise PcctError(
            f"{name} cannot fill a mask. Choose a masked language model, such as google-bert/bert-base-uncased."
        )
    is_nli = _has_entailment_class(config)
    if role == "nli" and not is_nli:
        raise PcctError(f'{name} has no "entailment" label. Choose a zero-shot or NLI model.')
    is_generator = any(kind.endswith(_GENERATOR_SUFFIXES) for kind in classes)
    if role == "teacher-or-nli" and not (is_generator or is_nli):
        raise PcctError(
            f"{name} cannot answer questions. Give --teacher an NLI or instruction-tuned model, or the word small."
        )
    if role == "teacher" and not is_generator:
        raise PcctError(
            f"{name} cannot answer questions. Give --teacher an instruction-tuned model, such as "
            "google/flan-t5-large, or the word small."
        )
    if role == "summariser" and (config.get("is_encoder_decoder") or not is_generator):
        raise PcctError(
            f"{name} cannot be the summariser. Choose a decoder-only language model, such as "
            "HuggingFaceTB/SmolLM2-1.7B-Instruct."
        )


def _has_entailment_class(config: dict) -> bool:
    return entailment_index(config.get("id2label") or {}) is not None


def _read_config(name: str) -> dict:
    file = Path(name, "config.json")
    if not Path(name).is_dir():
        file = Path(huggingface_hub.hf_hub_download(name, "config.json", **hub_options(name)))
    return dict(json.loads(file.read_text(encoding="utf-8")))


def _is_cached(name: str) -> bool:
    """Return whether the hub's cache holds a model's configuration, a vocabulary and all its weights."""
    config_file = huggingface_hub.try_to_load_from_cache(name, "config.json", revision=REVISIONS.get(name))
    if not isinstance(config_file, str):
        return False
    snapshot = Path(config_file).parent
    files = {file.name for file in snapshot.iterdir() if file.is_file()}
    has_weights = bool(files & _WEIGHT_FILES)
    shard_index = snapshot / "model.safetensors.index.json"
    if shard_index.exists():
        has_weights = files.issuperset(json.loads(shard_index.read_text())["weight_map"].values())
    return has_weights and bool(files & _VOCABULARY_FILES)


def _download_bytes(name: str) -> int:
    """Return the size of a model's weights, in the format that transformers prefers."""
    revision = REVISIONS.get(name)
    files = [file.rfilename for file in huggingface_hub.model_info(name, revision=revision).siblings or []]
    total = 0
    for file in fnmatch.filter(files, "model*.safetensors") or fnmatch.filter(files, "pytorch_model*.bin"):
        url = huggingface_hub.hf_hub_url(name, file, revision=revision)
        total += huggingface_hub.get_hf_file_metadata(url).size or 0  # A mirror's listing may have no sizes.
    return total
