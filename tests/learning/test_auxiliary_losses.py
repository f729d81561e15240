import pytest
import torch

import registry
from support import QUICK_AGENT, QUICK_GSCAN, SMALL_BATCH, experiment
from zoo.errors import ConfigError
from zoo.learning.losses.base import AuxiliaryLoss

PPO = "experiment.situated.learner = @learner.ppo"


@pytest.mark.parametrize("swap", [[], [PPO]])
def test_a_new_loss_gets_its_own_labels_in_step_with_the_frames(own_registry, swap):
    @registry.register("loss", "first_word")
    class FirstWord(AuxiliaryLoss):
        name, watches = "first_word_loss", ("language",)

        def __init__(self, agent):
            super().__init__()
            self.output = torch.nn.Linear(agent.language.size, agent.spaces.vocabulary)

        @staticmethod
        def labels(world, rows):
            return world.instructions(rows)[:, 0]

        def forward(self, update):
            return torch.nn.functional.cross_entropy(self.output(update.outputs["language"]), update.labels)

    lines = [*QUICK_AGENT, *SMALL_BATCH, "learner.vtrace.auxiliary_losses = [@loss.first_word]", *swap]
    learner = experiment(*lines, "world.grid.time_limit = 2").learner(10**6)
    first, _, last = (learner.train(*span)["first_word_loss"] for span in [(0, 20), (20, 800), (800, 900)])
    assert last < 0.1 < 2 < first
    (resumed := experiment(*lines).learner(10**6)).load_state_dict(state := learner.state_dict())
    torch.testing.assert_close(resumed.state_dict()["auxiliary"], state["auxiliary"])


def test_a_loss_works_on_a_data_set_too(own_registry):
    @registry.register("loss", "spread")
    class Spread(AuxiliaryLoss):
        watches, weight = ("grounding",), 100.0

        def __init__(self, model):
            super().__init__()

        def forward(self, update):
            return update.outputs["grounding"].objects.square().sum(1).mean()

    learner = experiment(*QUICK_GSCAN, "learner.supervised.auxiliary_losses = [@loss.spread]").learner(60)
    assert learner.train(0, 2)["auxiliary_loss"] > learner.train(2, 60)["auxiliary_loss"] + 0.02


def test_reward_prediction_trains_its_layer():
    losses = "learner.vtrace.auxiliary_losses = [@loss.reward_prediction]"
    learner = experiment(*QUICK_AGENT, *SMALL_BATCH, losses).learner(10**6)
    first, _, last = (learner.train(*s)["reward_prediction_loss"] for s in [(0, 20), (20, 400), (400, 600)])
    assert last < first / 2


def test_pointing_is_a_member_that_needs_no_guidance():
    lines = ["gin/room_lift.gin", *SMALL_BATCH, "learner.vtrace.auxiliary_losses = [@loss.pointing]"]
    values = experiment(*lines, "learner.vtrace.guidance = @guidance.none").learner(100).train(0, 1)
    assert (values["pointing_loss"] > 0, "expert_loss" in values) == (True, False)
    with pytest.raises(ConfigError, match="already points"):
        experiment(*lines).learner(100)
