"""Gradient descent on a fixed set of labelled rows."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from registry import ConfigError, Fraction, Natural, Needs, Range, register
from zoo.components.regularizers import penalties
from zoo.learning._limits import MAX_BATCH
from zoo.learning.base import Learner
from zoo.learning.losses._group import LossGroup
from zoo.learning.losses.base import LossFactory, Update
from zoo.learning.optimizers import Adam, OptimizerFactory
from zoo.learning.samplers import Draw, SamplerFactory, Uniform

_WHOLE_ANSWERS = "a training set of whole answers"


class TrainingSet(NamedTuple):
    """A training set: what a sampler may balance, and the model's loss on any of its rows."""

    labels: np.ndarray  # [rows, labels]
    loss: Callable[[Draw], Tensor]
    lengths: np.ndarray | None = None  # [rows], where the rows are whole answers
    objects: np.ndarray | None = None  # [rows]: how many each one's scene has


@register("learner", "supervised")
class Supervised(Learner):
    """Minimises a data set's loss plus the regularizers' penalties.

    Args:
        batch_size: The rows in an update.
        optimizer: The optimizer.
        sampler: What picks the rows.
        auxiliary_losses: Further terms of the loss.
        short_first: A curriculum: this many updates at the start draw only from the examples with
            the shortest answers. It needs `protocol.sequence` or `protocol.stepwise`.
        short_share: The share of the examples that count as shortest, ties included.
        fewest_objects: Whether that share is taken from the tenth of the scenes with the fewest objects, ties
            included. In crowded ones, a model that lacks the words learns to attend to the agent, and may stay there.
    """

    def __init__(
        self,
        model: nn.Module,
        training_set: TrainingSet,
        *,
        batch_size: Annotated[int, Range(1, MAX_BATCH)] = 256,
        optimizer: OptimizerFactory = Adam,
        sampler: SamplerFactory = Uniform,
        auxiliary_losses: Sequence[LossFactory] = (),
        short_first: Annotated[Natural, Needs(_WHOLE_ANSWERS)] = 0,
        short_share: Annotated[Fraction, Needs(_WHOLE_ANSWERS)] = 0.25,
        fewest_objects: Annotated[bool, Needs(_WHOLE_ANSWERS)] = False,
    ) -> None:
        if not isinstance(training_set, TrainingSet):
            raise ConfigError("learner.supervised needs a data set, and this experiment has a world")
        self._model, self._loss, self._batch_size = model, training_set.loss, batch_size
        self._losses = LossGroup(model, [loss(model) for loss in auxiliary_losses])
        if self._losses.labelers:
            raise ConfigError(f"{min(self._losses.labelers)} takes its labels from a world, not a data set")
        self._optimizer = optimizer(self._losses.parameters())
        self._sampler = sampler(training_set.labels)
        self._short_first = short_first
        if short_first:
            self._short = _shortest(training_set, short_share, fewest_objects)
            self._short_sampler = sampler(training_set.labels[self._short])

    def _draw(self, update: int) -> Draw:
        if update >= self._short_first:
            return self._sampler.draw(self._batch_size)
        rows, counted = self._short_sampler.draw(self._batch_size)
        return Draw(self._short[rows], counted)

    def train(self, start: int, stop: int) -> dict[str, float]:
        self._model.train()
        records = []
        with penalties(self._model) as regularization, self._losses.watching() as outputs:
            for update in range(start, stop):
                regularization.clear()
                loss = self._loss(self._draw(update))
                regularized, terms = sum(regularization, loss), self._losses.terms(Update(outputs), {})
                self._optimizer.step(sum(self._losses.weighted(terms), regularized))
                terms = {"loss": loss, "penalty": regularized - loss, **terms}
                records.append(torch.stack(list(terms.values())).detach())
        return dict(zip(terms, torch.stack(records).mean(0).tolist(), strict=True))

    def state_dict(self) -> dict[str, Any]:
        return self._optimizer.state_dict() | self._losses.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._optimizer.load_state_dict(state)
        self._losses.load_state_dict(state)


def _shortest(training_set: TrainingSet, share: float, fewest_objects: bool) -> np.ndarray:
    lengths, objects = training_set.lengths, training_set.objects
    if lengths is None or (fewest_objects and objects is None):
        raise ConfigError("learner.supervised.short_first needs protocol.sequence or protocol.stepwise")
    rows = np.arange(len(lengths))
    if fewest_objects and objects is not None:
        rows = rows[objects <= np.quantile(objects, 0.1)]
    return rows[lengths[rows] <= np.quantile(lengths[rows], share)]
