"""Hindsight relabelling: every ending, right or wrong, shows what some instruction means."""

import math

import numpy as np
from torch import Tensor, nn

from registry import ConfigError, Fraction, NonNegative, register
from zoo.learning.losses.base import AuxiliaryLoss, Update
from zoo.models.agent import Agent
from zoo.worlds.base import World

_NEEDS = "loss.hindsight needs an agent that reads word ids, and a learner that acts for reward"


@register("loss", "hindsight")
class Hindsight(AuxiliaryLoss):
    """A linear layer predicts the words of a training instruction that an episode fulfilled, from its last frames.

    This is the language prediction of Hermann et al. 2017, on failed episodes too. It trains the vision alone: through
    the fusion, it would teach the names at the verb's expense.

    Args:
        weight: The weight of this loss.
        decay: The factor on a frame's weight for each step that lies between it and the end.
    """

    name = "hindsight_loss"
    watches = ("vision",)

    def __init__(self, agent: Agent, *, weight: NonNegative = 1.0, decay: Fraction = 0.7) -> None:
        super().__init__()
        if not isinstance(agent, Agent) or not agent.head.acts or agent.spaces.as_text:
            raise ConfigError(_NEEDS)
        self.weight, self._decay = weight, decay
        self.output = nn.Linear(math.prod(agent.vision.shape), agent.spaces.vocabulary)

    @staticmethod
    def labels(world: World, rows: np.ndarray) -> np.ndarray:
        """`[rows, words]`, with zeros where no episode has just ended."""
        words = np.zeros((len(rows), world.spaces.instruction_length), np.int64)
        for index, text in enumerate(world.relabelled(rows)):
            if text:
                words[index] = world.spaces.encode(text)
        return words

    def forward(self, update: Update) -> Tensor:
        if update.percept is None or update.labels is None:
            raise ConfigError(_NEEDS)
        start = update.percept.start
        # An ending is told at the step after it.
        words = update.labels.unflatten(0, start.shape).roll(-1, 0)
        words[-1] = 0
        weights = words.any(2).float()
        for time in reversed(range(len(start) - 1)):
            goes_on = ~start[time + 1]
            words[time, goes_on] = words[time + 1, goes_on]
            weights[time, goes_on] = self._decay * weights[time + 1, goes_on]
        words = words.flatten(0, 1)
        log_words = self.output(update.outputs["vision"].flatten(1)).log_softmax(1)
        surprise = -(log_words.gather(1, words) * (words > 0)).sum(1)
        return (weights.flatten() * surprise).mean()
