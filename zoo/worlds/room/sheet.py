"""A contact sheet of the room's objects."""

import math
import os
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from zoo.worlds.room.renderers import RayCaster
from zoo.worlds.room.scene import Scene
from zoo.worlds.room.shapes import load_shapes
from zoo.worlds.things import COLORS, RGB


def portraits(
    names: Sequence[str],
    colors: Sequence[str],
    size: tuple[int, int],
    distance: float,
    files: Sequence[str | os.PathLike[str]] = (),
) -> np.ndarray:
    """`[names, height, width, 3]`: each object alone, as the agent sees it from a distance."""
    scene = Scene(len(names), load_shapes(names, files))
    scene.rooms["bodies"], scene.rooms["yaw"], scene.rooms["eye"][:, 1] = 1, math.pi / 2, -distance
    scene.rooms["pitch"] = -math.atan(0.9 / distance)
    for row in range(len(names)):
        scene.place(row, 0, row, RGB[colors[row % len(colors)]], 0, 0, 0.3 - math.pi / 2)
    return RayCaster(scene, *size).render(np.arange(len(names))).images


def contact_sheet(
    names: Sequence[str], files: Sequence[str | os.PathLike[str]] = (), columns: int = 11
) -> Image.Image:
    """Each object over its name. `files` are shapes files of your own."""
    side, caption, font = 104, 16, ImageFont.load_default(11)
    sheet = Image.new(
        "RGB", (side * min(columns, len(names)), (side + caption) * math.ceil(len(names) / columns)), "white"
    )
    for number, (name, view) in enumerate(
        zip(names, portraits(names, COLORS, (208, 560), 2.0, files), strict=True)
    ):
        x, y = number % columns * side, number // columns * (side + caption)
        sheet.paste(Image.fromarray(view[:, 176:384]).reduce(2), (x, y))
        ImageDraw.Draw(sheet).text((x + side / 2, y + side + 2), name, "black", font, "ma")
    return sheet
