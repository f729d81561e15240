"""Gradient descent on a fixed set of labelled rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor, nn

from registry import ConfigError, Count, register
from zoo.components.regularizers import penalties
from zoo.learning.base import Learner
from zoo.learning.optimizers import Adam, OptimizerFactory
from zoo.learning.samplers import Draw, SamplerFactory, Uniform


class Lessons(NamedTuple):
    """A training set: what a sampler may balance, and the model's loss on any of its rows."""

    labels: np.ndarray  # [rows, labels]
    loss: Callable[[Draw], Tensor]


@register("learner", "supervised")
class Supervised(Learner):
    """Minimises a data set's loss plus the regularizers' penalties."""

    def __init__(
        self,
        model: nn.Module,
        lessons: Lessons,
        *,
        batch_size: Count = 256,
        optimizer: OptimizerFactory = Adam,
        sampler: SamplerFactory = Uniform,
    ) -> None:
        if not isinstance(lessons, Lessons):
            raise ConfigError("learner.supervised needs a data set, and this experiment has a world")
        self._model, self._loss, self._batch_size = model, lessons.loss, batch_size
        self._optimizer = optimizer(model.parameters())
        self._sampler = sampler(lessons.labels)

    def train(self, start: int, stop: int) -> dict[str, float]:
        self._model.train()
        losses = totals = 0.0
        with penalties(self._model) as charges:
            for _ in range(start, stop):
                charges.clear()
                loss = self._loss(self._sampler.draw(self._batch_size))
                total = sum(charges, loss)
                self._optimizer.step(total)
                losses, totals = losses + loss.item(), totals + total.item()
        return {"loss": losses / (stop - start), "penalty": (totals - losses) / (stop - start)}

    def state_dict(self) -> dict[str, Any]:
        return self._optimizer.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._optimizer.load_state_dict(state)
