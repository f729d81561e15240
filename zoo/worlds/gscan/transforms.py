"""Changes to the training split, which any gSCAN model can use."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from registry import Count, Fraction, Kind, register
from zoo.worlds.gscan.dataset import Dataset


class Transform:
    """Built with no arguments. Returns a data set with another `train` split, and reads no other split."""

    def __call__(self, dataset: Dataset, rng: np.random.Generator) -> Dataset:
        raise NotImplementedError


TransformFactory = Annotated[Callable[[], Transform], Kind("transform")]


@register("transform", "subset")
@dataclass(frozen=True, kw_only=True)
class Subset(Transform):
    """Keeps a random `fraction` of the training examples, or at most `examples` of them.

    One example of every word always stays, so a one-shot word remains one-shot.

    Args:
        fraction: The share of the examples to keep.
        examples: The most to keep. None sets no limit.
    """

    fraction: Fraction = 1.0
    examples: Count | None = None

    def __call__(self, dataset: Dataset, rng: np.random.Generator) -> Dataset:
        train = dataset.split("train")
        order = rng.permutation(len(train))
        phrases, firsts = np.unique(train.phrase[order], return_index=True)
        earliest: dict[str, int] = {}
        for first, phrase in sorted(zip(firsts.tolist(), phrases.tolist(), strict=True)):
            for word in dataset.phrases[phrase].command:
                earliest.setdefault(word, first)
        needed = np.isin(np.arange(len(train)), list(earliest.values()))
        count = max(min(round(self.fraction * len(train)), self.examples or len(train)), int(needed.sum()))
        kept = order[np.argsort(~needed, kind="stable")[:count]]
        return replace(dataset, splits={**dataset.splits, "train": train[np.sort(kept)]})
