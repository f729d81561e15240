"""What an actor hands the learner, and how tianshou's trainer sees it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from tianshou.data import CollectStats, ReplayBuffer
from torch import Tensor
from torch.utils._pytree import tree_map

from zoo.models.base import Observation


class Unroll(NamedTuple):
    """A rollout of `[time, batch]` steps, with all that it takes to replay them."""

    state: Tensor  # [batch, state_size], before the first step
    observation: Observation
    action: Tensor
    behaviour: Tensor  # [time, batch, actions]: the log-probabilities that the actions were drawn from
    reward: Tensor
    terminated: Tensor
    bootstrap: Tensor  # Where a value stands in for later rewards: at a time limit, and at the end.
    bootstrap_observation: Observation  # [bootstraps], in row-major order: what followed those steps
    bootstrap_state: Tensor  # [bootstraps, state_size]
    labels: Mapping[str, Tensor]  # [time, batch, ...] for each auxiliary loss that asks for some

    def map(self, function: Callable[[Any], Any]) -> "Unroll":
        """Apply a function to every tensor."""
        return tree_map(function, self)


class UnrollBuffer(ReplayBuffer):
    """Holds one unroll as it is."""

    unroll: Unroll | None = None

    def __len__(self) -> int:
        return 0 if self.unroll is None else self.unroll.action.numel()

    def reset(self, keep_statistics: bool = False) -> None:
        self.unroll = None

    def hasnull(self) -> bool:
        """Only rewards come from outside as floats. The stock check would copy every frame."""
        return self.unroll is not None and bool(self.unroll.reward.isnan().any())


@dataclass(kw_only=True)
class UnrollStats(CollectStats):
    policy_lag: int | None = None  # The updates between the weights that acted and those that will learn.
    actors_replaced: int | None = None

    @classmethod
    def of(cls, unroll: Unroll, episodes: np.ndarray, **more: Any) -> "UnrollStats":
        """`episodes` has the return and length of each episode that ended in the unroll."""
        return cls(
            n_collected_episodes=len(episodes),
            n_collected_steps=unroll.action.numel(),
            returns=episodes[:, 0],
            lens=episodes[:, 1].astype(int),
            **more,
        )
