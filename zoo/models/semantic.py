"""The Semantic baseline (Kuo, Katz and Barbu 2020): a module for each word, composed along the command's parse."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, linear

from registry import ConfigError, Count, Fraction, register
from zoo.components._dropout import QuickDropout
from zoo.models._gradients.sparse_convolutions import convolve
from zoo.models.seq2seq import AGENT_CHANNELS, END

_LAYERS = 2


class _WordLinear(nn.Module):
    """A linear layer for each word."""

    word_tables = ("weight", "bias")

    def __init__(self, vocabulary: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(vocabulary, outputs, inputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(vocabulary, outputs).uniform_(-bound, bound))

    def forward(self, words: Tensor) -> tuple[Tensor, Tensor]:
        """Each word's `[..., inputs, outputs]` and `[..., 1, outputs]`."""
        weight = embedding(words, self.weight.flatten(1)).unflatten(-1, self.weight.shape[1:])
        return weight.mT, embedding(words, self.bias).unsqueeze(-2)


@register("model", "semantic")
class Semantic(nn.Module):
    """Each word turns its child's attention over the grid into its own. The root's GRU reads the grid there, and acts.

    As published, every word has a GRU whose state joins its attention's scores. That adds the same number to each
    cell, which the softmax cancels, so only the root's GRU has any effect and only it is run.

    Args:
        filters: The channels of each convolution.
        kernels: The side of each convolution's kernel. They run side by side.
        hidden: The hidden units of a word's attention.
        size: The size of each of the GRU's two layers.
        grid_dropout: The dropout rate on the grid's features.
    """

    def __init__(
        self,
        vocabulary: int,
        attributes: int,
        *,
        filters: Count = 50,
        kernels: Sequence[Count] = (1, 5, 7),
        hidden: Count = 10,
        size: Count = 20,
        grid_dropout: Fraction = 0.1,
    ) -> None:
        super().__init__()
        if not kernels:
            raise ConfigError("model.semantic.kernels needs at least one entry")
        features, self.size = filters * len(kernels), size
        self.convolutions = nn.ModuleList(
            nn.Conv2d(attributes + AGENT_CHANNELS, filters, k, padding="same") for k in kernels
        )
        self.grid_dropout = QuickDropout(grid_dropout)
        self.project = _WordLinear(vocabulary, features, hidden)
        self.energy = _WordLinear(vocabulary, hidden, 1)
        self.from_input = nn.ModuleList(
            _WordLinear(vocabulary, inputs, 3 * size) for inputs in (features, size)
        )
        self.from_state = nn.ModuleList(_WordLinear(vocabulary, size, 3 * size) for _ in range(_LAYERS))
        for layer in self.from_state:
            for word in layer.get_parameter("weight").data:
                word.copy_(torch.cat([nn.init.orthogonal_(torch.empty(size, size)) for _ in range(3)]))
        self.output = _WordLinear(vocabulary, size, END + 1)

    def look(self, chain: Tensor, antonyms: Tensor, grid: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """What the root reads `[batch, features]`, each word's map `[batch, depth, cells]`, and the antonyms' overlap.

        `chain` is `[batch, depth]` of word ids from the leaf up, padded with 0. `antonyms` is `[batch, 2]`: a word of
        it and its opposite, or zeros. `grid` is `[batch, rows, columns, attributes + 5]`.
        """
        cells = self.grid_dropout(convolve(list(self.convolutions), grid).relu_())
        words = torch.cat([chain, antonyms[:, 1:]], dim=1)
        (projected, biases), (energies, _) = self._projected(cells, words), self.energy(words)
        *modules, opposite = zip(projected.unbind(1), biases.unbind(1), energies.unbind(1), strict=True)

        def attend(child: Tensor, projection: Tensor, bias: Tensor, energy: Tensor) -> Tensor:
            return (torch.addcmul(bias, projection, child.unsqueeze(1)).relu() * energy).sum(1).softmax(1)

        attention, maps = torch.ones_like(cells[..., 0]), []
        under_pair, of_pair = attention, torch.zeros_like(attention)
        for word, module in zip(chain.T.unsqueeze(-1), modules, strict=True):
            own, paired = attend(attention, *module), (word == antonyms[:, :1]) & (word != 0)
            own = torch.where(paired, _rescaled(own), own)
            under_pair = torch.where(paired, attention, under_pair)
            of_pair = torch.where(paired, own, of_pair)
            attention = torch.where(word != 0, own, attention)
            maps.append(attention)
        overlap = (of_pair * _rescaled(attend(under_pair, *opposite))).mean(1)
        return (attention.unsqueeze(1) @ cells).squeeze(1), torch.stack(maps, dim=1), overlap

    def _projected(self, cells: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
        """Each word's projection of the cells, `[batch, words, hidden, cells]`, and its bias.

        A map scales whole cells, so it can be applied afterwards. A run of scenes with one command is then one product.
        """
        commands, command, counts = words.unique_consecutive(dim=0, return_inverse=True, return_counts=True)
        weights, biases = self.project(commands)
        runs = zip(cells.split(counts.tolist()), weights.mT.flatten(1, 2).unbind(), strict=True)
        projected = torch.cat([linear(scenes, weight) for scenes, weight in runs])
        return projected.mT.contiguous().unflatten(1, (words.shape[1], -1)), biases.mT[command]

    def forward(self, root: Tensor, read: Tensor, state: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """`[batch]` of word ids and `[batch, time, features]` -> the logits at each step, and the last state."""
        x, finals = read, []
        state = read.new_zeros(len(read), _LAYERS, self.size) if state is None else state
        for from_input, from_state, hidden in zip(
            self.from_input, self.from_state, state.split(1, dim=1), strict=True
        ):
            (weight, bias), (recurrent, recurrent_bias) = from_input(root), from_state(root)
            x = _unroll_gru(torch.baddbmm(bias, x, weight), recurrent, recurrent_bias, hidden)
            finals.append(x[:, -1:])
        weight, bias = self.output(root)
        return torch.baddbmm(bias, x, weight), torch.cat(finals, dim=1)


def _unroll_gru(inputs: Tensor, weight: Tensor, bias: Tensor, hidden: Tensor) -> Tensor:
    """A GRU whose weights differ for each row of the batch. Returns every state, `[batch, time, size]`.

    `inputs` is the inputs' share of the three gates, `[batch, time, 3 * size]`, in the order of `nn.GRU`.
    """
    size, states = hidden.shape[2], []
    for now in inputs.split(1, dim=1):
        gates, candidate = now.split(2 * size, dim=2)
        state_gates, state_candidate = torch.baddbmm(bias, hidden, weight).split(2 * size, dim=2)
        reset, keep = (gates + state_gates).sigmoid().chunk(2, dim=2)
        hidden = torch.lerp(torch.addcmul(candidate, reset, state_candidate).tanh(), hidden, keep)
        states.append(hidden)
    return torch.cat(states, dim=1)


def _rescaled(attention: Tensor) -> Tensor:
    """From 0 at the least attended cell to 1 at the most."""
    low, high = attention.amin(1, keepdim=True), attention.amax(1, keepdim=True)
    return (attention - low) / (high - low + 1e-5)
