"""The `bfloat16` setting of a convolutional part."""

import functools
from typing import Literal

import torch

Bfloat16 = bool | Literal["auto"]


@functools.cache
def uses_bfloat16(setting: Bfloat16, device: str) -> bool:
    if setting != "auto":
        return setting
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = getattr(torch.cpu, "get_capabilities", None)  # Older versions of torch cannot tell.
    return device == "cpu" and capabilities is not None and bool(capabilities().get("avx512_bf16"))
