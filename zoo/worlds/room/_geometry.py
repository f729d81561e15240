"""Small compiled helpers. Vectors are tuples, which numba keeps off the heap."""

import math
from typing import Any

from zoo.worlds._compiled import compiler

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]
compiled = compiler(error_model="numpy", nogil=True)


@compiled
def dot(a: Any, b: Any) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def minus(a: Any, b: Any) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@compiled
def assign(target: Any, values: Any) -> None:
    for axis in range(len(target)):
        target[axis] = values[axis]


@compiled
def camera(room: Any) -> tuple[Vector, Vector, Vector]:
    """The directions ahead, right and up."""
    cy, sy, cp, sp = math.cos(room.yaw), math.sin(room.yaw), math.cos(room.pitch), math.sin(room.pitch)
    return (cy * cp, sy * cp, sp), (sy, -cy, 0.0), (-cy * sp, -sy * sp, cp)


@compiled
def matrix(quaternion: Any) -> tuple[Vector, Vector, Vector]:
    """A rotation's columns: the body's own axes in the room."""
    x, y, z, w = quaternion[0], quaternion[1], quaternion[2], quaternion[3]
    return (
        (1 - 2 * (y * y + z * z), 2 * (x * y + z * w), 2 * (x * z - y * w)),
        (2 * (x * y - z * w), 1 - 2 * (x * x + z * z), 2 * (y * z + x * w)),
        (2 * (x * z + y * w), 2 * (y * z - x * w), 1 - 2 * (x * x + y * y)),
    )


@compiled
def into(axes: Any, vector: Any) -> Vector:
    """A vector's parts along three axes."""
    return dot(axes[0], vector), dot(axes[1], vector), dot(axes[2], vector)


@compiled
def out_of(axes: Any, parts: Any) -> Vector:
    a, b, c = axes[0], axes[1], axes[2]
    return dot((a[0], b[0], c[0]), parts), dot((a[1], b[1], c[1]), parts), dot((a[2], b[2], c[2]), parts)


@compiled
def turned(quaternion: Any, axis: Vector, angle: float) -> Quaternion:
    """A rotation, followed by another about an axis of the room."""
    sine, w = math.sin(angle / 2), math.cos(angle / 2)
    x, y, z = axis[0] * sine, axis[1] * sine, axis[2] * sine
    a, b, c, d = quaternion[0], quaternion[1], quaternion[2], quaternion[3]
    return (
        w * a + x * d + y * c - z * b,
        w * b - x * c + y * d + z * a,
        w * c + x * b - y * a + z * d,
        w * d - x * a - y * b - z * c,
    )


@compiled
def reach(body: Any, rotation: Any) -> Vector:
    """Half of the sides of the upright box that holds a body."""
    half = body.half
    if body.rolls:
        return half[0], half[1], half[2]
    a, b, c = matrix(rotation)
    return (
        dot((abs(a[0]), abs(b[0]), abs(c[0])), half),
        dot((abs(a[1]), abs(b[1]), abs(c[1])), half),
        dot((abs(a[2]), abs(b[2]), abs(c[2])), half),
    )


@compiled
def bottom(body: Any) -> float:
    return body.position[2] - reach(body, body.rotation)[2]


@compiled
def distance(a: Any, b: Any) -> float:
    """Along the floor."""
    return math.hypot(a[0] - b[0], a[1] - b[1])


@compiled
def gap(body: Any, point: Any) -> float:
    """From an upright line through a point to the body's bounding box."""
    local = into(matrix(body.rotation), (point[0] - body.position[0], point[1] - body.position[1], 0.0))
    total = 0.0
    for axis in range(3):
        total += max(abs(local[axis]) - body.half[axis], 0.0) ** 2
    return math.sqrt(total)
