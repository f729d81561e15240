"""Tianshou's own PPO, A2C and DQN, unmodified, with its stock collector, buffers and trainer."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from registry import ConfigError, Count, Fraction, Positive, register
from zoo.learning._limits import check_frames
from zoo.learning.actors import Arena
from zoo.learning.optimizers import Optimizer, Parameters, cooled
from zoo.learning.reinforcement import _PolicyGradient, _Reinforcement
from zoo.models.base import BaseAgent
from zoo.worlds.base import DEMONSTRATIONS, EXPERT


@dataclass(eq=False, repr=False)
class _Stock(_Reinforcement):
    """These algorithms shuffle single steps, so an agent's memory must be a function of its latest frames."""

    lacks = (EXPERT, DEMONSTRATIONS)

    def _start(self, agent: BaseAgent, arena: Arena) -> None:
        if (frames := agent.frames) is None:
            raise ConfigError(
                "tianshou's own algorithms cannot train a recurrent memory; set "
                "agent.situated.memory to @memory.none, or to @memory.stack for frame stacking"
            )
        check_frames(agent, 2 * frames * self._capacity(), "the buffer")

        from tianshou.algorithm.optim import TorchOptimizerFactory
        from tianshou.data import Collector

        from zoo.learning._buffer import replay_buffer
        from zoo.learning._training import Training
        from zoo.learning.networks import StackedFrames

        self._world, self._rate_scale, self._network = arena.world(self.envs), 1.0, agent.network
        env = StackedFrames(self._world, frames, tiles=agent.takes_tiles)
        self.algorithm, params = self._algorithm(
            agent, env.action_space[0], TorchOptimizerFactory(self._torch_optimizer)
        )
        buffer = replay_buffer(self._capacity(), self.envs)
        self.collector = Collector(self.algorithm, env, buffer, exploration_noise=True)
        self._training = Training(
            self.algorithm, params, self.collector, self.steps_per_update, self._schedule
        )
        self._seeded = False

    def _algorithm(self, agent: BaseAgent, actions: Any, optimizer: Any) -> tuple[Any, Any]:
        """The algorithm, and the type of its trainer's parameters."""
        raise NotImplementedError

    def _capacity(self) -> int:
        return self.steps_per_update

    def _torch_optimizer(self, parameters: Any) -> torch.optim.Optimizer:
        """Tianshou steps a plain torch optimizer. A hook adds our schedule, clipping and check of the gradient."""
        self._optimizer: Optimizer = self.optimizer(Parameters(self._network, parameters))
        self._optimizer._inner.register_step_pre_hook(lambda *_: self._optimizer._prepare(self._rate_scale))
        return self._optimizer._inner

    def _schedule(self, step: int) -> None:
        self._world.set_progress(step / self._budget)
        self._rate_scale = cooled(step / self._budget, self.cooldown)

    def train(self, start: int, stop: int) -> dict[str, float]:
        """Tianshou draws from numpy's global generator, which is seeded from torch's and then put back."""
        hosts = np.random.get_state()
        np.random.seed(seed := int(torch.randint(2**32, ())))
        if not self._seeded:
            self._world.seed(seed)
            self._seeded = True
        try:
            return super().train(start, stop)
        finally:
            np.random.set_state(hosts)

    def state_dict(self) -> dict[str, Any]:
        return {"algorithm": self.algorithm.state_dict(), "updates": self._optimizer.updates}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.algorithm.load_state_dict(dict(state["algorithm"]))  # It takes a key out of what it is given.
        self._optimizer.updates = state["updates"]


@register("learner", "tianshou_a2c")
@dataclass(eq=False, repr=False, kw_only=True)
class TianshouA2C(_Stock, _PolicyGradient):
    """Tianshou's advantage actor-critic: one update on each collection. It cannot train a memory."""

    def _algorithm(self, agent: BaseAgent, actions: Any, optimizer: Any) -> tuple[Any, Any]:
        from tianshou.algorithm import A2C
        from tianshou.trainer import OnPolicyTrainerParams

        params = functools.partial(OnPolicyTrainerParams, batch_size=None)
        return A2C(**self._common(agent, actions, optimizer)), params

    def _common(self, agent: BaseAgent, actions: Any, optimizer: Any) -> dict[str, Any]:
        from tianshou.algorithm.modelfree.reinforce import ProbabilisticActorPolicy

        from zoo.learning.networks import Actor, Critic

        actor = Actor(agent)
        policy = ProbabilisticActorPolicy(
            actor=actor,
            dist_fn=lambda logits: torch.distributions.Categorical(logits=logits, validate_args=False),
            action_space=actions,
            action_scaling=False,
        )
        return {
            "policy": policy,
            "critic": Critic(actor),
            "optim": optimizer,
            "gamma": self.discount,
            "gae_lambda": self.trace_decay,
            "vf_coef": self.value_weight / 2,  # Our squared error is halved, and tianshou's is not.
            "ent_coef": self.entropy_weight,
            "max_batchsize": self.steps_per_update,
        }


