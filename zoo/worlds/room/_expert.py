"""A scripted expert. Where it can, it acts on what is in view, so that an agent can copy it."""

import math
from typing import Any

import numpy as np

from zoo.worlds.room import _geometry as geometry
from zoo.worlds.room import _rules as rules
from zoo.worlds.room._geometry import compiled
from zoo.worlds.room._rules import (
    BACKWARD,
    FORWARD,
    GRAB,
    LEFT,
    LOOK_DOWN,
    LOOK_LEFT,
    LOOK_RIGHT,
    LOOK_UP,
    NOOP,
    RIGHT,
)
from zoo.worlds.room.scene import HALF_VIEW

_AIMED = 0.55 * rules.TURN  # Turning again would not help.
_ROUGHLY_AIMED = 0.85 * rules.TURN
_IN_VIEW = math.atan(HALF_VIEW) + 0.15
_NEAR = rules.REACH - 0.25
_CLEARANCE = (0.85, 0.75, 0.4, 0.4)  # For each verb: from the line of approach to another object's centre.
_OVER_THE_MIDDLE = 0.4


@compiled
def _bearing(room: Any, point: Any) -> float:
    """To the left of where the agent faces."""
    angle = math.atan2(point[1] - room.eye[1], point[0] - room.eye[0]) - room.yaw
    return (angle + math.pi) % (2 * math.pi) - math.pi


@compiled
def _steer(bearing: float, onward: int, advice: np.ndarray) -> None:
    """Turn until aimed, then do `onward`. What is out of view is searched for to the right."""
    if abs(bearing) > _AIMED:
        advice[LOOK_LEFT if 0 < bearing < _IN_VIEW else LOOK_RIGHT] = True
    if abs(bearing) <= (_ROUGHLY_AIMED if onward == FORWARD else _AIMED):
        advice[onward] = True


@compiled
def _after(room: Any, motion: int) -> tuple[float, float]:
    x, y = rules.stride(room, motion)
    return room.eye[0] + x, room.eye[1] + y


@compiled
def _onward(room: Any, bodies: np.ndarray, target: int, verb: int) -> int:
    """Forward, or a step to the side of whatever is in the way."""
    goal = bodies[target].position
    span, heading = geometry.distance(room.eye, goal), _bearing(room, goal)
    for slot in range(room.bodies):
        if slot == target or slot == room.held:
            continue
        away = geometry.distance(room.eye, bodies[slot].position)
        angle = _bearing(room, bodies[slot].position) - heading
        if slot >= room.objects:
            in_the_way = geometry.gap(bodies[slot], _after(room, FORWARD)) < 0.3
        else:
            between = 0 < away * math.cos(angle) < min(span - 0.4, rules.FIND_DISTANCE + 0.3)
            in_the_way = room.held < 0 and between and abs(away * math.sin(angle)) < _CLEARANCE[verb]
            in_the_way &= verb < rules.LIFT or span < _NEAR + 0.6  # From afar, a knock does no harm.
            in_the_way |= verb == rules.TOUCH and rules.touches(bodies[slot], _after(room, FORWARD))
        if in_the_way:
            side = RIGHT if math.sin(angle) > 0 else LEFT
            x, y = _after(room, side)
            if not rules.blocked(room, bodies, x, y):
                return side
    return FORWARD


@compiled
def _approach(room: Any, bodies: np.ndarray, target: int, advice: np.ndarray) -> None:
    goal, verb = bodies[target].position, bodies[target].verb
    away, seen = geometry.distance(room.eye, goal), rules.gaze(room, bodies)
    if verb == rules.FIND and seen == target and away <= rules.FIND_DISTANCE:
        advice[NOOP] = True
        advice[FORWARD] = away > _NEAR and abs(_bearing(room, goal)) < _AIMED
    elif verb >= rules.LIFT and room.in_reach == target:
        advice[GRAB] = True
    elif verb == rules.TOUCH or away > _NEAR:
        if abs(room.pitch - rules.REST_PITCH) > rules.TILT / 2 and away > rules.FIND_DISTANCE:
            advice[LOOK_UP if room.pitch < rules.REST_PITCH else LOOK_DOWN] = True
        else:
            _steer(_bearing(room, goal), _onward(room, bodies, target, verb), advice)
    else:
        tilt = math.atan2(goal[2] - room.eye[2], away) - room.pitch
        if abs(tilt) > 0.55 * rules.TILT:
            onward = LOOK_UP if tilt > 0 else LOOK_DOWN
        else:
            onward = FORWARD if seen >= 0 else BACKWARD
        _steer(_bearing(room, goal), onward, advice)


@compiled
def _carry(room: Any, bodies: np.ndarray, advice: np.ndarray) -> None:
    load, gripping = bodies[room.held], advice[GRAB:]
    verb, place = load.verb, load.place
    if verb == rules.PUT and geometry.distance(load.position, bodies[place].position) < _OVER_THE_MIDDLE:
        advice[NOOP] = True
        return
    if geometry.bottom(load) <= rules.LIFT_HEIGHT + 0.01 and room.pitch < rules.REST_PITCH + 3.5 * rules.TILT:
        gripping[LOOK_UP] = True
    elif verb == rules.LIFT:
        gripping[NOOP] = True
    else:
        goal = bodies[place].position
        short = geometry.distance(room.eye, goal) - geometry.distance(room.eye, load.position)
        bearing = _bearing(room, goal) - _bearing(room, load.position) * (short < 1)
        onward = _onward(room, bodies, place, verb) if short > 0 else BACKWARD
        if short > 0 and geometry.gap(bodies[place], room.eye) < 0.56:
            onward = rules.PUSH
        _steer(bearing, onward, gripping)


@compiled
def advise(rooms: np.ndarray, all_bodies: np.ndarray, rows: np.ndarray) -> np.ndarray:
    advice = np.zeros((len(rows), len(rules.ACTIONS)), dtype=np.bool_)
    for i, row in enumerate(rows):
        room, bodies, target = rooms[row], all_bodies[row], -1
        for slot in range(room.objects):
            if bodies[slot].right and (target < 0 or slot == room.held):
                target = slot
        if target < 0:
            continue
        verb = bodies[target].verb
        if room.held == target and verb >= rules.LIFT:
            _carry(room, bodies, advice[i])
        elif room.held >= 0 or (verb == rules.PUT and bodies[target].handled and bodies[target].moving):
            advice[i, NOOP] = True  # Let go, or wait for the fall.
        else:
            _approach(room, bodies, target, advice[i])
    return advice
