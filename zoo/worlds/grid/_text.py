"""A grid frame in words. It is made from the frame's tiles alone."""

import string
from collections.abc import Mapping

import numpy as np

from zoo.worlds.grid._atlas import AGENT, BED, FLOOR, TRAY, WALL

_SIGNS = {FLOOR: ".", WALL: "#", AGENT: "@"}
_RECEPTACLES = {BED: "bed", TRAY: "tray"}


def describe(tiles: np.ndarray, names: Mapping[int, str], load_shift: int) -> str:
    """A map with a letter for each object, in reading order, and a line for each letter."""
    letters, legend, lines = iter(string.ascii_lowercase), [], []
    for row, line in enumerate(tiles.tolist()):
        signs = []
        for column, tile in enumerate(line):
            sign, name = (
                _SIGNS.get(tile),
                "you" if tile == AGENT else _RECEPTACLES.get(tile) or names.get(tile),
            )
            if not (sign or name):
                sign, name = "@", f"you, with the {names[tile - load_shift]}"
            signs.append(sign or next(letters))
            legend += [f"{signs[-1]}: {name}, row {row}, column {column}"] if name else []
        lines.append(" ".join(signs))
    return "\n".join([*lines, *legend])
