"""Where the agent, the furniture and the objects start."""

import itertools
import math
import random
from collections.abc import Sequence
from typing import NamedTuple

from registry import ConfigError
from zoo.worlds.room.scene import HALF_SIDE

_FURNITURE_DEPTH = 0.96  # From the wall to the middle of a bed or a tray.
_APART = 1.1
_NEXT_TO, _NOT_NEXT_TO = 1.11, 1.7  # Between the middles of two objects.
_WELL_IN_VIEW = 0.56  # Radians from straight ahead.
_ATTEMPTS = 10_000


class Pose(NamedTuple):
    x: float
    y: float
    facing: float


class Layout(NamedTuple):
    agent: Pose
    objects: list[Pose]
    furniture: list[Pose]


class Lineup(NamedTuple):
    """Objects that start ahead: the range of their distance, and how far they turn from facing the agent."""

    distance: tuple[float, float]
    turn: float


AHEAD = Lineup((2.1, 2.6), 0.4)  # Just out of finding distance.


def draw_layout(
    objects: int, furniture: int, ahead: bool, rng: random.Random, lineup: Lineup = AHEAD
) -> Layout:
    """Furniture stands against different walls. With `ahead`, all objects are in the first view."""
    for _ in range(_ATTEMPTS):
        pieces = [_against(wall, rng) for wall in rng.sample(range(4), furniture)]
        agent, things = _ahead(objects, rng, lineup) if ahead else anywhere(objects, rng)
        if fits(agent, things, pieces):
            rng.shuffle(things)
            return Layout(agent, things, pieces)
    raise _no_room(objects, ahead)


def paired_layout(
    objects: int,
    pairs: Sequence[tuple[int, int]],
    furniture: int,
    ahead: bool,
    rng: random.Random,
    lineup: Lineup,
) -> Layout:
    """One of each pair is placed as usual, and the other next to it. All other objects are well apart."""
    together = list(map(set, pairs))
    for _ in range(_ATTEMPTS):
        partners = dict(rng.choice([(a, b), (b, a)]) for a, b in pairs)
        agent, poses, pieces = draw_layout(objects - len(pairs), furniture, ahead, rng, lineup)
        placed = dict(zip((n for n in range(objects) if n not in partners), poses, strict=True))
        for number, partner in partners.items():
            x, y, facing = placed[partner]
            # Ahead, there is room only behind it.
            angle = agent.facing + rng.uniform(-1, 1) * (1 if ahead else math.pi)
            placed[number] = Pose(x + _NEXT_TO * math.cos(angle), y + _NEXT_TO * math.sin(angle), facing)
        things = [placed[number] for number in range(objects)]
        apart = all(
            {a, b} in together or math.dist(things[a][:2], things[b][:2]) > _NOT_NEXT_TO
            for a, b in itertools.combinations(range(objects), 2)
        )
        bearings = (math.atan2(y - agent.y, x - agent.x) - agent.facing for x, y, _ in things)
        in_view = all(math.cos(bearing) > math.cos(_WELL_IN_VIEW) for bearing in bearings)
        if apart and (in_view or not ahead) and fits(agent, things, pieces):
            return Layout(agent, things, pieces)
    raise _no_room(objects, ahead)


def _no_room(objects: int, ahead: bool) -> ConfigError:
    hint = "; try world.room.layout = 'scattered'" * ahead
    return ConfigError(f"the room cannot fit {objects} objects{hint}")


def fits(agent: Pose, things: list[Pose], pieces: list[Pose], from_wall: float = 0.7) -> bool:
    """Whether the agent and the objects are clear of the walls, each other and the furniture."""
    poses = (agent, *things)
    return (
        all(max(abs(pose.x), abs(pose.y)) < HALF_SIDE - from_wall for pose in poses)
        and all(math.dist(a[:2], b[:2]) > _APART for i, a in enumerate(poses) for b in things[i:])
        and all(max(abs(a.x - b.x), abs(a.y - b.y)) > 1.55 for a in poses for b in pieces)
    )


def _against(wall: int, rng: random.Random) -> Pose:
    angle, out, along = wall * math.pi / 2, HALF_SIDE - _FURNITURE_DEPTH, rng.uniform(-0.6, 0.6)
    cosine, sine = math.cos(angle), math.sin(angle)
    return Pose(out * cosine - along * sine, out * sine + along * cosine, angle + math.pi)


def anywhere(objects: int, rng: random.Random) -> tuple[Pose, list[Pose]]:
    span = HALF_SIDE - 0.9
    poses = [
        Pose(rng.uniform(-span, span), rng.uniform(-span, span), rng.uniform(0, math.tau))
        for _ in range(objects + 1)
    ]
    return poses[0], poses[1:]


def _ahead(objects: int, rng: random.Random, lineup: Lineup) -> tuple[Pose, list[Pose]]:
    yaw, back = rng.uniform(0, math.tau), rng.uniform(1.0, 2.2)
    agent = Pose(
        rng.uniform(-0.5, 0.5) - back * math.cos(yaw), rng.uniform(-0.5, 0.5) - back * math.sin(yaw), yaw
    )
    spacing, things = min(0.66, 1.0 / max(objects - 1, 1)), []
    for number in range(objects):
        angle = yaw + (number - (objects - 1) / 2) * spacing + rng.uniform(-0.08, 0.08)
        away, facing = rng.uniform(*lineup.distance), angle + math.pi + rng.uniform(-lineup.turn, lineup.turn)
        things.append(Pose(agent.x + away * math.cos(angle), agent.y + away * math.sin(angle), facing))
    return agent, things
