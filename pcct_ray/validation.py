"""The kinds of value that a setting can have, with pydantic's complaints about them put into plain sentences."""

import dataclasses
import difflib
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar

from pydantic import ConfigDict, Field, ValidationError, ValidationInfo, WrapValidator

from pcct_ray.errors import PcctError, quoted, redacted

STRICT = ConfigDict(strict=True, extra="forbid", defer_build=True)
Validated = TypeVar("Validated")


def flag(default: Any, help: str, metavar: str | None = None, **options: Any) -> Any:
    """Return a dataclass field that the command line offers as a flag. Its type and its choices come from the field's.

    Args:
        default: The field's default.
        help: What `--help` says of it.
        metavar: What stands for its value there.
        **options: Further arguments for argparse. Flags with the same `exclusive_group` cannot be given together.
    """
    return dataclasses.field(default=default, metadata={"flag": {"help": help, "metavar": metavar, **options}})


def flag_name(field_name: str) -> str:
    """Return a field's name as it is typed, such as --teacher-budget."""
    return "--" + field_name.replace("_", "-")


def must_be(wanted: str) -> WrapValidator:
    """Return a validator that says what a field's value must be, when the field's type refuses it."""

    def check(value: Any, handler: Callable[[Any], Any], info: ValidationInfo) -> Any:
        try:
            return handler(_as_builtin(value))
        except ValidationError:
            raise PcctError(f"{info.field_name} cannot be {redacted(repr(value))[:80]}. It must be {wanted}.") from None

    return WrapValidator(check)


Boolean = Annotated[bool, must_be("true or false")]
Text = Annotated[str, must_be("text")]
Count = Annotated[int, Field(ge=1), must_be("a whole number, at least 1")]
CountOrZero = Annotated[int, Field(ge=0), must_be("a whole number, at least 0")]
Percent = Annotated[float, Field(ge=0, le=100), must_be("a number from 0 to 100")]
Probability = Annotated[float, Field(ge=0, le=1), must_be("a number from 0 to 1")]
Precision = Annotated[Literal["auto", "float32", "bf16", "int8"], must_be("auto, float32, bf16 or int8")]


def validated(kind: type[Validated], values: Mapping[str, Any], other_names: Sequence[str] = ()) -> Validated:
    """Build a pydantic dataclass, or raise a PcctError about the first value that it refuses.

    Args:
        kind: The dataclass.
        values: Its fields' values, by name.
        other_names: Further names to suggest in place of a misspelt one.
    """
    field_names = [field.name for field in dataclasses.fields(kind)]  # type: ignore[arg-type]
    for name in values:
        if name not in field_names:
            raise _unknown_setting_error(name, [*field_names, *other_names])
    try:
        return kind(**values)
    except ValidationError as error:
        first = error.errors()[0]
        if our_error := first.get("ctx", {}).get("error"):
            raise PcctError(str(our_error)) from None
        raise PcctError(f"{first['loc'][0]} is wrong. {first['msg']}.") from None


def _unknown_setting_error(name: str, known_names: list[str]) -> PcctError:
    problem = f"There is no setting {quoted([name])}."
    if close := difflib.get_close_matches(name, known_names, n=1):
        return PcctError(f"{problem} Did you mean {close[0]}?")
    return PcctError(f"{problem} Use {quoted(known_names, 60)}.")


def _as_builtin(value: Any) -> Any:
    """Turn a path, a list or a NumPy number into the type that strict validation expects."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        return tuple(_as_builtin(item) for item in value)
    return value
