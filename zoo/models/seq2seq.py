"""The benchmark's baseline (Ruis et al. 2020): a sequence model that attends to the command and the grid."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from registry import ConfigError, Count, Fraction, register
from zoo.components._dropout import QuickDropout
from zoo.components._fast_paths import runs_as
from zoo.components.command import MASKED
from zoo.models._gradients import fits_kernels
from zoo.models._gradients.attending_decoder import AttendingDecoder
from zoo.models._gradients.lstm import read_both_ways
from zoo.models._gradients.sparse_convolutions import convolve
from zoo.models._interfaces import SEVERAL_OUTPUTS
from zoo.worlds.gscan.rules import TOKENS

END, START, PADDING = range(len(TOKENS), len(TOKENS) + 3)
AGENT_CHANNELS = 5  # Where the agent is, and its four headings.


class Decoding(NamedTuple):
    """The decoder's inputs and state. Every tensor starts with `[batch]`."""

    words: Tensor  # [batch, words, size]
    absent: Tensor  # [batch, words]
    cells: Tensor  # [batch, cells, size]
    hidden: Tensor
    cell: Tensor

    def take(self, rows: Tensor | slice) -> "Decoding":
        return Decoding(*(field[rows] for field in self))


class _Attention(nn.Module):
    """Additive attention, whose projected keys are also its values."""

    def __init__(self, keys: int, size: int) -> None:
        super().__init__()
        self.key = nn.Linear(keys, size, bias=False)
        self.query = nn.Linear(size, size, bias=False)
        self.energy = nn.Linear(size, 1, bias=False)

    def forward(self, query: Tensor, keys: Tensor, absent: Tensor | None = None) -> tuple[Tensor, Tensor]:
        scores = (keys + self.query(query).unsqueeze(1)).tanh_() @ self.energy.weight[0]
        weights = (scores if absent is None else scores.masked_fill(absent, MASKED)).softmax(1)
        return (weights.unsqueeze(-1) * keys).sum(1), weights


@register("model", "seq2seq")
class Seq2seq(nn.Module):
    """A bidirectional LSTM over the command, convolutions over the grid, and an attending LSTM decoder.

    Args:
        embedding: The size of a word's embedding.
        size: The size of the encoder, the decoder and both attentions.
        filters: The channels of each convolution.
        kernels: The side of each convolution's kernel. They run side by side.
        dropout: The dropout rate on the embeddings of words and tokens.
        grid_dropout: The dropout rate on the grid's features.
    """

    lacks = (SEVERAL_OUTPUTS,)

    def __init__(
        self,
        vocabulary: int,
        attributes: int,
        *,
        embedding: Count = 25,
        size: Count = 100,
        filters: Count = 50,
        kernels: Sequence[Count] = (1, 5, 7),
        dropout: Fraction = 0.3,
        grid_dropout: Fraction = 0.1,
    ) -> None:
        super().__init__()
        if not kernels:
            raise ConfigError("model.seq2seq.kernels needs at least one entry")
        self.vocabulary = vocabulary  # The two ids after it mark a command's start and end.
        self.word_embedding = nn.Embedding(vocabulary + 2, embedding, padding_idx=0)
        self.encoder = nn.LSTM(embedding, size, batch_first=True, bidirectional=True)
        self.convolutions = nn.ModuleList(
            nn.Conv2d(attributes + AGENT_CHANNELS, filters, k, padding="same") for k in kernels
        )
        self.word_attention = _Attention(size, size)
        self.grid_attention = _Attention(filters * len(kernels), size)
        self.bridge, self.condition = nn.Linear(size, size), nn.Linear(2 * size, size)
        self.token_embedding = nn.Embedding(PADDING + 1, size, padding_idx=PADDING)
        self.decoder = nn.LSTMCell(3 * size, size)
        self.output = nn.Sequential(
            nn.Linear(4 * size, size, bias=False), nn.Linear(size, PADDING + 1, bias=False)
        )
        self.dropout, self.grid_dropout = QuickDropout(dropout), QuickDropout(grid_dropout)

    def encode(self, words: Tensor, grid: Tensor) -> Decoding:
        """`grid` is `[batch, rows, columns, attributes + 5]`."""
        lengths = (words != 0).sum(1) + 2
        marked = nn.functional.pad(words, (1, 1)).scatter(1, lengths[:, None] - 1, self.vocabulary + 1)
        marked[:, 0] = self.vocabulary
        embedded = self.dropout(self.word_embedding(marked))
        states, final = self._read(embedded, lengths)
        cells = self.grid_dropout(convolve(list(self.convolutions), grid).relu_())
        hidden = self.bridge(final).tanh()
        return Decoding(
            self.word_attention.key(states), marked == 0, self.grid_attention.key(cells), hidden, hidden
        )

    def _read(self, embedded: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Every word's state and the final one, each summed over both directions."""
        if fits_kernels(embedded) and runs_as(self.encoder, nn.LSTM):
            return read_both_ways(self.encoder, embedded, lengths)
        packed, (final, _) = self.encoder(
            pack_padded_sequence(embedded, lengths.cpu(), True, enforce_sorted=False)
        )
        states = pad_packed_sequence(packed, True, total_length=embedded.shape[1])[0]
        return states.unflatten(-1, (2, -1)).sum(2), final.sum(0)

    def forward(self, previous: Tensor, state: Decoding) -> tuple[Tensor, Decoding, Tensor, Tensor]:
        """One step: the next token's logits, the new state, and the attention over words and over cells."""
        token = self.dropout(self.token_embedding(previous))
        read, on_words = self.word_attention(state.hidden, state.words, state.absent)
        seen, on_cells = self.grid_attention(
            self.condition(torch.cat([state.hidden, read], dim=1)).tanh(), state.cells
        )
        hidden, cell = self.decoder(torch.cat([token, read, seen], dim=1), (state.hidden, state.cell))
        logits = self.output(torch.cat([token, hidden, read, seen], dim=1))
        return logits, state._replace(hidden=hidden, cell=cell), on_words, on_cells

    def _teacher_forced(self, previous: Tensor, going: list[int], state: Decoding) -> Tensor:
        """The fast path: `forward`'s logits at every step. `previous` is packed, with `going` tokens a step."""
        token = self.dropout(self.token_embedding(previous))
        lstm = self.decoder
        size = self.decoder.hidden_size
        for_token, for_read, for_seen = lstm.weight_ih.split(size, dim=1)
        on_hidden, on_read = self.condition.weight.split(size, dim=1)
        words, grid = self.word_attention, self.grid_attention
        weights = torch.cat([lstm.weight_hh, on_hidden, words.query.weight]), torch.cat([for_read, on_read])
        found = AttendingDecoder.apply(
            going,
            (~state.absent).sum(1),
            nn.functional.linear(token, for_token, lstm.bias_ih + lstm.bias_hh),
            self.condition.bias,
            *(field.contiguous() for field in (state.hidden, state.cell, state.words, state.cells)),
            *(attention.energy.weight[0] for attention in (words, grid)),
            *(weight.T.contiguous() for weight in (*weights, grid.query.weight, for_seen)),
        )
        first, second = self.output.parameters()  # With nothing between them, they are one small matrix.
        parts = zip((token, *found), (second @ first).split(size, dim=1), strict=True)
        return torch.stack([part @ weight.T for part, weight in parts]).sum(0)
