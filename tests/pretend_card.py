"""CUDA's rules of placement, enforced on the CPU: a tensor left on the wrong device fails without a card."""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from pcct_ray.models import pretrained

CPU, CUDA = torch.device("cpu"), torch.device("cuda", 0)
# These may take tensors from both sides. The first argument says where the result lies.
CROSSING = {"copy_", "type_as", "_has_compatible_shallow_copy_type", "__setitem__", "__getitem__"}


def on_card(value):
    return isinstance(value, Tensor) and value.__dict__.get("pretend_card", False)


def placed(found, card):
    for value in tree_leaves(found):
        if isinstance(value, Tensor):
            value.__dict__["pretend_card"] = card
    return found


def names_device(value):
    return isinstance(value, torch.device) or (isinstance(value, str) and value in ("cpu", "cuda"))


class Placement(TorchFunctionMode):
    def __torch_function__(self, function, _types, args=(), kwargs=None):
        name, leaves = function.__name__, tree_leaves((args, kwargs))
        tensors = [value for value in leaves if isinstance(value, Tensor)]
        first = bool(tensors) and on_card(tensors[0])
        if name in ("__get__", "__set__"):
            name = function.__self__.__name__ + name
        if name == "device__get__" and first:
            return CUDA
        if name in ("device", "_parse_to"):
            return function(*args, **kwargs or {})
        if name in ("numpy", "__array__") and first:
            raise TypeError("a tensor on the card cannot become an array")
        if name in ("cpu", "cuda"):
            return args[0] if first == (name == "cuda") else placed(args[0].clone(), not first)
        if name == "data__set__":
            placed(args[0], on_card(args[1]))
        if devices := [torch.device(value).type for value in leaves if names_device(value)]:
            args, kwargs = tree_map(lambda v: CPU if names_device(v) and str(v) != "meta" else v, (args, kwargs or {}))
            found, card = function(*args, **kwargs), devices[0] == "cuda"
            return placed(found.clone() if tensors and found is tensors[0] and first != card else found, card)
        card = any(map(on_card, tensors))
        if name in ("__getitem__", "__setitem__") and not first and any(map(on_card, tree_leaves(args[1]))):
            raise RuntimeError("a tensor on the CPU cannot be indexed from the card")
        if card and name not in CROSSING and any(tensor.ndim and not on_card(tensor) for tensor in tensors):
            raise RuntimeError(f"{name} was given tensors on two devices")
        return placed(function(*args, **kwargs or {}), first if name in CROSSING else card)


@contextmanager
def pretend_card():
    """Only the project is told of the card, since torch itself would go on to call the driver."""
    autocast, told = torch.autocast, {"cuda": SimpleNamespace(is_available=lambda: True)}
    with (
        patch.object(pretrained, "torch", SimpleNamespace(**vars(torch) | told)),
        patch.object(torch.cuda, "is_bf16_supported", lambda **_: True),
        patch.object(torch, "autocast", lambda _device, *args, **options: autocast("cpu", *args, **options)),
        Placement(),
    ):
        yield
