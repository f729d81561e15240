"""Side-by-side convolutions over a grid that is nearly all zeros, at a cost for each entry that is not."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zoo.components._fast_paths import runs_as
from zoo.models._gradients import first_order, fits_kernels
from zoo.worlds._compiled import compiler


def convolve(convolutions: Sequence[Any], grid: Tensor) -> Tensor:
    """`[batch, rows, columns, channels]` -> `[batch, cells, all their filters]`. Each keeps the grid's size."""
    plain = all(runs_as(one, nn.Conv2d) and one.kernel_size[0] % 2 for one in convolutions)
    if not (plain and fits_kernels(grid, convolutions[0].weight)) or grid.requires_grad:
        maps = torch.cat([one(grid.permute(0, 3, 1, 2)) for one in convolutions], dim=1)
        return maps.permute(0, 2, 3, 1).flatten(1, 2)
    weights = [one.weight.permute(1, 2, 3, 0).contiguous() for one in convolutions]
    return _Sparse.apply(grid, torch.cat([one.bias for one in convolutions]), *weights)


@compiler(fastmath=True)
def _spread(
    entries: np.ndarray, values: np.ndarray, weight: np.ndarray, maps: np.ndarray, first: int, back: bool
) -> None:
    """Add each entry's weights to the `maps` around it, from channel `first` on. `back` adds those to the weights."""
    reach, filters = weight.shape[1] // 2, weight.shape[3]
    for n in range(len(entries)):
        example, row, column, channel = entries[n]
        value = values[n]
        for y in range(max(row - reach, 0), min(row + reach + 1, maps.shape[1])):
            for x in range(max(column - reach, 0), min(column + reach + 1, maps.shape[2])):
                tap = weight[channel, row - y + reach, column - x + reach]
                cell = maps[example, y, x, first : first + filters]
                if back:
                    for f in range(filters):
                        tap[f] += value * cell[f]
                else:
                    for f in range(filters):
                        cell[f] += value * tap[f]


class _Sparse(torch.autograd.Function):
    """Each weight is `[channels, side, side, filters]`."""

    @staticmethod
    def forward(context: Any, grid: Tensor, bias: Tensor, *weights: Tensor) -> Tensor:
        array = grid.numpy()
        entries = np.stack(np.unravel_index(np.flatnonzero(array != 0), array.shape), axis=1)
        context.entries, context.shape = (entries, array[tuple(entries.T)]), grid.shape[:3]
        context.weight_shapes = [weight.shape for weight in weights]
        maps, first = bias.repeat(*grid.shape[:3], 1), 0
        for weight in weights:
            _spread(*context.entries, weight.detach().numpy(), maps.numpy(), first, False)
            first += weight.shape[3]
        return maps.flatten(1, 2).detach()

    @staticmethod
    @first_order
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        of_maps = gradients[0].contiguous().view(*context.shape, -1)
        of_weights, first = [torch.zeros(shape) for shape in context.weight_shapes], 0
        for weight in of_weights:
            _spread(*context.entries, weight.numpy(), of_maps.numpy(), first, True)
            first += weight.shape[3]
        return None, of_maps.flatten(0, 2).sum(0), *of_weights
