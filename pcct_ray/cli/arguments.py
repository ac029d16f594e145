"""The merging of flags with a configuration file."""

import argparse
import tomllib
from typing import Any

from pcct_ray.errors import PcctError

# What a configuration file may hold besides Settings, and the types that each takes.
_JOB_OPTIONS: dict[str, tuple[type, ...]] = {
    "categories": (str, list, dict),
    "keep": (str, list),
    "threshold": (int, float),
    **dict.fromkeys(("categories_file", "examples", "model", "output", "text_column", "address", "gold"), (str,)),
    **dict.fromkeys(("group_by", "precision", "synonyms", "entities", "aspects"), (str,)),
    "gpus": (int,),
    **dict.fromkeys(("no_split", "closed", "overwrite"), (bool,)),
}
_NEVER_SETTINGS = {"command", "inputs", "config", "dump", "folder", "json", "action", "depths"}


def merge_config(arguments: argparse.Namespace) -> dict[str, Any]:
    """Fill the job's options from --config where no flag gave them, and return the settings of the fit."""
    flags = {
        name: value for name, value in vars(arguments).items() if value is not None and name not in _NEVER_SETTINGS
    }
    config = _read_config(arguments.config) if arguments.config else {}
    if flags.keys() & {"categories", "categories_file", "model"}:
        config = {
            name: value for name, value in config.items() if name not in ("categories", "categories_file", "model")
        }
    merged = config | flags
    for name in _JOB_OPTIONS:
        setattr(arguments, name, merged.pop(name, None))
    return merged


def names(value: str | list[str] | None) -> list[str]:
    return [name.strip() for name in (value.split(",") if isinstance(value, str) else value or []) if name.strip()]


def _read_config(name: str) -> dict[str, Any]:
    from pcct_ray.corpus.decoding import read_small_text

    try:
        config = tomllib.loads(read_small_text(name, "configuration file"))
    except tomllib.TOMLDecodeError as error:
        raise PcctError(f'{name} is not valid TOML ({error}). Write lines such as encoder = "a/name".') from None
    config = {key.replace("-", "_"): value for key, value in config.items()}
    for key, value in config.items():
        items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
        kinds = _JOB_OPTIONS.get(key)
        if kinds and (type(value) not in kinds or not all(isinstance(item, str) for item in items)):
            raise PcctError(f"In {name}, {key} cannot be {value!r}. Give it as you would give the flag.")
    return config
