"""BabyAI's symbolic frames: `[across, towards the agent, 3]` of each cell's type, color and state."""

import random
import re
from collections.abc import Collection
from typing import Literal

import numpy as np

from zoo.worlds.babyai._missions import COLORS, FIRST_SHAPE, SHAPES
from zoo.worlds.base import Demonstration
from zoo.worlds.goals import Thing

Symmetry = Literal["colors", "shapes", "mirror"]
_TYPE, _COLOR, _STATE = range(3)
_WALL, _DOOR = 2, FIRST_SHAPE
_DOOR_STATES = ("open", "closed", "locked")


def _is_thing(frames: np.ndarray) -> np.ndarray:
    return (frames[..., _TYPE] >= FIRST_SHAPE) & (frames[..., _TYPE] < FIRST_SHAPE + len(SHAPES))


def things_in(frames: np.ndarray) -> list[Thing]:
    cells = frames[_is_thing(frames)]
    pairs = set(zip(cells[:, _TYPE].tolist(), cells[:, _COLOR].tolist(), strict=True))
    return [Thing(SHAPES[shape - FIRST_SHAPE], COLORS[color]) for shape, color in sorted(pairs)]


def describe(frame: np.ndarray) -> str:
    middle, last, lines = len(frame) // 2, frame.shape[1] - 1, []
    rays = {"ahead": frame[middle, ::-1], "left": frame[middle::-1, last], "right": frame[middle:, last]}
    for way, cells in rays.items():
        lines += [f"wall: {away} {way}" for away in np.flatnonzero(cells[:, _TYPE] == _WALL)[:1]]
    for x, y in np.argwhere(_is_thing(frame)).tolist():
        (thing,) = things_in(frame[x, y, None])
        name = f"{_DOOR_STATES[frame[x, y, _STATE]]} {thing.name}" if thing.shape == "door" else thing.name
        side = f"{abs(x - middle)} {'left' if x < middle else 'right'}"
        lines.append(f"{name}: {'carried' if (x, y) == (middle, last) else f'{last - y} ahead, {side}'}")
    return "\n".join(lines) or "Nothing is in view."


def varied(episode: Demonstration, symmetries: Collection[Symmetry], rng: random.Random) -> Demonstration:
    """The same episode under a random symmetry of its frames, its mission and its actions together."""
    frames, actions, words = episode.frames.copy(), episode.actions, dict[str, str]()
    cells = frames[things := _is_thing(frames)]
    if "colors" in symmetries:
        order = rng.sample(range(len(COLORS)), len(COLORS))
        cells[:, _COLOR] = np.array(order)[cells[:, _COLOR]]
        words |= {old: COLORS[new] for old, new in zip(COLORS, order, strict=True)}
    if "shapes" in symmetries:
        locked = ((cells[:, _TYPE] == _DOOR) & (cells[:, _STATE] == _DOOR_STATES.index("locked"))).any()
        fixed = 2 if locked else 1  # A door is like no other shape, and beside a lock nor is a key.
        order = [*range(fixed), *rng.sample(range(fixed, len(SHAPES)), len(SHAPES) - fixed)]
        cells[:, _TYPE] = FIRST_SHAPE + np.array(order)[cells[:, _TYPE] - FIRST_SHAPE]
        words |= {old: SHAPES[new] for old, new in zip(SHAPES, order, strict=True)}
    frames[things] = cells
    if "mirror" in symmetries and rng.random() < 0.5:
        frames, actions = (
            frames[:, ::-1],
            np.where(actions < 2, 1 - actions, actions),
        )  # 0 and 1 are the turns.
        words |= {"left": "right", "right": "left"}
    text = re.sub(r"\w+", lambda word: words.get(word[0], word[0]), episode.text)
    objects = frozenset(thing.name for thing in things_in(frames))
    return Demonstration(text, frames, actions, episode.rewards, objects)
