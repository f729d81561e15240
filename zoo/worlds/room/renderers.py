"""Ways to draw what the agent sees."""

import math
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np

from registry import Kind, register
from zoo.worlds.room import _geometry, _raycast
from zoo.worlds.room._physics import Client, bullet
from zoo.worlds.room.scene import CEILING, CEILING_COLOR, FLOOR_COLOR, HALF_SIDE, HALF_VIEW, WALL_COLOR, Scene


class Frames(NamedTuple):
    images: np.ndarray  # [rows, height, width, 3] of uint8
    labels: np.ndarray  # [rows, height, width] of uint8: 0 for the room itself, or a body's slot plus one


class Renderer:
    """Built from `(scene, height, width)`. The world adds the white box and the line."""

    def __init__(self, scene: Scene, height: int, width: int) -> None:
        self.scene, self.height, self.width = scene, height, width

    def render(self, rows: np.ndarray) -> Frames:
        raise NotImplementedError

    def close(self) -> None:
        """Release simulators."""

    def _blank(self, count: int) -> Frames:
        size = (count, self.height, self.width)
        return Frames(np.empty((*size, 3), np.uint8), np.zeros(size, np.uint8))


RendererFactory = Annotated[Callable[[Scene, int, int], Renderer], Kind("renderer")]


@register("renderer", "raycast")
class RayCaster(Renderer):
    """A compiled ray caster with exact primitives and diffuse shading."""

    def __init__(self, scene: Scene, height: int, width: int) -> None:
        super().__init__(scene, height, width)
        solids, tones, ratios, axes, centres = map(
            np.concatenate, zip(*(s[:5] for s in scene.shapes), strict=True)
        )
        starts = np.cumsum([0, *(len(shape.solids) for shape in scene.shapes)])
        self._parts = (
            starts,
            solids,
            tones,
            ratios,
            axes.transpose(0, 2, 1).copy(),
            np.linalg.inv(axes),
            centres,
        )

    def render(self, rows: np.ndarray) -> Frames:
        frames = self._blank(len(rows))
        _raycast.render(self.scene.rooms, self.scene.bodies, rows, self._parts, *frames)
        return frames


@register("renderer", "tiny")
class TinyRenderer(Renderer):
    """Pybullet's own software rasteriser, on meshes of the same primitives."""

    def __init__(self, scene: Scene, height: int, width: int) -> None:
        super().__init__(scene, height, width)
        self._client: Client | None = None
        self._pool: dict[tuple[int, int], dict[int, int]] = {}  # (shape, slot) -> tone -> body
        self._shown: set[int] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return TinyRenderer, (self.scene, self.height, self.width)

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
        self._client, self._pool, self._shown = None, {}, set()

    def _start(self) -> Client:
        if self._client is None:
            self._client, edge = Client(), HALF_SIDE + 0.1
            slabs: list[tuple[Any, Any, Any]] = [
                ((0, 0, z), (edge, edge, 0.1), color)
                for z, color in ((-0.1, FLOOR_COLOR), (CEILING + 0.1, CEILING_COLOR))
            ]
            for side in (-edge, edge):
                slabs += [
                    ((side, 0, 1), (0.1, edge, 3), WALL_COLOR),
                    ((0, side, 1), (edge, 0.1, 3), WALL_COLOR),
                ]
            for place, half, color in slabs:
                rgba = [channel / 255 for channel in (*color, 255)]
                look = self._client.createVisualShape(bullet().GEOM_BOX, halfExtents=half, rgbaColor=rgba)
                self._client.createMultiBody(0, -1, look, place)
        return self._client

    def _make(self, client: Client, index: int) -> dict[int, int]:
        """One mesh for each of a shape's tones."""
        from zoo.worlds.room._meshes import normals, triangles

        shape, bodies = self.scene.shapes[index], {}
        for tone in np.unique(shape.tones).tolist():
            parts = np.flatnonzero(shape.tones == tone)
            faces = np.concatenate(
                [
                    triangles(shape.solids[p], shape.ratios[p]) @ shape.axes[p].T + shape.centres[p]
                    for p in parts
                ]
            )
            facing = normals(faces) / np.linalg.norm(normals(faces), axis=1, keepdims=True)
            look = client.createVisualShape(
                bullet().GEOM_MESH,
                vertices=faces.reshape(-1, 3).tolist(),
                indices=list(range(3 * len(faces))),
                normals=facing.repeat(3, axis=0).tolist(),
                uvs=[(0, 0)] * (3 * len(faces)),
            )
            bodies[tone] = client.createMultiBody(0, -1, look)
        return bodies

    def _stage(self, client: Client, row: int) -> dict[int, int]:
        """Move one room's bodies into place, and return their labels."""
        labels = {}
        for slot, body in enumerate(self.scene.bodies[row, : self.scene.rooms[row]["bodies"]]):
            if (key := (int(body["shape"]), slot)) not in self._pool:
                self._pool[key] = self._make(client, key[0])
            for tone, mesh in self._pool[key].items():
                client.resetBasePositionAndOrientation(
                    mesh, body["position"].tolist(), body["rotation"].tolist()
                )
                client.changeVisualShape(
                    mesh, -1, rgbaColor=[*(_raycast.toned(c, tone) / 255 for c in body["color"]), 1]
                )
                labels[mesh] = slot + 1
        for mesh in self._shown - labels.keys():
            client.resetBasePositionAndOrientation(mesh, (0, 0, -1000), (0, 0, 0, 1))
        self._shown = set(labels)
        return labels

    def render(self, rows: np.ndarray) -> Frames:
        client, frames, aspect = self._start(), self._blank(len(rows)), self.width / self.height
        lens = list(
            bullet().computeProjectionMatrixFOV(
                2 * math.degrees(math.atan(HALF_VIEW / aspect)), aspect, _raycast.NEAR, 20
            )
        )
        lens[8], lens[9] = 1 / self.width, 1 / self.height  # It samples a pixel's corner, and we its centre.
        for image, label, row in zip(*frames, rows, strict=True):
            labels, room = self._stage(client, row), self.scene.rooms[row]
            ahead, _, up = _geometry.camera(room)
            *_, colors, _, owners = client.getCameraImage(
                self.width,
                self.height,
                bullet().computeViewMatrix(room["eye"].tolist(), (room["eye"] + ahead).tolist(), up),
                lens,
                lightDirection=_raycast.LIGHT,
                lightAmbientCoeff=_raycast.AMBIENT,
                lightDiffuseCoeff=1 - _raycast.AMBIENT,
                lightSpecularCoeff=0,
                renderer=bullet().ER_TINY_RENDERER,
            )
            image[:] = np.reshape(colors, (self.height, self.width, 4))[..., :3]
            for mesh, number in labels.items():
                label[np.reshape(owners, label.shape) == mesh] = number
        return frames
