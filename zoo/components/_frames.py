"""Lets an on-policy update reuse the image features that were computed while acting, with their graph."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from zoo.components._fast_paths import offers

_KEEPING: dict[nn.Module, list[Tensor]] = {}
_REUSING: dict[nn.Module, Tensor] = {}


@contextlib.contextmanager
def _entry(table: dict[nn.Module, Any], vision: nn.Module, value: Any) -> Iterator[Any]:
    table[vision] = value
    try:
        yield value
    finally:
        del table[vision]


def keeping(vision: nn.Module) -> contextlib.AbstractContextManager[list[Tensor]]:
    """Collect each batch's features, if the encoder is `row_wise` and so gives the same in training."""
    return _entry(_KEEPING, vision, [])


def reusing(vision: nn.Module, features: Tensor) -> contextlib.AbstractContextManager[Any]:
    """Take these in place of running the encoder on as many frames. The weights must not have changed."""
    return _entry(_REUSING, vision, features)


def encode_frames(vision: nn.Module, images: Tensor) -> Any:
    """`vision(images)`."""
    if vision in _KEEPING and offers(vision, "row_wise"):
        with torch.enable_grad():
            _KEEPING[vision].append(features := vision(images))
        return features
    if vision in _REUSING and len(_REUSING[vision]) == len(images) and offers(vision, "row_wise"):
        return _REUSING[vision]
    return vision(images)
