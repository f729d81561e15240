"""IMPALA's update (Espeholt et al. 2018) as a tianshou algorithm: the replay, V-trace, the losses and the step."""

import statistics
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from tianshou.algorithm.algorithm_base import OnPolicyAlgorithm, TrainingStats
from torch import Tensor

from zoo.components.regularizers import penalties
from zoo.learning.losses._group import LossGroup
from zoo.learning.losses.base import Update
from zoo.learning.onpolicy.policy import AgentPolicy
from zoo.learning.onpolicy.unroll import Unroll, UnrollBuffer
from zoo.learning.optimizers import Optimizer
from zoo.models.base import Observation


class Replay(NamedTuple):
    """What the present weights make of an unroll. Tensors start with `[time, batch]`."""

    log_policy: Tensor
    log_prob: Tensor  # Of the actions that were taken.
    values: Tensor
    auxiliary_terms: dict[str, Tensor]  # Before their weights, to log.
    auxiliary_losses: list[Tensor]  # The same with their weights, and the regularizers' penalties.


class Targets(NamedTuple):
    values: Tensor
    advantages: Tensor


@dataclass(kw_only=True)
class _Stats(TrainingStats):
    terms: dict[str, float] = field(default_factory=dict)

    def get_loss_stats_dict(self) -> dict[str, float]:
        return self.terms


class Impala(OnPolicyAlgorithm):
    """One importance-weighted actor-critic step for each unroll. `settings` are those of `learner.vtrace`."""

    def __init__(self, policy: AgentPolicy, optimizer: Optimizer, losses: LossGroup, settings: Any) -> None:
        super().__init__(policy=policy)
        self.optimizer, self.losses, self.settings = optimizer, losses, settings
        self.rate_scale = 1.0

    def update(self, buffer: UnrollBuffer, batch_size: int | None, repeat: int) -> TrainingStats:
        """What tianshou's trainer calls after each collection."""
        assert buffer.unroll is not None
        unroll = buffer.unroll.map(lambda tensor: tensor.to(self.policy.agent.device))
        self.train()
        steps = [terms for _ in range(repeat) for terms in self.learn(unroll)]
        self.eval()
        return _Stats(terms={name: statistics.fmean(terms[name] for terms in steps) for name in steps[0]})

    def _update_with_batch(self, *unused: Any) -> TrainingStats:
        raise TypeError("this algorithm learns from whole unrolls, by `update`")

    def learn(self, unroll: Unroll) -> list[dict[str, float]]:
        """Returns the terms of the loss at each gradient step."""
        replay = self.replay(unroll)
        ratios = (replay.log_prob.detach() - taken(unroll.behaviour, unroll.action)).exp()
        targets = self.targets(
            unroll, replay.values, ratios, self.settings.rho_clip, self.settings.trace_clip
        )
        policy_loss = -(replay.log_prob * targets.advantages).mean()
        return [self.step(policy_loss, targets.values, replay)]

    def replay(self, unroll: Unroll, envs: Tensor | slice = slice(None)) -> Replay:
        """Run the agent from the stored state. Its memory is cleared where episodes begin."""
        agent, action = self.policy.agent, unroll.action[:, envs]
        observation = Observation(*(tensor[:, envs] for tensor in unroll.observation))
        with penalties(agent) as regularization, self.losses.watching() as outputs:
            logits, values, _ = agent(observation, unroll.state[envs])
        log_policy = logits.log_softmax(-1)
        terms = self.losses.terms(
            Update(outputs, None, action, unroll.reward[:, envs], observation, log_policy),
            {name: tensor[:, envs].flatten(0, 1) for name, tensor in unroll.labels.items()},
        )
        return Replay(
            log_policy, taken(log_policy, action), values, terms, regularization + self.losses.weighted(terms)
        )

    @torch.no_grad()
    def targets(
        self, unroll: Unroll, values: Tensor, ratios: Tensor, rho_clip: float = 1.0, trace_clip: float = 1.0
    ) -> Targets:
        next_values = values.roll(-1, 0).masked_fill(unroll.terminated, 0)
        if len(unroll.bootstrap_state):
            following = self.policy.agent.step(unroll.bootstrap_observation, unroll.bootstrap_state)
            next_values = next_values.masked_scatter(unroll.bootstrap, following.value)
        ends = unroll.terminated | unroll.bootstrap
        discount, decay = self.settings.discount, self.settings.trace_decay
        return vtrace(ratios, unroll.reward, values, next_values, ends, discount, rho_clip, trace_clip, decay)

    def step(self, policy_loss: Tensor, value_targets: Tensor, replay: Replay) -> dict[str, float]:
        """Add the other terms to the policy's loss, and take one gradient step."""
        value_loss = (value_targets - replay.values).square().mean() / 2
        entropy = -(replay.log_policy.exp() * replay.log_policy).sum(-1).mean()
        loss = (
            self.settings.value_weight * value_loss
            - self.settings.entropy_weight * entropy
            + self.settings.policy_weight * policy_loss
        )
        self.optimizer.step(sum(replay.auxiliary_losses, loss), self.rate_scale)
        terms = {"value_loss": value_loss, "entropy": entropy, **replay.auxiliary_terms}
        values = torch.stack(list(terms.values())).tolist()  # One copy from a GPU.
        return dict(zip(terms, values, strict=True))


def taken(log_policy: Tensor, action: Tensor) -> Tensor:
    return log_policy.gather(-1, action.unsqueeze(-1)).squeeze(-1)


@torch.no_grad()
def vtrace(
    ratios: Tensor,
    rewards: Tensor,
    values: Tensor,
    next_values: Tensor,
    ends: Tensor,
    discount: float,
    rho_clip: float = 1.0,
    trace_clip: float = 1.0,
    trace_decay: float = 1.0,
) -> Targets:
    """All tensors are `[time, batch]`. `ratios` are the learner's action probabilities over the actor's.

    `next_values` is the value of what each step led to: zero after a termination, and that of the last
    frame after a time limit. `ends` is true after either, and stops the trace. With ratios of 1, this is
    generalized advantage estimation.
    """
    rho = ratios.clamp(max=rho_clip)
    errors = rho * (rewards + discount * next_values - values)
    carry = discount * ~ends
    traces = carry * trace_decay * ratios.clamp(max=trace_clip)
    corrections = torch.zeros(len(values) + 1, *values.shape[1:], dtype=values.dtype, device=values.device)
    for time in reversed(range(len(values))):
        corrections[time] = errors[time] + traces[time] * corrections[time + 1]
    return Targets(values + corrections[:-1], errors + rho * carry * trace_decay * corrections[1:])
