"""Learners that train an agent, memory included, on sequences. Tianshou loads only when one is built."""

import functools
from collections.abc import Sequence
from dataclasses import KW_ONLY, InitVar, dataclass
from typing import Any, ClassVar

from registry import ConfigError, Count, Fraction, NonNegative, Positive, register
from zoo.learning._limits import check_frames
from zoo.learning.actors import ActorsFactory, Arena, LocalActors
from zoo.learning.base import Learner
from zoo.learning.guidance import GuidanceFactory, NoGuidance
from zoo.learning.losses._group import LossGroup
from zoo.learning.losses.base import LossFactory
from zoo.learning.losses.cloning import Cloning
from zoo.learning.losses.pointing import Pointing
from zoo.learning.optimizers import Adam, OptimizerFactory, cooled
from zoo.models.base import BaseAgent
from zoo.worlds.base import DEMONSTRATIONS


@dataclass(eq=False, repr=False)
class _Reinforcement(Learner):
    """A step is one frame. An update takes `envs * unroll` of them, so a budget is rounded up to that.

    Args:
        envs: The episodes that are stepped together.
        unroll: The steps of each that are collected for an update. A memory is trained through as many.
        discount: The discount on later rewards, gamma.
        cooldown: The last fraction of the run, over which the learning rate falls in a line to zero.
        optimizer: The optimizer.
    """

    agent: InitVar[BaseAgent]
    arena: InitVar[Arena]
    _: KW_ONLY
    envs: Count = 128
    unroll: Count = 10
    discount: Fraction = 0.95
    cooldown: Fraction = 0.0
    optimizer: OptimizerFactory = Adam

    unit = "frames"
    lacks: ClassVar[tuple[str, ...]] = (DEMONSTRATIONS,)
    _greedy = False  # Whether it learns action values, and so needs a head that takes the best.

    def __post_init__(self, agent: BaseAgent, arena: Arena) -> None:
        name = f"the learner {type(self).__name__}"
        if not isinstance(arena, Arena):
            raise ConfigError(f"{name} needs a world, and this experiment has a data set")
        if not agent.acts:
            raise ConfigError(
                f"{name} needs a head that acts; a classifier head goes with @learner.classifier"
            )
        if agent.greedy != self._greedy:
            raise ConfigError(
                f"{name} needs a head such as @head.{'dueling' if self._greedy else 'actor_critic'}"
            )
        self._budget, self.steps_per_update = arena.steps, self.envs * self.unroll
        check_frames(agent, self.steps_per_update, "envs times unroll")
        self.algorithm: Any
        self.collector: Any
        self._training: Any
        self._start(agent, arena)

    def _start(self, agent: BaseAgent, arena: Arena) -> None:
        """Build tianshou's algorithm, collector and trainer."""
        raise NotImplementedError

    def train(self, start: int, stop: int) -> dict[str, float]:
        return self._training.run(start, stop)

    def close(self) -> None:
        self.collector.close()


@dataclass(eq=False, repr=False, kw_only=True)
class _PolicyGradient(_Reinforcement):
    """Learns a policy and its value together.

    Args:
        trace_decay: The decay of the trace, lambda as in generalized advantage estimation (GAE).
        value_weight: The weight in the loss of half the value's squared error.
        entropy_weight: The weight of the bonus for the policy's entropy.
    """

    trace_decay: Fraction = 1.0
    value_weight: NonNegative = 0.5
    entropy_weight: NonNegative = 0.01


@dataclass(eq=False, repr=False, kw_only=True)
class _OnPolicy(_PolicyGradient):
    """Trains on whole sequences.

    Args:
        policy_weight: The weight of the policy gradient in the loss.
        guidance: The help that a scripted expert gives.
        actors: Where the episodes are played.
        auxiliary_losses: Further terms of the loss.
    """

    policy_weight: NonNegative = 1.0
    guidance: GuidanceFactory = NoGuidance
    actors: ActorsFactory = LocalActors
    auxiliary_losses: Sequence[LossFactory] = ()

    def _start(self, agent: BaseAgent, arena: Arena) -> None:
        self._guide, losses = self.guidance(), [loss(agent) for loss in self.auxiliary_losses]
        self._points = any(self._guide(percent / 100).pointing for percent in range(101))
        if self._points and any(isinstance(loss, Pointing) for loss in losses):
            raise ConfigError("the guidance already points; drop @loss.pointing, or set its point to 0")
        self._losses = LossGroup(
            agent.network, [Cloning(), *([Pointing(agent)] if self._points else []), *losses]
        )

        from tianshou.trainer import OnPolicyTrainerParams

        from zoo.learning._training import Training
        from zoo.learning.onpolicy.policy import AgentPolicy

        policy = AgentPolicy(agent)
        self.algorithm = self._algorithm()(
            policy, self.optimizer(self._losses.parameters()), self._losses, self
        )
        self.collector = self.actors().collector(policy, arena, self.envs, self.unroll)
        params = functools.partial(OnPolicyTrainerParams, batch_size=None)
        self._training = Training(
            self.algorithm, params, self.collector, self.steps_per_update, self._schedule
        )

    def _algorithm(self) -> type:
        raise NotImplementedError

    def _schedule(self, step: int) -> None:
        weights = self._guide(progress := step / self._budget)
        self._losses.set_weight(Cloning.name, weights.cloning)
        if self._points:
            self._losses.set_weight(Pointing.name, weights.pointing)
        self.collector.schedule = self.collector.schedule._replace(
            progress=progress, drive=weights.drive, labelers=self._losses.labelers
        )
        self.algorithm.rate_scale = cooled(progress, self.cooldown)

    def state_dict(self) -> dict[str, Any]:
        return self.algorithm.optimizer.state_dict() | self._losses.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.algorithm.optimizer.load_state_dict(state)
        self._losses.load_state_dict(state)


@register("learner", "vtrace")
@dataclass(eq=False, repr=False, kw_only=True)
class VTrace(_OnPolicy):
    """Section 2: IMPALA's actor-critic, whose updates V-trace weights by importance against policy lag.

    Args:
        rho_clip: The cap on the importance ratio of each step's error, rho-bar.
        trace_clip: The cap on the ratios in the trace, c-bar.
    """

    rho_clip: Positive = 1.0
    trace_clip: Positive = 1.0

    def _algorithm(self) -> type:
        from zoo.learning.onpolicy.impala import Impala

        return Impala


@register("learner", "ppo")
@dataclass(eq=False, repr=False, kw_only=True)
class PPO(_OnPolicy):
    """Proximal policy optimization on whole sequences, so that it trains the memory too.

    Args:
        clip: How far the ratio of the new policy to the old may move from 1, epsilon.
        epochs: The passes over each unroll.
        minibatches: The updates in a pass, each on a share of the episodes.
    """

    trace_decay: Fraction = 0.95
    clip: Positive = 0.2
    epochs: Count = 2
    minibatches: Count = 2

    def _algorithm(self) -> type:
        from zoo.learning.onpolicy.ppo import RecurrentPPO

        return RecurrentPPO
