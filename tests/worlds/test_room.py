import functools
import json
import math

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import support
from zoo.errors import ConfigError
from zoo.worlds import tasks, things
from zoo.worlds._solving import solved
from zoo.worlds.base import OBJECT, PLACE
from zoo.worlds.goals import Goal, Thing
from zoo.worlds.room import _geometry, _rules
from zoo.worlds.room.renderers import TinyRenderer
from zoo.worlds.room.scene import FURNITURE, HALF_SIDE
from zoo.worlds.room.shapes import bundled_designs
from zoo.worlds.room.sheet import contact_sheet, portraits
from zoo.worlds.room.world import ACTIONS, RoomWorld

ONE = np.array([0])
TASKS = {
    "lift": tasks.Lift,
    "lift by color": functools.partial(tasks.Lift, by="color"),
    "put": tasks.Put,
    "put few": tasks.PutFew,
    "color-shape": tasks.ColorShape,
    **{f"negation {n}": functools.partial(tasks.Negation, words=n) for n in (6, 40, 100)},
}


@pytest.mark.parametrize("layout", ["anywhere", "ahead"])
@pytest.mark.parametrize("name", TASKS)
def test_the_expert_solves_98_percent_of_500_episodes(name, layout):
    world = RoomWorld(500, task=TASKS[name], layout=layout)
    assert solved(world, lambda rows: world.advice(rows).argmax(1)) >= 0.98


class Stage:
    """The agent faces along x. A cube is 1.5 m ahead, a ball off to the side, and the bed behind the cube."""

    def __init__(self, verb, right=True, bed=False, place="bed", **settings):
        task = functools.partial(tasks.PutFew, trained=["cube block"], held_out=["ball"])
        self.world = RoomWorld(task=task, **settings)
        goal = Goal.of(verb, "cube block" if right else "ball", receptacle=place * (verb == "put"))
        support.stage(
            self.world,
            goal._replace(receptacle="bed" * (verb == "put")),
            [Thing("cube block", "red"), Thing("ball", "blue")],
        )
        scene, self.room = self.world.scene, self.world.scene.rooms[0]
        self.cube = scene.place(0, 0, 0, things.RGB["red"], 0.5, 0, math.pi)
        self.ball = scene.place(0, 1, 1, things.RGB["blue"], -2.5, 2.5, 0)
        self.bed = scene.place(0, 2, 2, FURNITURE["bed"].color, 2.5, 0, math.pi)
        self.bed["surface"] = FURNITURE["bed"].surface
        self.room["eye"][:2], self.room["yaw"], self.room["bodies"] = (-1, 0), 0, 2 + bed
        self.world._aim(0)
        self.world._left[0] = goal
        _rules.begin(scene.rooms, scene.bodies, 0, -1)

    def do(self, *steps):
        """Returns the number of steps and the reward if the episode ends, or else None."""
        names = [name for step in steps for name in ([step] if isinstance(step, str) else step)]
        for number, name in enumerate(names, 1):
            outcome = self.world.step(ONE, np.array([ACTIONS.index(name)]))
            if outcome.terminated[0]:
                return number, outcome.reward[0]
        return None

    def white(self):
        return (self.world.images(ONE)[0] == 255).all(-1)


def test_table_4_has_26_actions_and_each_does_something_else():
    states = set()
    for action in ACTIONS:
        (stage := Stage("put")).do("GRAB", action)
        states.add(
            np.hstack(
                [stage.room[f] for f in ("eye", "yaw", "pitch", "held")]
                + [stage.cube["position"], stage.cube["rotation"]]
            )
            .round(2)
            .tobytes()
        )
    assert len(states) == len(ACTIONS) == 26


@pytest.mark.parametrize("right", [True, False])
def test_finding_takes_five_steps_of_gaze_in_a_row(right):
    assert Stage("find", right).do(["NOOP"] * 9) == (5, right)
    assert Stage("find", right).do(["NOOP"] * 3, ["LOOK_LEFT"] * 2, ["LOOK_RIGHT"] * 2, "NOOP") is None


