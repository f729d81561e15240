"""Behaviour cloning on the agent's own states, as in DAgger. `guidance.expert` adds it."""

import numpy as np
import torch
from torch import Tensor

from registry import ConfigError
from zoo.learning.losses.base import AuxiliaryLoss, Update
from zoo.worlds.base import World


class Cloning(AuxiliaryLoss):
    """The negative log-probability of all the actions that the expert would accept."""

    name = "expert_loss"

    @staticmethod
    def labels(world: World, rows: np.ndarray) -> np.ndarray:
        if not world.has_expert:
            raise ConfigError("this world has no scripted expert; use @guidance.none")
        return world.advice(rows)

    def forward(self, update: Update) -> Tensor:
        assert update.log_policy is not None
        assert update.labels is not None
        return -update.log_policy.flatten(0, 1).masked_fill(~update.labels, -torch.inf).logsumexp(-1).mean()
