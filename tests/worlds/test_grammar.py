"""Splits that are declared in gin hold out what they say."""

import random

import pytest

from support import config
from zoo.errors import ConfigError
from zoo.worlds.goals import Thing
from zoo.worlds.grid.world import GridWorld
from zoo.worlds.mixtures import Mixture
from zoo.worlds.tasks import ColorShape

BASE = [
    "gin/parts/grid.gin",
    "world.grid.task = @task.grammar",
    "task.grammar.shapes = ['hat', 'ball', 'mug', 'cake']",
    "task.grammar.colors = ['red', 'blue', 'green']",
]
PAIR = [
    "task.grammar.splits = {'a': @split.pair}",
    "split.pair.colors = ['red']",
    "split.pair.shapes = ['hat']",
]
VERB = [
    "task.grammar.splits = {'a': @split.verb}",
    "split.verb.verb = 'put'",
    "split.verb.shapes = ['hat', 'mug']",
]
ORDER = [
    "task.grammar.splits = {'a': @split.order}",
    "split.order.pairs = [('hat', 'mug')]",
    "task.grammar.steps = 2",
]
REWORDED = [
    "task.grammar.splits = {'a': @split.paraphrase}",
    "split.paraphrase.wording = {'lift': ['raise']}",
]


def task(*lines):
    return config(*BASE, *lines).find("task").factory()()


def texts(built, split):
    return {goal.text for goal in built.goals(split)}


def draws(built, split):
    rng = random.Random(0)
    return [built.draw(split, rng) for _ in range(400)]


def targets(episodes):
    return {thing for e in episodes for thing in e.things if any(s.accepts(thing) for s in e.goal.leaves())}


@pytest.mark.parametrize("shown", [False, True])
def test_a_held_out_pair_is_never_a_target_and_a_distractor_only_if_the_rule_says(shown):
    built = task(
        *PAIR,
        f"split.pair.seen_as_distractors = {shown}",
        "task.grammar.descriptions = ['shape', 'color shape']",
    )
    assert texts(built, "a") == {"lift a red hat"}
    assert Thing("hat", "red") not in targets(episodes := draws(built, "train"))
    assert any(Thing("hat", "red") in episode.things for episode in episodes) == shown


@pytest.mark.parametrize("shown", [False, True])
def test_a_verbs_held_out_objects_likewise(shown):
    lines = ["task.grammar.verbs = ['lift', 'put']", "task.grammar.descriptions = ['shape', 'color']"]
    built = task(*VERB, *lines, f"split.verb.seen_as_distractors = {shown}")
    assert texts(built, "a") == {"put a hat on the bed", "put a mug on the bed"}
    putting = [episode for episode in draws(built, "train") if episode.goal.verb == "put"]
    assert {thing.shape for thing in targets(putting)} == {"ball", "cake"}
    assert any(thing.shape == "hat" for episode in putting for thing in episode.things) == shown
    assert all({"hat", "mug"} <= {thing.shape for thing in episode.things} for episode in draws(built, "a"))


@pytest.mark.parametrize("shown", [False, True])
def test_no_other_description_and_no_other_step_makes_a_held_out_object_right_for_the_verb(shown):
    lines = [
        "task.grammar.verbs = ['lift', 'put']",
        "task.grammar.descriptions = ['shape', 'color', 'not shape']",
    ]
    lines += ["task.grammar.steps = 2", "task.grammar.objects = 4", "task.grammar.colors = ['red', 'blue']"]
    for goal, things in draws(task(*VERB, *lines, f"split.verb.seen_as_distractors = {shown}"), "train"):
        putting = [step for step in goal.leaves() if step.verb == "put"]
        assert {thing.shape for thing in things for step in putting if step.accepts(thing)} <= {
            "ball",
            "cake",
        }


def test_an_order_is_held_out_however_it_is_said():
    built = task(*ORDER, "task.grammar.joins = [@join.then, @join.after, @join.both]")
    assert texts(built, "a") == {"lift a hat, then lift a mug", "lift a mug after you lift a hat"}
    assert {"lift a mug, then lift a hat", "lift a hat and lift a mug"} <= texts(built, "train")


def test_what_two_rules_hold_out_is_in_no_split():
    built = task(
        *ORDER, "task.grammar.steps = 3", "task.grammar.splits = {'a': @split.order, 'b': @split.length}"
    )
    assert [len(built.goals(split)) for split in built.splits] == [4 + 11, 1, 24 - 6]
    assert not any(
        0 <= text.find("hat") < text.find("mug") for text in texts(built, "b") | texts(built, "train")
    )


def test_paraphrases_are_for_training_or_for_a_split_also_in_a_mixture():
    built = task(*REWORDED, "task.grammar.paraphrases = {'lift': ['pick up'], 'a mug': ['the cup']}")
    assert {"pick up a hat", "lift the cup", "pick up the cup", "lift a mug"} <= texts(built, "train")
    assert texts(built, "a") == {f"raise a {shape}" for shape in built.shapes}
    mixed = GridWorld(20, "a", task=lambda: Mixture(tasks=[lambda: built, ColorShape]))
    mixed.reset(mixed.rows)
    assert (mixed.splits, mixed.task.withheld) == (("train", "a", "test"), set())
    assert set(mixed.texts) <= texts(built, "a")


@pytest.mark.parametrize("form", ["shape", "color", "color shape"])
def test_the_scene_alone_does_not_mark_the_target(form):
    built = task(*REWORDED, f"task.grammar.descriptions = [{form!r}]")

    def likeness(thing, things):
        return sum((thing.shape == other.shape) + (thing.color == other.color) for other in things)

    leads = [likeness(e.things[0], e.things) - likeness(e.things[1], e.things) for e in draws(built, "train")]
    assert abs(sum(leads) / len(leads)) < 0.08


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([*PAIR, "split.pair.shapes = ['hta']"], "the split a names 'hta'; did you mean 'hat'"),
        ([*ORDER, "split.order.pairs = [('hat', 'mug'), ('hat', 'mgu')]"], "the split a names 'mgu'"),
        (PAIR, "the split a is empty"),
        (
            [*ORDER, "task.grammar.steps = 16", "task.grammar.descriptions = ['color shape']"],
            "limit of 100,000",
        ),
        (
            [*REWORDED, "split.paraphrase.wording = {'lfit': ['raise']}"],
            "no instruction has the words 'lfit'",
        ),
        ([*REWORDED, "split.paraphrase.wording = {'hat': ['mug']}"], "would mean two different things"),
        ([*REWORDED, "task.grammar.paraphrases = {'lift': ['Raise']}"], "is also a training one"),
        ([*REWORDED, "task.grammar.splits = {'a_seen': @split.paraphrase}"], "cannot name a held-out split"),
        ([*REWORDED, "task.grammar.splits = {'../a': @split.paraphrase}"], "cannot name a held-out split"),
        (["task.grammar.splits = {}"], "a held-out split"),
    ],
)
def test_a_split_that_would_not_test_what_it_says_is_refused(lines, message):
    with pytest.raises(ConfigError, match=message):
        task(*lines)
