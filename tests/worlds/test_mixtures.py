import functools
import random

import numpy as np
import pytest

from support import QUICK_AGENT, SMALL_BATCH, experiment
from zoo.errors import ConfigError
from zoo.worlds._solving import solved
from zoo.worlds.grammar import GrammarTask
from zoo.worlds.grid.world import GridWorld
from zoo.worlds.mixtures import Curriculum, Mixture
from zoo.worlds.room.world import RoomWorld
from zoo.worlds.splits import VerbWithObjects
from zoo.worlds.tasks import ColorShape, Lift, Put, PutFew


def drawn(task, count=2000):
    rng = random.Random(0)
    return [task.draw("train", rng).goal for _ in range(count)]


def test_members_are_drawn_by_weight():
    verbs = [goal.verb for goal in drawn(Mixture(tasks=[ColorShape, Lift], weights=[3, 1]))]
    assert verbs.count("touch") / len(verbs) == pytest.approx(0.75, abs=0.03)


def test_a_held_out_instruction_cannot_slip_in_through_another_member():
    assert "lift a vase" in {goal.text for goal in drawn(Put())} & {
        goal.text for goal in Lift().goals("test")
    }
    mixture = Mixture(tasks=[Lift, Put])
    held_out = {goal.text for goal in mixture.goals("test")}
    assert not held_out & {goal.text for goal in (*drawn(mixture), *mixture.goals("train"))}


@pytest.mark.parametrize("world", [GridWorld, RoomWorld])
def test_the_expert_solves_each_members_episodes(world):
    built = world(30, task=functools.partial(Mixture, tasks=[Lift, Put, PutFew]))
    assert solved(built, lambda rows: built.advice(rows).argmax(1)) > 0.9


def test_a_mixture_is_scored_for_each_task():
    lines = ["world.grid.task = @task.mixture", "task.mixture.tasks = [@task.lift, @task.put]"]
    built = experiment(*QUICK_AGENT, *lines, "experiment.situated.followed = ['put/test']")
    metrics = built.evaluate(breakdown=True)
    assert list(metrics) == ["train", "test", "lift/train", "lift/test", "put/train", "put/test"]
    assert (list(metrics["lift/test"]["by"]["first word"]), metrics["put/test"]["chance"]) == (
        ["lift"],
        1 / 2,
    )
    assert list(built.monitor()) == ["put/test"]
    assert {"lift a keyboard", "lift a vase", "lift a mug"} & built.history.instructions == {"lift a mug"}


def test_a_curriculum_follows_the_run():
    lines = [
        "world.grid.task = @task.curriculum",
        "task.curriculum.tasks = [@task.color_shape, @task.put_few]",
    ]
    lines += ["task.curriculum.ends = [0.5, 1.0]", "world.grid.time_limit = 2"]
    learner = experiment(*QUICK_AGENT, *SMALL_BATCH, *lines).learner(80)
    finding = []
    for start in range(0, 80, 20):
        learner.train(start, start + 20)
        finding.append(np.mean([text.startswith("find") for text in learner.collector.world.texts]))
    assert finding == [1, 1, 0, 0]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"weights": [1]}, "as many weights"),
        ({"starts": [0, 0.6], "ends": [0.5, 1]}, "no task at 0.5"),
        ({"starts": [0, 1]}, "put ends before it starts"),
    ],
)
def test_a_curriculum_that_cannot_work_is_refused(settings, said):
    with pytest.raises(ConfigError, match=said):
        Curriculum(tasks=[Lift, Put], **settings)


def test_what_a_verb_split_hides_is_kept_from_the_other_members():
    rule = functools.partial(VerbWithObjects, verb="lift", shapes=["hat"])
    grammar = functools.partial(
        GrammarTask, shapes=["hat", "mug", "ball"], verbs=["lift", "find"], splits={"test": rule}
    )
    by_color = functools.partial(Lift, by="color", trained=["hat", "mug"], held_out=["car"])
    mixture, rng = Mixture(tasks=[grammar, by_color]), random.Random(0)
    episodes = [mixture.draw("train", rng) for _ in range(400)]
    shown = {(episode.goal.verb, thing.shape) for episode in episodes for thing in episode.things}
    assert ("find", "hat") in shown
    assert ("lift", "hat") not in shown


def test_a_member_that_can_draw_nothing_allowed_is_refused(monkeypatch):
    mixture = Mixture(tasks=[Lift, ColorShape])
    monkeypatch.setattr("zoo.worlds.mixtures.MAX_DRAWS", 5)
    monkeypatch.setattr(mixture.members["lift"], "holds_out", lambda episode: True)
    with pytest.raises(ConfigError, match="draws no training episode"):
        mixture.draw("train", random.Random(0))
