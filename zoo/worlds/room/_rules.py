"""What the 26 actions do, and when a verb has been done. Compiled; contacts are left to the physics."""

import math
from typing import Any

import numpy as np

from zoo.worlds.room import _geometry as geometry
from zoo.worlds.room._geometry import assign, compiled
from zoo.worlds.room.scene import BODY_RADIUS, CEILING, HALF_SIDE, STEP_SECONDS

_BODY = ("MOVE_FORWARD", "MOVE_BACKWARD", "MOVE_RIGHT", "MOVE_LEFT")
_HEAD = ("LOOK_RIGHT", "LOOK_LEFT", "LOOK_UP", "LOOK_DOWN")
_SPINS = tuple(f"SPIN_OBJECT_{way}" for way in ("RIGHT", "LEFT", "UP", "DOWN", "FORWARD", "BACKWARD"))
_HELD = (*_BODY, *_HEAD, *_SPINS, "PUSH_OBJECT_AWAY", "PULL_OBJECT_CLOSE")
ACTIONS = ("NOOP", *_BODY, *_HEAD, "GRAB", *(f"GRAB+{name}" for name in _HELD))
NOOP, FORWARD, BACKWARD, RIGHT, LEFT, LOOK_RIGHT, LOOK_LEFT, LOOK_UP, LOOK_DOWN, GRAB = range(10)
_SPIN, PUSH, PULL = 9, 15, 16  # Added to GRAB, as the moves and looks are.

VERBS = ("touch", "find", "lift", "put")
TOUCH, FIND, LIFT, PUT = range(4)

STRIDE = 0.3
TURN, TILT, _SPIN_ANGLE = math.radians(12), math.radians(12), math.radians(20)
REST_PITCH = math.radians(-27)
_LOWEST_PITCH, _HIGHEST_PITCH = REST_PITCH - 3 * TILT, REST_PITCH + 4 * TILT

FIND_DISTANCE, FIND_STEPS = 2.0, 5
LIFT_HEIGHT, LIFT_STEPS = 0.5, round(2 / STEP_SECONDS)
REACH = 1.8
_PICK_UP = 0.25  # How far a grab raises an object by itself.
_SHORTEST_ARM, _LONGEST_ARM, _ARM_STEP = 1.0, 2.3, 0.15
_SLIP = 0.7  # An object that is stopped this far from the hand falls.
_LEAST_TARGET = 0.25  # The gaze meets a bounding box that reaches at least this far from its centre.
_BUMP = 0.05
_TOPPLE = 0.15  # How far a body may spread in one step by tipping or turning.


@compiled
def gaze(room: Any, bodies: np.ndarray) -> int:
    """The nearest object on the ray through the middle of the view, or -1."""
    ahead, nearest, found = geometry.camera(room)[0], math.inf, -1
    for slot in range(room.objects):
        body = bodies[slot]
        axes = geometry.matrix(body.rotation)
        start = geometry.into(axes, geometry.minus(room.eye, body.position))
        along = geometry.into(axes, ahead)
        near, far = 0.0, math.inf
        for axis in range(3):
            half = max(body.half[axis], _LEAST_TARGET)
            first, second = (-half - start[axis]) / along[axis], (half - start[axis]) / along[axis]
            near, far = max(near, min(first, second)), min(far, max(first, second))
        if near <= far and near < nearest:
            nearest, found = near, slot
    return found


@compiled
def look_around(room: Any, bodies: np.ndarray) -> int:
    """Note what could be grabbed now, and return what is gazed at."""
    seen = gaze(room, bodies)
    near = seen >= 0 and geometry.distance(room.eye, bodies[seen].position) <= REACH
    room.in_reach = seen if near and room.held < 0 else -1
    return seen


@compiled
def begin(rooms: np.ndarray, bodies: np.ndarray, row: int, tilts: int) -> None:
    """Unless `tilts` is negative, the agent has grabbed what is in reach, and looked up so many times."""
    room = rooms[row]
    look_around(room, bodies[row])
    if tilts >= 0 and room.in_reach >= 0:
        room.held, room.in_reach = room.in_reach, -1
        load = bodies[row, room.held]
        _grab(room, load)
        room.pitch += tilts * TILT
        _handle(room, load, NOOP)
        assign(load.position, room.hand)


@compiled
def blocked(room: Any, bodies: np.ndarray, x: float, y: float) -> bool:
    """Whether a wall or furniture is in the way of the agent's body."""
    hit = max(abs(x), abs(y)) > HALF_SIDE - BODY_RADIUS
    for slot in range(room.objects, room.bodies):
        hit |= geometry.gap(bodies[slot], (x, y)) < BODY_RADIUS
    return hit


