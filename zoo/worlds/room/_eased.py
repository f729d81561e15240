"""Layouts that start nearer to an episode's end, for a curriculum."""

import functools
import math
import random

from zoo.worlds.room._layout import Layout, Lineup, Pose, anywhere, draw_layout, fits

_NEAREST = 1.6  # Just within reach.
_STOCK = 10_000  # Layouts with objects ahead. A furnished room refuses most draws, so each is made once.
_MORE_DRAWS = 5  # Of layouts at level 0, to pick one with furniture ahead.
_SCATTERINGS = 100  # Attempts to move an eased layout. If none fits, it stays as it is.
_IN_HAND, _IN_REACH = 0.3, 0.45  # The levels of putting under which the object starts so.
_BEFORE_FURNITURE = 1.75  # From its middle, where a held object is over it.


def eased_layout(
    objects: int, furniture: int, ahead: bool, level: float, rng: random.Random, lineup: Lineup
) -> Layout:
    """Under level 1, objects start ahead and nearer, and furniture tends to stand behind them.

    Where the task scatters the objects, they drift apart by degrees, so that the agent comes to meet one at a time.
    """
    if level == 1:
        return draw_layout(objects, furniture, ahead, rng, lineup)
    draws = 1 + round((1 - level) * _MORE_DRAWS) if furniture else 1
    layouts = [_stocked(rng.randrange(_STOCK), objects, furniture, lineup) for _ in range(draws)]
    agent, things, pieces = max(layouts, key=_faces_furniture)
    things = rng.sample(things, objects)  # Or a layout that came again would tell which is meant.
    nearest = min(math.dist(agent[:2], thing[:2]) for thing in things)
    forward = (1 - level) * max(nearest - _NEAREST, 0) * 1.1  # A tenth more, since they are off to the side.
    near = Layout(_forward(agent, forward), things, pieces)
    return near if ahead else _scattered(near, level**2, rng)


def eased_putting(
    objects: int,
    furniture: int,
    target: int,
    place: int,
    ahead: bool,
    level: float,
    rng: random.Random,
    lineup: Lineup,
) -> tuple[Layout, int]:
    """Putting is learned from its end: letting go, carrying, picking up, and only then choosing the object.

    Also returns how many tilts the gaze is raised by with the object in hand, or -1 for an empty hand.
    """
    if level >= _IN_REACH:
        return eased_layout(objects, furniture, ahead, _share(level, _IN_REACH, 1), rng, lineup), -1
    for _ in range(_SCATTERINGS):
        start, things, pieces = eased_layout(objects, furniture, True, 0, rng, lineup)
        agent, piece = _facing(things[target], start, _NEAREST), pieces[place]
        if level >= _IN_HAND:
            agent, tilts = _between(agent, start, _share(level, _IN_HAND, _IN_REACH)), -1
        else:
            share = level / _IN_HAND
            agent = _between(_facing(piece, agent, _BEFORE_FURNITURE), agent, share)
            things[target] = _forward(agent, _NEAREST)._replace(facing=things[target].facing)
            over_furniture = not fits(things[target], [], pieces)
            tilts = max(round(2 * (1 - share)), over_furniture)
        others = things[:target] + things[target + 1 :]
        if fits(agent, others, pieces) and fits(
            things[target], others, pieces[:place] + pieces[place + 1 :], 0.4
        ):
            return Layout(agent, things, pieces), tilts
    return eased_layout(objects, furniture, ahead, 0, rng, lineup), -1


@functools.cache
def _stocked(number: int, objects: int, furniture: int, lineup: Lineup) -> Layout:
    return draw_layout(objects, furniture, True, random.Random(number), lineup)


def _share(level: float, low: float, high: float) -> float:
    return (level - low) / (high - low)


def _forward(pose: Pose, metres: float) -> Pose:
    return Pose(pose.x + metres * math.cos(pose.facing), pose.y + metres * math.sin(pose.facing), pose.facing)


def _facing(thing: Pose, side: Pose, metres: float) -> Pose:
    """The pose so far from a thing that faces it, on the line to `side`."""
    return _forward(Pose(thing.x, thing.y, math.atan2(thing.y - side.y, thing.x - side.x)), -metres)


def _scattered(near: Layout, share: float, rng: random.Random) -> Layout:
    """The agent and the objects, each moved a share of the way to a pose that is drawn anywhere."""
    for _ in range(_SCATTERINGS):
        far_agent, far_things = anywhere(len(near.objects), rng)
        agent = _between(near.agent, far_agent, share)
        things = [_between(*ends, share) for ends in zip(near.objects, far_things, strict=True)]
        if fits(agent, things, near.furniture):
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
