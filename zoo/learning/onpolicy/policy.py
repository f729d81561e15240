"""The agent as a tianshou policy."""

from typing import Any

import gymnasium
import torch
from tianshou.algorithm.algorithm_base import Policy
from tianshou.data import Batch

from zoo.models.base import BaseAgent, Observation


class AgentPolicy(Policy):
    """Samples the agent's actions. Works with tianshou's stock collector as well as with ours."""

    def __init__(self, agent: BaseAgent) -> None:
        super().__init__(action_space=gymnasium.spaces.Discrete(len(agent.spaces.actions)))
        self.agent = agent

    @staticmethod
    def _compile() -> None:
        """Skips the seconds that tianshou spends compiling return estimators, which we do not use."""

    def forward(self, batch: Batch, state: Batch | None = None, **unused: Any) -> Batch:
        """Takes a zoo environment's observations. `obs.reward`, if there is one, is the previous reward."""
        count = len(batch.obs.image)
        before = self.agent.initial_state(count) if state is None else state.memory
        image, instruction = torch.as_tensor(batch.obs.image), torch.as_tensor(batch.obs.instruction)
        reward = torch.as_tensor(batch.obs.get("reward", torch.zeros(count)), dtype=torch.float32)
        # The stock collector zeroes the state of an episode that has ended, so none need be marked.
        with torch.no_grad():
            logits, _, after = self.agent.step(
                Observation(image, instruction, reward, torch.zeros(count, dtype=torch.bool)), before
            )
        action = torch.multinomial(logits.softmax(-1), 1).squeeze(1)
        return Batch(
            act=action, logits=logits, state=Batch(memory=after), policy=Batch(logits=logits, before=before)
        )
