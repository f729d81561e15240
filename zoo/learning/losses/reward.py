"""Reward prediction, an auxiliary task that needs no expert."""

from torch import Tensor, nn
from torch.nn.functional import mse_loss

from registry import ConfigError, NonNegative, register
from zoo.learning.losses.base import AuxiliaryLoss, Update
from zoo.models.agent import Agent

_NEEDS = "loss.reward_prediction needs an agent and a learner that act for reward"


@register("loss", "reward_prediction")
class RewardPrediction(AuxiliaryLoss):
    """A linear layer predicts, from the memory's output, the reward of the action that was taken.

    Args:
        weight: The weight of its squared error in the loss.
    """

    name = "reward_prediction_loss"
    watches = ("memory",)

    def __init__(self, agent: Agent, *, weight: NonNegative = 1.0) -> None:
        super().__init__()
        if not isinstance(agent, Agent) or not agent.head.acts:
            raise ConfigError(_NEEDS)
        self.weight = weight
        self.output = nn.Linear(agent.memory.size, len(agent.spaces.actions))

    def forward(self, update: Update) -> Tensor:
        if update.action is None or update.reward is None:
            raise ConfigError(_NEEDS)
        remembered, _ = update.outputs["memory"]
        predicted = self.output(remembered).gather(-1, update.action.unsqueeze(-1)).squeeze(-1)
        return mse_loss(predicted, update.reward)
