"""Gravity and contacts, in pybullet."""

import contextlib
import functools
import math
import os
import sys
import weakref
from collections import Counter
from typing import Any

import numpy as np

from zoo.errors import import_extra
from zoo.worlds.room._rules import involved
from zoo.worlds.room.scene import BODY_RADIUS, CEILING, HALF_SIDE, STEP_SECONDS, Scene

_GRAVITY, _SUBSTEPS = 9.81, 10
_AT_REST = 0.06  # Metres a second, and a third as many radians.
_POOL_LIMIT = 32  # A parked body still costs time at every step.
# The group and mask of an object, of furniture, and of a parked body.
_FILTERS = {True: (1, -1), False: (2, 1), None: (0, 0)}
_STATE = ("position", "rotation", "velocity", "spin")
_UPRIGHT, _STILL = (0, 0, 0, 1), (0, 0, 0)


@functools.cache
def bullet() -> Any:
    """The pybullet module, without the line that it prints as it loads."""
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            return import_extra("pybullet", "room")
    finally:
        os.dup2(kept, 2)
        os.close(kept)


class Client:
    """A headless pybullet client. Its attributes are pybullet's functions, bound to it."""

    def __init__(self) -> None:
        self.id = bullet().connect(bullet().DIRECT)
        self.close = weakref.finalize(self, _disconnect, self.id)

    def __getattr__(self, name: str) -> Any:
        bound = self.__dict__[name] = functools.partial(getattr(bullet(), name), physicsClientId=self.id)
        return bound


def _disconnect(client: int) -> None:
    with contextlib.suppress(bullet().error):
        bullet().disconnect(client)