@compiled
def touches(body: Any, place: Any) -> bool:
    """Whether an agent at this place bumps into a body."""
    return geometry.gap(body, place) < BODY_RADIUS + _BUMP


@compiled
def stride(room: Any, motion: int) -> tuple[float, float]:
    """How far a move of the body goes, along x and y."""
    angle = room.yaw + (0.0, math.pi, -math.pi / 2, math.pi / 2)[motion - FORWARD]
    return math.cos(angle) * STRIDE, math.sin(angle) * STRIDE


@compiled
def _move(room: Any, bodies: np.ndarray, motion: int) -> None:
    if FORWARD <= motion <= LEFT:
        for axis, change in enumerate(stride(room, motion)):
            room.eye[axis] += change  # One axis at a time, so that the agent slides along what it meets.
            if blocked(room, bodies, room.eye[0], room.eye[1]):
                room.eye[axis] = room.before[axis]
    elif LOOK_RIGHT <= motion <= LOOK_LEFT:
        angle = TURN if motion == LOOK_LEFT else -TURN
        room.yaw += angle
        assign(room.twist, geometry.turned(room.twist, (0.0, 0.0, 1.0), angle))
    elif LOOK_UP <= motion <= LOOK_DOWN:
        room.pitch = min(
            max(room.pitch + (TILT if motion == LOOK_UP else -TILT), _LOWEST_PITCH), _HIGHEST_PITCH
        )


@compiled
def _grab(room: Any, body: Any) -> None:
    offset = geometry.minus(body.position, room.eye)
    raised = _PICK_UP if geometry.bottom(body) < _PICK_UP else 0.0
    assign(room.grip, geometry.into(geometry.camera(room), (offset[0], offset[1], offset[2] + raised)))
    assign(room.twist, body.rotation)
    body.handled = True


