"""Encoders from an instruction to one vector."""

from collections.abc import Callable
from typing import Annotated

import torch
from torch import Tensor, nn

from registry import Count, Kind, register
from zoo.components.command import CommandFactory, CommandModule


class Language(nn.Module):
    """Built from `(vocabulary)`. Maps `[batch, words]` of token ids, padded with 0, to `[batch, size]`."""

    size: int


LanguageFactory = Annotated[Callable[..., Language], Kind("language")]


@register("language", "lstm")
class WordLSTM(Language):
    """Section 2: the final state of a word-level LSTM."""

    def __init__(self, vocabulary: int, *, size: Count = 128, embedding: Count = 32) -> None:
        super().__init__()
        self.size = size
        self.embedding = nn.Embedding(vocabulary, embedding, padding_idx=0)
        self.lstm = nn.LSTM(embedding, size, batch_first=True)
        with torch.no_grad():  # Open forget gates let an early word reach the end from the first update.
            self.lstm.get_parameter("bias_hh_l0")[size : 2 * size] += 1

    def forward(self, words: Tensor) -> Tensor:
        states, lengths = self.lstm(self.embedding(words))[0], (words != 0).sum(1)
        return states[torch.arange(len(words), device=words.device), lengths - 1] * (lengths > 0).unsqueeze(1)


@register("language", "bag")
class BagOfWords(Language):
    """The sum of the words' embeddings, in any order."""

    def __init__(self, vocabulary: int, *, size: Count = 128) -> None:
        super().__init__()
        self.size = size
        self.embedding = nn.Embedding(vocabulary, size, padding_idx=0)

    def forward(self, words: Tensor) -> Tensor:
        return self.embedding(words).sum(1) / words.shape[1] ** 0.5


@register("language", "none")
class NoLanguage(Language):
    """Ignores the instruction."""

    size = 1

    def __init__(self, vocabulary: int) -> None:
        super().__init__()

    def forward(self, words: Tensor) -> Tensor:
        return torch.zeros(len(words), 1, device=words.device)


@register("language", "command")
class CommandLanguage(Language):
    """The gSCAN paper's command module: a few keywords, each found by attention."""

    def __init__(
        self,
        vocabulary: int,
        *,
        keywords: Count = 4,
        keyword_size: Count = 16,
        command: CommandFactory = CommandModule,
    ) -> None:
        super().__init__()
        self.size = keywords * keyword_size
        self.command = command(vocabulary, keyword_size, keywords)

    def forward(self, words: Tensor) -> Tensor:
        return self.command(words).values.flatten(1)
