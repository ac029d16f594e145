"""The kinds of value that a setting can have, with pydantic's complaints about them put into plain sentences."""

import difflib
import os
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Annotated, Any, Literal, TypeVar

from pydantic import ConfigDict, Field, ValidationError, ValidationInfo, WrapValidator

from pcct_ray.errors import PcctError, quoted, redacted

STRICT = ConfigDict(strict=True, extra="forbid", defer_build=True)
Config = TypeVar("Config")


def must_be(wanted: str) -> WrapValidator:
    """Return a validator that says what a field's value must be, when the field's type refuses it."""

    def check(value: Any, handler: Callable[[Any], Any], info: ValidationInfo) -> Any:
        try:
            return handler(_plain(value))
        except ValidationError:
            raise PcctError(f"{info.field_name} cannot be {redacted(repr(value))[:80]}. It must be {wanted}.") from None

    return WrapValidator(check)


Flag = Annotated[bool, must_be("true or false")]
Text = Annotated[str, must_be("text")]
Count = Annotated[int, Field(ge=1), must_be("a whole number, at least 1")]
CountOrZero = Annotated[int, Field(ge=0), must_be("a whole number, at least 0")]
Percent = Annotated[float, Field(ge=0, le=100), must_be("a number from 0 to 100")]
Probability = Annotated[float, Field(ge=0, le=1), must_be("a number from 0 to 1")]
Precision = Annotated[Literal["auto", "float32", "bf16", "int8"], must_be("auto, float32, bf16 or int8")]


def validated(kind: type[Config], values: Mapping[str, Any], also_known: tuple[str, ...] = ()) -> Config:
    """Build a pydantic dataclass, or raise a PcctError about the first value that it refuses.

    Args:
        kind: The dataclass.
        values: Its fields' values, by name.
        also_known: Further names to suggest in place of a misspelt one.
    """
    own = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    for name in values:
        if name not in own:
            known = [*own, *also_known]
            close = difflib.get_close_matches(name, known, n=1)
            remedy = f"Did you mean {close[0]}?" if close else f"Use {quoted(known, 60)}."
            raise PcctError(f"There is no setting {quoted([name])}. {remedy}")
    try:
        return kind(**values)
    except ValidationError as error:
        first = error.errors()[0]
        ours = first.get("ctx", {}).get("error")
        raise PcctError(str(ours) if ours else f"{first['loc'][0]} is wrong. {first['msg']}.") from None


def _plain(value: Any) -> Any:
    """Turn a path, a list or a NumPy number into the type that strict validation expects."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        return tuple(_plain(item) for item in value)
    return _plain(value.tolist()) if hasattr(value, "tolist") else value
