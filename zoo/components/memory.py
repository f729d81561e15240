"""Cores that carry a state from step to step."""

import itertools
from collections.abc import Callable
from typing import Annotated, Any

import torch
from torch import Tensor, nn

from registry import Count, Kind, Range, register
from zoo.components._fast_paths import is_concrete, runs_as
from zoo.components._transformer import TransformerLayer

_LONG_UNROLL = 64  # Steps. In shorter ones, episodes begin too often for the fused LSTM to gain much.
_ONE_LAYER: dict[str, Any] = dict(  # noqa: C408
    has_biases=True, num_layers=1, dropout=0.0, train=True, bidirectional=False, batch_first=False
)


class Memory(nn.Module):
    """Built from `(inputs)`. The state is `[batch, state_size]`, and zero at the start of an episode."""

    size: int
    state_size: int
    frames: int | None = None  # If its output depends only on so many of the latest steps, that number.

    def forward(self, x: Tensor, state: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        """`[time, batch, inputs]` -> `[time, batch, size]` and the last state.

        `starts` is `[time, batch]`, true where an episode begins.
        """
        raise NotImplementedError


MemoryFactory = Annotated[Callable[[int], Memory], Kind("memory")]


@register("memory", "none")
class NoMemory(Memory):
    """Acts on the present frame alone."""

    frames = 1

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.size, self.state_size = inputs, 0

    def forward(self, x: Tensor, state: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        return x, state


@register("memory", "stack")
class FrameStack(Memory):
    """Frame stacking: the features of the latest steps side by side, with zeros before an episode's first.

    Args:
        frames: How many steps, with the present one.
    """

    def __init__(self, inputs: int, *, frames: Annotated[int, Range(2, 256)] = 4) -> None:
        super().__init__()
        self.frames, self.size, self.state_size = frames, frames * inputs, (frames - 1) * inputs

    def forward(self, x: Tensor, state: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        outputs = []
        for now, kept in zip(x, (~starts).unsqueeze(-1).to(x.dtype), strict=True):
            outputs.append(torch.cat([now, state * kept], dim=1))
            state = outputs[-1][:, : self.state_size]
        return torch.stack(outputs), state


@register("memory", "lstm")
class LSTMMemory(Memory):
    """Section 2: an LSTM.

    Args:
        size: The size of its output.
        skip: Whether its input is passed on beside its output.
    """

    def __init__(self, inputs: int, *, size: Count = 128, skip: bool = False) -> None:
        super().__init__()
        self.size, self.state_size, self.skip = size + inputs * skip, 2 * size, skip
        self.cell = nn.LSTMCell(inputs, size)

    def forward(self, x: Tensor, state: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        keep = (~starts).unsqueeze(-1).to(x.dtype)
        if len(x) >= _LONG_UNROLL and x.is_cpu and is_concrete(x) and runs_as(self.cell, nn.LSTMCell):
            return self._by_spans(x, state, keep)
        (hidden, cell), outputs = state.chunk(2, dim=1), []
        for now, kept in zip(x, keep, strict=True):
            hidden, cell = self.cell(now, (hidden * kept, cell * kept))
            outputs.append(hidden)
        return _joined(torch.stack(outputs), x, self.skip), torch.cat([hidden, cell], dim=1)

    def _by_spans(self, x: Tensor, state: Tensor, keep: Tensor) -> tuple[Tensor, Tensor]:
        """The fast path: torch's fused LSTM, from each step at which an episode begins to the next."""
        (hidden, cell), outputs = state[None].chunk(2, dim=2), []
        weights = [self.cell.weight_ih, self.cell.weight_hh, self.cell.bias_ih, self.cell.bias_hh]
        cuts = sorted({0, *(keep == 0).nonzero()[:, 0].tolist(), len(x)})
        spans = x.split([stop - start for start, stop in itertools.pairwise(cuts)])
        for span, kept in zip(spans, keep[cuts[:-1]], strict=True):
            output, hidden, cell = torch.lstm(span, (hidden * kept, cell * kept), weights, **_ONE_LAYER)
            outputs.append(output)
        return _joined(torch.cat(outputs), x, self.skip), torch.cat([hidden[0], cell[0]], dim=1)


@register("memory", "gru")
class GRUMemory(Memory):
    """A GRU.

    Args:
        size: The size of its output.
        skip: Whether its input is passed on beside its output.
    """

    def __init__(self, inputs: int, *, size: Count = 128, skip: bool = False) -> None:
        super().__init__()
        self.size, self.state_size, self.skip = size + inputs * skip, size, skip
        self.cell = nn.GRUCell(inputs, size)

    def forward(self, x: Tensor, state: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        outputs = []
        for now, kept in zip(x, (~starts).unsqueeze(-1).to(x.dtype), strict=True):
            outputs.append(state := self.cell(now, state * kept))
        return _joined(torch.stack(outputs), x, self.skip), state


@register("memory", "transformer")
class TransformerMemory(Memory):
    """A causal transformer over the episode's latest steps, with learned relative positions.

    As in Transformer-XL, the state holds each layer's inputs at those steps.

    Args:
        size: The size of its output.
        skip: Whether its input is passed on beside its output.
        window: How many earlier steps each layer attends to.
        layers: Its number of layers.
        heads: The attention heads of each layer. They must divide the size.
    """

    def __init__(
        self,
        inputs: int,
        *,
        size: Count = 128,
        skip: bool = False,
        window: Annotated[int, Range(1, 4096)] = 16,
        layers: Count = 1,
        heads: Count = 4,
    ) -> None:
        super().__init__()
        self.size, self.skip, self.window = size + inputs * skip, skip, window
        self.state_size = window * (1 + layers * size)  # Each step starts with a 1, if it is of this episode.
        self.input = nn.Linear(inputs, size)
        self.layers = nn.ModuleList(TransformerLayer(size, heads) for _ in range(layers))
        self.age_bias = nn.Parameter(torch.zeros(heads, window + 1))
        self.norm = nn.LayerNorm(size)

    def forward(self, x: Tensor, state: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        past = state.unflatten(1, (self.window, -1))
        # Number the episodes of `[batch, window + time]`. The state's is 0, and its empty steps have none.
        episodes = torch.cat([past[..., 0].long() - 1, starts.T.cumsum(1)], dim=1)
        steps = torch.arange(episodes.shape[1], device=x.device)
        age = steps[self.window :, None] - steps
        visible = (episodes[:, self.window :, None] == episodes[:, None]) & (age >= 0) & (age <= self.window)
        bias = self.age_bias[:, age.clamp(0, self.window)].masked_fill(~visible[:, None], -torch.inf)
        # A first key of zeros is always visible, so that attention can also tell how many steps there were.
        bias = nn.functional.pad(bias, (1, 0))

        y = self.input(x).transpose(0, 1)
        kept = [(episodes == episodes[:, -1:]).unsqueeze(-1).to(y.dtype)]
        for layer, earlier in zip(self.layers, past[..., 1:].chunk(len(self.layers), dim=-1), strict=True):
            kept.append(context := torch.cat([earlier, y], dim=1))
            y = layer(y, nn.functional.pad(context, (0, 0, 1, 0)), bias)
        state = torch.cat(kept, dim=-1)[:, -self.window :].flatten(1)
        return _joined(self.norm(y).transpose(0, 1), x, self.skip), state


def _joined(outputs: Tensor, x: Tensor, skip: bool) -> Tensor:
    return torch.cat([outputs, x], dim=-1) if skip else outputs
