"""Hindsight relabelling tells what an episode did, in training instructions only."""

import functools

import numpy as np
import pytest
import torch

import zoo
from support import QUICK_AGENT, experiment, results
from zoo.errors import ConfigError
from zoo.learning.losses.base import Update
from zoo.learning.losses.hindsight import Hindsight
from zoo.models.base import Observation
from zoo.worlds.room.world import RoomWorld
from zoo.worlds.starts import RecedingStarts
from zoo.worlds.tasks import ColorShape, Lift, Negation, Put

HINDSIGHT = "learner.vtrace.auxiliary_losses = [@loss.hindsight]"
ROOM = ("gin/room_lift.gin", "gin/parts/paper_conditions.gin", "learner.vtrace.envs = 16")


def endings(task, split="train"):
    """Of random and expert play: the episode, whether it succeeded, and the goal that it was relabelled to."""
    world = RoomWorld(60, split, task=task, starts=RecedingStarts)
    goals = {goal.text: goal for name in world.splits for goal in world.task.goals(name)}
    world.seed(0)
    world.set_progress(0)
    world.reset(world.rows)
    rng, found = np.random.default_rng(0), []
    for _ in range(30):
        actions = rng.integers(len(world.spaces.actions), size=world.count)
        outcome = world.step(world.rows, np.where(world.rows % 3, actions, world.expert_actions(world.rows)))
        episodes = list(world.episode_specs)
        world.reset(np.flatnonzero(outcome.terminated | outcome.truncated))
        for row, text in enumerate(world.relabelled(world.rows)):
            if text:
                assert outcome.terminated[row]
                found.append((episodes[row], outcome.success[row], goals[text]))
    return world.task, found


def test_a_failure_is_relabelled_to_the_object_that_was_chosen():
    _, found = endings(Lift)
    assert {success for _, success, _ in found} == {True, False}
    for episode, success, fulfilled in found:
        assert (fulfilled == episode.goal) == success
        assert any(map(fulfilled.accepts, episode.things))


@pytest.mark.parametrize("task", [Lift, functools.partial(Lift, by="color"), Put, Negation, ColorShape])
def test_only_training_instructions_of_the_same_kind_come_out(task):
    task, found = endings(task)
    assert len(found) > 20
    for episode, _, goal in found:
        assert goal in task.goals("train")
        assert (goal.verb, goal.negated) == (episode.goal.verb, episode.goal.negated)


@pytest.mark.parametrize("task", [Lift, ColorShape])
def test_an_ending_that_fulfils_only_a_held_out_instruction_is_not_relabelled(task):
    assert not endings(task, "test")[1]


def test_frames_count_back_from_an_ending_and_train_neither_language_nor_fusion():
    agent = experiment(*ROOM).model
    start = torch.tensor([[True], [False], [True], [False], [False], [True], [False]])
    labels = torch.zeros(7, 3, dtype=torch.long)
    labels[0] = labels[5] = torch.tensor([2, 3, 0])
    features = torch.zeros(7, *agent.vision.shape, requires_grad=True)
    update = Update({"vision": features}, labels, percept=Observation(None, None, None, start))
    loss = Hindsight(agent, decay=0.5)
    loss(update).backward()
    pulls = features.grad.flatten(1).norm(dim=1)
    assert (pulls / pulls.max()).tolist() == pytest.approx([0, 0, 0.25, 0.5, 1, 0, 0])
    assert loss.output.bias.grad[0] > 0  # Padding is no word.
    assert all(parameter.grad is None for parameter in agent.parameters())


def test_a_run_names_this_help(tmp_path):
    few = ["experiment.situated.episodes = 4", "experiment.situated.monitored = 4", "run.evaluations = 1"]
    zoo.train(*ROOM[:2], bindings=[ROOM[2], HINDSIGHT, *few], steps=1000, out=tmp_path)
    assert "hindsight relabelling" in results(tmp_path)["metrics"]["test"]["qualifiers"]["help"]
    assert results(tmp_path)["curves"]["hindsight_loss"][-1][1] > 0


def test_it_names_what_it_needs():
    with pytest.raises(ConfigError, match="needs an agent"):
        Hindsight(torch.nn.Linear(1, 1))
    with pytest.raises(ConfigError, match="a learner that acts"):
        Hindsight(experiment(*ROOM).model)(Update({}))
    with pytest.raises(ConfigError, match="cannot relabel"):
        experiment(*QUICK_AGENT, HINDSIGHT).learner(10**6).train(0, 1)
