"""Goals of several steps, in both worlds."""

import functools
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import stage
from zoo.errors import ConfigError
from zoo.worlds._solving import solved
from zoo.worlds.goals import After, And, Description, Event, Goal, Join, Or, Then, Thing
from zoo.worlds.grid.world import GridWorld
from zoo.worlds.room.world import RoomWorld
from zoo.worlds.tasks import Task

SHAPES, COLORS = ["hat", "ball", "mug", "cake"], ["red", "blue"]
HAT, BALL, MUG = (Goal.of("lift", shape) for shape in SHAPES[:3])
IT_ON_THE_BED = Then(Goal.of("lift", "hat", "red"), Goal.of("put", "hat", "red", receptacle="bed"))
BESIDE = Goal.of("lift", "hat", next_to=Description("ball"))
THINGS = [Thing(shape, "red") for shape in SHAPES[:3]]
WORLDS = [functools.partial(GridWorld, time_limit=80), functools.partial(RoomWorld, time_limit=250)]


class Twice(Join):
    """All that a new kind of goal needs."""

    def say(self, texts):
        return f"{texts[0]} twice"

    def next_steps(self):
        return self.parts[0].next_steps()

    def after(self, event):
        return Then(self.parts[0], self.parts[0]).after(event)


def task_of(goal):
    return lambda: Task(SHAPES, COLORS, [[Goal.of("find", "cake")]], {"own": [goal]})


@pytest.mark.parametrize(
    ("goal", "text"),
    [
        (IT_ON_THE_BED, "lift a red hat, then put it on the bed"),
        (After(HAT, BALL), "lift a hat after you lift a ball"),
        (Then(Or(HAT, BALL), MUG), "lift a hat or lift a ball, then lift a mug"),
        (
            And(BESIDE, Goal.of("find", color="red", negated=True)),
            "lift a hat next to a ball and find a not red object",
        ),
        (And(Or(HAT, BALL), MUG).worded("a mug, and one of the others"), "a mug, and one of the others"),
    ],
)
def test_a_goal_says_itself(goal, text):
    assert goal.text == text


def orders(goal):
    """Every sequence of shapes that meets a goal, from the definitions of the joins."""
    if isinstance(goal, Goal):
        return {(goal.shape,)}
    first, second = map(orders, goal.parts[::-1] if isinstance(goal, After) else goal.parts)
    if isinstance(goal, Or):
        return first | second
    found = set()
    for a, b in itertools.product(first, second):
        ways = itertools.combinations(range(len(a + b)), len(a)) if isinstance(goal, And) else [range(len(a))]
        for places in ways:
            ours, theirs = iter(a), iter(b)
            found.add(tuple(next(ours if i in places else theirs) for i in range(len(a + b))))
    return found


TREES = st.recursive(
    st.sampled_from([HAT, BALL, MUG]),
    lambda parts: st.builds(
        lambda join, a, b: join(a, b), st.sampled_from([Then, After, And, Or]), parts, parts
    ),
    max_leaves=4,
)


@settings(max_examples=200)
@given(TREES, st.lists(st.sampled_from(SHAPES[:3]), min_size=4, max_size=4))
def test_a_goal_checks_and_advises_as_its_definition_says(goal, shapes):
    allowed, left = orders(goal), goal
    for count, shape in enumerate(shapes, 1):
        onward = {order[count - 1] for order in allowed if list(order[: count - 1]) == shapes[: count - 1]}
        assert {step.shape for step in left.next_steps()} == onward
        left = left.after(Event("lift", Thing(shape, "red")))
        assert (left is True, left is False) == (tuple(shapes[:count]) in allowed, shape not in onward)
        if isinstance(left, bool):
            break


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize(
    "goal",
    [
        IT_ON_THE_BED,
        BESIDE,
        After(HAT, And(BALL, Goal.of("put", "mug", receptacle="tray"))),
        Then(Goal.of("touch", "hat"), Or(Goal.of("find", "ball"), MUG), Goal.of("find", "hat")),
        Then(Goal.of("put", "hat", receptacle="bed"), Goal.of("find", "hat", negated=True)),
        Twice(HAT),
    ],
    ids=lambda goal: goal.text,
)
def test_the_expert_solves_it(world, goal):
    built = world(20, "own", task=task_of(goal))
    assert solved(built, built.expert_actions) >= (1 if isinstance(built, GridWorld) else 0.9)


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize(
    ("goal", "done", "succeeds"),
    [
        (Then(HAT, BALL), After(HAT, BALL), False),
        (Then(HAT, BALL), Then(HAT, MUG), False),
        (After(BALL, HAT), Then(HAT, BALL), True),
        (And(HAT, BALL), Then(BALL, HAT), True),
        (Or(HAT, BALL), Then(BALL, HAT), True),
        (Or(HAT, BALL), Then(MUG, HAT), False),
    ],
)
def test_doing_one_thing_when_told_another(world, goal, done, succeeds):
    told, led = (world(1, "own", task=task_of(each)) for each in (goal, done))
    stage(told, goal, THINGS)
    stage(led, done, THINGS)
    while True:
        led.step(led.rows, action := led.expert_actions(led.rows))
        reward, terminated, truncated, success = told.step(told.rows, action)
        if terminated or truncated:
            break
        assert reward == 0
    assert (terminated, success, reward) == (True, succeeds, succeeds)


