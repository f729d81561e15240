"""Reads the triangles of a Wavefront OBJ file. Its materials, and any other file that it names, are never opened."""

import itertools
import json
import math
from pathlib import Path

import numpy as np

from registry import ConfigError

MAX_TRIANGLES = 5000  # Each costs about as much to draw as a small primitive.


def read_triangles(file: Path) -> np.ndarray:
    """`[triangles, 3, 3]` with z up, from a file with y up. A polygon is cut into a fan."""
    content = file.read_bytes()
    text = content.decode(json.detect_encoding(content), "replace")
    points: list[tuple[float, float, float]] = []
    faces: list[tuple[int, int, int]] = []
    for number, line in enumerate(text.splitlines(), 1):
        keyword, *fields = line.partition("#")[0].split() or [""]
        try:
            if keyword == "v":
                x, y, z = map(float, fields[:3])
                if not math.hypot(x, y, z) < 1e12:
                    raise ValueError("a coordinate is not a number under 1e12")
                points.append((x, -z, y))
            elif keyword == "f":
                indices = [int(field.partition("/")[0]) for field in fields]
                if len(indices) < 3 or not all(0 < abs(index) <= len(points) for index in indices):
                    raise ValueError(f"a face needs three or more of the {len(points)} vertices above it")
                first, *rest = (index - 1 if index > 0 else len(points) + index for index in indices)
                faces += [(first, *edge) for edge in itertools.pairwise(rest)]
        except ValueError as error:
            raise ConfigError(f"{file}:{number}: cannot read {line.strip()[:60]!r}: {error}") from None
        if len(faces) > MAX_TRIANGLES:
            raise ConfigError(
                f"{file}: has more than the limit of {MAX_TRIANGLES:,} triangles; simplify the mesh"
            )
    triangles = np.reshape(points, (-1, 3))[np.array(faces, dtype=int).reshape(-1, 3)]
    areas = np.linalg.norm(np.cross(*(triangles[:, 1:] - triangles[:, :1]).swapaxes(0, 1)), axis=1)
    if not areas.any():
        raise ConfigError(f"{file}: has no face with an area, so it is not an OBJ mesh")
    return triangles[areas > 1e-9 * areas.max()]
