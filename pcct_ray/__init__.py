"""Label text by category and sentiment from category names alone, on Ray."""

from typing import TYPE_CHECKING, Any

from pcct_ray.errors import PcctError

if TYPE_CHECKING:
    from pcct_ray.api import Model, Results, discover, fit, label, load, prefer, results, run

__all__ = ["Model", "PcctError", "Results", "discover", "fit", "label", "load", "prefer", "results", "run"]


def __getattr__(name: str) -> Any:
    # pandas takes a while to import, and `pcct inspect` must not wait for it.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pcct_ray import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