class Physics:
    """Steps one room at a time, loading it from the scene and writing it back.

    A client takes 30 MB, so all rooms of a world share one. Removing a body leaks, so one is parked when
    it is not needed, and a full pool is cleared at once. The client starts on first use, and is left out of a pickle.

    Once `quick` is set, bodies that nothing can touch sleep, and no contact is remembered for a parked one. That
    changes the last digits of where things come to rest, so it is for training, and not for seeded episodes.
    """

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._client: Client | None = None
        self.quick = False
        self.forget()

    def __reduce__(self) -> tuple[Any, ...]:
        return Physics, (self._scene,)

    def forget(self) -> None:
        """Start again with no cached contacts, so that earlier episodes cannot change later ones."""
        self._pool: dict[tuple[int, int], int] = {}
        self._loaded: dict[int, bool] = {}  # body -> whether it is an object
        self._walker = -1

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
        self._client = None
        self.forget()

    def _start(self) -> Client:
        client = self._client = self._client or Client()
        if len(self._pool) > _POOL_LIMIT:
            self.forget()
        if self._walker < 0:
            client.resetSimulation()
            client.setGravity(0, 0, -_GRAVITY)
            client.setPhysicsEngineParameter(
                fixedTimeStep=STEP_SECONDS,
                numSubSteps=_SUBSTEPS,
                numSolverIterations=12,
                deterministicOverlappingPairs=1,
            )
            slab, edge = client.createCollisionShape(bullet().GEOM_BOX, halfExtents=[5, 5, 5]), HALF_SIDE + 5
            for place in (
                (0, 0, -5),
                (0, 0, CEILING + 5),
                (edge, 0, 1),
                (-edge, 0, 1),
                (0, edge, 1),
                (0, -edge, 1),
            ):
                wall = self._body(client, 0, slab, place)
                client.setCollisionFilterGroupMask(wall, -1, 2, 1)
            trunk = client.createCollisionShape(bullet().GEOM_CYLINDER, radius=BODY_RADIUS, height=4)
            self._walker = self._body(client, 1000, trunk, (0, 0, 1))
            client.setCollisionFilterGroupMask(self._walker, -1, 4, 1)  # It meets objects and nothing else.
            client.changeDynamics(self._walker, -1, lateralFriction=0)
        return client

    @staticmethod
    def _body(client: Client, mass: float, collider: int, place: Any) -> int:
        body = client.createMultiBody(mass, collider, -1, place, useMaximalCoordinates=True)
        client.changeDynamics(body, -1, lateralFriction=0.8)
        return body

    def _make(self, client: Client, index: int, is_object: bool) -> int:
        shape, box = self._scene.shapes[index], bullet().GEOM_BOX
        if not is_object:
            halves, places = abs(shape.axes).sum(2).tolist(), shape.centres.tolist()
            collider = client.createCollisionShapeArray(
                [box] * len(halves), halfExtents=halves, collisionFramePositions=places
            )
            body = self._body(client, 0, collider, _STILL)
            client.setCollisionFilterGroupMask(body, -1, 2, 1)
            return body
        if shape.rolls:
            collider = client.createCollisionShape(bullet().GEOM_SPHERE, radius=shape.half[0])
        else:
            collider = client.createCollisionShape(box, halfExtents=shape.half.tolist())
        body = self._body(client, 1, collider, _STILL)
        client.changeDynamics(
            body, -1, angularDamping=0.95 if shape.rolls else 0.3, linearDamping=0.5 * shape.rolls
        )
        return body

    def _load(self, client: Client, shapes: list[int], objects: int) -> list[int]:
        """Bodies for these shapes. All others are parked."""
        copies: Counter[int] = Counter()
        wanted = {}
        for slot, shape in enumerate(shapes):
            copies[shape] += 1
            if (key := (shape, copies[shape])) not in self._pool:
                self._pool[key] = self._make(client, shape, slot < objects)
            wanted[self._pool[key]] = slot < objects
        for body in sorted(wanted.keys() ^ self._loaded.keys()):
            if body not in wanted:
                client.resetBasePositionAndOrientation(body, (3 * body, 100, 0), _UPRIGHT)
            if wanted.get(body) or self._loaded.get(body):
                client.changeDynamics(body, -1, mass=int(body in wanted))
            if self.quick:  # This also drops its stale pairs, which otherwise take most of a step.
                client.setCollisionFilterGroupMask(body, -1, *_FILTERS[wanted.get(body)])
        self._loaded = wanted
        return list(wanted)

    def step(self, row: int) -> None:
        scene = self._scene
        client, room, bodies = self._start(), scene.rooms[row], scene.bodies[row]
        slots = (
            involved(scene.rooms, scene.bodies, row).tolist() if self.quick else list(range(room["bodies"]))
        )
        objects, held = [slot for slot in slots if slot < room["objects"]], room["held"]
        ids = self._load(client, bodies["shape"][slots].tolist(), len(objects))
        if held >= 0:
            _follow(bodies[held], room["hand"], room["twist"])
        positions, rotations, velocities, spins = (bodies[name] for name in _STATE)
        for body, slot in zip(ids, slots, strict=True):
            client.resetBasePositionAndOrientation(body, positions[slot].tolist(), rotations[slot].tolist())
            if slot in objects:
                client.resetBaseVelocity(body, velocities[slot].tolist(), spins[slot].tolist())
        client.resetBasePositionAndOrientation(self._walker, room["before"].tolist(), _UPRIGHT)
        client.resetBaseVelocity(
            self._walker, ((room["eye"] - room["before"]) / STEP_SECONDS).tolist(), _STILL
        )
        client.stepSimulation()
        for body, slot in zip(ids, objects, strict=False):
            position, rotations[slot] = client.getBasePositionAndOrientation(body)
            velocity, spin = client.getBaseVelocity(body)
            moving = bodies["moving"][slot] = max(math.hypot(*velocity), math.hypot(*spin) / 3) > _AT_REST
            # The agent can squeeze an object against a wall, but not through it.
            inside = [min(max(x, 0.05 - HALF_SIDE), HALF_SIDE - 0.05) for x in position[:2]]
            positions[slot] = *inside, max(position[2], 0.02)
            velocities[slot], spins[slot] = (velocity, spin) if moving else (_STILL, _STILL)


def _follow(body: np.void, hand: np.ndarray, twist: np.ndarray) -> None:
    """Give a held object the speeds that take it to the hand in one step, unless something stops it."""
    body["velocity"] = (hand - body["position"]) / STEP_SECONDS
    body["velocity"][2] += _GRAVITY * STEP_SECONDS * (1 + 1 / _SUBSTEPS) / 2
    *axis, cosine = bullet().getDifferenceQuaternion(body["rotation"].tolist(), twist.tolist())
    body["spin"] = [math.copysign(2, cosine) * part / STEP_SECONDS for part in axis]
