"""Models that lie in folders: finding them, describing them and noticing that they changed. This needs no torch."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pcct_ray.corpus.files.sources import Source, hash_sources
from pcct_ray.errors import PcctError
from pcct_ray.runs.parts import is_whole
from pcct_ray.runs.storage import Location

DESCRIPTION = "pcct.json"
_MODEL_SUFFIXES = (".json", ".safetensors", ".bin", ".model")


def find_model(name: str) -> Location:
    """Return the model folder that `name` is, or that it holds if it is a job's output folder."""
    folder = Location.parse(name)
    return folder / "model" if (folder / "model" / DESCRIPTION).exists() else folder


def write_description(folder: Path, version: int, content: dict[str, Any]) -> None:
    text = json.dumps({"format_version": version, **content}, indent=2)
    (folder / DESCRIPTION).write_text(text + "\n", encoding="utf-8")


def read_description(folder: Location, newest: int) -> dict[str, Any]:
    """Return a saved model's JSON without its `format_version`, which may be at most `newest`."""
    if not (folder / DESCRIPTION).exists():
        raise PcctError(f"{folder} is not a saved model. Give the model folder that a fit wrote, such as out/model.")
    try:
        content = dict((folder / DESCRIPTION).read_json())
        version = content.pop("format_version")
        is_newer = version > newest
    except (ValueError, KeyError, TypeError):
        raise damaged_model_error(folder) from None
    if is_newer:
        raise PcctError(f"The model in {folder} has the newer format {version}. Upgrade pcct-ray to open it.")
    if not (folder / "encoder/config.json").exists():
        raise damaged_model_error(folder)
    return content


def check_whole(folder: Location) -> None:
    """Refuse a saved model whose weights were cut short, before any long work starts."""
    weights = [file for file in folder.files() if file.name.endswith(".safetensors")]
    has_encoder = any(file.parent.name == "encoder" for file in weights)
    if not has_encoder or not all(map(is_whole, weights)):
        raise damaged_model_error(folder)


def damaged_model_error(folder: Location) -> PcctError:
    return PcctError(f"The model in {folder} is incomplete or damaged. Copy the whole folder again, or fit again.")


def absolute_model_name(model: str) -> str:
    """Return a folder's absolute path, which workers need. A hub name stays as it is."""
    return str(Path(model).resolve()) if Path(model).is_dir() else model


def local_models(names: Sequence[str]) -> list[Location]:
    """Return the folders among these names of pretrained models."""
    folders = []
    for name in dict.fromkeys(names):
        if Path(name).is_dir():
            folders.append(Location.parse(Path(name).resolve()))
    return folders


def model_fingerprint(model: Location | None) -> str | None:
    return _fingerprint(model.files()) if model else None


def pretrained_fingerprints(names: Sequence[str]) -> list[str]:
    """Return a digest of each model that is a folder. A log or an output beside the model does not count."""
    digests = []
    for folder in local_models(names):
        files = [file for file in sorted(Path(folder.path).iterdir()) if file.suffix in _MODEL_SUFFIXES]
        digests.append(_fingerprint(map(Location.parse, files)))
    return digests


def _fingerprint(files: Iterable[Location]) -> str:
    return hash_sources([Source(file, file.name, "") for file in files])
