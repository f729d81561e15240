"""An encoder that keeps each word apart, and a fusion in which each cell finds the words that name it."""

from typing import Annotated, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, pad

from registry import ConfigError, Count, Sense, register
from zoo.components._precision import Bfloat16, uses_bfloat16
from zoo.components.fusion import _INSTRUCTION_SCALE, Fusion, _projection
from zoo.components.language import Language
from zoo.components.shared_rows import SharedRows

_KEY_SIZE, _SUMMARY_SIZE = 16, 64
_FIRST_THRESHOLD = 2.0  # Most words do not name a given cell.


class _Size(int):
    """The size of language features that hold those of `words` words, side by side."""

    words: int

    def __new__(cls, size: int, words: int = 1) -> Self:
        made = super().__new__(cls, size)
        made.words = words
        return made


@register("language", "per_word")
class PerWordLSTM(Language):
    """Each word's state in a bidirectional LSTM, beside a convolution over it and its neighbours.

    The result holds all the words side by side, with zeros for padding, as `fusion.word_attention` reads them.

    Args:
        size: The size of each direction's state, and of the convolution's output.
        embedding: The size of a word's embedding.
        length: The most words in an instruction.
    """

    row_wise = True

    def __init__(
        self,
        vocabulary: int,
        *,
        size: Annotated[Count, Sense("of a word")] = 64,
        embedding: Count = 32,
        length: Count = 72,
    ) -> None:
        super().__init__()
        self.size, self._length = _Size(length * 3 * size, length), length
        self.embedding = nn.Embedding(vocabulary, embedding, padding_idx=0)
        self.rightward = nn.LSTM(embedding, size, batch_first=True)
        self.leftward = nn.LSTM(embedding, size, batch_first=True)
        self.convolution = nn.Conv1d(embedding, size, 3, padding=1)

    def forward(self, words: Tensor) -> Tensor:
        if words.shape[1] > self._length:
            raise ConfigError(f"raise language.per_word.length to {words.shape[1]}, for these instructions")
        present, places = words != 0, torch.arange(words.shape[1], device=words.device)
        embedded = self.embedding(words) * present[..., None]
        # Reverses the words, and leaves the padding after them.
        reverse = torch.where(present, present.sum(1, keepdim=True) - 1 - places, places)[..., None]
        leftward = self.leftward(embedded.take_along_dim(reverse, 1))[0].take_along_dim(reverse, 1)
        states = torch.cat(
            [self.convolution(embedded.mT).mT.relu(), self.rightward(embedded)[0], leftward], 2
        )
        states = layer_norm(states, states.shape[2:]) * present[..., None]
        return pad(states, (0, 0, 0, self._length - words.shape[1])).flatten(1)


@register("fusion", "word_attention")
class WordAttention(Fusion):
    """Each cell attends to the words, and takes on what those that name it say. Convolutions follow.

    A name is thus matched to an object in the same way wherever it stands in a long instruction. Each word has a
    gate of its own in place of a softmax, since an object may be named twice, or not at all. The features of any
    encoder but `language.per_word` count as one word.

    Args:
        heads: The queries of each cell.
        layers: The number of 3x3 convolutions.
        channels: The channels that each cell shrinks to.
        size: The size of the result.
        bfloat16: Whether the convolutions compute in that type, as in `vision.strided`.
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        language: int,
        *,
        heads: Count = 2,
        layers: Count = 2,
        channels: Count = 8,
        size: Count = 128,
        bfloat16: Bfloat16 = False,
    ) -> None:
        super().__init__()
        rows, columns, features = shape
        self.size, self._heads, self._bfloat16 = size, heads, bfloat16
        self._width = width = language // getattr(language, "words", 1)
        self.query = nn.Linear(features, heads * _KEY_SIZE)
        self.key = nn.Linear(width, heads * _KEY_SIZE)
        self.value = nn.Linear(width, heads * features, bias=False)  # With no bias, padding adds nothing.
        self.threshold = nn.Linear(width, heads)
        nn.init.constant_(self.threshold.bias, _FIRST_THRESHOLD)
        self.own, self.control = nn.Linear(features, features), nn.Linear(width, 2 * features)
        self.position = nn.Parameter(torch.zeros(rows, columns, features))
        self.convolutions = nn.ModuleList(nn.Conv2d(features, features, 3, padding=1) for _ in range(layers))
        self.shrink = nn.Linear(features, channels, bias=False)
        self.summary = nn.Linear(width, _SUMMARY_SIZE)
        self.output = _projection(features + rows * columns * channels + _SUMMARY_SIZE, size)

    def forward(self, image_features: Tensor, language_features: Tensor) -> Tensor:
        cells, summary = self._read(image_features.flatten(1, 2), language_features)
        return self._convolve(cells.unflatten(1, image_features.shape[1:3]), summary)

    def from_shared_rows(self, image_features: SharedRows, language_features: SharedRows) -> Tensor:
        """The fast path: each distinct cell reads each distinct instruction once."""
        if image_features.which is None or language_features.which is None:
            return self.forward(image_features.dense(), language_features.dense())
        cells, summary = self._read(image_features.values[None], language_features.values)
        pairs = image_features.which + (language_features.which * cells.shape[1])[:, None, None]
        return self._convolve(
            SharedRows(cells.flatten(0, 1), pairs).dense(),
            SharedRows(summary, language_features.which).dense(),
        )

    def _read(self, cells: Tensor, language_features: Tensor) -> tuple[Tensor, Tensor]:
        """`[batch, cells, features]` with what the words say of each, and a summary of the whole instruction."""
        words = language_features.unflatten(1, (-1, self._width))
        mean = words.sum(1) / (words != 0).any(2).sum(1, keepdim=True).clamp(min=1)
        queries, keys, values, thresholds = (
            x.unflatten(2, (self._heads, -1)).transpose(1, 2)
            for x in (self.query(cells), self.key(words), self.value(words), self.threshold(words))
        )
        gates = (queries @ keys.mT / _KEY_SIZE**0.5 - thresholds.mT).sigmoid()
        scale, shift = self.control(mean)[:, None].chunk(2, dim=-1)
        cells = (gates @ values).sum(1) + self.own(cells) * (1 + scale) + shift
        return cells.relu(), self.summary(mean) * _INSTRUCTION_SCALE

    def _convolve(self, cells: Tensor, summary: Tensor) -> Tensor:
        cells, device = cells + self.position, cells.device.type
        with torch.autocast(device, torch.bfloat16, enabled=uses_bfloat16(self._bfloat16, device)):
            for convolution in self.convolutions:
                cells = convolution(cells.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).relu()
            parts = (cells.flatten(1, 2).max(1).values, self.shrink(cells).flatten(1))
        return self.output(torch.cat([*parts, summary], dim=1))
