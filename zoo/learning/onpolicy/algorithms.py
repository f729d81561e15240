"""V-trace and recurrent PPO, as tianshou algorithms over unrolls."""

import statistics
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from tianshou.algorithm.algorithm_base import OnPolicyAlgorithm, TrainingStats
from tianshou.algorithm.optim import OptimizerFactory
from tianshou.data import Batch
from torch import Tensor

from zoo.components._frames import reusing
from zoo.components.regularizers import penalties
from zoo.learning.guidance import Help
from zoo.learning.losses._group import LossGroup
from zoo.learning.losses.base import Update
from zoo.learning.losses.pointing import Pointing
from zoo.learning.onpolicy.collector import Unroll
from zoo.learning.onpolicy.policy import AgentPolicy
from zoo.learning.optimizers import Optimizer
from zoo.learning.returns import Targets, vtrace
from zoo.models.agent import Percept


class Objective(NamedTuple):
    """What both algorithms share. `trace_decay` is GAE's lambda."""

    discount: float
    trace_decay: float
    policy_weight: float
    value_weight: float
    entropy_weight: float


@dataclass(kw_only=True)
class _SequenceStats(TrainingStats):
    """`terms` has the mean of each term of the loss, before its weight."""

    terms: dict[str, float] = field(default_factory=dict)

    def get_loss_stats_dict(self) -> dict[str, float]:
        return self.terms


def _taken(log_policy: Tensor, action: Tensor) -> Tensor:
    return log_policy.gather(-1, action.unsqueeze(-1)).squeeze(-1)


