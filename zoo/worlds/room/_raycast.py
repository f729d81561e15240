"""A compiled ray caster. Each solid is tested only on its own rectangle of the screen.

A ray is `eye + depth * (ahead + u * right + v * up)`. It is moved into a solid's own frame, where the
solid fills the cube from -1 to 1, so one routine serves every size and rotation.
"""

import math
from typing import Any

import numpy as np

from zoo.worlds._compiled import compiler
from zoo.worlds.room import _geometry as geometry
from zoo.worlds.room._geometry import Vector, dot, into, minus, out_of
from zoo.worlds.room.scene import CEILING, CEILING_COLOR, FLOOR_COLOR, HALF_SIDE, HALF_VIEW, WALL_COLOR

LIGHT = (0.42, 0.28, 0.863)
AMBIENT = 0.62
NEAR = 0.05
_BOX, _BALL, _CYLINDER, _TUBE, _WEDGE, _TRIANGLE = range(6)
_MISS = (1e9, (0.0, 0.0, 1.0))
_SKIRTING = 0.15
_Hit = tuple[float, Vector]  # A depth, and the normal there in the solid's frame.
_fast = compiler(nogil=True, error_model="numpy", fastmath={"arcp", "contract", "nsz", "afn", "reassoc"})


@_fast
def toned(channel: float, tone: int) -> float:
    return channel * 0.5 if tone == 1 else 0.55 * channel + 114 if tone == 2 else channel


@_fast
def _box(start: Vector, along: Vector, wedge: bool) -> _Hit:
    near, far, normal = -1e9, 1e9, (0.0, 0.0, 1.0)
    for axis in range(3):
        inverse = 1 / along[axis]
        middle, spread = -start[axis] * inverse, abs(inverse)
        if middle - spread > near:
            sign = -math.copysign(1.0, inverse)
            near, normal = middle - spread, (sign * (axis == 0), sign * (axis == 1), sign * (axis == 2))
        far = min(far, middle + spread)
    if wedge:  # The roof's two planes are z + 2|x| = 1.
        for slope in (2.0, -2.0):
            rate = along[2] + slope * along[0]
            depth = (1 - start[2] - slope * start[0]) / rate
            if rate >= 0:
                far = min(far, depth)
            elif depth > near:
                near, normal = depth, (slope, 0.0, 1.0)
    return (near, normal) if NEAR < near <= far else _MISS


@_fast
def _ball(start: Vector, along: Vector) -> _Hit:
    a, b = dot(along, along), dot(start, along)
    room = b * b - a * (dot(start, start) - 1)
    if room < 0:
        return _MISS
    depth = (-b - math.sqrt(room)) / a
    point = (start[0] + depth * along[0], start[1] + depth * along[1], start[2] + depth * along[2])
    return (depth, point) if depth > NEAR else _MISS


@_fast
def _triangle(start: Vector, along: Vector) -> _Hit:
    """It is seen from both sides. A hair's overlap leaves no cracks between neighbours."""
    depth = -start[2] / along[2]
    x, y = start[0] + depth * along[0], start[1] + depth * along[1]
    inside = min(x, y) >= -1.0001 and x + y <= 0.0001
    return (depth, (0.0, 0.0, math.copysign(1.0, start[2]))) if inside and depth > NEAR else _MISS


@_fast
def _round(start: Vector, along: Vector, top: float, hole: float) -> _Hit:
    """A cylinder that narrows to `top`, or a tube with a `hole`."""
    (x, y, z), (dx, dy, dz), slope = start, along, (top - 1) / 2
    radius, growth, best = 1 + slope * (z + 1), slope * dz, _MISS
    a, b = dx * dx + dy * dy - growth * growth, x * dx + y * dy - radius * growth
    room = b * b - a * (x * x + y * y - radius * radius)
    if room < 0:
        return best
    depth = (-b - math.sqrt(room)) / a
    if depth > NEAR and abs(z + depth * dz) <= 1:
        return depth, (x + depth * dx, y + depth * dy, -slope * (radius + depth * growth))
    end = -math.copysign(1.0, dz)
    depth = (end - z) / dz
    if depth > NEAR and hole * hole <= (x + depth * dx) ** 2 + (y + depth * dy) ** 2 <= (
        top * top if end > 0 else 1
    ):
        return depth, (0.0, 0.0, end)
    room = b * b - a * (x * x + y * y - hole * hole)
    if hole and room > 0:
        depth = (-b + math.sqrt(room)) / a
        if depth > NEAR and abs(z + depth * dz) <= 1:
            best = depth, (-x - depth * dx, -y - depth * dy, 0.0)
    return best


