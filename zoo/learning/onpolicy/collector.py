"""Gathers fixed-length unrolls from a batched world."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from tianshou.data import Batch, CollectStats, ReplayBuffer
from tianshou.data.collector import BaseCollector
from tianshou.env import BaseVectorEnv
from torch import Tensor
from torch.utils._pytree import tree_map

from zoo.components._fast_paths import runs_as
from zoo.components._frames import keeping
from zoo.errors import ConfigError, Diverged
from zoo.learning.guidance import Help
from zoo.learning.losses._group import Labelers
from zoo.learning.onpolicy.policy import AgentPolicy
from zoo.learning.vector import WorldVectorEnv
from zoo.models.agent import Agent, Percept
from zoo.worlds.base import World


class Unroll(NamedTuple):
    """A rollout of `[time, batch]` steps, with all that it takes to replay them."""

    state: Tensor  # [batch, state_size], before the first step
    percept: Percept
    action: Tensor
    behaviour: Tensor  # [time, batch, actions]: the log-probabilities that the actions were drawn from
    reward: Tensor
    terminated: Tensor
    cut: Tensor  # The bootstrap mask: true at a time limit, and at the unroll's end.
    cut_percept: Percept  # [cuts], in row-major order: the frames that followed those steps
    cut_state: Tensor  # [cuts, state_size]
    advice: Tensor  # [time, batch, actions]
    pointed: Tensor  # [time, batch, down, across], with no area unless the expert points
    labels: Mapping[str, Tensor] = {}  # [time, batch, ...] for each auxiliary loss that asks for some
    features: Tensor = torch.empty(
        0
    )  # [time * batch, ...] from acting, with their graph, for the first update

    def map(self, function: Callable[[Any], Any]) -> "Unroll":
        """Apply a function to every tensor."""
        return tree_map(function, self)


class _UnrollBatch(Batch):
    """An unroll under tianshou's names: `obs`, `act`, `rew` and `terminated`, each `[time, batch]`."""

    @classmethod
    def of(cls, unroll: Unroll) -> "_UnrollBatch":
        rest = unroll._asdict()
        return cls(
            obs=rest.pop("percept")._asdict(),
            act=rest.pop("action"),
            rew=rest.pop("reward"),
            cut_obs=rest.pop("cut_percept")._asdict(),
            **rest,
        )

    def unroll(self) -> Unroll:
        rest = dict(self.items())
        return Unroll(
            percept=Percept(**rest.pop("obs")),
            action=rest.pop("act"),
            reward=rest.pop("rew"),
            cut_percept=Percept(**rest.pop("cut_obs")),
            labels=dict(rest.pop("labels").items()),
            **rest,
        )


