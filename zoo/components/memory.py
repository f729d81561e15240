"""Cores that carry a state from step to step."""

from collections.abc import Callable
from typing import Annotated

import torch
from torch import Tensor, nn

from registry import Count, Kind, register


class Memory(nn.Module):
    """Built from `(inputs)`. The state is `[batch, state_size]`, and zero at the start of an episode."""

    size: int
    state_size: int

    def forward(self, x: Tensor, state: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        """`[time, batch, inputs]` -> `[time, batch, size]` and the last state.

        `starts` is `[time, batch]`, true where an episode begins.
        """
        raise NotImplementedError


MemoryFactory = Annotated[Callable[..., Memory], Kind("memory")]


@register("memory", "none")
class NoMemory(Memory):
    """Acts on the present frame alone."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.size, self.state_size = inputs, 0

    def forward(self, x: Tensor, state: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        return x, state


@register("memory", "lstm")
class LSTMMemory(Memory):
    """Section 2: an LSTM. With `skip`, its input is passed on beside its output."""

    def __init__(self, inputs: int, *, size: Count = 128, skip: bool = False) -> None:
        super().__init__()
        self.size, self.state_size, self.skip = size + inputs * skip, 2 * size, skip
        self.cell = nn.LSTMCell(inputs, size)

    def forward(self, x: Tensor, state: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        (hidden, cell), outputs = state.chunk(2, dim=1), []
        for now, kept in zip(x, (~starts).unsqueeze(-1).to(x.dtype), strict=True):
            hidden, cell = self.cell(now, (hidden * kept, cell * kept))
            outputs.append(hidden)
        return _joined(outputs, x, self.skip), torch.cat([hidden, cell], dim=1)


@register("memory", "gru")
class GRUMemory(Memory):
    """A GRU. With `skip`, its input is passed on beside its output."""

    def __init__(self, inputs: int, *, size: Count = 128, skip: bool = False) -> None:
        super().__init__()
        self.size, self.state_size, self.skip = size + inputs * skip, size, skip
        self.cell = nn.GRUCell(inputs, size)

    def forward(self, x: Tensor, state: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        outputs = []
        for now, kept in zip(x, (~starts).unsqueeze(-1).to(x.dtype), strict=True):
            outputs.append(state := self.cell(now, state * kept))
        return _joined(outputs, x, self.skip), state


def _joined(outputs: list[Tensor], x: Tensor, skip: bool) -> Tensor:
    return torch.cat([torch.stack(outputs), x], dim=-1) if skip else torch.stack(outputs)
