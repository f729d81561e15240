"""BabyAI's symbolic frames: `[across, towards the agent, 3]` of each cell's type, color and state."""

import numpy as np

from zoo.worlds.babyai._missions import COLORS, FIRST_SHAPE, SHAPES
from zoo.worlds.goals import Thing

TYPE, COLOR, STATE = range(3)
EMPTY, _WALL, DOOR = 1, 2, FIRST_SHAPE
DOOR_STATES = ("open", "closed", "locked")


def is_thing(frames: np.ndarray) -> np.ndarray:
    return (frames[..., TYPE] >= FIRST_SHAPE) & (frames[..., TYPE] < FIRST_SHAPE + len(SHAPES))


def things_in(frames: np.ndarray) -> list[Thing]:
    cells = frames[is_thing(frames)]
    pairs = set(zip(cells[:, TYPE].tolist(), cells[:, COLOR].tolist(), strict=True))
    return [Thing(SHAPES[shape - FIRST_SHAPE], COLORS[color]) for shape, color in sorted(pairs)]


def describe(frame: np.ndarray) -> str:
    middle, last, lines = len(frame) // 2, frame.shape[1] - 1, []
    rays = {"ahead": frame[middle, ::-1], "left": frame[middle::-1, last], "right": frame[middle:, last]}
    for way, cells in rays.items():
        lines += [f"wall: {away} {way}" for away in np.flatnonzero(cells[:, TYPE] == _WALL)[:1]]
    for x, y in np.argwhere(is_thing(frame)).tolist():
        (thing,) = things_in(frame[x, y, None])
        name = f"{DOOR_STATES[frame[x, y, STATE]]} {thing.name}" if thing.shape == "door" else thing.name
        side = f"{abs(x - middle)} {'left' if x < middle else 'right'}"
        lines.append(f"{name}: {'carried' if (x, y) == (middle, last) else f'{last - y} ahead, {side}'}")
    return "\n".join(lines) or "Nothing is in view."
