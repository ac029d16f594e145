"""Label text by category and sentiment from category names alone, on Ray."""

from typing import TYPE_CHECKING, Any

from pcct_ray.errors import PcctError

if TYPE_CHECKING:
    from pcct_ray.api import Model, fit, label, load

__all__ = ["Model", "PcctError", "fit", "label", "load"]


def __getattr__(name: str) -> Any:
    # torch takes seconds to import, and `pcct inspect` must not wait for it.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pcct_ray import api

    return getattr(api, name)
