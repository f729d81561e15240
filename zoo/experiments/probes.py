"""What a model computed, beside what was true."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor, nn

from registry import suggest
from zoo.errors import ZooError


class Probe(NamedTuple):
    """Every array has one row for each example, or for each step of an agent's episodes."""

    activations: dict[str, np.ndarray]
    attention: dict[str, np.ndarray]
    labels: dict[str, np.ndarray]


@contextlib.contextmanager
def _recording(model: nn.Module, names: Sequence[str]) -> Iterator[dict[str, np.ndarray]]:
    """Holds each named module's first output since the dictionary was last cleared.

    `NAME:input` stands for a module's first input. Of a tuple, the first item is taken.
    """
    found: dict[str, np.ndarray] = {}
    modules = {name: module for name, module in model.named_modules() if name}

    def keep(name: str, module: nn.Module, inputs: Any, output: Any) -> None:
        value = inputs if name.endswith(":input") else output
        while not isinstance(value, Tensor):
            value = value.dense() if hasattr(value, "which") else value[0]
        if name not in found:
            found[name] = value.detach().float().cpu().numpy().copy()

    with contextlib.ExitStack() as hooks:
        for name in names:
            if (module := modules.get(name.removesuffix(":input"))) is None:
                raise ZooError(f"the model has no part {name!r}{suggest(name, modules)}")
            hooks.enter_context(module.register_forward_hook(functools.partial(keep, name)))
        yield found


def _by_row(found: dict[str, np.ndarray], names: Sequence[str], rows: int) -> dict[str, np.ndarray]:
    """Each activation with the batch first. A memory or head has time before it, and stacked layers have it last."""
    arranged = {}
    for name in names:
        if name not in found:
            raise ZooError(f"the model never calls {name!r} itself; name a part inside or around it")
        array = found[name]
        if (
            name.startswith(("memory", "head"))
            and array.shape[:2] == (1, rows)
            and (rows > 1 or array.ndim == 3)
        ):
            array = array[0]
        elif array.shape[0] != rows and array.shape[-1] == rows:
            array = np.moveaxis(array, -1, 0)
        if len(array) != rows:
            raise ZooError(f"{name!r} gives {array.shape}, which has no row for each of {rows} examples")
        arranged[name] = array
    return arranged
