"""A room's frame in words. Only what covers some of its pixels is named."""

import math
from collections.abc import Sequence

import numpy as np

from zoo.worlds.room.scene import HALF_VIEW, Scene


def describe(scene: Scene, row: int, labels: np.ndarray, names: Sequence[str]) -> str:
    """A line for each body in view, from left to right."""
    room, (height, width), found = scene.rooms[row], labels.shape, []
    for slot, name in enumerate(names):
        if not len(pixels := np.argwhere(labels == slot + 1)):
            continue
        offsets = (pixels.mean(0) + 0.5 - (height / 2, width / 2)) * 2 * HALF_VIEW / width
        down, right = (round(math.degrees(math.atan(offset))) for offset in offsets)
        away = math.dist(room["eye"][:2], scene.bodies[row, slot]["position"][:2])
        state = ", held" if slot == room["held"] else ", in reach" if slot == room["in_reach"] else ""
        across, up = "right" if right > 0 else "left", "down" if down > 0 else "up"
        place = f"{abs(right)} degrees {across}, {abs(down)} degrees {up}, {away:.1f} m away"
        found.append((right, f"{name}: {place}{state}"))
    return "\n".join(line for _, line in sorted(found)) or "No object is in view."
