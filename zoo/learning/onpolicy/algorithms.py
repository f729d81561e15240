"""V-trace and recurrent PPO, as tianshou algorithms over unrolls."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import torch
from tianshou.algorithm.algorithm_base import OnPolicyAlgorithm, TrainingStats
from tianshou.data import Batch
from torch import Tensor

from zoo.components.regularizers import penalties
from zoo.learning._pointing import attention_of, pointing_loss
from zoo.learning.guidance import Help
from zoo.learning.onpolicy.collector import Unroll
from zoo.learning.onpolicy.policy import AgentPolicy
from zoo.learning.optimizers import Optimizer
from zoo.learning.returns import Targets, vtrace
from zoo.models.agent import Percept


class Objective(NamedTuple):
    """What both algorithms share."""

    discount: float
    trace_decay: float
    policy_weight: float
    value_weight: float
    entropy_weight: float


@dataclass(kw_only=True)
class _Stats(TrainingStats):
    loss: float


def _taken(log_policy: Tensor, action: Tensor) -> Tensor:
    return log_policy.gather(-1, action.unsqueeze(-1)).squeeze(-1)


class SequenceAlgorithm(OnPolicyAlgorithm):
    """Replays each unroll from its stored state, with the memory cleared where episodes begin."""

    def __init__(self, policy: AgentPolicy, optimizer: Optimizer, objective: Objective) -> None:
        super().__init__(policy=policy)
        self.optimizer, self.objective = optimizer, objective
        self.help, self.rate_scale = Help(), 1.0
        self.totals: Counter[str] = Counter()  # Sums to log, over `totals["updates"]` updates.

    def learn(self, unroll: Unroll) -> float:
        """Update on one unroll, and return the loss."""
        raise NotImplementedError

    def _update_with_batch(self, batch: Batch, batch_size: int | None, repeat: int) -> TrainingStats:
        device = self.policy.agent.device
        return _Stats(loss=self.learn(batch.unroll().map(lambda tensor: tensor.to(device))))

    def replay(self, percept: Percept, state: Tensor, pointed: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The log-policy, the values, and the charges from inside the agent: penalties, and the pointing loss."""
        agent = self.policy.agent
        with penalties(agent) as charges:
            if self.help.point and pointed.numel():
                with (fusion := attention_of(agent.fusion)).watched() as looks:
                    logits, values, _ = agent(percept, state)
                loss = pointing_loss(looks[0], pointed.flatten(0, 1), fusion.grid)
                charges.append(self.help.point * loss)
                self.totals.update({"pointing_loss": loss.item()})
            else:
                logits, values, _ = agent(percept, state)
        return logits.log_softmax(-1), values, charges

    def targets(
        self, unroll: Unroll, values: Tensor, ratios: Tensor, rho_clip: float, trace_clip: float
    ) -> Targets:
        following = values.detach().roll(-1, 0).masked_fill(unroll.terminated, 0)
        if len(unroll.cut_state):
            with torch.no_grad():
                following[unroll.cut] = self.policy.agent.step(unroll.cut_percept, unroll.cut_state).value
        ends, (discount, decay, *_) = unroll.terminated | unroll.cut, self.objective
        return vtrace(ratios, unroll.reward, values, following, ends, discount, rho_clip, trace_clip, decay)

    def descend(
        self, gain: Tensor, errors: Tensor, log_policy: Tensor, advice: Tensor, charges: list[Tensor]
    ) -> float:
        """Take one step on the policy's `gain` and the value's `errors`, with the remaining terms added."""
        terms = {
            "value_loss": errors.square().mean() / 2,
            "entropy": -(log_policy.exp() * log_policy).sum(-1).mean(),
        }
        loss = (
            self.objective.value_weight * terms["value_loss"]
            - self.objective.entropy_weight * terms["entropy"]
        )
        loss = sum(charges, loss - self.objective.policy_weight * gain.mean())
        if self.help.weight:
            terms["expert_loss"] = -log_policy.masked_fill(~advice, -torch.inf).logsumexp(-1).mean()
            loss = loss + self.help.weight * terms["expert_loss"]
        self.optimizer.step(loss, self.rate_scale)
        self.totals.update({name: term.item() for name, term in terms.items()}, updates=1)
        return loss.item()


class VTraceAlgorithm(SequenceAlgorithm):
    """One importance-weighted actor-critic update for each unroll."""

    def __init__(
        self,
        policy: AgentPolicy,
        optimizer: Optimizer,
        objective: Objective,
        rho_clip: float = 1.0,
        trace_clip: float = 1.0,
    ) -> None:
        super().__init__(policy, optimizer, objective)
        self.rho_clip, self.trace_clip = rho_clip, trace_clip

    def learn(self, unroll: Unroll) -> float:
        log_policy, values, charges = self.replay(unroll.percept, unroll.state, unroll.pointed)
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
        optimizer: Optimizer,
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
                percept = Percept(*(field[:, envs] for field in unroll.percept))
                log_policy, values, charges = self.replay(
                    percept, unroll.state[envs], unroll.pointed[:, envs]
                )
                ratios = (_taken(log_policy, unroll.action[:, envs]) - before[:, envs]).exp()
                advantages = targets.advantages[:, envs]
                gain = torch.minimum(
                    ratios * advantages, ratios.clamp(1 - self.clip, 1 + self.clip) * advantages
                )
                loss = self.descend(
                    gain, targets.values[:, envs] - values, log_policy, unroll.advice[:, envs], charges
                )
        return loss