@pytest.mark.parametrize("world", [*WORLDS, functools.partial(RoomWorld, layout="ahead")])
def test_only_its_neighbour_tells_an_object_from_its_twin(world):
    (built := world(10, "own", task=task_of(BESIDE))).reset(built.rows)
    for row, episode in enumerate(built.episode_specs):
        if isinstance(built, GridWorld):
            places, near = np.array([divmod(cell, 9) for cell in built._boards[row].objects]), 1.5
        else:
            places, near = built.scene.bodies["position"][row, :4, :2], 1.7
        touching = np.triu(np.linalg.norm(places[:, None] - places, axis=2) < near, 1)
        assert np.argwhere(touching).tolist() == [[0, 1], [2, 3]]
        assert episode.things[0] == episode.things[2]
        assert [episode.fits(BESIDE, number) for number in range(4)] == [True, False, False, False]


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        (And(Or(HAT, BALL), MUG), "could be read in two ways"),
        (Then(HAT, Goal("", "lift", "mug")), "a step without words"),
        (Then(*[HAT] * 17), "limit of 16 steps"),
        (functools.reduce(lambda goal, _: Twice(goal), range(9), HAT), "8 deep"),
        (Then(HAT, Goal.of("lift", "hta")), "unknown shape 'hta'"),
        (Goal.of("lift", "hat", next_to=Description("sofa")), "unknown shape 'sofa'"),
        (Goal.of("lift", "hat", next_to=Description("mug", next_to=Description("ball"))), "cannot be placed"),
        (Then(Goal.of("collect", "hat"), HAT), "cannot be solved"),
        (Or(Goal.of("lift", color="red"), Goal.of("lift", color="blue")), None),
    ],
)
def test_what_cannot_be_said_placed_or_solved_is_refused_as_the_task_is_built(goal, message):
    if message is None:
        assert task_of(goal)().goals("own") == [goal]
    else:
        with pytest.raises(ConfigError, match=message):
            task_of(goal)()


def test_a_world_refuses_what_it_has_no_time_or_space_for():
    with pytest.raises(ConfigError, match=r"never solves.*time_limit"):
        GridWorld(task=task_of(Then(HAT, BALL, MUG)), time_limit=2).check()
    crowd = And(BESIDE, *(Goal.of("find", shape, next_to=Description("cake")) for shape in ("mug", "ball")))
    with pytest.raises(ConfigError, match="the room holds 8"):
        RoomWorld(task=task_of(crowd)).check()


def test_floors_are_those_of_each_class_of_words():
    floors = GridWorld(1, "own", task=task_of(Then(HAT, BALL, MUG))).floors()
    assert floors == pytest.approx({"instruction": 1 / 6, "shape": 1 / 6, "order": 1 / 6})
    assert GridWorld(1, "own", task=task_of(BESIDE)).floors()["next to"] == 0.5


def test_the_floors_of_a_long_goal_are_sampled():
    steps = [Goal.of("lift", shape, color) for shape in SHAPES for color in COLORS]
    assert set(
        GridWorld(1, "own", task=lambda: Task(SHAPES, COLORS, [steps], {"own": [And(*steps)]}))
        .floors()
        .values()
    ) == {1}
