"""The room's measures, in metres and seconds, and the state of many rooms as arrays."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zoo.worlds.room.shapes import Primitive, Shape, assemble

HALF_SIDE, CEILING = 3.5, 3.0
EYE_HEIGHT, BODY_RADIUS = 1.3, 0.25
HALF_VIEW = math.tan(math.radians(75 / 2))  # Horizontally, at a depth of one metre.
STEP_SECONDS = 0.2
MAX_BODIES = 8

FLOOR_COLOR, WALL_COLOR, CEILING_COLOR = (112, 96, 78), (168, 160, 146), (200, 198, 192)


class Furniture(NamedTuple):
    """A receptacle made of boxes, with its back to a wall. Objects rest on it at the height `surface`."""

    shape: Shape
    color: tuple[int, int, int]
    surface: float


FURNITURE = {
    "bed": Furniture(
        assemble(
            [
                Primitive("box", (0, 0, 0.1), (1.7, 1.8, 0.2), tone="dark"),
                Primitive("box", (0, 0, 0.28), (1.7, 1.8, 0.16), tone="light"),
                Primitive("box", (0, 0.95, 0.55), (1.7, 0.1, 1.1)),
            ]
        ),
        (110, 130, 170),
        0.36,
    ),
    "tray": Furniture(
        assemble(
            [
                Primitive("box", (0, 0, 0.03), (1.7, 1.7, 0.06)),
                *(Primitive("box", (x, 0, 0.09), (0.08, 1.7, 0.18), tone="dark") for x in (-0.85, 0.85)),
                *(Primitive("box", (0, y, 0.09), (1.78, 0.08, 0.18), tone="dark") for y in (-0.85, 0.85)),
            ]
        ),
        (215, 165, 90),
        0.06,
    ),
}

BODY = np.dtype(
    [
        ("shape", "i8"),  # Index into the scene's shapes.
        ("color", "f8", 3),
        ("position", "f8", 3),
        ("rotation", "f8", 4),  # A quaternion: x, y, z, w.
        ("velocity", "f8", 3),
        ("spin", "f8", 3),
        ("half", "f8", 3),
        ("surface", "f8"),  # Above zero for furniture.
        ("rolls", "?"),
        ("right", "?"),  # Whether a next step of the goal means it.
        ("verb", "i8"),  # That step's verb.
        ("place", "i8"),  # The body to put it on.
        ("facts", "i8"),  # A bit for each verb that is true of it now.
        ("moving", "?"),
        ("handled", "?"),  # Whether it has been held.
        ("gazed", "i8"),  # Steps in a row.
        ("raised", "i8"),
    ],
    align=True,
)
ROOM = np.dtype(
    [
        ("eye", "f8", 3),
        ("before", "f8", 3),  # The eye a step ago.
        ("yaw", "f8"),  # From the x axis towards the y axis.
        ("pitch", "f8"),
        ("objects", "i8"),  # The first bodies are objects, and the others furniture.
        ("bodies", "i8"),
        ("held", "i8"),  # A body, or -1.
        ("in_reach", "i8"),  # A body, or -1.
        ("grip", "f8", 3),  # The held object's place: ahead, right and up from the eye.
        ("hand", "f8", 3),  # The same place in the room.
        ("twist", "f8", 4),  # The rotation that the hand gives it.
        ("watched", "i8"),  # A bit for each verb whose doing is an event.
        ("time", "i8"),
        ("haste", "f8"),  # The share of a gaze's or a lift's steps that a curriculum lets off.
    ],
    align=True,
)


class Scene:
    """What a renderer draws: `rooms` is `[count]` of ROOM, and `bodies` is `[count, MAX_BODIES]` of BODY."""

    def __init__(self, count: int, shapes: Sequence[Shape]) -> None:
        self.shapes = list(shapes)
        self.rooms = np.zeros(count, ROOM)
        self.bodies = np.zeros((count, MAX_BODIES), BODY)
        self.rooms["eye"][:, 2], self.rooms["held"], self.rooms["in_reach"] = EYE_HEIGHT, -1, -1
        self._blanks = np.zeros(len(shapes), BODY)
        self._blanks["shape"] = np.arange(len(shapes))
        self._blanks["half"], self._blanks["rolls"] = [s.half for s in shapes], [s.rolls for s in shapes]

    def place(
        self, row: int, slot: int, shape: int, color: Sequence[int], x: float, y: float, facing: float
    ) -> np.void:
        """Stand a body on the floor, with its front towards the angle `facing`."""
        self.bodies[row, slot] = self._blanks[shape]
        body, turn = self.bodies[row, slot], (facing + math.pi / 2) / 2
        body["color"], body["position"] = color, (x, y, self.shapes[shape].half[2])
        body["rotation"] = (0, 0, math.sin(turn), math.cos(turn))
        return body