@compiled
def _handle(room: Any, body: Any, motion: int) -> None:
    """Work out where the hand wants the object. The arm gives way to the walls and the floor."""
    axes = geometry.camera(room)
    if _SPIN <= motion < PUSH:
        axis = ((0.0, 0.0, 1.0), axes[1], (-axes[1][1], axes[1][0], 0.0))[(motion - _SPIN) // 2]
        assign(room.twist, geometry.turned(room.twist, axis, _SPIN_ANGLE * (1 - 2 * ((motion - _SPIN) % 2))))
    elif motion >= PUSH:
        arm = math.sqrt(geometry.dot(room.grip, room.grip))
        wanted = min(max(arm + (_ARM_STEP if motion == PUSH else -_ARM_STEP), _SHORTEST_ARM), _LONGEST_ARM)
        for index in range(3):
            room.grip[index] *= wanted / arm
    offset, half = geometry.out_of(axes, room.grip), geometry.reach(body, room.twist)
    for index in range(3):
        low, high = (0.0, CEILING) if index == 2 else (-HALF_SIDE, HALF_SIDE)
        room.hand[index] = min(max(room.eye[index] + offset[index], low + half[index]), high - half[index])


@compiled
def _may_touch(room: Any, bodies: np.ndarray) -> bool:
    """Whether anything is loose, or the agent or its load could meet something during this step."""
    walked = geometry.distance(room.eye, room.before) > 0
    for slot in range(room.bodies):
        body = bodies[slot]
        if slot == room.held:
            continue
        if body.moving or (walked and slot < room.objects and geometry.gap(body, room.eye) < BODY_RADIUS):
            return True
        if room.held >= 0:
            load, theirs = bodies[room.held], geometry.reach(body, body.rotation)
            now, then, overlap = geometry.reach(load, load.rotation), geometry.reach(load, room.twist), True
            for axis in range(3):
                low = min(load.position[axis] - now[axis], room.hand[axis] - then[axis])
                high = max(load.position[axis] + now[axis], room.hand[axis] + then[axis])
                overlap &= (
                    low < body.position[axis] + theirs[axis] and high > body.position[axis] - theirs[axis]
                )
            if overlap:
                return True
    return False


@compiled
def act(rooms: np.ndarray, all_bodies: np.ndarray, rows: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """Move each agent and its hand. Returns which rooms need the physics; in the others nothing can touch."""
    awake = np.zeros(len(rows), dtype=np.bool_)
    for i, row in enumerate(rows):
        room, bodies, gripping = rooms[row], all_bodies[row], actions[i] >= GRAB
        motion = actions[i] - GRAB * gripping
        if room.held >= 0 and not gripping:
            bodies[room.held].moving, room.held = True, -1
        elif gripping and room.in_reach >= 0:
            room.held = room.in_reach
            _grab(room, bodies[room.held])
        assign(room.before, room.eye)
        _move(room, bodies, motion)
        if room.held >= 0:
            _handle(room, bodies[room.held], motion)
        awake[i] = _may_touch(room, bodies)
        if room.held >= 0 and not awake[i]:
            assign(bodies[room.held].position, room.hand)
            assign(bodies[room.held].rotation, room.twist)
    return awake


@compiled
def _resting_on(room: Any, bodies: np.ndarray, slot: int) -> int:
    """The furniture that a released object has come to rest on, or -1."""
    body = bodies[slot]
    if body.handled and slot != room.held and not body.moving:
        for other in range(room.objects, room.bodies):
            if (
                geometry.gap(bodies[other], body.position) == 0
                and geometry.bottom(body) > bodies[other].surface / 2
            ):
                return other
    return -1


@compiled
def watch(rooms: np.ndarray, all_bodies: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`[events, 4]`: an index into `rows`, an object, a watched verb that has just become true of it, and its place."""
    events, count = np.empty((len(rows) * len(VERBS) * all_bodies.shape[1], 4), dtype=np.int64), 0
    for i, row in enumerate(rows):
        room, bodies = rooms[row], all_bodies[row]
        if room.held >= 0:
            load = bodies[room.held]
            lag = geometry.minus(room.hand, load.position)
            load.moving = geometry.dot(lag, lag) > _SLIP**2
            assign(load.velocity, (0.0, 0.0, 0.0))
            assign(load.spin, (0.0, 0.0, 0.0))
            room.held = -1 if load.moving else room.held
        seen = look_around(room, bodies)
        for slot in range(room.objects):
            body, held = bodies[slot], slot == room.held
            near = geometry.distance(room.eye, body.position) <= FIND_DISTANCE
            body.gazed = body.gazed + 1 if slot == seen and near and not held else 0
            body.raised = body.raised + 1 if held and geometry.bottom(body) > LIFT_HEIGHT else 0
            place = _resting_on(room, bodies, slot)
            facts = (
                touches(body, room.eye) << TOUCH
                | (body.gazed >= max(1, FIND_STEPS * (1 - room.haste))) << FIND
                | (body.raised >= max(1, LIFT_STEPS * (1 - room.haste))) << LIFT
                | (place >= 0) << PUT
            )
            for verb in range(len(VERBS)):
                if (facts & ~body.facts & room.watched) >> verb & 1:
                    assign(events[count], (i, slot, verb, place))
                    count += 1
            body.facts = facts
        room.time += 1
    return events[:count]


@compiled
def _near(mover: Any, other: Any, travel: float) -> bool:
    """Whether two bodies' upright boxes come within `travel` of each other, along the floor."""
    ours, theirs = geometry.reach(mover, mover.rotation), geometry.reach(other, other.rotation)
    apart = geometry.minus(mover.position, other.position)
    return max(abs(apart[0]) - ours[0] - theirs[0], abs(apart[1]) - ours[1] - theirs[1]) < travel


@compiled
def involved(rooms: np.ndarray, all_bodies: np.ndarray, row: int) -> np.ndarray:
    """The slots of the bodies that move or could be touched in this step. The others can sleep through it."""
    room, bodies = rooms[row], all_bodies[row]
    awake, walked = np.zeros(room.bodies, dtype=np.bool_), geometry.distance(room.eye, room.before)
    travel = 0.0  # The furthest that anything is about to go. What it hits goes no faster.
    for slot in range(room.objects):
        body = bodies[slot]
        bumped = geometry.gap(body, room.eye) < BODY_RADIUS + walked
        awake[slot] = body.moving or slot == room.held or bumped
        if slot == room.held:
            travel = max(travel, geometry.distance(body.position, room.hand))
        elif awake[slot]:
            speed = (
                math.hypot(body.velocity[0], body.velocity[1])
                + math.sqrt(geometry.dot(body.spin, body.spin)) / 2
            )
            travel = max(travel, speed * STEP_SECONDS + walked * bumped)
    for _ in range(room.objects):
        for slot in range(room.objects):
            for other in range(room.bodies):
                awake[other] |= awake[slot] and _near(bodies[slot], bodies[other], travel + _TOPPLE)
    return np.flatnonzero(awake)
