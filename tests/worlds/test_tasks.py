import functools
import random

import numpy as np
import pytest

from support import every_task
from zoo.errors import ConfigError
from zoo.worlds import tasks

TASKS = every_task()
TASKS |= {f"negation {n}": functools.partial(tasks.Negation, words=n) for n in (40, 100)}
TASKS |= {"lift by color": functools.partial(tasks.Lift, by="color")}


@pytest.mark.parametrize("name", TASKS)
def test_no_held_out_instruction_is_drawn_in_training(name):
    task, rng = TASKS[name](), random.Random(0)
    train, test = ({goal.text for goal in task.goals(split)} for split in tasks.SPLITS)
    assert test
    assert not train & test
    assert {task.draw("train", rng).goal.text for _ in range(30 * len(train))} == train
    assert {task.draw("test", rng).goal.text for _ in range(500)} == test


@pytest.mark.parametrize("name", TASKS)
def test_every_episode_has_a_right_thing_and_a_wrong_one(name):
    task, rng = TASKS[name](), random.Random(0)
    for split in tasks.SPLITS * 300:
        goal, things = task.draw(split, rng)
        for step in goal.leaves():
            assert sum(map(step.accepts, things)) == (4 if step.verb == "collect" else 1) < len(things)


@pytest.mark.parametrize("task", [tasks.ColorShape(), tasks.Collect()])
def test_held_out_pairs_are_never_even_seen_and_both_words_are_needed(task):
    rng, held_out = random.Random(0), {(goal.shape, goal.color) for goal in task.goals("test")}
    for _ in range(3000):
        first, second, *_ = things = task.draw("train", rng).things
        assert not held_out & set(things)
        assert (first.shape == second.shape) != (first.color == second.color)


@pytest.mark.parametrize("words", [6, 40, 100])
def test_negation_negates_as_many_words_as_it_says(words):
    task = tasks.Negation(words=words)
    assert (sum(goal.negated for goal in task.goals("train")), len(task.goals("test"))) == (words, 8)


def test_collected_counts_only_episodes_that_began_well():
    assert tasks.Collect().measures(np.array([0, 4, 2, 0]))["collected"] == 0.75


def test_overlapping_sets_are_refused():
    with pytest.raises(ConfigError, match="twice"):
        tasks.Lift(trained=["mug", "pen"], held_out=["pen"])


def test_a_held_out_object_is_no_distractor_for_the_verb_that_it_is_held_out_from():
    task, rng = tasks.PutFew(), random.Random(0)
    seen = {
        thing.shape
        for goal, things in (task.draw("train", rng) for _ in range(500))
        if goal.verb == "put"
        for thing in things
    }
    assert seen == {"picture frame", "mug", "basketball"}


@pytest.mark.parametrize("kind", [tasks.Lift, tasks.Put, tasks.PutFew, tasks.Negation, tasks.ColorShape])
def test_a_split_seed_holds_out_as_many_others_of_the_same_objects(kind):
    first, second, again, third = (kind(split_seed=seed) for seed in (None, 2, 2, 3))
    assert second.goals("test") == again.goals("test")
    assert len({frozenset(task.goals("test")) for task in (first, second, third)}) == 3
    assert second.shapes == first.shapes  # Their order decides the grid's glyphs.
    for split in tasks.SPLITS:
        assert len(second.goals(split)) == len(first.goals(split))
