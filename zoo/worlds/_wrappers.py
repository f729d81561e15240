"""Worlds that stand in for others."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from zoo.worlds.base import World


class Wrapper:
    """Passes all that it does not define on to its world."""

    world: World

    def __init__(self, world: World, **own: Any) -> None:
        vars(self).update(own, world=world)

    def __getattr__(self, name: str) -> Any:
        if "world" not in vars(self):  # While it is being unpickled.
            raise AttributeError(name)
        return getattr(self.world, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.world, name, value)


class Translated(Wrapper):
    """A world whose instructions are encoded as a model takes them. A word that the model lacks is an error."""

    def __init__(
        self, world: World, words: Sequence[str], instruction_length: int, as_text: bool = False
    ) -> None:
        length = max(instruction_length, world.spaces.instruction_length)
        spare = length - (instruction_length or world.spaces.usual_length)
        spaces = replace(
            world.spaces, words=tuple(words), instruction_length=length, spare_words=spare, as_text=as_text
        )
        super().__init__(world, spaces=spaces)

    def instructions(self, rows: np.ndarray) -> np.ndarray:
        texts = [self.world.text_of(row) for row in rows.tolist()]
        encoded = {text: self.spaces.encode(text) for text in {"", *texts}}
        return np.array([encoded[text] for text in ["", *texts]])[1:]  # The first gives no rows a shape.
