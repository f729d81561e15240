"""Language prediction (Hermann et al. 2017): what was in view before a reward is what the instruction named."""

import math

import torch
from torch import Tensor, nn

from registry import ConfigError, Fraction, NonNegative, register
from zoo.learning.losses.base import AuxiliaryLoss, Update
from zoo.models.agent import Agent

_NEEDS = "loss.naming needs an agent that reads word ids, and a learner that acts for reward"


@register("loss", "naming")
class Naming(AuxiliaryLoss):
    """A linear layer predicts a rewarded instruction's words, from the image features of the steps that led to it.

    It reads only the agent's own frames, instructions and rewards.

    Args:
        weight: The weight of this loss.
        decay: The factor on a frame's weight for each step that lies between it and the reward.
    """

    name = "naming_loss"
    watches = ("vision",)

    def __init__(self, agent: Agent, *, weight: NonNegative = 1.0, decay: Fraction = 0.7) -> None:
        super().__init__()
        if not isinstance(agent, Agent) or not agent.head.acts or agent.spaces.as_text:
            raise ConfigError(_NEEDS)
        self.weight, self._decay = weight, decay
        self.output = nn.Linear(math.prod(agent.vision.shape), agent.spaces.vocabulary)

    def forward(self, update: Update) -> Tensor:
        if update.percept is None or update.reward is None:
            raise ConfigError(_NEEDS)
        weights, goes_on = (update.reward > 0).float(), ~update.percept.start
        for time in reversed(range(len(weights) - 1)):
            weights[time] = torch.maximum(weights[time], self._decay * goes_on[time + 1] * weights[time + 1])
        words = update.percept.instruction.flatten(0, 1)
        log_words = self.output(update.outputs["vision"].flatten(1)).log_softmax(1)
        surprise = -(log_words.gather(1, words) * (words > 0)).sum(1)
        return (weights.flatten() * surprise).mean()
