"""Reads each distinct instruction of a batch once, for a language encoder that treats rows alone."""

import contextlib
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from zoo.components._fast_paths import is_concrete, offers
from zoo.components.shared_rows import SharedRows

_REMEMBERED: dict[nn.Module, dict[bytes, Tensor]] = {}


@contextlib.contextmanager
def remembering(language: nn.Module) -> Iterator[None]:
    """While the weights stay as they are, read an instruction once for all batches."""
    _REMEMBERED[language] = {}
    try:
        yield
    finally:
        _REMEMBERED.pop(language, None)


def read_instructions(language: nn.Module, words: Tensor) -> SharedRows:
    """`language(words)`. On an accelerator, finding the distinct rows would cost more than it saves."""
    if not (words.is_cpu and len(words) and is_concrete(words) and offers(language, "row_wise")):
        return SharedRows(language(words))
    array = words.contiguous().numpy()
    keys = array.view(f"V{array.itemsize * array.shape[1]}").ravel().tolist()
    example = dict(zip(keys, range(len(keys)), strict=True))  # A row that holds each distinct instruction.
    number = dict(zip(example, range(len(example)), strict=True))
    which = torch.from_numpy(np.fromiter(map(number.__getitem__, keys), np.int64))
    if (known := _REMEMBERED.get(language)) is None:
        return SharedRows(language(words[list(example.values())]), which)
    if new := [key for key in example if key not in known]:
        known.update(zip(new, language(words[[example[key] for key in new]]), strict=True))
    return SharedRows(torch.stack([known[key] for key in example]), which)
