"""Gathers fixed-length unrolls from a batched world."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from tianshou.data import CollectStats
from tianshou.data.collector import BaseCollector
from torch import Tensor

from zoo.errors import Diverged
from zoo.learning.losses._group import Labelers
from zoo.learning.losses.cloning import Cloning
from zoo.learning.onpolicy.policy import AgentPolicy
from zoo.learning.onpolicy.unroll import Unroll, UnrollBuffer, UnrollStats
from zoo.learning.vector import WorldVectorEnv
from zoo.models.base import Observation
from zoo.worlds.base import World


class Schedule(NamedTuple):
    """What a learner tells its collector before each unroll."""

    progress: float = 0.0  # The fraction of the run that has passed.
    drive: float = 0.0  # The chance that the expert picks the action.
    labelers: Labelers = {}  # noqa: RUF012  It is never changed.


class UnrollCollector(BaseCollector):
    """A tianshou collector whose every `collect` leaves one whole unroll in its buffer.

    It takes its randomness from torch.
    """

    def __init__(self, policy: AgentPolicy, world: World, length: int) -> None:
        super().__init__(policy, WorldVectorEnv(world), UnrollBuffer(world.count * length))
        self.world = world  # Stepped directly, so that a frame is drawn only if the agent will see it.
        self.length, self.schedule = length, Schedule()

    def _validate_buffer(self) -> None:
        """Tianshou's check asks for a buffer for each environment."""

    def reset_env(self, gym_reset_kwargs: dict[str, Any] | None = None) -> tuple[Observation, None]:
        world, agent = self.world, self.policy.agent
        world.set_progress(self.schedule.progress)
        world.seed(int(torch.randint(2**62, ())))
        world.reset(world.rows)
        self._state = agent.initial_state(world.count)
        self._observation = agent.perceive(
            world, world.rows, np.zeros(world.count), np.ones(world.count, bool)
        )
        self._totals = np.zeros((world.count, 2))
        return self._observation, None

    def close(self) -> None:
        self.env.close()

    def _collect(self, n_step: int | None = None, *unused: Any, **also_unused: Any) -> CollectStats:
        if n_step != self.buffer.maxsize:
            raise ValueError(f"this collector gathers exactly n_step={self.buffer.maxsize} steps at a time")
        self.buffer.unroll, episodes = self.gather()
        self.collect_step += n_step
        self.collect_episode += len(episodes)
        return UnrollStats.of(self.buffer.unroll, episodes)

    def gather(self) -> tuple[Unroll, np.ndarray]:
        """An unroll, and `[episodes, 2]`: the return and length of each episode that ended in it."""
        world, agent, first_state = self.world, self.policy.agent, self._state
        steps, followers, follower_states, episodes = [], [], [], []
        world.set_progress(self.schedule.progress)
        with agent.acting():
            for time in range(self.length):
                logits, _, self._state = agent.step(self._observation, self._state)
                labels = {
                    name: torch.tensor(label(world, world.rows))
                    for name, label in self.schedule.labelers.items()
                }
                behaviour = self._behaviour(logits.cpu(), labels)
                action = (behaviour - torch.empty_like(behaviour).exponential_().log()).argmax(1)
                reward, terminated, truncated, _ = world.step(world.rows, action.numpy())

                last = time == self.length - 1
                bootstrap = ~terminated if last else truncated & ~terminated
                if (rows := np.flatnonzero(bootstrap)).size or last:
                    followers.append(agent.perceive(world, rows, reward[rows], ~bootstrap[rows]))
                    follower_states.append(self._state[rows])
                outcome = map(torch.from_numpy, (reward, terminated, bootstrap))
                steps.append((self._observation, action, behaviour, *outcome, labels))

                ended = terminated | truncated
                self._totals[:, 0] += reward
                self._totals[:, 1] += 1
                episodes.append(self._totals[ended])
                self._totals[ended] = 0
                world.reset(np.flatnonzero(ended))
                self._observation = agent.perceive(world, world.rows, reward, ended)
        *fields, labels = map(_stacked, zip(*steps, strict=True))
        following = Observation(*map(torch.cat, zip(*followers, strict=True)))
        unroll = Unroll._make([first_state, *fields, following, torch.cat(follower_states), labels])
        return unroll, np.concatenate(episodes)

    def _behaviour(self, logits: Tensor, labels: dict[str, Tensor]) -> Tensor:
        """The log-probabilities to act from: the policy's, mixed with the expert's while that drives."""
        policy = logits.log_softmax(1)
        if policy.isnan().any():
            raise Diverged("the agent's logits are not finite")
        if not self.schedule.drive:
            return policy
        if (advice := labels.get(Cloning.name)) is None:
            advice = torch.from_numpy(Cloning.labels(self.world, self.world.rows))
        expert = policy.masked_fill(~advice, -torch.inf).softmax(1)
        return torch.lerp(policy.exp(), expert, self.schedule.drive).log()


def _stacked(steps: Sequence[Any]) -> Any:
    """Steps that are alike, as one whose tensors start with `[time]`."""
    first = steps[0]
    if isinstance(first, Tensor):
        return torch.stack(list(steps))
    if isinstance(first, dict):
        return {name: _stacked([step[name] for step in steps]) for name in first}
    return first._make(map(_stacked, zip(*steps, strict=True)))