class UnrollBuffer(ReplayBuffer):
    """Holds one unroll in its `[time, batch]` layout. A sample is all of it, and its `unroll()` returns it."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.unroll: Unroll | None = None

    def __len__(self) -> int:
        return 0 if self.unroll is None else self.unroll.action.numel()

    def sample(self, batch_size: int | None) -> tuple[Batch, np.ndarray]:
        return Batch() if self.unroll is None else _UnrollBatch.of(self.unroll), np.arange(len(self))

    def reset(self, keep_statistics: bool = False) -> None:
        self.unroll = None

    def hasnull(self) -> bool:
        """Only rewards come from outside as floats. The stock check would copy every frame."""
        return self.unroll is not None and bool(self.unroll.reward.isnan().any())


@dataclass(frozen=True)
class _EnvsElsewhere:
    """The number and actions of environments that another process steps."""

    count: int
    action_space: gymnasium.Space

    def __len__(self) -> int:
        return self.count


@dataclass(kw_only=True)
class _UnrollStats(CollectStats):
    policy_lag: int | None = None  # The updates between the weights that acted and those that will learn.
    actors_replaced: int | None = None


class SequenceCollector(BaseCollector):
    """A tianshou collector whose every `collect` leaves one whole unroll in its buffer.

    `envs` is a vector environment, or the number of them if they are in another process.
    """

    def __init__(self, policy: AgentPolicy, envs: BaseVectorEnv | int, unroll: int) -> None:
        env = _EnvsElsewhere(envs, policy.action_space) if isinstance(envs, int) else envs
        self.length = unroll
        super().__init__(policy, env, UnrollBuffer(len(env) * unroll))
        self.help = Help()
        self.labelers: Labelers = {}
        self.totals: Counter[str] = (
            Counter()
        )  # A subclass may add its `policy_lag` and `actors_replaced` here.
        self.keeps_features = False  # For an algorithm that takes one update on each unroll, straight away.
        self.progress = 0.0  # The fraction of the run that has passed.

    def gather(self) -> tuple[Unroll, np.ndarray]:
        """An unroll, and `[episodes, 2]`: the return and length of each episode that ended in it."""
        raise NotImplementedError

    def _validate_buffer(self) -> None:
        if self.buffer.maxsize != self.env_num * self.length:
            raise ValueError("the buffer must hold exactly one unroll of every environment")

    def _collect(self, n_step: int | None = None, *unused: Any, **also_unused: Any) -> CollectStats:
        if n_step != self.buffer.maxsize:
            raise ValueError(f"this collector gathers exactly n_step={self.buffer.maxsize} steps at a time")
        self.buffer.unroll, episodes = self.gather()
        self.collect_step += n_step
        self.collect_episode += len(episodes)
        returns, lengths = episodes[:, 0], episodes[:, 1].astype(int)
        totals, self.totals = self.totals, Counter()
        return _UnrollStats(
            n_collected_episodes=len(episodes),
            n_collected_steps=n_step,
            returns=returns,
            lens=lengths,
            policy_lag=totals.get("policy_lag"),
            actors_replaced=totals["actors_replaced"] if "policy_lag" in totals else None,
        )


class _Moment(NamedTuple):
    """The fields of an `Unroll` that have a value for each step."""

    percept: Percept
    action: Tensor
    behaviour: Tensor
    reward: Tensor
    terminated: Tensor
    cut: Tensor
    advice: Tensor
    pointed: Tensor
    labels: dict[str, Tensor]


def _stacked(steps: Sequence[Any]) -> Any:
    """Steps that are alike, as one whose tensors start with `[time]`."""
    first = steps[0]
    if isinstance(first, Tensor):
        return torch.stack(list(steps))
    if isinstance(first, dict):
        return {name: _stacked([step[name] for step in steps]) for name in first}
    return first._make(map(_stacked, zip(*steps, strict=True)))


class UnrollCollector(SequenceCollector):
    """Steps a batched world in this process. Takes its randomness from torch."""

    def __init__(self, policy: AgentPolicy, world: World, unroll: int) -> None:
        super().__init__(policy, WorldVectorEnv(world), unroll)
        self.world = world  # Stepped directly, so that a frame is drawn only if the agent will see it.

    def reset_env(self, gym_reset_kwargs: dict[str, Any] | None = None) -> tuple[Percept, None]:
        world, agent = self.world, self.policy.agent
        world.set_progress(self.progress)
        world.seed(int(torch.randint(2**62, ())))
        world.reset(world.rows)
        self._state = agent.initial_state(world.count)
        self._percept = agent.perceive(
            world, world.rows, np.zeros(world.count), np.ones(world.count, dtype=bool)
        )
        self._totals = np.zeros((world.count, 2))
        return self._percept, None

    def close(self) -> None:
        self.env.close()

    def _collect(self, n_step: int | None = None, *unused: Any, **also_unused: Any) -> CollectStats:
        agent = self.policy.agent
        if not (self.keeps_features and runs_as(agent, Agent)):
            return super()._collect(n_step)
        with keeping(agent.vision) as kept:
            statistics = super()._collect(n_step)
        if kept:
            self.buffer.unroll = self.buffer.unroll._replace(features=torch.cat(kept))
        return statistics

    def gather(self) -> tuple[Unroll, np.ndarray]:
        world, agent, first_state = self.world, self.policy.agent, self._state
        steps, cut_percepts, cut_states, episodes = [], [], [], []
        world.set_progress(self.progress)
        with agent.acting():
            for time in range(self.length):
                logits, _, self._state = agent.step(self._percept, self._state)
                advice, behaviour = self._behaviour(logits.cpu())
                pointed, labels = self._labels()
                action = (behaviour - torch.empty_like(behaviour).exponential_().log()).argmax(1)
                reward, terminated, truncated, _ = world.step(world.rows, action.numpy())

                last = time == self.length - 1
                cut = ~terminated if last else truncated & ~terminated
                if (rows := np.flatnonzero(cut)).size or last:
                    cut_percepts.append(agent.perceive(world, rows, reward[rows], ~cut[rows]))
                    cut_states.append(self._state[rows])
                outcome = map(torch.from_numpy, (reward, terminated, cut))
                steps.append(
                    _Moment._make([self._percept, action, behaviour, *outcome, advice, pointed, labels])
                )

                ended = terminated | truncated
                self._totals[:, 0] += reward
                self._totals[:, 1] += 1
                episodes.append(self._totals[ended])
                self._totals[ended] = 0
                world.reset(np.flatnonzero(ended))
                self._percept = agent.perceive(world, world.rows, reward, ended)
        stacked = _stacked(steps)._asdict()
        cut_percept = Percept(*map(torch.cat, zip(*cut_percepts, strict=True)))
        unroll = Unroll(first_state, cut_percept=cut_percept, cut_state=torch.cat(cut_states), **stacked)
        return unroll, np.concatenate(episodes)

    def _labels(self) -> tuple[Tensor, dict[str, Tensor]]:
        """Targets for the frames that are showing: the guidance's pointing, and those of auxiliary losses."""
        world = self.world
        pointed = world.pointed(world.rows) if self.help.point else np.zeros((world.count, 0, 0), np.uint8)
        labels = {name: torch.tensor(label(world, world.rows)) for name, label in self.labelers.items()}
        return torch.from_numpy(pointed), labels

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
