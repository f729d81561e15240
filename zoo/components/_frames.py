"""Frames as bytes, whichever way they come."""

import torch
from torch import Tensor

from zoo.components._fast_paths import is_concrete
from zoo.errors import ZooError


def as_bytes(frames: Tensor) -> Tensor:
    return frames if frames.dtype == torch.uint8 else levels(frames).round().to(torch.uint8)


def levels(frames: Tensor) -> Tensor:
    """From 0 to 255, as floats that keep any gradient. Floats run from 0 to 1, unless they hold bytes."""
    if frames.dtype == torch.uint8 or not frames.numel():
        return frames.float()
    unit = (frames.max() <= 1.01) & frames.is_floating_point()
    if is_concrete(frames):
        fits = frames.min() >= -0.01 if unit else frames.equal(frames.round().clamp(0, 255))
        if not fits:
            raise ZooError("a frame must hold whole numbers from 0 to 255, or floats from 0 to 1")
    return frames.float() * torch.where(unit, 255, 1)
