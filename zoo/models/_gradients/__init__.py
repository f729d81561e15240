"""Seq2seq's fast paths on a CPU, whose gradients are written out. They are of the first order only."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from zoo.components._fast_paths import is_concrete


def fits_kernels(*tensors: Tensor) -> bool:
    """Whether code outside torch can work on these tensors' memory."""
    plain = all(tensor.is_cpu and tensor.dtype == torch.float32 and is_concrete(tensor) for tensor in tensors)
    return plain and not torch.is_autocast_enabled("cpu") and not torch._C._are_functorch_transforms_active()


def first_order(backward: Callable[..., Any]) -> Any:
    """Torch's `once_differentiable` lets a second derivative pass, wrongly, when the loss is linear in the output."""

    @functools.wraps(backward)
    def guarded(context: Any, *gradients: Tensor) -> Any:
        if torch.is_grad_enabled():
            raise RuntimeError(
                "trying to differentiate twice a function that was marked with @once_differentiable"
            )
        return backward(context, *gradients)

    return guarded
