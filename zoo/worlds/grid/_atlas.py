"""The tiles that every grid frame is made of."""

import functools
import random
from collections.abc import Sequence

import numpy as np

from zoo.worlds.things import RGB

FLOOR, WALL, AGENT, BED, TRAY, FIRST_OBJECT = range(6)
GLYPH_SIDE = 7
MAX_GLYPHS = 200
_LEAST_DIFFERENCE = 10  # Pixels by which a generated glyph differs from every other.


@functools.cache
def glyphs(count: int) -> np.ndarray:
    """`[count, 7, 7]` of bool: ten plain figures, then symmetric patterns that are the same everywhere."""
    y, x = np.mgrid[-3:4, -3:4]
    far, near = np.maximum(abs(x), abs(y)), np.minimum(abs(x), abs(y))
    found = [
        x**2 + y**2 <= 10,  # circle
        far == 3,  # frame
        2 * abs(x) <= y + 3,  # triangle
        near == 0,  # plus
        far == near,  # x
        abs(x) + abs(y) == 3,  # diamond
        (y <= -2) | (x == 0),  # T
        (x <= -2) | (y >= 2),  # L
        (abs(x) == 3) | (y == 0),  # H
        abs(x) <= abs(y),  # hourglass
    ]
    rng = random.Random(0)
    while len(found) < count:
        glyph = np.array([rng.random() < 0.5 for _ in range(28)]).reshape(7, 4)[:, abs(x[0])]
        if (np.array(found) != glyph).sum((1, 2)).min() >= _LEAST_DIFFERENCE:
            found.append(glyph)
    return np.array(found[:count])


def build_atlas(shapes: int, colors: Sequence[str], side: int, visible_agent: bool) -> np.ndarray:
    """`[tiles, side, side, 3]`. Objects run shape by shape, then again on the agent if it stays visible."""
    fixed = np.zeros((FIRST_OBJECT, side, side, 3), dtype=np.uint8)
    fixed[WALL], fixed[AGENT], fixed[BED, ::2], fixed[TRAY, :, ::2] = 100, 255, 255, (190, 140, 80)
    scale, margin = divmod(side, GLYPH_SIDE)
    masks = glyphs(shapes).repeat(scale, 1).repeat(scale, 2)
    masks = np.pad(masks, [(0, 0), *[(margin // 2, margin - margin // 2)] * 2])[:, None, :, :, None]
    paint = np.array([RGB[color] for color in colors], dtype=np.uint8)[None, :, None, None]
    grounds = fixed[[FLOOR, AGENT][: 1 + visible_agent]]
    return np.concatenate(
        [fixed, *(np.where(masks, paint, ground).reshape(-1, side, side, 3) for ground in grounds)]
    )
