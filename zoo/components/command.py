"""The command module of Algorithm 1: attend to one kind of word and return what it says."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from registry import Count, Kind, Positive, register
from zoo.components._stacked import StackedLinear, glorot
from zoo.components._transformer import WordTransformer
from zoo.components.regularizers import EntReg, GaussianChannel, RegularizerFactory, _is_gaussian

MASKED = -1e9  # A score that softmax turns into 0, while a row of nothing else stays finite.


def _choose(scores: Tensor, hard: bool) -> Tensor:
    """Attention along the second axis. When it is hard, ties share it, so that their order cannot matter."""
    if hard:
        scores = scores.masked_fill(scores < scores.amax(1, keepdim=True), MASKED)
    return scores.softmax(1)


class Keywords(NamedTuple):
    values: Tensor  # [batch, copies, size]
    attention: Tensor  # [batch, copies, words]


class Command(nn.Module):
    """Built from `(vocabulary, size, copies)`. Reads `copies` independent keywords out of a command."""

    def forward(self, words: Tensor) -> Keywords:
        """`words` is `[batch, words]` of token ids, where 0 is padding."""
        raise NotImplementedError


CommandFactory = Annotated[Callable[[int, int, int], Command], Kind("command")]


class _Attending(Command):
    """A query for each copy attends over the words' types, and picks up their values.

    Args:
        type_size: The size of a word's type vector, which decides whether it is attended to.
        value_size: The size of a word's value vector, which says what it means.
        temperature: Divides the attention's scores.
        hard: Whether evaluation takes the best word alone, where the paper blends them by attention.
        regularizer: The regularizer on types and on values.
    """

    def _add_attention(
        self,
        size: int,
        copies: int,
        type_size: int,
        value_size: int,
        temperature: float,
        hard: bool,
        regularizer: RegularizerFactory,
    ) -> None:
        self.copies, self.temperature, self.hard = copies, temperature, hard
        self.query = glorot(copies, type_size, fan_in=type_size, fan_out=1)
        self.output = StackedLinear(copies, value_size, size)
        self.type_regularizer = regularizer(copies * type_size, copies)
        self.value_regularizer = regularizer(copies * value_size, copies)

    def _by_word(self, words: Tensor, types: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the attention `[copies, words, batch]` and the value `[copies, value_size, batch]`."""
        present = (words != 0).unsqueeze(-1)
        types = self.type_regularizer(types, present.float()).unflatten(-1, (self.copies, -1))
        values = self.value_regularizer(values, present.float()).unflatten(-1, (self.copies, -1))
        scores = (types * self.query).sum(-1) / self.temperature
        attention = _choose(scores.masked_fill(~present, MASKED), self.hard and not self.training)
        return attention.permute(2, 1, 0), torch.einsum("bwc,bwck->ckb", attention, values)

    def _keywords(self, attention: Tensor, attended: Tensor) -> Keywords:
        return Keywords(self.output(attended).permute(2, 0, 1), attention.permute(2, 0, 1))


