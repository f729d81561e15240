"""Skips the layouts that `draw_layout` would reject, in compiled code and on the same stream of random numbers."""

import math
import random

import numpy as np

from zoo.worlds.room._geometry import compiled
from zoo.worlds.room.scene import HALF_SIDE

_WORDS = 2048  # Enough for some sixty attempts.
_MARGIN = 1e-9  # A close call is left to the plain code.


def skip_rejected(objects: int, furniture: int, ahead: bool, rng: random.Random) -> None:
    """Move `rng` on to the start of an attempt that is likely to be accepted, past none that would be."""
    state = rng.getstate()
    words = np.frombuffer(rng.getrandbits(32 * _WORDS).to_bytes(4 * _WORDS, "little"), dtype="<u4").astype(
        np.int64
    )
    rng.setstate(state)
    rng.getrandbits(32 * _first_likely(words, objects, furniture, ahead))


@compiled
def _uniform(words: np.ndarray, cursor: np.ndarray, low: float, high: float) -> float:
    """As `random.uniform` makes one from two words."""
    first, second = words[cursor[0]], words[cursor[0] + 1]
    cursor[0] += 2
    return low + (high - low) * (((first >> 5) * 67108864.0 + (second >> 6)) / 9007199254740992.0)


@compiled
def _first_likely(words: np.ndarray, objects: int, furniture: int, ahead: bool) -> int:
    """The number of words before that attempt."""
    cursor, pieces, poses = np.zeros(1, np.int64), np.empty((furniture, 2)), np.empty((objects + 1, 2))
    walls, pool = np.empty(furniture, np.int64), np.empty(4, np.int64)
    while True:
        start, pool[:] = cursor[0], np.arange(4)
        for i in range(furniture):  # As `random.sample` picks them.
            left, pick = 4 - i, 4
            bits = 3 if left == 4 else 2 if left > 1 else 1
            while pick >= left and cursor[0] < len(words):
                pick = words[cursor[0]] >> (32 - bits)
                cursor[0] += 1
            if pick >= left:
                return start
            walls[i], pool[pick] = pool[pick], pool[left - 1]
        if cursor[0] + 2 * furniture + 6 * objects + 8 > len(words):
            return start
        for i in range(furniture):
            angle, out, along = walls[i] * math.pi / 2, HALF_SIDE - 0.96, _uniform(words, cursor, -0.6, 0.6)
            pieces[i, 0] = out * math.cos(angle) - along * math.sin(angle)
            pieces[i, 1] = out * math.sin(angle) + along * math.cos(angle)
        if ahead:
            _ahead(words, cursor, poses)
        else:
            for i in range(objects + 1):
                for axis in range(2):
                    poses[i, axis] = _uniform(words, cursor, 0.9 - HALF_SIDE, HALF_SIDE - 0.9)
                cursor[0] += 2  # Where it faces.
        if _fits(poses, pieces):
            return start


@compiled
def _ahead(words: np.ndarray, cursor: np.ndarray, poses: np.ndarray) -> None:
    objects = len(poses) - 1
    yaw, back = _uniform(words, cursor, 0.0, 2 * math.pi), _uniform(words, cursor, 1.0, 2.2)
    poses[0, 0] = _uniform(words, cursor, -0.5, 0.5) - back * math.cos(yaw)
    poses[0, 1] = _uniform(words, cursor, -0.5, 0.5) - back * math.sin(yaw)
    spacing = min(0.66, 1.0 / max(objects - 1, 1))
    for number in range(objects):
        angle = yaw + (number - (objects - 1) / 2) * spacing + _uniform(words, cursor, -0.08, 0.08)
        away = _uniform(words, cursor, 2.1, 2.6)
        cursor[0] += 2  # Where it faces.
        poses[number + 1, 0] = poses[0, 0] + away * math.cos(angle)
        poses[number + 1, 1] = poses[0, 1] + away * math.sin(angle)


@compiled
def _fits(poses: np.ndarray, pieces: np.ndarray) -> bool:
    room = np.inf  # The least by which any of the plain code's conditions is met.
    for i in range(len(poses)):
        x, y = poses[i, 0], poses[i, 1]
        room = min(room, HALF_SIDE - 0.7 - max(abs(x), abs(y)))
        for j in range(i):
            room = min(room, math.hypot(x - poses[j, 0], y - poses[j, 1]) - 1.1)
        for j in range(len(pieces)):
            room = min(room, max(abs(x - pieces[j, 0]), abs(y - pieces[j, 1])) - 1.55)
    return room > -_MARGIN
