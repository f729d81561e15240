"""Start-state curricula, layouts and pointing: what takes help away from an agent, or gives it another kind."""

import functools
import math

import numpy as np
import pytest

from support import config
from zoo.config import bundled_configs
from zoo.errors import ConfigError
from zoo.worlds._solving import solved
from zoo.worlds.base import OBJECT
from zoo.worlds.grid import _kernels
from zoo.worlds.grid.world import GridWorld
from zoo.worlds.room.world import RoomWorld
from zoo.worlds.starts import RecedingStarts, Starts
from zoo.worlds.tasks import Collect, ColorShape, Lift, Negation, Put, PutFew

AGENTS = [
    name
    for name in bundled_configs()
    if name.startswith(("gin/grid_", "gin/room_")) and "classifier" not in name
]


def begun(kind, progress, count=300, **settings):
    world = kind(count, **settings)
    if progress is not None:
        world.set_progress(progress)
    world.reset(world.rows)
    return world


def distances(world):
    """From the agent to the right objects, and to the wrong ones."""
    if isinstance(world, RoomWorld):
        bodies = world.scene.bodies[:, :2]
        away = np.linalg.norm((bodies["position"] - world.scene.rooms["eye"][:, None])[..., :2], axis=2)
        return away[bodies["right"]], away[~bodies["right"]]
    found = [np.argwhere(world._roles.reshape(-1, 9, 9) == role) for role in (_kernels.RIGHT, _kernels.WRONG)]
    return [abs(cells[:, 1:] - world._states[cells[:, 0], :2]).sum(1) for cells in found]


@pytest.mark.parametrize(("kind", "task"), [(RoomWorld, Lift), (GridWorld, PutFew), (GridWorld, Collect)])
def test_starts_recede_and_favour_no_object(kind, task):
    means = []
    for progress in (0, 0.35, 0.6):
        right, wrong = distances(begun(kind, progress, task=task, starts=RecedingStarts))
        assert right.mean() == pytest.approx(wrong.mean(), rel=0.1)
        means.append(right.mean())
    assert means[0] + 0.2 < means[1] < means[2] - 0.2


def test_scattered_objects_drift_apart_by_degrees_until_the_task_is_full():
    def apart(level):
        starts = type("Fixed", (Starts,), {"level": lambda *_: level})
        world = begun(RoomWorld, 0, task=ColorShape, layout="scattered", starts=starts)
        right, wrong = distances(world)
        assert right.mean() == pytest.approx(wrong.mean(), rel=0.1)
        places = world.scene.bodies["position"]
        return np.linalg.norm(places[:, 0, :2] - places[:, 1, :2], axis=1).mean()

    easiest, between, nearly, full = map(apart, (0, 0.8, 0.99, 1))
    assert easiest + 0.3 < between < nearly - 0.3
    assert nearly == pytest.approx(full, rel=0.1)


@pytest.mark.parametrize("kind", [RoomWorld, GridWorld])
def test_evaluation_has_the_full_task(kind):
    eased, full = begun(kind, None, 20, starts=RecedingStarts), begun(kind, None, 20)
    assert np.array_equal(eased.images(eased.rows), full.images(full.rows))


def test_an_easy_start_lets_chance_succeed():
    rng, shares = np.random.default_rng(0), []
    for progress in (0, 1):
        world = begun(RoomWorld, progress, 100, starts=RecedingStarts, time_limit=20)
        shares.append(solved(world, lambda rows: rng.integers(26, size=len(rows))))
    assert shares[0] > 0.15 > 0.03 > shares[1]


def test_an_easy_start_has_furniture_ahead_which_is_as_often_wrong_as_right():
    world = begun(RoomWorld, 0, task=Put, starts=RecedingStarts)
    pieces, rooms = world.scene.bodies[:, 3:5], world.scene.rooms
    x, y, _ = (pieces["position"] - rooms["eye"][:, None]).T
    ahead = np.cos(np.arctan2(y, x) - rooms["yaw"]) > math.cos(0.35)  # [pieces, rooms]
    assert ahead.any(0).mean() > 0.85
    putting = pieces["right"].any(1)
    assert pieces["right"].T[ahead & putting].mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(("layout", "in_view"), [("anywhere", True), ("scattered", False)])
def test_scattering_hides_color_shapes_objects_too(layout, in_view):
    world = begun(RoomWorld, None, 40, task=ColorShape, layout=layout)
    assert (world.pointed(world.rows) == OBJECT).any((1, 2)).all() == in_view
    if not in_view:
        with pytest.raises(ConfigError, match="side by side"):
            world.sides(world.rows)


def test_far_and_turned_objects_stay_in_view_and_in_reach_of_the_expert():
    world = begun(RoomWorld, None, 100, task=ColorShape, distance=(2.1, 4.2), turn=math.pi, time_limit=40)
    assert distances(world)[0].max() > 3.8
    assert (world.pointed(world.rows) == OBJECT).any((1, 2)).all()
    assert solved(world, lambda rows: world.advice(rows).argmax(1)) > 0.97
    with pytest.raises(ConfigError, match="smaller number"):
        RoomWorld(distance=(3, 2))


@pytest.mark.parametrize("kind", [functools.partial(RoomWorld, layout="ahead"), GridWorld])
def test_pointing_at_the_named_object_differs_only_under_not(kind):
    worlds = [begun(kind, None, 40, task=Negation, pointing=how) for how in ("wanted", "named")]
    wanted, named = (world.pointed(world.rows) == OBJECT for world in worlds)
    assert named.any((1, 2)).all()
    assert (wanted & named).any((1, 2)).tolist() == [" not " not in text for text in worlds[0].texts]


@pytest.mark.parametrize("name", AGENTS)
def test_each_overlay_goes_on_any_room_or_grid_config(name):
    overlays = [f"gin/parts/{part}.gin" for part in ("reward_alone", "anywhere", "generic", "receding")]
    for overlay in overlays:
        config(name, overlay)
    forward, backward = config(name, *overlays).bindings(), config(name, *reversed(overlays)).bindings()
    assert forward == backward
    assert {"@guidance.none", "@fusion.concatenation", "@starts.receding"} <= set(forward.values())
