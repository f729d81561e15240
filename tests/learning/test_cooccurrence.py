"""Names are grounded from which scenes they come with, and nothing else."""

import pytest
import torch

from support import QUICK_AGENT, experiment
from zoo.errors import ConfigError
from zoo.learning.losses.base import Update
from zoo.learning.losses.cooccurrence import Cooccurrence
from zoo.worlds.base import OBJECT

UNPOINTED = ["gin/grid_negation.gin", "gin/parts/modular.gin", "gin/parts/self_pointing.gin"]
SMALL = ["world.grid.view = 'fixed'", "world.grid.time_limit = 1", "learner.vtrace.unroll = 2"]


def test_it_finds_a_named_object_that_was_never_pointed_at_nor_reached(monkeypatch):
    run = experiment(*UNPOINTED, *SMALL, "learner.vtrace.guidance = @guidance.none")
    world = run.world(200, "test")  # Negations that training never has.
    world.reset(world.rows)
    named = torch.from_numpy(world.pointed(world.rows) == OBJECT).flatten(1)
    monkeypatch.setattr(type(world), "pointed", None)

    def found():
        chosen = []
        with run.model.fusion.choose.register_forward_hook(
            lambda module, inputs, output: chosen.append(output)
        ):
            start = world.rows >= 0
            percept = run.model.perceive(world, world.rows, 0.0 * start, start)
            with run.model.acting():
                run.model.step(percept, run.model.initial_state(len(start)))
        return named.gather(1, chosen[0][:, 0, :-1].argmax(1, keepdim=True)).float().mean()

    assert found() < 0.5
    run.learner(10**6).train(0, 4000)
    assert found() > 0.9


def test_its_counts_are_saved_without_a_second_copy_of_the_agent():
    learner = experiment(*UNPOINTED, *SMALL).learner(10**6)
    learner.train(0, 1)
    saved = learner.state_dict()["auxiliary"]
    assert set(saved) == {"cooccurrence_loss.heard", "cooccurrence_loss.named"}
    assert saved["cooccurrence_loss.named"].sum() == 2 * 48


def test_it_names_what_it_needs():
    with pytest.raises(ConfigError, match="needs an agent with @fusion"):
        Cooccurrence(experiment(*QUICK_AGENT).model)
    with pytest.raises(ConfigError, match="a learner that acts"):
        Cooccurrence(experiment(*UNPOINTED).model)(Update({}))
