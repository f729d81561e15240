"""Dropout that draws a quarter as many random numbers, which are most of its cost on a CPU."""

import torch
from torch import Tensor, nn

from zoo.components._fast_paths import is_concrete

_LEVELS = 2**16


class QuickDropout(nn.Dropout):
    """Each element gets 16 random bits, so the rate is rounded to the nearest 1/65,536."""

    def forward(self, input: Tensor) -> Tensor:
        dropped = round(self.p * _LEVELS)
        if not (self.training and input.is_cpu and 0 < dropped < _LEVELS) or not is_concrete(input):
            return super().forward(input)
        bits = torch.empty(input.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        kept = bits.view(torch.int16)[: input.numel()].numpy() >= dropped - _LEVELS // 2
        mask = torch.from_numpy(kept.view("uint8")).to(input.dtype).mul_(_LEVELS / (_LEVELS - dropped))
        return input * mask.view(input.shape)