def test_finding_needs_nearness_and_no_lifting():
    assert Stage("find").do(["MOVE_BACKWARD"] * 2, ["NOOP"] * 9) is None
    assert Stage("find").do(["GRAB"] * 9) is None


@pytest.mark.parametrize("right", [True, False])
def test_lifting_takes_two_seconds_above_half_a_metre(right):
    assert Stage("lift", right).do("GRAB", "GRAB+LOOK_UP", ["GRAB"] * 20) == (11, right)
    assert Stage("lift", right).do(["GRAB"] * 20) is None


@pytest.mark.parametrize("right", [True, False])
def test_putting_needs_release_and_rest_on_the_bed(right):
    stage = Stage("put", right, bed=True)
    assert stage.do("GRAB", ["GRAB+LOOK_UP"] * 2, ["GRAB+MOVE_FORWARD"] * 6, ["GRAB"] * 5) is None
    steps, reward = stage.do(["NOOP"] * 10)
    assert (steps > 1, reward) == (True, right)
    assert _geometry.bottom(stage.world.scene.bodies[0, 0]) == pytest.approx(0.36, abs=0.02)


def test_the_wrong_receptacle_pays_nothing():
    stage = Stage("put", bed=True, place="tray")
    assert stage.do("GRAB", "GRAB+LOOK_UP", ["GRAB+MOVE_FORWARD"] * 6, ["NOOP"] * 9)[1] == 0


@pytest.mark.parametrize("right", [True, False])
def test_a_bump_ends_color_shape(right):
    assert Stage("touch", right).do(["MOVE_FORWARD"] * 9) == (4, right)


def test_an_object_falls_when_an_action_lacks_grab():
    (stage := Stage("put")).do("GRAB", ["GRAB+LOOK_UP"] * 3)
    height = stage.cube["position"][2]
    stage.do("NOOP")
    assert height - stage.cube["position"][2] == pytest.approx(9.81 * 0.2**2 / 2, rel=0.15)
    stage.do(["NOOP"] * 8)
    assert (stage.cube["position"][2], stage.cube["moving"]) == (pytest.approx(0.3, abs=0.01), False)


def test_objects_are_knocked_and_nothing_leaves_the_room():
    (stage := Stage("put")).do(["MOVE_FORWARD"] * 7)
    assert stage.cube["position"][0] > 1.3
    stage.do(["MOVE_FORWARD"] * 20)
    assert max(abs(stage.cube["position"][:2]).max(), stage.room["eye"][0]) < HALF_SIDE


def test_objects_stack():
    stage = Stage("put")
    below = stage.world.scene.place(0, 1, 0, things.RGB["blue"], 1.7, 0, math.pi)
    stage.do("GRAB", ["GRAB+LOOK_UP"] * 2, ["GRAB+MOVE_FORWARD"] * 3, ["NOOP"] * 10)
    assert (below["position"][2], stage.cube["position"][2]) == pytest.approx((0.3, 0.9), abs=0.02)


def test_the_bed_stops_the_agent_and_knocks_a_low_load_from_its_hand():
    (stage := Stage("lift", bed=True)).do("GRAB", "GRAB+LOOK_DOWN", ["GRAB+MOVE_FORWARD"] * 6)
    assert stage.cube["position"][0] < 1.5
    assert stage.room["held"] == -1
    stage.do("MOVE_LEFT", "MOVE_LEFT", ["MOVE_FORWARD"] * 12)
    assert stage.room["eye"][0] < 1.4


def test_the_box_shows_what_is_in_reach_and_the_line_what_is_held():
    stage = Stage("put")
    rows, columns = np.nonzero(stage.white())
    assert len(rows) == 2 * (np.ptp(rows) + np.ptp(columns)) > 60
    stage.do("GRAB", "GRAB+LOOK_UP")
    rows, columns = np.nonzero(stage.white())
    assert (np.ptp(columns) <= 1, np.ptp(rows) > 5) == (True, True)
    stage.do(["MOVE_BACKWARD"] * 4)
    assert not stage.white().any()


def test_the_picture_does_not_say_what_is_right():
    assert np.array_equal(Stage("put", True).world.images(ONE), Stage("put", False).world.images(ONE))


