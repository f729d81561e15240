"""gSCAN as a torch `Dataset`, for a model and a training loop of your own."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset as TorchDataset
from torch.utils.data._utils.collate import default_collate_fn_map

from zoo.worlds.gscan.dataset import COLUMN, ROW, SIZE, Dataset, pad
from zoo.worlds.gscan.generator import Generated
from zoo.worlds.gscan.lexicon import Encoder, Lexicon
from zoo.worlds.gscan.reader import load_dataset

PADDING = -100  # After the end of an answer. Torch's cross-entropy leaves it out.
# The order that the benchmark's generator gives its channels by default. Any other shape or color follows these.
_SHAPES, _COLORS = ("square", "cylinder", "circle"), ("red", "green", "yellow", "blue")


class Example(NamedTuple):
    """All but `answer` may be given to a model. In a batch, each field starts with `[batch]`."""

    command: Tensor  # [words] of token ids, padded with 0. Word `i` of `lexicon.words` has the id `i + 1`.
    attributes: Tensor  # [objects, attributes] of bool: one-hot shape, color and size
    positions: Tensor  # [objects, 2]: row and column
    present: Tensor  # [objects] of bool
    agent: Tensor  # [3]: row, column and heading
    grid: Tensor  # [rows, columns, channels] of uint8, or empty unless it was asked for
    answer: Tensor  # [tokens] of indices into `rules.TOKENS`, padded with `PADDING`


class GscanDataset(TorchDataset[Example]):
    """One split of a gSCAN file, of a loaded data set, or by default of the generated one with seed 0.

    With `grid`, an example also has the benchmark's own view of the scene. Its 16 channels are one-hot size,
    shape and color, then where the agent is, and its heading.
    """

    def __init__(
        self,
        split: str = "train",
        data: str | os.PathLike[str] | Dataset | None = None,
        *,
        grid: bool = False,
    ) -> None:
        if not isinstance(data, Dataset):
            data = Generated().load() if data is None else load_dataset(data)
        self.lexicon = Lexicon.of(data)
        self._split, self._encoder = data.split(split), Encoder(self.lexicon, data)
        self._answers, self._side = pad(data.sequences, PADDING), data.grid_size if grid else 0
        attributes = [*self.lexicon.shapes, *self.lexicon.colors, *range(self.lexicon.sizes)]
        benchmarks = [
            *range(self.lexicon.sizes),
            *_ordered(data.shapes, _SHAPES),
            *_ordered(data.colors, _COLORS),
        ]
        self._channels = np.array([benchmarks.index(attribute) for attribute in attributes])

    def __len__(self) -> int:
        return len(self._split)

    def __getitem__(self, index: int) -> Example:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> "_Examples":
        """A `DataLoader` asks for a whole batch, which is cut from the arrays at once."""
        split = self._split[np.asarray(indices)]
        attributes, agent = self._encoder.attributes(split.objects), split.agent.astype(np.int64)
        first_free = len(self._channels)
        grid = np.zeros((len(split), self._side, self._side, first_free + 5), dtype=np.uint8)
        if self._side:
            example, slot, attribute = np.nonzero(attributes)
            rows, columns = (split.objects[example, slot, axis] for axis in (ROW, COLUMN))
            grid[example, rows, columns, self._channels[attribute]] = 1
            for channel in (first_free, first_free + 1 + agent[:, 2]):
                grid[np.arange(len(split)), agent[:, 0], agent[:, 1], channel] = 1
        arrays = (
            self._encoder.words[split.phrase],
            attributes,
            split.objects[..., ROW:].astype(np.int64),
            split.objects[..., SIZE] > 0,
            agent,
            grid,
            self._answers[split.sequence],
        )
        return _Examples(Example(*map(torch.from_numpy, arrays)))


def _ordered(names: Sequence[str], first: Sequence[str]) -> list[str]:
    return [name for name in first if name in names] + [name for name in names if name not in first]


class _Examples(Sequence[Example]):
    """A batch that can also be read one example at a time, by a `collate_fn` of the user's."""

    def __init__(self, batch: Example) -> None:
        self.batch = batch

    def __len__(self) -> int:
        return len(self.batch.command)

    def __getitem__(self, index: Any) -> Any:
        return Example(*(field[index] for field in self.batch))


def _collate(examples: Sequence[Example], **unused: Any) -> Example:
    if isinstance(examples, _Examples):
        return examples.batch
    return Example(*map(torch.stack, zip(*examples, strict=True)))


default_collate_fn_map[Example] = _collate  # Torch's documented way to teach the default `collate_fn` a type.
