"""Section 4.4's classifier, which sees only an episode's first frame."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from registry import ConfigError, Count, register
from zoo.components.regularizers import penalties
from zoo.learning.actors import Arena
from zoo.learning.base import Learner
from zoo.learning.optimizers import Adam, OptimizerFactory
from zoo.models.agent import Agent
from zoo.worlds.base import World


def classify(agent: Agent, world: World, rows: np.ndarray) -> tuple[Tensor, Tensor]:
    """The logits for episodes that have just begun, and the true sides."""
    percept = agent.perceive(world, rows, np.zeros(len(rows)), np.ones(len(rows), dtype=bool))
    logits = agent.step(percept, agent.initial_state(len(rows))).logits
    return logits, torch.from_numpy(world.sides(rows)).to(logits.device)


@register("learner", "classifier")
class FirstFrame(Learner):
    """Learns to say which of two objects is meant, from fresh first frames of training episodes."""

    unit = "frames"

    def __init__(
        self, agent: Agent, arena: Arena, *, batch_size: Count = 64, optimizer: OptimizerFactory = Adam
    ) -> None:
        if not isinstance(arena, Arena) or agent.head.acts:
            raise ConfigError("learner.classifier needs a situated agent with @head.classifier")
        self._agent, self._world, self.steps_per_update = agent, arena.world(batch_size), batch_size
        self._optimizer = optimizer(agent.parameters())
        self._world.reset(self._world.rows[:1])
        self._world.sides(self._world.rows[:1])  # Refuses a world that has none, before the run begins.

    def train(self, start: int, stop: int) -> dict[str, float]:
        self._agent.train()
        self._world.seed(int(torch.randint(2**62, ())))
        losses = []
        for _ in range(math.ceil((stop - start) / self.steps_per_update)):
            self._world.reset(self._world.rows)
            with penalties(self._agent) as charges:
                loss = cross_entropy(*classify(self._agent, self._world, self._world.rows))
            self._optimizer.step(sum(charges, loss))
            losses.append(loss.item())
        return {"loss": float(np.mean(losses))}

    def state_dict(self) -> dict[str, Any]:
        return self._optimizer.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._optimizer.load_state_dict(state)

    def close(self) -> None:
        self._world.close()
