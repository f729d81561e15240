"""What a learner needs of an auxiliary loss."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from torch import Tensor, nn

from registry import Kind
from zoo.models.base import Observation
from zoo.worlds.base import World


class Update(NamedTuple):
    """What an auxiliary loss may see of one update. Only a learner that acts has the last four."""

    outputs: Mapping[str, Any]  # What each watched module returned, on its latest call.
    labels: Tensor | None = None  # [time * batch, ...]
    action: Tensor | None = None  # [time, batch]
    reward: Tensor | None = None  # [time, batch], for that action
    percept: Observation | None = None  # What the agent was given, as [time, batch, ...].
    log_policy: Tensor | None = None  # [time, batch, actions]


class AuxiliaryLoss(nn.Module):
    """Built from `(model)`, for its sizes. Its own parameters are trained and checkpointed with the model's.

    `watches` names the model's modules whose outputs it needs, such as `'memory'`. `labels` may be a static
    method `(world, rows) -> [rows, ...]`, which is called at each training step. Labels never reach the model.
    """

    name = "auxiliary_loss"  # In the learning curves.
    weight = 1.0
    watches: Sequence[str] = ()
    labels: Callable[[World, np.ndarray], np.ndarray] | None = None

    def forward(self, update: Update) -> Tensor:
        """A scalar, which the learner multiplies by `weight`."""
        raise NotImplementedError


LossFactory = Annotated[Callable[[Any], AuxiliaryLoss], Kind("loss")]
