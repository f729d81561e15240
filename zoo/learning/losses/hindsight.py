"""Hindsight relabelling: every ending, right or wrong, shows what some instruction means."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from registry import ConfigError, Count, Fraction, NonNegative, register
from zoo.components._instructions import read_instructions
from zoo.learning.losses.base import AuxiliaryLoss, Update
from zoo.models.agent import Agent
from zoo.worlds._hindsight import FAILED
from zoo.worlds.base import World

_NEEDS = "loss.hindsight needs an agent that reads word ids, and a learner that acts for reward"


@register("loss", "hindsight")
class Hindsight(AuxiliaryLoss):
    """An episode's last frames must pick the training instruction that it fulfilled, from others that it failed.

    A linear layer scores each instruction from the agent's own fusion of it with the frame.

    Args:
        weight: The weight of this loss. A large one crowds the policy out of the fusion.
        decay: The factor on a frame's chance to be drawn, for each step that lies between it and the end.
        frames: How many are drawn in an update.
    """

    name = "hindsight_loss"
    watches = ("vision",)

    def __init__(
        self, agent: Agent, *, weight: NonNegative = 0.02, decay: Fraction = 0.7, frames: Count = 192
    ) -> None:
        super().__init__()
        if not isinstance(agent, Agent) or not agent.head.acts or agent.spaces.as_text:
            raise ConfigError(_NEEDS)
        self.weight, self._decay, self._frames = weight, decay, frames
        self._parts = agent.language, agent.fusion  # In a tuple, they stay out of this module's state.
        self.output = nn.Linear(agent.fusion.size, 1, bias=False)

    @staticmethod
    def labels(world: World, rows: np.ndarray) -> np.ndarray:
        """`[rows, instructions, words]`, with zeros where no episode has just ended."""
        words = np.zeros((len(rows), 1 + FAILED, world.spaces.instruction_length), np.int64)
        for index, texts in enumerate(world.relabelled(rows)):
            if texts:
                words[index] = [world.spaces.encode(text) for text in texts]
        return words

    def forward(self, update: Update) -> Tensor:
        if update.percept is None or update.labels is None:
            raise ConfigError(_NEEDS)
        start = update.percept.start
        # An ending is told at the step after it.
        told = update.labels.unflatten(0, start.shape).roll(-1, 0)
        told[-1] = 0
        chances = told.flatten(2).any(2).float()
        for time in reversed(range(len(start) - 1)):
            goes_on = ~start[time + 1]
            told[time, goes_on] = told[time + 1, goes_on]
            chances[time, goes_on] = self._decay * chances[time + 1, goes_on]
        if not (count := min(self._frames, int(chances.count_nonzero()))):
            return chances.sum()
        drawn = torch.multinomial(chances.flatten(), count)
        words, (language, fusion) = told.flatten(0, 1)[drawn], self._parts
        fused = fusion(
            update.outputs["vision"][drawn].repeat_interleave(words.shape[1], 0),
            read_instructions(language, words.flatten(0, 1)).dense(),
        )
        scores = self.output(fused).view(count, -1)
        return cross_entropy(scores, torch.zeros_like(drawn))
