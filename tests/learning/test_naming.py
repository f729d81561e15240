"""Language prediction learns from the frames that led to a reward, and from no others."""

import pytest
import torch

from support import QUICK_AGENT, experiment
from zoo.errors import ConfigError
from zoo.learning.losses.base import Update
from zoo.learning.losses.naming import Naming
from zoo.models.base import Observation

NAMING = "learner.vtrace.auxiliary_losses = [@loss.naming]"


def test_frames_count_back_from_a_reward_to_the_start_of_its_episode():
    agent = experiment(*QUICK_AGENT).model
    reward = torch.tensor([[0.0], [-1], [0], [0], [1], [0]])
    start = torch.tensor([[True], [False], [True], [False], [False], [True]])
    percept = Observation(image=None, instruction=torch.tensor([[[2, 3, 0]]] * 6), reward=None, start=start)
    features = torch.zeros(6, *agent.vision.shape, requires_grad=True)
    Naming(agent, decay=0.5)(Update({"vision": features}, reward=reward, percept=percept)).backward()
    pulls = features.grad.flatten(1).norm(dim=1)
    assert (pulls / pulls.max()).tolist() == pytest.approx([0, 0, 0.25, 0.5, 1, 0])


@pytest.mark.parametrize("recipe", ["gin/grid_put_scrolling.gin", "gin/room_lift.gin"])
def test_it_trains_in_both_worlds(recipe):
    learner = experiment(recipe, "gin/parts/receding.gin", "learner.vtrace.envs = 16", NAMING).learner(10**6)
    learner.train(0, 1)
    before = learner.state_dict()["auxiliary"]["naming_loss.output.bias"].clone()
    assert learner.train(1, 1000)["naming_loss"] > 0
    after = learner.state_dict()["auxiliary"]["naming_loss.output.bias"]
    assert after[0] < before[0]  # Padding is no word.


def test_it_names_what_it_needs():
    with pytest.raises(ConfigError, match="needs an agent"):
        Naming(torch.nn.Linear(1, 1))
    with pytest.raises(ConfigError, match="a learner that acts"):
        Naming(experiment(*QUICK_AGENT).model)(Update({}))
