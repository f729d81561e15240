"""A task of your own is checked against what it declares."""

import random

import pytest

from zoo.errors import ConfigError
from zoo.worlds.grid.world import GridWorld
from zoo.worlds.tasks import ColorShape, Goal, Put, PutFew, Task, Thing

SHAPES, COLORS = ["hat", "ball", "mug", "cake"], ["red", "blue"]
PAIRS = [Goal(f"find a {color} {shape}", "find", shape, color) for shape in SHAPES for color in COLORS]


def pairs(kind=Task, **options):
    return kind(SHAPES, COLORS, [PAIRS[1:]], PAIRS[:1], **options)


@pytest.mark.parametrize("allowed", [False, True])
def test_a_held_out_pair_is_a_distractor_only_if_the_task_says_so(allowed):
    task, rng = pairs(seen_as_distractors=allowed), random.Random(0)
    assert any(Thing("hat", "red") in task.draw("train", rng).things for _ in range(200)) == allowed


def test_a_task_that_draws_its_own_objects_is_held_to_that():
    class Careless(Task):
        def things(self, goal, split, rng):
            return [Thing(goal.shape, goal.color), Thing(rng.choice(SHAPES), "red")]

    with pytest.raises(ConfigError, match="holds out the red hat, and shows it"):
        GridWorld(task=lambda: pairs(Careless)).check()
    GridWorld(task=lambda: pairs(Careless, seen_as_distractors=True)).check()


@pytest.mark.parametrize(
    ("task", "level"), [(pairs, 1 - 1 / 14), (ColorShape, 0.75), (Put, 1 / 2), (PutFew, 1 / 2)]
)
def test_chance_is_that_of_the_best_blind_expert(task, level):
    assert max(GridWorld(1, "test", task=task).floors().values()) == pytest.approx(level, abs=0.025)


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        (Goal("Find a blue hat.", "lift", "mug"), "also a training one"),
        (Goal("find any object", "find"), "names no shape or color"),
        (Goal("find a hta", "find", "hta"), "unknown shape 'hta'; did you mean 'hat'"),
        (Goal("find a green one", "find", color="green"), "unknown color"),
        (Goal("put a hat", "put", "hat"), "names no receptacle"),
        (Goal("put a hat on the sofa", "put", "hat", receptacle="sofa"), "unknown receptacle"),
        (Goal("eat a cake", "eat", "cake"), "unknown verb"),
    ],
)
def test_a_goal_that_cannot_be_scored_is_refused(goal, message):
    with pytest.raises(ConfigError, match=message):
        Task(SHAPES, COLORS, [PAIRS], [goal])


def test_a_receptacle_that_a_goal_names_is_there():
    task = Task(SHAPES, COLORS, [PAIRS], [Goal("put a hat on the bed", "put", "hat", receptacle="bed")])
    world = GridWorld(1, "test", task=lambda: task)
    world.reset(world.rows)
    assert any(world.step(world.rows, world.advice(world.rows).argmax(1)).success[0] for _ in range(40))
