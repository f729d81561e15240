"""Section 4.4's classifier, which sees only an episode's first frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from registry import ConfigError, Count, Fraction, register
from zoo.components.regularizers import penalties
from zoo.learning._limits import check_frames
from zoo.learning.actors import Arena
from zoo.learning.base import Learner
from zoo.learning.losses._group import LossGroup
from zoo.learning.losses.base import LossFactory, Update
from zoo.learning.optimizers import Adam, OptimizerFactory, cooled
from zoo.models.base import BaseAgent
from zoo.worlds.base import EXPERT, World


def classify(agent: BaseAgent, world: World, rows: np.ndarray) -> tuple[Tensor, Tensor]:
    """The logits for episodes that have just begun, and the true sides."""
    observation = agent.perceive(world, rows, np.zeros(len(rows)), np.ones(len(rows), dtype=bool))
    logits = agent.step(observation, agent.initial_state(len(rows))).logits
    return logits, torch.from_numpy(world.sides(rows)).to(logits.device)


@register("learner", "classifier")
class FirstFrame(Learner):
    """Learns to say which of two objects is meant, from fresh first frames of training episodes.

    Args:
        batch_size: The frames in an update.
        optimizer: The optimizer.
        cooldown: The last fraction of the run, over which the learning rate falls in a line to zero.
        auxiliary_losses: Further terms of the loss.
    """

    unit = "frames"
    lacks = (EXPERT,)

    def __init__(
        self,
        agent: BaseAgent,
        arena: Arena,
        *,
        batch_size: Count = 64,
        optimizer: OptimizerFactory = Adam,
        cooldown: Fraction = 0.0,
        auxiliary_losses: Sequence[LossFactory] = (),
    ) -> None:
        if not isinstance(arena, Arena) or agent.acts:
            raise ConfigError("learner.classifier needs a situated agent with @head.classifier")
        check_frames(agent, batch_size, "batch_size")
        self._agent, self._world, self.steps_per_update = agent, arena.world(batch_size), batch_size
        self._losses = LossGroup(agent, [loss(agent) for loss in auxiliary_losses])
        self._optimizer = optimizer(self._losses.parameters())
        self._budget, self._cooldown = arena.steps, cooldown
        self._seeded_under: int | None = None
        if self._world.eases_starts:
            raise ConfigError(
                "a classifier plays no episodes, so it cannot follow a curriculum over their starts"
            )
        self._world.reset(self._world.rows[:1])
        self._world.sides(self._world.rows[:1])  # Refuses a world that has none, before the run begins.

    def train(self, start: int, stop: int) -> dict[str, float]:
        agent, world, losses = self._agent.train(), self._world, self._losses
        if self._seeded_under != torch.initial_seed():  # The episodes follow each new seed of torch's.
            self._seeded_under = torch.initial_seed()
            world.seed(int(torch.randint(2**62, ())))
        records = []
        for step in range(start, stop, self.steps_per_update):
            world.set_progress(step / self._budget)
            world.reset(world.rows)
            with penalties(agent) as regularization, losses.watching() as outputs:
                loss = cross_entropy(*classify(agent, world, world.rows))
            labels = {name: label(world, world.rows) for name, label in losses.labelers.items()}
            on_device = {name: torch.tensor(array).to(loss.device) for name, array in labels.items()}
            terms = losses.terms(Update(outputs), on_device)
            total = sum(regularization + losses.weighted(terms), loss)
            self._optimizer.step(total, cooled(step / self._budget, self._cooldown))
            records.append(torch.stack([loss, *terms.values()]).detach())
        return dict(zip(["loss", *terms], torch.stack(records).mean(0).tolist(), strict=True))

    def state_dict(self) -> dict[str, Any]:
        return self._optimizer.state_dict() | self._losses.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._optimizer.load_state_dict(state)
        self._losses.load_state_dict(state)

    def close(self) -> None:
        self._world.close()