@_fast
def rectangle(
    centre: Vector, a: Vector, b: Vector, c: Vector, height: int, width: int
) -> tuple[int, int, int, int]:
    """The rows and columns that a box can cover, from its centre and half-axes in the camera's frame."""
    spread, focal = abs(a[0]) + abs(b[0]) + abs(c[0]), width / 2 / HALF_VIEW
    if centre[0] + spread < NEAR:
        return 0, 0, 0, 0
    low_u = low_v = 1e4
    high_u = high_v = -1e4
    for corner in range(8):
        signs = ((corner & 1) * 2 - 1.0, (corner & 2) - 1.0, (corner & 4) / 2 - 1.0)
        ahead, right, up = out_of((a, b, c), signs)
        scale = focal / max(centre[0] + ahead, NEAR)  # A corner behind the eye is pulled level with it.
        u, v = (centre[1] + right) * scale, -(centre[2] + up) * scale
        low_u, high_u, low_v, high_v = min(low_u, u), max(high_u, u), min(low_v, v), max(high_v, v)
    if centre[0] - spread < NEAR:  # Its edges may then cross the eye's plane anywhere on their side.
        side, rise = abs(a[1]) + abs(b[1]) + abs(c[1]), abs(a[2]) + abs(b[2]) + abs(c[2])
        low_u, high_u = low_u if centre[1] > side else -1e4, high_u if centre[1] < -side else 1e4
        low_v, high_v = low_v if centre[2] < -rise else -1e4, high_v if centre[2] > rise else 1e4
    top, bottom = math.ceil(low_v + height / 2 - 0.5), math.ceil(high_v + height / 2 - 0.5)
    left, right = math.ceil(low_u + width / 2 - 0.5), math.ceil(high_u + width / 2 - 0.5)
    return max(top, 0), min(bottom, height), max(left, 0), min(right, width)


@_fast
def _walls(
    room: Any, view: Any, image: np.ndarray, depths: np.ndarray, kinds: np.ndarray, palette: np.ndarray
) -> None:
    """The first loop has no branches, so it runs on vectors. The second paints."""
    (height, width), (ahead, right, up), single = depths.shape, view, np.float32
    pitch, x, y, z = 2 * HALF_VIEW / width, single(room.eye[0]), single(room.eye[1]), room.eye[2]
    step_x, step_y, side = single(right[0] * pitch), single(right[1] * pitch), single(HALF_SIDE)
    for row in range(height):
        v = (height / 2 - row - 0.5) * pitch
        dx0, dy0, rise = out_of((ahead, right, up), (1.0, (0.5 - width / 2) * pitch, v))
        flat, down = single(abs((z if rise < 0 else CEILING - z) / rise)), rise < 0
        skirting = single((z - _SKIRTING) / -rise if down else 1e9)
        line, first_x, first_y = depths[row], single(dx0), single(dy0)
        for column in range(width):
            dx, dy = first_x + single(column) * step_x, first_y + single(column) * step_y
            to_x, to_y = abs((math.copysign(side, dx) - x) / dx), abs((math.copysign(side, dy) - y) / dy)
            wall = to_x if to_x < to_y else to_y
            tile = np.int32(x + flat * dx + single(16)) + np.int32(y + flat * dy + single(16))
            level = tile & 1 if down else 2
            upright = 5 if wall > skirting else 3 if to_x < to_y else 4
            kinds[column] = level if flat < wall else upright
            line[column] = flat if flat < wall else wall
        pixels = image[row].reshape(-1)
        for column in range(width):
            color = palette[np.uint32(kinds[column])]
            pixels[3 * column], pixels[3 * column + 1], pixels[3 * column + 2] = (
                color,
                color >> 8,
                color >> 16,
            )


def _palette() -> np.ndarray:
    colors = [FLOOR_COLOR, FLOOR_COLOR, CEILING_COLOR, WALL_COLOR, WALL_COLOR, WALL_COLOR]
    shaded = np.array(colors) * np.array([1, 0.93, 1, 1, 0.88, 0.6])[:, None]
    return (shaded.astype(np.uint32) << np.array([0, 8, 16], dtype=np.uint32)).sum(1, dtype=np.uint32)


_PALETTE = _palette()


