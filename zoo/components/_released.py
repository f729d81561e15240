"""Adapters for code that was written when encoders returned `SharedRows`, and fusions took it."""

import copy
from typing import Any

import torch
from torch import Tensor

from zoo.components.shared_rows import SharedRows


class _Features(Tensor):
    """A tensor that also answers as `SharedRows` of itself would. Any operation on it gives a plain tensor."""

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]
    which = None

    def dense(self) -> Tensor:
        return self.as_subclass(Tensor)

    values = property(dense)

    def _replace(self, **fields: Any) -> SharedRows:
        return SharedRows(self.dense())._replace(**fields)

    def __repr__(self) -> str:  # type: ignore[override]
        return repr(self.dense())

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.dense().__reduce_ex__(protocol)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return copy.deepcopy(self.dense(), memo)


def features(x: Tensor) -> Tensor:
    """What an encoder returns, and a fusion is given."""
    return x.as_subclass(_Features) if type(x) is Tensor and not torch.compiler.is_compiling() else x


def as_rows(x: Tensor | SharedRows) -> SharedRows:
    return x if isinstance(x, SharedRows) else SharedRows(x)
