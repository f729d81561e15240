"""Independent layers stacked along a leading axis, so that one batched product runs them all."""

import itertools
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn


def glorot(*shape: int, fan_in: int, fan_out: int) -> nn.Parameter:
    bound = math.sqrt(6 / (fan_in + fan_out))
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class StackedLinear(nn.Module):
    """`[copies, batch, inputs]` -> `[copies, batch, outputs]`, with no weights shared."""

    def __init__(self, copies: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = glorot(copies, inputs, outputs, fan_in=inputs, fan_out=outputs)
        self.bias = nn.Parameter(torch.zeros(copies, 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        if self.weight.shape[2] == 1:  # A row times a matrix is much faster than a matrix times a column.
            return torch.baddbmm(self.bias, self.weight.mT, x.mT).mT
        return torch.baddbmm(self.bias, x, self.weight)


def stacked_network(copies: int, sizes: Sequence[int]) -> nn.Sequential:
    """Feed-forward networks with ReLU between their layers."""
    layers: list[nn.Module] = []
    for inputs, outputs in itertools.pairwise(sizes):
        layers += [StackedLinear(copies, inputs, outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])
