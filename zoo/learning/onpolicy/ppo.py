"""PPO (Schulman et al. 2017) on whole sequences: IMPALA's update with another loss."""

import torch
from torch import Tensor, nn

from zoo.components.regularizers import Identity, Regularizer
from zoo.learning.onpolicy.impala import Impala, Replay, taken
from zoo.learning.onpolicy.unroll import Unroll


class RecurrentPPO(Impala):
    """Several clipped steps for each unroll. `settings` are those of `learner.ppo`."""

    def learn(self, unroll: Unroll) -> list[dict[str, float]]:
        agent, settings = self.policy.agent, self.settings
        with agent.acting():
            logits, values, _ = agent(unroll.observation, unroll.state)
            targets = self.targets(unroll, values, torch.ones_like(values))
        orders = [torch.randperm(len(unroll.state)) for _ in range(settings.epochs)]
        minibatches = [
            (envs, int(torch.randint(2**62, ())))
            for order in orders
            for envs in order.chunk(settings.minibatches)
        ]
        old = [taken(unroll.behaviour, unroll.action)[:, envs] for envs, _ in minibatches]
        if _is_noisy(agent):  # The agent acted without noise. A ratio must have the same noise on both sides.
            noiseless = taken(logits.log_softmax(-1), unroll.action)
            with torch.no_grad():
                for log_prob, (envs, seed) in zip(old, minibatches, strict=True):
                    log_prob += self._replay_with_noise(unroll, envs, seed).log_prob - noiseless[:, envs]

        steps = []
        for old_log_prob, (envs, seed) in zip(old, minibatches, strict=True):
            replay = self._replay_with_noise(unroll, envs, seed)
            ratios = (replay.log_prob - old_log_prob).exp()
            policy_loss = clipped_loss(ratios, targets.advantages[:, envs], settings.clip)
            steps.append(self.step(policy_loss, targets.values[:, envs], replay))
        return steps

    def _replay_with_noise(self, unroll: Unroll, envs: Tensor, seed: int) -> Replay:
        with torch.random.fork_rng([unroll.state.device] if unroll.state.is_cuda else []):
            torch.manual_seed(seed)
            return self.replay(unroll, envs)


def clipped_loss(ratios: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """Advantages are normalized within the minibatch."""
    if advantages.numel() > 1:
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    return -torch.minimum(ratios * advantages, ratios.clamp(1 - clip, 1 + clip) * advantages).mean()


def _is_noisy(agent: nn.Module) -> bool:
    return any(
        isinstance(part, Regularizer | nn.Dropout) and type(part) is not Identity for part in agent.modules()
    )
