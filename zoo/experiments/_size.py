"""Refuses a model that is too large, before its memory is taken."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from registry import ConfigError

MAX_ELEMENTS = 2**31
MAX_TENSORS = 20_000
_ALLOCATORS = (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn)


class SizeLimit(TorchFunctionMode):
    """Counts the tensors that are allocated inside the block."""

    elements = tensors = 0

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        if function in _ALLOCATORS and arguments:
            self.elements += math.prod(arguments if isinstance(arguments[0], int) else arguments[0])
            self.tensors += 1
            if self.elements > MAX_ELEMENTS or self.tensors > MAX_TENSORS:
                raise ConfigError(
                    f"the model passes the limit of {MAX_ELEMENTS:,} numbers in {MAX_TENSORS:,} tensors; "
                    "lower its sizes"
                )
        return function(*arguments, **keywords or {})