@_fast
def render(
    rooms: np.ndarray,
    all_bodies: np.ndarray,
    rows: np.ndarray,
    parts: Any,
    images: np.ndarray,
    labels: np.ndarray,
) -> None:
    """`parts` holds every shape's arrays, joined, and where each shape starts in them."""
    starts, solids, tones, ratios, axes, inverses, centres = parts
    _, height, width, _ = images.shape
    depths, kinds, pitch = (
        np.empty((height, width), np.float32),
        np.empty(width, np.int32),
        2 * HALF_VIEW / width,
    )
    for i, row in enumerate(rows):
        room, image, label = rooms[row], images[i], labels[i]
        view = geometry.camera(room)
        _walls(room, view, image, depths, kinds, _PALETTE)
        for slot in range(room.bodies):
            body = all_bodies[row, slot]
            frame = geometry.matrix(body.rotation)
            eye, light = into(frame, minus(room.eye, body.position)), into(frame, LIGHT)
            local = (into(frame, view[0]), into(frame, view[1]), into(frame, view[2]))
            for part in range(starts[body["shape"]], starts[body["shape"] + 1]):
                forward, m, offset = axes[part], inverses[part], minus(eye, centres[part])
                back = ((m[0, 0], m[0, 1], m[0, 2]), (m[1, 0], m[1, 1], m[1, 2]), (m[2, 0], m[2, 1], m[2, 2]))
                a, b, c = into(local, forward[0]), into(local, forward[1]), into(local, forward[2])
                top, bottom, left, right = rectangle(
                    into(local, minus(centres[part], eye)), a, b, c, height, width
                )
                start, rays = (
                    into(back, offset),
                    (into(back, local[0]), into(back, local[1]), into(back, local[2])),
                )
                solid, ratio, tone, color = solids[part], ratios[part], tones[part], body.color
                red, green, blue = toned(color[0], tone), toned(color[1], tone), toned(color[2], tone)
                for y in range(top, bottom):
                    for x in range(left, right):
                        along = out_of(
                            rays, (1.0, (x + 0.5 - width / 2) * pitch, (height / 2 - y - 0.5) * pitch)
                        )
                        if solid == _BALL:
                            depth, normal = _ball(start, along)
                        elif solid == _CYLINDER:
                            depth, normal = _round(start, along, ratio, 0.0)
                        elif solid == _TRIANGLE:
                            depth, normal = _triangle(start, along)
                        elif solid == _TUBE:
                            depth, normal = _round(start, along, 1.0, ratio)
                        else:
                            depth, normal = _box(start, along, solid == _WEDGE)
                        if depth < depths[y, x]:
                            normal = out_of(back, normal)
                            lit = dot(normal, light) / math.sqrt(dot(normal, normal) + 1e-12)
                            shade = AMBIENT + (1 - AMBIENT) * (lit if lit > 0 else 0.2 * lit)
                            depths[y, x], label[y, x] = depth, slot + 1
                            image[y, x, 0], image[y, x, 1], image[y, x, 2] = (
                                red * shade,
                                green * shade,
                                blue * shade,
                            )


@_fast
def draw_aids(
    rooms: np.ndarray, all_bodies: np.ndarray, rows: np.ndarray, images: np.ndarray, labels: np.ndarray
) -> None:
    """The white box around an object in reach, and the line from a held one down to what is under it."""
    _, height, width, _ = images.shape
    for i, row in enumerate(rows):
        room, bodies, image = rooms[row], all_bodies[row], images[i]
        view = geometry.camera(room)
        if room.in_reach >= 0:
            body = bodies[room.in_reach]
            frame, half = geometry.matrix(body.rotation), body.half
            a, b = (
                into(view, out_of(frame, (half[0], 0.0, 0.0))),
                into(view, out_of(frame, (0.0, half[1], 0.0))),
            )
            c, centre = (
                into(view, out_of(frame, (0.0, 0.0, half[2]))),
                into(view, minus(body.position, room.eye)),
            )
            top, bottom, left, right = rectangle(centre, a, b, c, height, width)
            top, bottom, left, right = (
                max(top - 1, 0),
                min(bottom, height - 1),
                max(left - 1, 0),
                min(right, width - 1),
            )
            if top <= bottom and left <= right:
                image[top, left : right + 1] = image[bottom, left : right + 1] = 255
                image[top:bottom, left] = image[top:bottom, right] = 255
        elif room.held >= 0:
            place, ground = bodies[room.held].position, 0.0
            for slot in range(room.objects, room.bodies):
                if geometry.gap(bodies[slot], place) == 0:
                    ground = bodies[slot].surface
            for dot_number in range(height + 1):
                level = ground + (place[2] - ground) * dot_number / height
                ahead, across, up = into(view, minus((place[0], place[1], level), room.eye))
                scale = width / 2 / HALF_VIEW / max(ahead, NEAR)
                y, x = math.floor(height / 2 - up * scale), math.floor(width / 2 + across * scale)
                if 0 <= y < height and 0 <= x < width and labels[i, y, x] != room.held + 1:
                    image[y, x] = 255


@_fast
def relabel(labels: np.ndarray, rows: np.ndarray, tables: np.ndarray) -> np.ndarray:
    """The labels of each of `rows`, looked up in a table of its own."""
    found = np.empty((len(rows), *labels.shape[1:]), dtype=tables.dtype)
    for i, row in enumerate(rows):
        old, new, table = labels[row].reshape(-1), found[i].reshape(-1), tables[i]
        for pixel in range(len(old)):
            new[pixel] = table[old[pixel]]
    return found
