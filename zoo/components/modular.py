"""The gSCAN paper's division of labour, on pixels: grounding finds things, and a controller acts on places."""

import math

import torch
from torch import Tensor, nn

from registry import Count, register
from zoo.components._released import as_rows
from zoo.components.fusion import _CELLS_OF_AN_OBJECT, Fusion, _attend, _projection, _scaled_basis
from zoo.components.regularizers import EntReg, RegularizerFactory


@register("fusion", "modular")
class ModularFusion(Fusion):
    """Pixel grounding, and the first layers of a controller that entropy regularization keeps ignorant.

    Each head matches the instruction against every cell. The controller gets where the matches are, and beyond
    that only a few noisy numbers of each cell and of the instruction, whose size is charged for. It does not
    need to know which object is meant, and so learns not to.

    Args:
        heads: The things that an instruction can name at once.
        cell_channels: The numbers of each cell that reach the controller.
        instruction_channels: The numbers of the instruction that do.
        channels: The size of the controller's layer for each cell, which the instruction's numbers gate.
        size: The size of the result.
        cell_regularizer: The regularizer on each cell's numbers.
        instruction_regularizer: The regularizer on the instruction's.
    """

    basis: Tensor

    def __init__(
        self,
        shape: tuple[int, int, int],
        language: int,
        *,
        heads: Count = 2,
        cell_channels: Count = 4,
        instruction_channels: Count = 4,
        channels: Count = 8,
        size: Count = 128,
        cell_regularizer: RegularizerFactory = EntReg,
        instruction_regularizer: RegularizerFactory = EntReg,
    ) -> None:
        super().__init__()
        rows, columns, features = shape
        self.size, self.heads = size, heads
        basis = _scaled_basis(rows, columns)
        self.register_buffer("basis", basis, persistent=False)
        self.query = nn.Linear(language, heads * features)
        self.nothing = nn.Parameter(torch.zeros(heads))
        self.choose = nn.LogSoftmax(-1)

        self.cell_code = nn.Linear(features, cell_channels, bias=False)
        self.cell_regularizer = cell_regularizer(cell_channels)
        self.instruction_code = nn.Linear(language, instruction_channels)
        self.instruction_regularizer = instruction_regularizer(instruction_channels)

        self.mix = nn.Linear(heads + cell_channels, channels, bias=False)
        self.gate = nn.Linear(instruction_channels, (heads + cell_channels) * channels)
        inputs = (rows * columns + len(basis)) * channels + instruction_channels
        self.output = _projection(inputs, size)

    def forward(self, seen: Tensor, asked: Tensor) -> Tensor:
        cells, meaning = as_rows(seen).dense().flatten(1, 2), as_rows(asked).dense()
        matches = _attend(cells, self.query(meaning), self.nothing, self.choose).mT
        looks = self.cell_regularizer(self.cell_code(cells))
        told = self.instruction_regularizer(self.instruction_code(meaning))
        return self._control(matches, looks, told)

    def _control(self, matches: Tensor, looks: Tensor, told: Tensor) -> Tensor:
        weights = self.mix.weight.T + self.gate(told).unflatten(1, self.mix.weight.T.shape)
        cells = (torch.cat([_CELLS_OF_AN_OBJECT * matches, looks], dim=2) @ weights).relu()
        moments = self.basis @ cells / math.sqrt(cells.shape[1])
        return self.output(torch.cat([cells.flatten(1), moments.flatten(1), told], dim=1))
