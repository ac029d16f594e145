"""Checks that a pretrained model can be had, without importing torch."""

import json
from pathlib import Path
from typing import Literal

from pcct_ray.errors import PcctError, first_line
from pcct_ray.runs.integrity import is_whole
from pcct_ray.runs.storage import Location

Role = Literal["encoder", "masked-lm", "nli"]


def check_model(name: str, role: Role) -> None:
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
        path = Path(name, "config.json") if Path(name).is_dir() else Path(hf_hub_download(name, "config.json"))
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
        raise unavailable(name, error) from None
