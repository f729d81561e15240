"""The primitives as triangles, for a rasteriser. Each fills the cube from -1 to 1."""

import itertools

import numpy as np
from scipy.spatial import ConvexHull

from zoo.worlds.room.shapes import SOLIDS

_SEGMENTS = 16


def triangles(solid: int, ratio: float) -> np.ndarray:
    """`[triangles, 3, 3]`, anticlockwise from outside."""
    name = SOLIDS[solid]
    if name == "triangle":
        corners = np.array([(-1.0, -1, 0), (1, -1, 0), (-1, 1, 0)])
        return np.array([corners, corners[::-1]])
    if name in ("box", "wedge"):
        points = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
        points[points[:, 2] > 0, 0] *= name == "box"
        faces = points[ConvexHull(points).simplices]
        inward = (normals(faces) * (faces[:, 0] - points.mean(0))).sum(1) < 0
        return np.where(inward[:, None, None], faces[:, ::-1], faces)
    arc = np.linspace(0, np.pi, _SEGMENTS // 2 + 1)
    outline = {
        "ball": list(zip(np.sin(arc), -np.cos(arc), strict=True)),
        "cylinder": [(0, -1), (1, -1), (ratio, 1), (0, 1)],
        "tube": [(ratio, -1), (1, -1), (1, 1), (ratio, 1), (ratio, -1)],
    }[name]
    angles = np.linspace(0, 2 * np.pi, _SEGMENTS + 1)
    rings = np.array([[(r * np.cos(a), r * np.sin(a), z) for a in angles] for r, z in outline])
    a, b, c, d = rings[:-1, :-1], rings[:-1, 1:], rings[1:, 1:], rings[1:, :-1]
    faces = np.concatenate(
        [np.stack(corners, axis=2).reshape(-1, 3, 3) for corners in ((a, b, c), (a, c, d))]
    )
    return faces[np.linalg.norm(normals(faces), axis=1) > 1e-9]


def normals(faces: np.ndarray) -> np.ndarray:
    return np.cross(faces[:, 1] - faces[:, 0], faces[:, 2] - faces[:, 0])
