"""Encoders from an instruction to one vector."""

from collections.abc import Callable
from typing import Annotated

import torch
from torch import Tensor, nn

from registry import Count, Kind, Positive, register
from zoo._vocabulary import Vocabulary as Vocabulary
from zoo.components._transformer import WordTransformer
from zoo.components.command import CommandFactory, CommandModule


class Language(nn.Module):
    """Built from `(vocabulary)`. Maps `[batch, words]` of token ids, padded with 0, to `[batch, size]`.

    The zoo gives it a `Vocabulary`: an `int` whose `words` are the words themselves.

    A class that sets `row_wise` promises that equal rows may share one result, as they cannot under batch
    normalization or dropout. An agent then reads each distinct instruction once. One that sets `takes_text`
    is given each instruction's own text by an agent, whatever its words: see `texts_of`.
    """

    size: int
    row_wise = False
    takes_text = False


LanguageFactory = Annotated[Callable[[int], Language], Kind("language")]


def texts_of(instructions: Tensor) -> list[str]:
    """`[batch, bytes]` of UTF-8, padded with 0, as strings."""
    return [row.tobytes().rstrip(b"\0").decode() for row in instructions.cpu().numpy()]


@register("language", "lstm")
class WordLSTM(Language):
    """Section 2: the final state of a word-level LSTM.

    Args:
        size: The size of the LSTM, and so of the result.
        embedding: The size of a word's embedding.
        embedding_scale: The standard deviation of the first embeddings. Training hardly moves large ones, so
            words that are used alike stay unlike each other.
    """

    row_wise = True

    def __init__(
        self, vocabulary: int, *, size: Count = 128, embedding: Count = 32, embedding_scale: Positive = 1.0
    ) -> None:
        super().__init__()
        self.size = size
        self.embedding = nn.Embedding(vocabulary, embedding, padding_idx=0)
        self.embedding.weight.data *= embedding_scale
        self.lstm = nn.LSTM(embedding, size, batch_first=True)
        with torch.no_grad():  # Open forget gates let an early word reach the end from the first update.
            self.lstm.get_parameter("bias_hh_l0")[size : 2 * size] += 1

    def forward(self, words: Tensor) -> Tensor:
        states, lengths = self.lstm(self.embedding(words))[0], (words != 0).sum(1)
        return states[torch.arange(len(words), device=words.device), lengths - 1] * (lengths > 0).unsqueeze(1)


@register("language", "bag")
class BagOfWords(Language):
    """The sum of the words' embeddings, in any order.

    Args:
        size: The size of an embedding, and so of the result.
    """

    row_wise = True

    def __init__(self, vocabulary: int, *, size: Count = 128) -> None:
        super().__init__()
        self.size, self._length = size, getattr(vocabulary, "length", None)
        self.embedding = nn.Embedding(vocabulary, size, padding_idx=0)

    def forward(self, words: Tensor) -> Tensor:
        return self.embedding(words).sum(1) / (self._length or words.shape[1]) ** 0.5


@register("language", "none")
class NoLanguage(Language):
    """Ignores the instruction."""

    size = 1
    row_wise = True

    def __init__(self, vocabulary: int) -> None:
        super().__init__()

    def forward(self, words: Tensor) -> Tensor:
        return torch.zeros(len(words), 1, device=words.device)


@register("language", "command")
class CommandLanguage(Language):
    """The gSCAN paper's command module: a few keywords, each found by attention.

    Args:
        keywords: How many keywords are read. The result is all of them, side by side.
        keyword_size: The size of each.
        command: The command module that reads them.
    """

    row_wise = True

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


@register("language", "transformer")
class TransformerLanguage(Language):
    """The mean state of a transformer encoder over the words.

    Args:
        size: The transformer's width, and so the size of the result.
        layers: Its number of layers.
        heads: The attention heads of each layer. They must divide the width.
    """

    row_wise = True

    def __init__(self, vocabulary: int, *, size: Count = 128, layers: Count = 1, heads: Count = 4) -> None:
        super().__init__()
        self.size = size
        self.encoder = WordTransformer(vocabulary, size, layers, heads)

    def forward(self, words: Tensor) -> Tensor:
        present = (words != 0).unsqueeze(-1)
        return (self.encoder(words) * present).sum(1) / present.sum(1).clamp(min=1)