@register("command", "attention")
class CommandModule(_Attending):
    """Attends over the words' type embeddings and returns a linear map of their value embeddings."""

    word_tables = ("types", "values")  # They have a row for each word, which a transfer matches by spelling.

    def __init__(
        self,
        vocabulary: int,
        size: int,
        copies: int = 1,
        *,
        type_size: Count = 32,
        value_size: Count = 32,
        temperature: Positive = 1.0,
        hard: bool = False,
        regularizer: RegularizerFactory = EntReg,
    ) -> None:
        super().__init__()
        self.types = glorot(vocabulary, copies * type_size, fan_in=vocabulary, fan_out=type_size)
        self.values = glorot(vocabulary, copies * value_size, fan_in=vocabulary, fan_out=value_size)
        self._add_attention(size, copies, type_size, value_size, temperature, hard, regularizer)

    def forward(self, words: Tensor) -> Keywords:
        types, values = self.type_regularizer, self.value_regularizer
        if _is_gaussian(types) and _is_gaussian(values):
            attention, attended = self._by_vocabulary(words, types, values)
        else:
            attention, attended = self._by_word(words, self.types[words], self.values[words])
        return self._keywords(attention, attended)

    def _by_vocabulary(
        self, words: Tensor, type_channel: GaussianChannel, value_channel: GaussianChannel
    ) -> tuple[Tensor, Tensor]:
        """The same distribution as `_by_word`, with each word embedded once and far fewer draws."""
        vocabulary, (batch, length) = len(self.types), words.shape
        ids = words.T.flatten()
        counts = self.types.new_zeros(vocabulary).index_add(0, ids, (ids != 0).float()).unsqueeze(1)
        types = type_channel.signal(self.types, counts).view(vocabulary, self.copies, -1)
        values = value_channel.signal(self.values, counts).view(vocabulary, self.copies, -1)

        query = self.query / self.temperature
        table = (types * query).sum(-1).T.masked_fill(counts.T == 0, MASKED)
        scores = table.gather(1, ids.expand(self.copies, -1))
        if type_channel.noise_scale:
            spread = query.norm(dim=1, keepdim=True)
            scores = scores.addcmul(spread, torch.randn_like(scores), value=type_channel.noise_scale)
        attention = _choose(scores.view(self.copies, length, batch), self.hard and not self.training)

        shares = attention.new_zeros(self.copies, vocabulary, batch)
        shares = shares.scatter_add(1, ids.view(length, batch).expand_as(attention), attention)
        attended = values.permute(1, 2, 0) @ shares
        if value_channel.noise_scale:
            spread = attention.square().sum(1, keepdim=True).sqrt()
            attended = attended.addcmul(spread, torch.randn_like(attended), value=value_channel.noise_scale)
        return attention, attended


class _Contextual(_Attending):
    """Types and values are linear maps of an encoder's states, so that they depend on the words around."""

    def __init__(self, encoder: nn.Module, hidden: int, copies: int, type_size: int, value_size: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.types = nn.Linear(hidden, copies * type_size, bias=False)
        self.values = nn.Linear(hidden, copies * value_size)

    def forward(self, words: Tensor) -> Keywords:
        states = self.encoder(words)
        return self._keywords(*self._by_word(words, self.types(states), self.values(states)))


class _BidirectionalLSTM(nn.Module):
    """`[batch, words]` -> `[batch, words, size]`: the sum of both directions."""

    def __init__(self, vocabulary: int, size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, size, padding_idx=0)
        self.lstm = nn.LSTM(size, size, batch_first=True, bidirectional=True)

    def forward(self, words: Tensor) -> Tensor:
        lengths = (words != 0).sum(1).clamp(min=1).cpu()
        packed = pack_padded_sequence(self.embedding(words), lengths, batch_first=True, enforce_sorted=False)
        states, _ = pad_packed_sequence(self.lstm(packed)[0], batch_first=True, total_length=words.shape[1])
        return states.unflatten(-1, (2, -1)).sum(2)


@register("command", "lstm")
class LSTMCommand(_Contextual):
    """The same attention, over the states of a bidirectional LSTM.

    Args:
        hidden: The size of the word embeddings and of the LSTM.
    """

    def __init__(
        self,
        vocabulary: int,
        size: int,
        copies: int = 1,
        *,
        type_size: Count = 32,
        value_size: Count = 32,
        temperature: Positive = 1.0,
        hard: bool = False,
        regularizer: RegularizerFactory = EntReg,
        hidden: Count = 32,
    ) -> None:
        super().__init__(_BidirectionalLSTM(vocabulary, hidden), hidden, copies, type_size, value_size)
        self._add_attention(size, copies, type_size, value_size, temperature, hard, regularizer)


@register("command", "transformer")
class TransformerCommand(_Contextual):
    """The same attention, over the states of a transformer encoder.

    Args:
        hidden: The transformer's width.
        layers: Its number of layers.
        heads: The attention heads of each layer. They must divide the width.
    """

    def __init__(
        self,
        vocabulary: int,
        size: int,
        copies: int = 1,
        *,
        type_size: Count = 32,
        value_size: Count = 32,
        temperature: Positive = 1.0,
        hard: bool = False,
        regularizer: RegularizerFactory = EntReg,
        hidden: Count = 32,
        layers: Count = 1,
        heads: Count = 4,
    ) -> None:
        encoder = WordTransformer(vocabulary, hidden, layers, heads)
        super().__init__(encoder, hidden, copies, type_size, value_size)
        self._add_attention(size, copies, type_size, value_size, temperature, hard, regularizer)
