"""The command line's grammar, and the merging of flags with a configuration file."""

import argparse
import tomllib
from collections.abc import Sequence
from typing import Any, NoReturn

from pcct_ray.errors import PcctError

# What a configuration file may hold besides Settings, and the types that each takes.
_JOB_OPTIONS: dict[str, tuple[type, ...]] = {
    "categories": (str, list, dict),
    "keep": (str, list),
    "threshold": (int, float),
    **dict.fromkeys(("categories_file", "examples", "model", "output", "text_column", "address", "gold"), (str,)),
    **dict.fromkeys(("no_split", "closed", "overwrite"), (bool,)),
}
_NEVER_SETTINGS = {"command", "inputs", "config", "dump", "folder", "json", "search"}


class _Parser(argparse.ArgumentParser):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Abbreviations would stop working whenever a later release added a flag that begins alike.
        super().__init__(*args, **kwargs)
        self.allow_abbrev = False

    def error(self, message: str) -> NoReturn:
        raise PcctError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(prog="pcct", description="Label text by category and sentiment, from category names alone.")
    commands = parser.add_subparsers(dest="command", required=True)

    inspect = commands.add_parser("inspect", help="show what would be read")
    _reading(inspect)
    inspect.add_argument("--dump", action="store_true", help="print every record as a JSON line")

    fit = commands.add_parser("fit", help="learn a model")
    label = commands.add_parser("label", help="learn a model, or take a saved one, and label everything")
    search = commands.add_parser("tune", help="search for settings").add_subparsers(dest="search", required=True)
    tune = search.add_parser("aspects", help="search N, M, K and the template, and write a file for --config")
    for command in (fit, label, tune):
        _reading(command)
        _learning(command)
    for command in (fit, label):
        command.add_argument("--examples", metavar="FILE", help="labels to obey: the columns text and categories")
        command.add_argument("--steps", type=int, metavar="N", help="the cap on training steps")
        command.add_argument("--workers", type=int, metavar="N", help="the number of training workers")
        command.add_argument("--closed", action="store_true", default=None, help="label exactly one category a segment")
    label.add_argument("--model", metavar="DIR", help="label with this saved model, and learn nothing")
    label.add_argument("--threshold", type=float, metavar="P", help="the score from which a category applies (0.4)")
    tune.add_argument("--gold", metavar="FILE", help="score the trials against these labels")

    evaluate = commands.add_parser("evaluate", help="score a finished job against labels that you have")
    evaluate.add_argument("folder", metavar="OUTPUT_DIR")
    evaluate.add_argument("--gold", metavar="FILE", required=True, help="the columns text and categories")
    evaluate.add_argument("--json", action="store_true", help="print the scores as JSON")
    return parser.parse_args(argv)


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


def _reading(command: argparse.ArgumentParser) -> None:
    command.add_argument("inputs", nargs="+", metavar="INPUT", help="a file, folder, glob or URI")
    command.add_argument("--text-column", metavar="C", help="the text; guessed where there is one clear choice")
    command.add_argument("--keep", metavar="C,...", help="columns to carry into the output, each as input_C")
    command.add_argument("--no-split", action="store_true", default=None, help="make each record one segment")
    command.add_argument("--config", metavar="FILE", help="TOML holding any setting; flags win")


def _learning(command: argparse.ArgumentParser) -> None:
    command.add_argument("--output", metavar="DIR", help="the folder for the results")
    given = command.add_mutually_exclusive_group()
    given.add_argument("--categories", metavar="A,B,...", help="the category names")
    given.add_argument("--categories-file", metavar="FILE", help='one a line, as "name" or "name: a few words"')
    command.add_argument("--preset", choices=["default", "paper"], help="paper is PCCT as published")
    command.add_argument("--encoder", metavar="M", help="the model to train: a hub name or a folder")
    command.add_argument("--sample", type=int, metavar="N", help="learn from at most N segments")
    command.add_argument("--teacher-budget", type=int, metavar="N", help="how many sentences the teacher reads")
    command.add_argument(
        "--subject", metavar="WORD", help='what the texts are about, such as "hotel"; found if not given'
    )
    command.add_argument("--seed", type=int, metavar="N")
    command.add_argument("--address", metavar="HOST:PORT", help='the Ray cluster to join, or "local" to embed one')
    command.add_argument("--overwrite", action="store_true", default=None, help="replace the results in the output")
