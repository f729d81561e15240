"""Gathers fixed-length unrolls from a batched world."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from tianshou.data import Batch, CollectStats, ReplayBuffer
from tianshou.data.collector import BaseCollector
from torch import Tensor

from zoo.errors import ConfigError, Diverged
from zoo.learning.guidance import Help
from zoo.learning.onpolicy.policy import AgentPolicy
from zoo.models.agent import Percept
from zoo.worlds.base import World


class Unroll(NamedTuple):
    """Steps of `[time, batch]`, with all that it takes to replay them."""

    state: Tensor  # [batch, state_size], before the first step
    percept: Percept
    action: Tensor
    behaviour: Tensor  # [time, batch, actions]: the log-probabilities that the actions were drawn from
    reward: Tensor
    terminated: Tensor
    cut: Tensor  # Where the next value must be estimated: at a time limit, and at the unroll's end.
    cut_percept: Percept  # [cuts], in row-major order: the frames that followed those steps
    cut_state: Tensor  # [cuts, state_size]
    advice: Tensor  # [time, batch, actions]
    pointed: Tensor  # [time, batch, down, across], with no area unless the expert points

    def map(self, function: Callable[[Any], Any]) -> "Unroll":
        """Apply a function to every tensor."""
        return Unroll._make(
            Percept(*map(function, x)) if isinstance(x, Percept) else function(x) for x in self
        )


class UnrollBuffer(ReplayBuffer):
    """Holds one unroll in its `[time, batch]` layout. A sample is a batch whose `unroll()` returns it."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.unroll: Unroll | None = None

    def __len__(self) -> int:
        return 0 if self.unroll is None else self.unroll.action.numel()

    def sample(self, batch_size: int | None) -> tuple[Batch, np.ndarray]:
        unroll = self.unroll
        return Batch(unroll=lambda: unroll), np.arange(len(self))

    def reset(self, keep_statistics: bool = False) -> None:
        self.unroll = None

    def hasnull(self) -> bool:
        """The optimizer checks the loss instead. The stock check copies the whole buffer."""
        return False


@dataclass(frozen=True)
class _Sizes:
    """What tianshou asks of a vector environment that it does not step itself."""

    envs: int
    action_space: gymnasium.Space

    def __len__(self) -> int:
        return self.envs


class SequenceCollector(BaseCollector):
    """A tianshou collector whose every `collect` leaves one whole unroll in its buffer."""

    def __init__(self, policy: AgentPolicy, envs: int, unroll: int) -> None:
        super().__init__(policy, _Sizes(envs, policy.action_space), UnrollBuffer(envs * unroll))
        self.length = unroll
        self.help = Help()
        self.totals: Counter[str] = Counter()  # Sums to log.

    def gather(self) -> tuple[Unroll, np.ndarray]:
        """An unroll, and `[episodes, 2]`: the return and length of each episode that ended in it."""
        raise NotImplementedError

    def _validate_buffer(self) -> None:
        """One `UnrollBuffer` serves any number of environments."""

    def _collect(self, n_step: int | None = None, *unused: Any, **also_unused: Any) -> CollectStats:
        if n_step != self.buffer.maxsize:
            raise ValueError(f"this collector gathers exactly n_step={self.buffer.maxsize} steps at a time")
        self.buffer.unroll, episodes = self.gather()
        self.collect_step += n_step
        self.collect_episode += len(episodes)
        returns, lengths = episodes[:, 0], episodes[:, 1].astype(int)
        self.totals.update(
            {"episodes": len(episodes), "return": returns.sum(), "episode_length": lengths.sum()}
        )
        return CollectStats(
            n_collected_episodes=len(episodes), n_collected_steps=n_step, returns=returns, lens=lengths
        )


class UnrollCollector(SequenceCollector):
    """Steps a batched world in this process. Takes its randomness from torch."""

    def __init__(self, policy: AgentPolicy, world: World, unroll: int) -> None:
        super().__init__(policy, world.count, unroll)
        self.world = world

    def reset_env(self, gym_reset_kwargs: dict[str, Any] | None = None) -> tuple[Percept, None]:
        world, agent = self.world, self.policy.agent
        world.seed(int(torch.randint(2**62, ())))
        world.reset(world.rows)
        self._state = agent.initial_state(world.count)
        self._percept = agent.perceive(
            world, world.rows, np.zeros(world.count), np.ones(world.count, dtype=bool)
        )
        self._totals = np.zeros((world.count, 2))
        return self._percept, None

    def close(self) -> None:
        self.world.close()

    def gather(self) -> tuple[Unroll, np.ndarray]:
        world, agent, first_state = self.world, self.policy.agent, self._state
        percepts, steps, cut_percepts, cut_states, episodes = [], [], [], [], []
        with agent.acting():
            for time in range(self.length):
                percepts.append(self._percept)
                logits, _, self._state = agent.step(self._percept, self._state)
                advice, behaviour = self._behaviour(logits.cpu())
                pointed = (
                    world.pointed(world.rows) if self.help.point else np.zeros((world.count, 0, 0), np.uint8)
                )
                action = (behaviour - torch.empty_like(behaviour).exponential_().log()).argmax(1)
                reward, terminated, truncated, _ = world.step(world.rows, action.numpy())

                ended, cut = (
                    terminated | truncated,
                    ~terminated if time == self.length - 1 else truncated & ~terminated,
                )
                rows = np.flatnonzero(cut)
                if rows.size or time == self.length - 1:
                    cut_percepts.append(agent.perceive(world, rows, reward[rows], ~cut[rows]))
                    cut_states.append(self._state[rows])
                steps.append(
                    (action, behaviour, advice, *map(torch.from_numpy, (pointed, reward, terminated, cut)))
                )
                self._totals[:, 0] += reward
                self._totals[:, 1] += 1
                episodes.append(self._totals[ended])
                self._totals[ended] = 0
                world.reset(np.flatnonzero(ended))
                self._percept = agent.perceive(world, world.rows, reward, ended)
        action, behaviour, advice, marks, rewards, terminations, cuts = map(
            torch.stack, zip(*steps, strict=True)
        )
        percept = Percept(*map(torch.stack, zip(*percepts, strict=True)))
        cut_percept = Percept(*map(torch.cat, zip(*cut_percepts, strict=True)))
        unroll = Unroll(
            first_state,
            percept,
            action,
            behaviour,
            rewards,
            terminations,
            cuts,
            cut_percept,
            torch.cat(cut_states),
            advice,
            marks,
        )
        return unroll, np.concatenate(episodes)

    def _behaviour(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """The expert's advice, and the log-probabilities to act from."""
        policy = logits.log_softmax(1)
        if policy.isnan().any():
            raise Diverged("the agent's logits are not finite")
        if not any(self.help):
            return torch.ones_like(policy, dtype=torch.bool), policy
        if not self.world.has_expert:
            raise ConfigError("this world has no scripted expert; use @guidance.none")
        advice = torch.from_numpy(self.world.advice(self.world.rows))
        if self.help.drive:
            expert = policy.masked_fill(~advice, -torch.inf).softmax(1)
            policy = torch.lerp(policy.exp(), expert, self.help.drive).log()
        return advice, policy
