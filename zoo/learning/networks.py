"""An agent as the actor, critic or Q-network that tianshou's own algorithms take."""

from typing import Any

import numpy as np
import torch
from tianshou.data import Batch
from torch import Tensor, nn

from zoo.components.regularizers import penalties
from zoo.learning.vector import WorldVectorEnv, _Ids
from zoo.models.base import BaseAgent, Observation
from zoo.worlds.base import World


class Actor(nn.Module):
    """`(observations) -> (logits, None)`, which also serves as a Q-network.

    Observations are those of a `WorldVectorEnv`, or of `StackedFrames`. Tianshou's losses have no place for
    the regularizers' penalties, so their gradient is added to that of the logits.
    """

    def __init__(self, agent: BaseAgent) -> None:
        super().__init__()
        self.agent = agent
        self._latest: tuple[Batch, Tensor] | None = None  # The values of the same pass, for the critic.

    def forward(self, obs: Batch, state: Any = None, info: Any = None) -> tuple[Tensor, None]:
        with (
            penalties(self.agent) as charges,
            torch.set_grad_enabled(self.training and torch.is_grad_enabled()),
        ):
            logits, values = self._last_step(obs)
        self._latest = obs, values
        if charges and logits.requires_grad:
            logits = _AlsoMinimised.apply(logits, sum(charges[1:], charges[0]))
        return logits, None

    def values(self, obs: Batch) -> Tensor:
        latest, self._latest = self._latest, None
        return latest[1] if latest and latest[0] is obs else self._last_step(obs)[1]

    def _last_step(self, obs: Batch) -> tuple[Tensor, Tensor]:
        agent, count = self.agent, len(obs.image)
        if "start" in obs:
            fields = [obs[name].swapaxes(0, 1) for name in Observation._fields]
        else:
            fields = [
                obs.image[None],
                obs.instruction[None],
                np.zeros((1, count), np.float32),
                np.ones((1, count), bool),
            ]
        observation = Observation(*(torch.as_tensor(field).to(agent.device) for field in fields))
        logits, values, _ = agent(observation, agent.initial_state(count))
        return logits[-1], values[-1]


class Critic(nn.Module):
    """`(observations) -> values`, from the actor's own agent."""

    def __init__(self, actor: Actor) -> None:
        super().__init__()
        self._values = actor.values  # Not a submodule, as the optimizer already has its parameters.

    def forward(self, obs: Batch, **unused: Any) -> Tensor:
        return self._values(obs)


class _AlsoMinimised(torch.autograd.Function):
    """Passes `x` on. Any loss that is made from it gains the gradient of `penalty`."""

    @staticmethod
    def forward(context: Any, x: Tensor, penalty: Tensor) -> Tensor:
        return x.clone()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        return gradients[0], gradients[0].new_ones(())


class StackedFrames(WorldVectorEnv):
    """An observation holds an episode's latest steps, `[frames, ...]`, with each one's `reward` and `start`.

    Before an episode has that many, its first step is repeated.
    """

    def __init__(self, world: World, frames: int, *, tiles: bool = False) -> None:
        super().__init__(world, tiles=tiles)
        self._length = frames
        self._history: dict[str, np.ndarray] = {}

    def reset(self, env_id: _Ids = None, seed: int | None = None, **unused: Any) -> tuple[Batch, np.ndarray]:
        obs, infos = super().reset(env_id, seed)
        return self._push(self._rows(env_id), obs, np.zeros(len(obs), np.float32), start=True), infos

    def step(
        self, action: Any, id: _Ids = None
    ) -> tuple[Batch, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        obs, reward, terminated, truncated, infos = super().step(action, id)
        return self._push(self._rows(id), obs, reward, start=False), reward, terminated, truncated, infos

    def _push(self, rows: np.ndarray, obs: Batch, reward: np.ndarray, start: bool) -> Batch:
        stacks = {}
        for name, now in zip(
            Observation._fields, (obs.image, obs.instruction, reward, np.full(len(rows), start)), strict=True
        ):
            if name not in self._history:
                self._history[name] = np.zeros((self.env_num, self._length, *now.shape[1:]), now.dtype)
            earlier = now[:, None].repeat(self._length - 1, 1) if start else self._history[name][rows, 1:]
            self._history[name][rows] = stacks[name] = np.concatenate([earlier, now[:, None]], axis=1)
        return Batch(stacks)
