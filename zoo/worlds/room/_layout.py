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
_NEAREST = 1.6  # Just within reach.
_MORE_DRAWS = 5  # Of layouts at level 0, to pick one with furniture ahead.
_SCATTERINGS = 100  # Attempts to move an eased layout. If none fits, it stays as it is.


def eased_layout(
    objects: int, furniture: int, ahead: bool, level: float, rng: random.Random, lineup: Lineup
) -> Layout:
    """Under level 1, objects start ahead and nearer, and furniture tends to stand behind them.

    Where the task scatters the objects, they drift apart by degrees, so that the agent comes to meet one at a time.
    """
    if level == 1:
        return draw_layout(objects, furniture, ahead, rng, lineup)
    draws = 1 + round((1 - level) * _MORE_DRAWS) if furniture else 1
    layouts = [draw_layout(objects, furniture, True, rng, lineup) for _ in range(draws)]
    agent, things, pieces = max(layouts, key=_faces_furniture)
    nearest = min(math.dist(agent[:2], thing[:2]) for thing in things)
    forward = (1 - level) * max(nearest - _NEAREST, 0) * 1.1  # A tenth more, since they are off to the side.
    x, y = agent.x + forward * math.cos(agent.facing), agent.y + forward * math.sin(agent.facing)
    near = Layout(Pose(x, y, agent.facing), things, pieces)
    return near if ahead else _scattered(near, level**2, rng)


def _scattered(near: Layout, share: float, rng: random.Random) -> Layout:
    """The agent and the objects, each moved a share of the way to a pose that is drawn anywhere."""
    for _ in range(_SCATTERINGS):
        far_agent, far_things = _anywhere(len(near.objects), rng)
        agent = _between(near.agent, far_agent, share)
        things = [_between(*ends, share) for ends in zip(near.objects, far_things, strict=True)]
        if _fits(agent, things, near.furniture):
            return Layout(agent, things, near.furniture)
    return near


def _between(start: Pose, end: Pose, share: float) -> Pose:
    turn = math.remainder(end.facing - start.facing, math.tau)
    return Pose(
        start.x + share * (end.x - start.x), start.y + share * (end.y - start.y), start.facing + share * turn
    )


def _faces_furniture(layout: Layout) -> float:
    """The cosine between the agent's gaze and the way to the piece that is most nearly ahead."""
    x, y, facing = layout.agent
    bearings = (math.atan2(piece.y - y, piece.x - x) - facing for piece in layout.furniture)
    return max(map(math.cos, bearings), default=0.0)


def draw_layout(
    objects: int, furniture: int, ahead: bool, rng: random.Random, lineup: Lineup = AHEAD
) -> Layout:
    """Furniture stands against different walls. With `ahead`, all objects are in the first view."""
    for _ in range(_ATTEMPTS):
        pieces = [_against(wall, rng) for wall in rng.sample(range(4), furniture)]
        agent, things = _ahead(objects, rng, lineup) if ahead else _anywhere(objects, rng)
        if _fits(agent, things, pieces):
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
            angle = agent.facing + rng.uniform(-1, 1) * (
                1 if ahead else math.pi
            )  # Ahead, there is room behind it.
            placed[number] = Pose(x + _NEXT_TO * math.cos(angle), y + _NEXT_TO * math.sin(angle), facing)
        things = [placed[number] for number in range(objects)]
        apart = all(
            {a, b} in together or math.dist(things[a][:2], things[b][:2]) > _NOT_NEXT_TO
            for a, b in itertools.combinations(range(objects), 2)
        )
        bearings = (math.atan2(y - agent.y, x - agent.x) - agent.facing for x, y, _ in things)
        in_view = all(math.cos(bearing) > math.cos(_WELL_IN_VIEW) for bearing in bearings)
        if apart and (in_view or not ahead) and _fits(agent, things, pieces):
            return Layout(agent, things, pieces)
    raise _no_room(objects, ahead)


def _no_room(objects: int, ahead: bool) -> ConfigError:
    hint = "; try world.room.layout = 'scattered'" * ahead
    return ConfigError(f"the room cannot fit {objects} objects{hint}")


def _fits(agent: Pose, things: list[Pose], pieces: list[Pose]) -> bool:
    """Whether the agent and the objects are clear of the walls, each other and the furniture."""
    poses = (agent, *things)
    return (
        all(max(abs(pose.x), abs(pose.y)) < HALF_SIDE - 0.7 for pose in poses)
        and all(math.dist(a[:2], b[:2]) > _APART for i, a in enumerate(poses) for b in things[i:])
        and all(max(abs(a.x - b.x), abs(a.y - b.y)) > 1.55 for a in poses for b in pieces)
    )


def _against(wall: int, rng: random.Random) -> Pose:
    angle, out, along = wall * math.pi / 2, HALF_SIDE - _FURNITURE_DEPTH, rng.uniform(-0.6, 0.6)
    cosine, sine = math.cos(angle), math.sin(angle)
    return Pose(out * cosine - along * sine, out * sine + along * cosine, angle + math.pi)


def _anywhere(objects: int, rng: random.Random) -> tuple[Pose, list[Pose]]:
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
