"""Learners that drive tianshou's trainer. Tianshou loads only when one is built."""

import math
from collections import Counter
from typing import Any

import numpy as np

from registry import ConfigError, Count, Fraction, NonNegative, Positive, register
from zoo.learning._pointing import attention_of
from zoo.learning.actors import ActorsFactory, Arena, LocalActors
from zoo.learning.base import Learner
from zoo.learning.guidance import Guidance, GuidanceFactory, NoGuidance
from zoo.learning.optimizers import Adam, OptimizerFactory
from zoo.models.agent import Agent


class _OnPolicy(Learner):
    """A step is one frame. An update takes `envs * unroll` of them, so a budget is rounded up to that."""

    unit = "frames"

    def __init__(
        self, algorithm: Any, collector: Any, guidance: Guidance, steps: int, cooldown: float
    ) -> None:
        from tianshou.trainer import OnPolicyTrainerParams

        self.algorithm, self.collector, self.steps_per_update = algorithm, collector, collector.buffer.maxsize
        self._guidance, self._steps, self._cooldown, self._started = guidance, steps, cooldown, False
        self._trainer = algorithm.create_trainer(
            OnPolicyTrainerParams(
                training_collector=collector,
                collection_step_num_env_steps=self.steps_per_update,
                batch_size=None,
                training_fn=self._before_collecting,
                verbose=False,
                show_progress=False,
            )
        )

    def train(self, start: int, stop: int) -> dict[str, float]:
        if not self._started:
            self._trainer.reset()
            self._started = True
        updates = math.ceil((stop - start) / self.steps_per_update)
        self._step, self._trainer.params.epoch_num_steps = start, updates * self.steps_per_update
        self.algorithm.totals, self.collector.totals = Counter(), Counter()
        self._trainer.execute_epoch()
        learnt, gathered = self.algorithm.totals, self.collector.totals
        values = {name: total / learnt["updates"] for name, total in learnt.items() if name != "updates"}
        if gathered["episodes"]:
            values |= {name: gathered[name] / gathered["episodes"] for name in ("return", "episode_length")}
        if "policy_lag" in gathered:
            values |= {
                "policy_lag": gathered["policy_lag"] / updates,
                "actors_replaced": gathered["actors_replaced"],
            }
        return values

    def _before_collecting(self, epoch: int, env_step: int) -> None:
        progress, self._step = self._step / self._steps, self._step + self.steps_per_update
        self.collector.help = self.algorithm.help = self._guidance(progress)
        self.algorithm.rate_scale = (
            float(np.clip((1 - progress) / self._cooldown, 0, 1)) if self._cooldown else 1.0
        )

    def state_dict(self) -> dict[str, Any]:
        return self.algorithm.optimizer.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.algorithm.optimizer.load_state_dict(state)

    def close(self) -> None:
        self.collector.close()


def _policy(agent: Agent, arena: Arena, guidance: Guidance, name: str) -> Any:
    if not isinstance(arena, Arena):
        raise ConfigError(f"learner.{name} needs a world, and this experiment has a data set")
    if not agent.head.acts:
        raise ConfigError(
            f"learner.{name} needs a head that acts; a classifier head goes with @learner.classifier"
        )
    if guidance(0).point:
        attention_of(agent.fusion)  # Refuses any other fusion.
    from zoo.learning.onpolicy.policy import AgentPolicy

    return AgentPolicy(agent)


@register("learner", "vtrace")
class VTrace(_OnPolicy):
    """Section 2: an actor-critic whose updates are importance-weighted against policy lag.

    The learning rate falls in a line to zero over the last `cooldown` of the run.
    """

    def __init__(
        self,
        agent: Agent,
        arena: Arena,
        *,
        envs: Count = 128,
        unroll: Count = 10,
        discount: Fraction = 0.95,
        trace_decay: Fraction = 1.0,
        rho_clip: Positive = 1.0,
        trace_clip: Positive = 1.0,
        policy_weight: NonNegative = 1.0,
        value_weight: NonNegative = 0.5,
        entropy_weight: NonNegative = 0.01,
        cooldown: Fraction = 0.0,
        optimizer: OptimizerFactory = Adam,
        guidance: GuidanceFactory = NoGuidance,
        actors: ActorsFactory = LocalActors,
    ) -> None:
        guide = guidance()
        policy = _policy(agent, arena, guide, "vtrace")
        from zoo.learning.onpolicy.algorithms import Objective, VTraceAlgorithm

        objective = Objective(discount, trace_decay, policy_weight, value_weight, entropy_weight)
        algorithm = VTraceAlgorithm(policy, optimizer(agent.parameters()), objective, rho_clip, trace_clip)
        super().__init__(
            algorithm, actors().collector(policy, arena, envs, unroll), guide, arena.steps, cooldown
        )


@register("learner", "ppo")
class PPO(_OnPolicy):
    """Proximal policy optimization on whole sequences, so that it trains the memory too."""

    def __init__(
        self,
        agent: Agent,
        arena: Arena,
        *,
        envs: Count = 128,
        unroll: Count = 10,
        discount: Fraction = 0.95,
        trace_decay: Fraction = 0.95,
        clip: Positive = 0.2,
        epochs: Count = 2,
        minibatches: Count = 2,
        policy_weight: NonNegative = 1.0,
        value_weight: NonNegative = 0.5,
        entropy_weight: NonNegative = 0.01,
        cooldown: Fraction = 0.0,
        optimizer: OptimizerFactory = Adam,
        guidance: GuidanceFactory = NoGuidance,
        actors: ActorsFactory = LocalActors,
    ) -> None:
        guide = guidance()
        policy = _policy(agent, arena, guide, "ppo")
        from zoo.learning.onpolicy.algorithms import Objective, PPOAlgorithm

        objective = Objective(discount, trace_decay, policy_weight, value_weight, entropy_weight)
        algorithm = PPOAlgorithm(policy, optimizer(agent.parameters()), objective, clip, epochs, minibatches)
        super().__init__(
            algorithm, actors().collector(policy, arena, envs, unroll), guide, arena.steps, cooldown
        )
