"""The commands, and their flags, which are generated from their configurations."""

import argparse
from collections.abc import Sequence
from dataclasses import Field, fields
from types import UnionType
from typing import Annotated, Any, Literal, NoReturn, Union, get_args, get_origin

from pcct_ray.errors import PcctError
from pcct_ray.pipelines import config
from pcct_ray.pipelines.config import Config
from pcct_ray.validation import flag_name

_COMMANDS: dict[str, tuple[type[Config], str]] = {
    "inspect": (config.InspectConfig, "show what would be read"),
    "discover": (config.DiscoverConfig, "propose categories from the texts alone"),
    "preview": (config.PreviewConfig, "show how the teacher reads your names, before a fit"),
    "fit": (config.FitConfig, "learn a model"),
    "label": (config.LabelConfig, "learn a model, or take a saved one, and label everything"),
    "prefer train": (config.TrainConfig, "learn from a file with the columns text, a, b and label"),
    "prefer predict": (config.PredictConfig, "label pairs, or find them with --entities and rank them"),
    "tune aspects": (config.PromptSearchConfig, "search N, M, K and the template, for --config"),
    "tune preference": (config.LayerSearchConfig, "search the paper's number of layers, for --config"),
    "review": (config.ReviewConfig, "correct and check a finished job's labels in the browser"),
    "evaluate": (config.EvaluateConfig, "score a finished job against labels that you have"),
    "report": (config.ReportConfig, "write a finished job's report.html and summary/ again"),
    "export": (config.ExportConfig, "write a finished job's results as CSV or xlsx"),
}
_COMMAND_GROUPS = {"prefer": "find which of two things a writer prefers", "tune": "search for settings"}


def parse(argv: Sequence[str] | None) -> Config:
    """Return the configuration that a command line asks for. Its type says which command it is."""
    parser = _Parser(prog="pcct", description="Label text by category, sentiment and preference, from names alone.")
    subparsers = {"": parser.add_subparsers(dest="command", required=True)}
    for name, (kind, description) in _COMMANDS.items():
        group, _, last_word = name.rpartition(" ")
        if group not in subparsers:
            group_parser = subparsers[""].add_parser(group, help=_COMMAND_GROUPS[group])
            subparsers[group] = group_parser.add_subparsers(dest="action", required=True)
        subparsers[group].add_parser(last_word, help=description).add_flags_of(kind)

    flags = vars(parser.parse_args(argv))
    name = flags.pop("command")
    if "action" in flags:
        name += " " + flags.pop("action")
    kind, _ = _COMMANDS[name]
    return kind.from_flags(flags)


class _Parser(argparse.ArgumentParser):
    """Raises a PcctError for a mistake. A flag that is not given is None, so that a configuration file can set it."""

    def __init__(self, **options: Any) -> None:
        # Abbreviations would stop working whenever a later release added a flag that begins alike.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise PcctError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")

    def add_flags_of(self, kind: type[Config]) -> None:
        exclusive_groups: dict[str, Any] = {}
        for field in _flag_fields(kind):
            default = kind.SETTING_DEFAULTS.get(field.name, field.default)
            name, options = _argument_for(field, default)
            group = options.pop("exclusive_group", None)
            if group and group not in exclusive_groups:
                exclusive_groups[group] = self.add_mutually_exclusive_group()
            exclusive_groups.get(group, self).add_argument(name, **options)


def _flag_fields(kind: type[Config]) -> list[Field[Any]]:
    offered = [field for field in fields(kind) if field.metadata and field.name not in kind.UNUSED_FLAGS]
    if kind.SETTINGS:
        offered += [field for field in fields(kind.SETTINGS) if field.name in kind.SETTING_FLAGS]
    return offered


def _argument_for(field: Field[Any], default: Any) -> tuple[str, dict[str, Any]]:
    """Return the name and the options with which argparse takes a field."""
    options = dict(field.metadata["flag"])
    if options.pop("positional", False):
        return field.name, options

    name = flag_name(field.name)
    options.update(dest=field.name, default=None)
    value_type = _value_type(field.type)
    if value_type is bool:
        del options["metavar"]
        if default is None:
            return name, options | {"action": argparse.BooleanOptionalAction}
        if default:
            return flag_name(f"no_{field.name}"), options | {"action": "store_false"}
        return name, options | {"action": "store_true"}

    if get_origin(value_type) is Literal:
        options["choices"] = get_args(value_type)
    elif value_type in (int, float):
        options.update(type=value_type, metavar=options["metavar"] or "N")
    if default:
        options["help"] += f" ({default})"
    return name, options


def _value_type(annotation: Any) -> Any:
    """Return the first type that an annotation allows, without its validators."""
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return _value_type(get_args(annotation)[0])
    return annotation