@register("learner", "tianshou_ppo")
@dataclass(eq=False, repr=False, kw_only=True)
class TianshouPPO(TianshouA2C):
    """Tianshou's proximal policy optimization, on shuffled single steps. It cannot train a memory.

    Args:
        clip: How far the ratio of the new policy to the old may move from 1, epsilon.
        epochs: The passes over each collection.
        minibatches: The updates in a pass, each on a share of the steps.
    """

    trace_decay: Fraction = 0.95
    clip: Positive = 0.2
    epochs: Count = 2
    minibatches: Count = 2

    def _algorithm(self, agent: BaseAgent, actions: Any, optimizer: Any) -> tuple[Any, Any]:
        from tianshou.algorithm import PPO
        from tianshou.trainer import OnPolicyTrainerParams

        if (size := self.steps_per_update // self.minibatches) < 2:
            raise ConfigError(
                "learner.tianshou_ppo needs two steps or more in a minibatch, to normalize advantages"
            )
        params = functools.partial(
            OnPolicyTrainerParams, batch_size=size, update_step_num_repetitions=self.epochs
        )
        return PPO(eps_clip=self.clip, **self._common(agent, actions, optimizer)), params


@register("learner", "tianshou_dqn")
@dataclass(eq=False, repr=False, kw_only=True)
class TianshouDQN(_Stock):
    """Tianshou's double DQN with n-step returns. It needs `head.dueling`, and cannot train a memory.

    A checkpoint holds the replay buffer.

    Args:
        buffer_size: The latest steps that the replay buffer holds.
        batch_size: The steps that are sampled for a gradient update.
        updates: The gradient updates after each collection.
        n_step: The steps of reward before the target network's estimate.
        target_every: The gradient updates between copies to the target network.
        epsilon: The chance of a random action, once exploration has fallen from 1.
        explore_until: The fraction of the run at which it has.
    """

    buffer_size: Count = 20_000
    batch_size: Count = 128
    updates: Count = 8
    n_step: Count = 3
    target_every: Count = 100
    epsilon: Fraction = 0.05
    explore_until: Positive = 0.3

    _greedy = True

    def _capacity(self) -> int:
        return max(self.buffer_size, self.steps_per_update)

    def _algorithm(self, agent: BaseAgent, actions: Any, optimizer: Any) -> tuple[Any, Any]:
        from tianshou.algorithm import DQN
        from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
        from tianshou.trainer import OffPolicyTrainerParams

        from zoo.learning.networks import Actor

        check_frames(agent, self.batch_size * self.n_step, "batch_size times n_step")
        algorithm = DQN(
            policy=DiscreteQLearningPolicy(model=Actor(agent), action_space=actions),
            optim=optimizer,
            gamma=self.discount,
            n_step_return_horizon=self.n_step,
            target_update_freq=self.target_every,
        )
        return algorithm, functools.partial(
            OffPolicyTrainerParams,
            batch_size=self.batch_size,
            update_step_num_gradient_steps_per_sample=self.updates / self.steps_per_update,
        )

    def _schedule(self, step: int) -> None:
        super()._schedule(step)
        left = max(0.0, 1 - step / self._budget / self.explore_until)
        self.algorithm.policy.set_eps_training(self.epsilon + left * (1 - self.epsilon))

    def state_dict(self) -> dict[str, Any]:
        from zoo.learning._buffer import stored_steps

        return super().state_dict() | {
            "buffer": stored_steps(self.collector.buffer),
            "steps": self.algorithm._iter,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        from zoo.learning._buffer import refill

        super().load_state_dict(state)
        if "buffer" in state:
            refill(self.collector.buffer, state["buffer"])
            self.algorithm._iter = state["steps"]  # It times the copies to the target network.
