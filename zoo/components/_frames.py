"""Frames as bytes, whichever way they come."""

import torch
from torch import Tensor

from zoo.components._fast_paths import is_concrete
from zoo.errors import ZooError


def as_bytes(frames: Tensor) -> Tensor:
    """Whole numbers run up to 255, and floats up to 1."""
    return frames if frames.dtype == torch.uint8 else levels(frames).round().to(torch.uint8)


def levels(frames: Tensor) -> Tensor:
    """From 0 to 255, as floats that keep any gradient."""
    if frames.dtype == torch.uint8:
        return frames.float()
    top = 1 if frames.is_floating_point() else 255
    if is_concrete(frames) and frames.numel() and not -0.01 <= frames.min() <= frames.max() <= top + 0.01:
        raise ZooError(f"frames of {frames.dtype} must lie between 0 and {top}; give bytes as uint8")
    return frames.float() * (255 / top)
