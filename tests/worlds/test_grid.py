import functools
from unittest import mock

import numpy as np
import pytest

from support import every_task, stage
from zoo.worlds import tasks
from zoo.worlds._solving import solved
from zoo.worlds.base import OBJECT, PLACE
from zoo.worlds.goals import Goal, Thing
from zoo.worlds.grid import _atlas
from zoo.worlds.grid.world import GridWorld

ONE = np.array([0])
UP, DOWN, LEFT, RIGHT = range(4)
MUG, TEDDY = Thing("mug", "red"), Thing("teddy", "blue")


@pytest.mark.parametrize("split", tasks.SPLITS)
@pytest.mark.parametrize("selector", every_task())
def test_the_expert_solves_every_one_of_1000_episodes(selector, split):
    world = GridWorld(1000, split, task=every_task()[selector])
    assert solved(world, lambda rows: world.advice(rows).argmax(1)) == 1


def staged(putting, right=MUG, verb="touch", **settings):
    """The agent is in the middle, a mug to its right, a teddy above it, and the bed below."""
    world, things = GridWorld(**settings), [MUG, TEDDY] + [MUG] * (verb == "collect")
    goal = Goal.of("put", right.shape, receptacle="bed") if putting else Goal.of(verb, right.shape)
    cells = [40, 41, 31, *[0] * (verb == "collect"), 49]
    with mock.patch("zoo.worlds.grid.world._draw_cells", lambda *_: cells):
        stage(world, goal, things)
    return world


def walk(world, *actions):
    """The last step's reward, and whether it terminated or was cut off."""
    return [tuple(x.item() for x in world.step(ONE, np.array([action]))[:3]) for action in actions][-1]


@pytest.mark.parametrize(
    ("putting", "actions", "ending"),
    [
        (False, [RIGHT], (1, True, False)),
        (False, [UP], (0, True, False)),
        (False, [LEFT] * 40, (0, False, True)),
        (True, [DOWN], (0, False, False)),
        (True, [RIGHT, LEFT, DOWN], (1, True, False)),
        (True, [UP, DOWN, DOWN], (0, True, False)),
        (True, [RIGHT, LEFT, UP, DOWN, DOWN], (1, True, False)),
    ],
)
def test_the_rules_of_appendix_b4(putting, actions, ending):
    assert walk(staged(putting), *actions) == ending


def test_a_collected_object_pays_at_once_and_shows_for_one_frame():
    world = staged(False, verb="collect")
    mug = world.tiles(ONE)[0, 5, 6]
    assert walk(world, RIGHT) == (1, False, False)
    assert world.tiles(ONE)[0, 5, 6] == mug
    walk(world, RIGHT)
    assert (world.tiles(ONE) == mug).sum() == 1


@pytest.mark.parametrize(
    ("settings", "side", "agent_at"),
    [
        ({}, 99, (5, 4)),
        ({"view": "scrolling"}, 45, (2, 2)),
        ({"window": 19, "tile": 7}, 133, (9, 8)),
        ({"window": 19, "tile": 7, "view": "scrolling"}, 133, (9, 9)),
    ],
)
def test_views(settings, side, agent_at):
    walk(world := staged(True, **settings), LEFT)
    tiles, image = world.tiles(ONE)[0], world.images(ONE)[0]
    assert image.shape == (side, side, 3)
    assert np.argwhere(tiles == _atlas.AGENT).tolist() == [list(agent_at)]
    assert np.array_equal(image, np.vstack([np.hstack(world.spaces.atlas[line]) for line in tiles]))


@pytest.mark.parametrize("visible", [True, False])
def test_the_load_hides_the_agent_unless_it_stays_visible(visible):
    walk(world := staged(True, visible_agent=visible), RIGHT)
    assert (world.spaces.atlas[world.tiles(ONE)[0, 5, 6]] == 255).all(-1).any() == visible


def test_the_picture_does_not_say_which_object_is_right():
    world, swapped = staged(False), staged(False, TEDDY)
    assert world.describe(0) == swapped.describe(0)
    assert np.array_equal(world.images(ONE), swapped.images(ONE))


@pytest.mark.parametrize("tile", [7, 9])
def test_every_tile_looks_different(tile):
    atlas = GridWorld(task=functools.partial(tasks.Negation, words=100), tile=tile).spaces.atlas
    assert len(np.unique(atlas, axis=0)) == len(atlas) == 5 + 108 * 10


@pytest.mark.parametrize(("clairvoyant", "advised"), [(True, [RIGHT]), (False, [UP, DOWN, LEFT, RIGHT])])
def test_directions_to_a_goal_out_of_view(clairvoyant, advised):
    world = staged(False, view="scrolling", clairvoyant=clairvoyant)
    walk(world, LEFT)
    assert np.flatnonzero(world.advice(ONE)).tolist() == [RIGHT]
    walk(world, LEFT)
    assert np.flatnonzero(world.advice(ONE)).tolist() == advised


def test_the_expert_points_at_the_object_even_in_hand_and_at_its_place():
    world = staged(True, view="scrolling")

    def marks():
        return [np.argwhere(world.pointed(ONE)[0] == mark).tolist() for mark in (OBJECT, PLACE)]

    assert marks() == [[[2, 3]], [[3, 2]]]
    walk(world, RIGHT)
    assert marks() == [[[2, 2]], [[3, 1]]]
    walk(world := staged(True, view="scrolling"), UP)
    assert marks() == [[[3, 3]], [[4, 2]]]
