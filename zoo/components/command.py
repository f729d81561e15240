"""The command module of Algorithm 1: attend to one kind of word and return what it says."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import torch
from torch import Tensor, nn

from registry import Count, Kind, Positive, register
from zoo.components._stacked import StackedLinear, glorot
from zoo.components.regularizers import EntReg, GaussianChannel, RegularizerFactory

MASKED = -1e9  # A score that softmax turns into 0, while a row of nothing else stays finite.


class Keywords(NamedTuple):
    values: Tensor  # [batch, copies, size]
    attention: Tensor  # [batch, copies, words]


class Command(nn.Module):
    """Built from `(vocabulary, size, copies)`. Reads `copies` independent keywords out of a command."""

    def forward(self, words: Tensor) -> Keywords:
        """`words` is `[batch, words]` of token ids, where 0 is padding."""
        raise NotImplementedError


CommandFactory = Annotated[Callable[..., Command], Kind("command")]


@register("command", "attention")
class CommandModule(Command):
    """Attends over the words' type embeddings and returns a linear map of their value embeddings."""

    def __init__(
        self,
        vocabulary: int,
        size: int,
        copies: int = 1,
        *,
        type_size: Count = 32,
        value_size: Count = 32,
        temperature: Positive = 1.0,
        regularizer: RegularizerFactory = EntReg,
    ) -> None:
        super().__init__()
        self.copies, self.temperature = copies, temperature
        self.types = glorot(vocabulary, copies * type_size, fan_in=vocabulary, fan_out=type_size)
        self.values = glorot(vocabulary, copies * value_size, fan_in=vocabulary, fan_out=value_size)
        self.query = glorot(copies, type_size, fan_in=type_size, fan_out=1)
        self.output = StackedLinear(copies, value_size, size)
        self.type_regularizer = regularizer(copies * type_size, copies)
        self.value_regularizer = regularizer(copies * value_size, copies)

    def forward(self, words: Tensor) -> Keywords:
        types, values = self.type_regularizer, self.value_regularizer
        if isinstance(types, GaussianChannel) and isinstance(values, GaussianChannel):
            attention, attended = self._by_vocabulary(words, types, values)
        else:
            attention, attended = self._by_word(words)
        return Keywords(self.output(attended).permute(2, 0, 1), attention.permute(2, 0, 1))

    def _by_word(self, words: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the attention `[copies, words, batch]` and the value `[copies, value_size, batch]`."""
        present = (words != 0).unsqueeze(-1)
        types = self.type_regularizer(self.types[words], present.float()).unflatten(-1, (self.copies, -1))
        values = self.value_regularizer(self.values[words], present.float()).unflatten(-1, (self.copies, -1))
        scores = (types * self.query).sum(-1) / self.temperature
        attention = scores.masked_fill(~present, MASKED).softmax(1)
        return attention.permute(2, 1, 0), torch.einsum("bwc,bwck->ckb", attention, values)

    def _by_vocabulary(
        self, words: Tensor, type_channel: GaussianChannel, value_channel: GaussianChannel
    ) -> tuple[Tensor, Tensor]:
        """The same distribution as `_by_word`, with each word embedded once and far fewer draws."""
        vocabulary, (batch, length) = len(self.types), words.shape
        ids = words.T.flatten()
        counts = self.types.new_zeros(vocabulary).index_add_(0, ids, (ids != 0).float()).unsqueeze(1)
        types = type_channel.signal(self.types, counts).view(vocabulary, self.copies, -1)
        values = value_channel.signal(self.values, counts).view(vocabulary, self.copies, -1)

        query = self.query / self.temperature
        table = (types * query).sum(-1).T.masked_fill(counts.T == 0, MASKED)
        scores = table.gather(1, ids.expand(self.copies, -1))
        if type_channel.noise_scale:
            spread = query.norm(dim=1, keepdim=True)
            scores = scores.addcmul(spread, torch.randn_like(scores), value=type_channel.noise_scale)
        attention = scores.view(self.copies, length, batch).softmax(1)

        shares = attention.new_zeros(self.copies, vocabulary, batch)
        shares = shares.scatter_add(1, ids.view(length, batch).expand_as(attention), attention)
        attended = values.permute(1, 2, 0) @ shares
        if value_channel.noise_scale:
            spread = attention.square().sum(1, keepdim=True).sqrt()
            attended = attended.addcmul(spread, torch.randn_like(attended), value=value_channel.noise_scale)
        return attention, attended
