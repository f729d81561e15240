"""A world as a model that was trained in another must see it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from zoo.worlds.base import World


class Translated:
    """Stands in for a world, with each word under the id that the model knows its spelling by.

    Words that the model does not know are left out of an instruction.
    """

    def __init__(self, world: World, words: Sequence[str], instruction_length: int) -> None:
        length = max(instruction_length, world.spaces.instruction_length)
        ids = {word: number for number, word in enumerate(words, 1)}
        vars(self).update(
            world=world,
            spaces=replace(world.spaces, words=tuple(words), instruction_length=length),
            unknown=[word for word in world.spaces.words if word not in ids],
            _ids=np.array([0, *(ids.get(word, 0) for word in world.spaces.words)]),
        )

    def __getattr__(self, name: str) -> Any:
        if "world" not in vars(self):  # While it is being unpickled.
            raise AttributeError(name)
        return getattr(self.world, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.world, name, value)

    def instructions(self, rows: np.ndarray) -> np.ndarray:
        ids = self._ids[self.world.instructions(rows)]
        packed = np.take_along_axis(ids, (ids == 0).argsort(axis=1, kind="stable"), axis=1)
        return np.pad(packed, ((0, 0), (0, self.spaces.instruction_length - packed.shape[1])))
