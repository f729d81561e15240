"""Which training rows make up a batch."""

import math
from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np
import torch

from registry import Fraction, Kind, Needs, register
from zoo.models._interfaces import SEVERAL_OUTPUTS


class Draw(NamedTuple):
    rows: np.ndarray  # [batch]
    counted: np.ndarray  # [batch, labels] of bool: the outputs whose loss counts


class Sampler:
    """Built from `(labels)`: `[rows, labels]` of ids, where a negative id is padding.

    Takes its randomness from torch.
    """

    def draw(self, count: int) -> Draw:
        raise NotImplementedError


SamplerFactory = Annotated[Callable[[np.ndarray], Sampler], Kind("sampler")]


@register("sampler", "uniform")
class Uniform(Sampler):
    """Every row is as likely as any other, with replacement."""

    def __init__(self, labels: np.ndarray) -> None:
        self._labels = labels

    def draw(self, count: int) -> Draw:
        rows = torch.randint(len(self._labels), (count,)).numpy()
        return Draw(rows, np.ones((count, self._labels.shape[1]), dtype=bool))


@register("sampler", "balanced")
class Balanced(Uniform):
    """Tops up every rare label to `share` of each batch, and draws the rest uniformly.

    Top-ups never take more than half of a batch.

    Args:
        share: The fraction of a batch under which a label counts as rare, and to which it is raised.
        focused: Whether a top-up trains only the output that has the rare label, so that a rare word does not
            soak up what else happens to be true of its few examples.
    """

    def __init__(
        self,
        labels: np.ndarray,
        *,
        share: Fraction = 0.02,
        focused: Annotated[bool, Needs(SEVERAL_OUTPUTS)] = False,
    ) -> None:
        super().__init__(labels)
        frequency = np.bincount(labels[labels >= 0]) / len(labels)
        rare = np.flatnonzero((frequency > 0) & (frequency < share))
        self._rare, self._focused = rare, focused
        pools = [np.flatnonzero((labels == label).any(1)) for label in rare]
        self._pool = np.concatenate([np.zeros(0, dtype=np.int64), *pools])
        self._sizes = np.array([len(pool) for pool in pools], dtype=np.int64)
        self._starts = self._sizes.cumsum() - self._sizes
        self._shortfall = torch.from_numpy(share - frequency[rare])

    def draw(self, count: int) -> Draw:
        rows, counted = super().draw(count)
        if extra := min(math.ceil(float(self._shortfall.sum()) * count), count // 2):
            label = torch.multinomial(self._shortfall, extra, replacement=True).numpy()
            rows[:extra] = self._pool[self._starts[label] + rows[:extra] % self._sizes[label]]
            if self._focused:
                counted[:extra] = self._labels[rows[:extra]] == self._rare[label, None]
        return Draw(rows, counted)