class SequenceAlgorithm(OnPolicyAlgorithm):
    """Replays each unroll from its stored state, with the memory cleared where episodes begin.

    `optimizer` is one of the zoo's, or a tianshou `OptimizerFactory` with its own schedule. Either way, it
    is part of `state_dict()`.
    """

    def __init__(
        self, policy: AgentPolicy, optimizer: Optimizer | OptimizerFactory, objective: Objective
    ) -> None:
        super().__init__(policy=policy)
        if isinstance(optimizer, OptimizerFactory):
            optimizer = self._create_optimizer(policy, optimizer)
        else:
            self._optimizers.append(optimizer)
        self.optimizer, self.objective = optimizer, objective
        self.help, self.rate_scale, self.losses = Help(), 1.0, LossGroup(policy.agent)
        self.totals: Counter[str] = Counter()  # A subclass may add sums here, to log with the terms.
        self._terms: dict[str, Tensor] = {}  # Of the gradient step that is being put together.
        self._steps: list[dict[str, float]] = []  # The terms of each gradient step on this unroll.

    def learn(self, unroll: Unroll) -> float:
        """Update on one unroll, and return the loss."""
        raise NotImplementedError

    def _update_with_batch(self, batch: Batch, batch_size: int | None, repeat: int) -> TrainingStats:
        unroll, self._steps = batch.unroll().map(lambda tensor: tensor.to(self.policy.agent.device)), []
        for _ in range(repeat):
            self.learn(unroll)
            unroll = unroll._replace(features=torch.empty(0))  # The weights have moved on.
        names = self._steps[0] if self._steps else ()
        terms = {name: statistics.fmean(step[name] for step in self._steps) for name in names}
        totals, self.totals = self.totals, Counter()
        updates = totals.pop("updates", 0) + len(self._steps) or 1
        return _SequenceStats(terms=terms | {name: float(total) / updates for name, total in totals.items()})

    def replay(self, percept: Percept, state: Tensor, pointed: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The log-policy, the values, and auxiliary losses: the regularizers', and the guidance's pointing."""
        agent = self.policy.agent
        points = self.help.point and pointed.numel()
        pointing = LossGroup(agent, [Pointing(agent, weight=self.help.point)] if points else [])
        with penalties(agent) as charges, pointing.watching() as outputs:
            logits, values, _ = agent(percept, state)
        terms = pointing.terms(Update(outputs), {Pointing.name: pointed.flatten(0, 1)})
        self._terms |= terms
        return logits.log_softmax(-1), values, charges + pointing.weighted(terms)

    def _replay(self, unroll: Unroll, envs: Any = slice(None)) -> tuple[Tensor, Tensor, list[Tensor]]:
        """`replay` on some of an unroll's episodes, with the learner's own auxiliary losses added."""
        percept = Percept(*(field[:, envs] for field in unroll.percept))
        with self.losses.watching() as outputs:
            log_policy, values, charges = self.replay(percept, unroll.state[envs], unroll.pointed[:, envs])
        labels = {name: tensor[:, envs].flatten(0, 1) for name, tensor in unroll.labels.items()}
        terms = self.losses.terms(
            Update(outputs, None, unroll.action[:, envs], unroll.reward[:, envs], percept), labels
        )
        self._terms |= terms
        return log_policy, values, charges + self.losses.weighted(terms)

    def targets(
        self, unroll: Unroll, values: Tensor, ratios: Tensor, rho_clip: float, trace_clip: float
    ) -> Targets:
        following = values.detach().roll(-1, 0).masked_fill(unroll.terminated, 0)
        if len(unroll.cut_state):
            with torch.no_grad():
                bootstrap = self.policy.agent.step(unroll.cut_percept, unroll.cut_state).value
            following = following.masked_scatter(unroll.cut, bootstrap)
        ends, (discount, decay, *_) = unroll.terminated | unroll.cut, self.objective
        return vtrace(ratios, unroll.reward, values, following, ends, discount, rho_clip, trace_clip, decay)

    def descend(
        self, gain: Tensor, errors: Tensor, log_policy: Tensor, advice: Tensor, charges: list[Tensor]
    ) -> float:
        """One gradient update on the policy's `gain` and the value's `errors`, with the other terms added."""
        terms, self._terms, weights = self._terms, {}, self.objective
        terms["value_loss"] = errors.square().mean() / 2
        terms["entropy"] = -(log_policy.exp() * log_policy).sum(-1).mean()
        loss = weights.value_weight * terms["value_loss"] - weights.entropy_weight * terms["entropy"]
        loss = sum(charges, loss - weights.policy_weight * gain.mean())
        if self.help.weight:  # Behaviour cloning on the agent's own states, as in DAgger.
            terms["expert_loss"] = -log_policy.masked_fill(~advice, -torch.inf).logsumexp(-1).mean()
            loss = loss + self.help.weight * terms["expert_loss"]
        self._optimize(loss)
        total, *values = torch.stack([loss, *terms.values()]).detach().tolist()  # One copy from the device.
        self._steps.append(dict(zip(terms, values, strict=True)))
        return total

    def _optimize(self, loss: Tensor) -> None:
        if isinstance(self.optimizer, Optimizer):
            self.optimizer.step(loss, self.rate_scale)
        else:
            self.optimizer.step(loss)


class VTraceAlgorithm(SequenceAlgorithm):
    """One importance-weighted actor-critic update for each unroll."""

    def __init__(
        self,
        policy: AgentPolicy,
        optimizer: Optimizer | OptimizerFactory,
        objective: Objective,
        rho_clip: float = 1.0,
        trace_clip: float = 1.0,
    ) -> None:
        super().__init__(policy, optimizer, objective)
        self.rho_clip, self.trace_clip = rho_clip, trace_clip

    def learn(self, unroll: Unroll) -> float:
        with reusing(self.policy.agent.vision, unroll.features):
            log_policy, values, charges = self._replay(unroll)
        taken = _taken(log_policy, unroll.action)
        ratios = (taken.detach() - _taken(unroll.behaviour, unroll.action)).exp()
        targets = self.targets(unroll, values, ratios, self.rho_clip, self.trace_clip)
        return self.descend(
            taken * targets.advantages, targets.values - values, log_policy, unroll.advice, charges
        )


class PPOAlgorithm(SequenceAlgorithm):
    """Several clipped updates for each unroll. Minibatches hold whole sequences, never single steps."""

    def __init__(
        self,
        policy: AgentPolicy,
        optimizer: Optimizer | OptimizerFactory,
        objective: Objective,
        clip: float = 0.2,
        epochs: int = 2,
        minibatches: int = 2,
    ) -> None:
        super().__init__(policy, optimizer, objective)
        self.clip, self.epochs, self.minibatches = clip, epochs, minibatches

    def learn(self, unroll: Unroll) -> float:
        with torch.no_grad():
            values = self.policy.agent(unroll.percept, unroll.state).value
        targets = self.targets(unroll, values, torch.ones_like(values), 1.0, 1.0)
        before, loss = _taken(unroll.behaviour, unroll.action), 0.0
        for _ in range(self.epochs):
            for envs in torch.randperm(len(unroll.state)).chunk(self.minibatches):
                log_policy, values, charges = self._replay(unroll, envs)
                ratios = (_taken(log_policy, unroll.action[:, envs]) - before[:, envs]).exp()
                advantages = targets.advantages[:, envs]
                gain = torch.minimum(
                    ratios * advantages, ratios.clamp(1 - self.clip, 1 + self.clip) * advantages
                )
                loss = self.descend(
                    gain, targets.values[:, envs] - values, log_policy, unroll.advice[:, envs], charges
                )
        return loss