def test_the_renderers_agree():
    world, rng = RoomWorld(16, task=tasks.Put, layout="ahead"), np.random.default_rng(0)
    world.reset(world.rows)
    for first in world.rows:
        rows = world.rows[first:]
        world.step(
            rows,
            np.where(
                rng.random(len(rows)) < 0.8, world.advice(rows).argmax(1), rng.integers(9, 26, len(rows))
            ),
        )
    ours, theirs = (r.render(world.rows).labels for r in (world.renderer, TinyRenderer(world.scene, 72, 96)))
    assert (ours == theirs).mean((1, 2)).min() >= 0.97
    assert (ours == theirs)[(ours > 0) | (theirs > 0)].mean() >= 0.97


def test_a_seed_fixes_an_episode_whatever_came_before():
    world, ends = RoomWorld(8, task=tasks.Put), []
    for _ in range(2):
        solved(world, lambda rows: world.advice(rows).argmax(1))
        ends.append(world.scene.bodies["position"][:, :3].copy())
    assert np.array_equal(*ends)


def test_bodies_are_reused():
    world = RoomWorld(50, task=tasks.ColorShape)
    for _ in range(4):
        world.reset(world.rows)
        world.scene.bodies["moving"] = True
        world.step(world.rows, np.zeros(50, dtype=int))
    assert world._physics._client.getNumBodies() <= 7 + 2 * 10


def test_the_side_label_is_the_side_of_the_picture():
    world = RoomWorld(100, task=tasks.ColorShape)
    world.reset(world.rows)
    labels, right = world.renderer.render(world.rows).labels, world.scene.bodies["right"].argmax(1) + 1
    seen = [int(np.nonzero(label == slot)[1].mean() > 48) for label, slot in zip(labels, right, strict=True)]
    assert world.sides(world.rows).tolist() == seen
    assert 30 < sum(seen) < 70


def test_all_objects_are_distinct_at_training_resolution():
    names = list(bundled_designs())
    views = portraits(names, ["white"], (48, 64), 1.8).astype(int).sum(-1).reshape(len(names), -1)
    assert pdist(views, lambda a, b: (abs(a - b) > 60).sum()).min() >= 15
    assert contact_sheet(names[:3]).size == (312, 120)


def test_a_smaller_action_set():
    world = RoomWorld(100, task=tasks.ColorShape, actions=["MOVE_FORWARD", "LOOK_RIGHT", "LOOK_LEFT"])
    assert solved(world, lambda rows: world.advice(rows).argmax(1)) > 0.9
    with pytest.raises(ConfigError, match="did you mean 'LOOK_UP'"):
        RoomWorld(actions=["LOOKUP"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_users_add_shapes_from_a_file(tmp_path, encoding):
    part, path = {"solid": "cylinder", "at": [0, 0, 0], "size": [2, 2, 4], "top": 0}, tmp_path / "mine.json"
    task = functools.partial(tasks.Lift, trained=["mug"], held_out=["cône"])
    with pytest.raises(ConfigError, match="no shape 'cône'"):
        RoomWorld(task=task)
    path.write_text(json.dumps({"cône": {"parts": [part]}}, ensure_ascii=False), encoding)
    assert RoomWorld(task=task, shapes=[path]).scene.shapes[1].half == pytest.approx([0.225, 0.225, 0.45])
    path.write_text(json.dumps({"cône": {"parts": [part | {"size": [2, 0, 4]}]}}), encoding)
    with pytest.raises(ConfigError, match=r"mine\.json: shape 'cône'.*parts\[0\]\.size"):
        RoomWorld(task=task, shapes=[path])


@pytest.mark.parametrize("right", [True, False])
def test_the_expert_points_at_the_pixels_of_what_is_asked_for(right):
    world = Stage("put", right, bed=True).world
    labels, marks = world.renderer.render(ONE).labels, world.pointed(ONE)
    assert {1, 3} <= set(labels.flat)
    assert np.array_equal(marks, OBJECT * right * (labels == 1) + PLACE * (labels == 3))
