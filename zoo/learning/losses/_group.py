"""A learner's auxiliary losses, applied together."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, cast

import numpy as np
from torch import Tensor, nn

from registry import ConfigError, suggest
from zoo.learning.losses.base import AuxiliaryLoss, Update
from zoo.learning.optimizers import Parameters
from zoo.worlds.base import World

Labelers = Mapping[str, Callable[[World, np.ndarray], np.ndarray]]


class LossGroup:
    def __init__(self, model: nn.Module, losses: Iterable[AuxiliaryLoss] = ()) -> None:
        self._model, self._losses = model, dict[str, AuxiliaryLoss]()
        for loss in losses:
            modules = dict(model.named_modules())
            if unknown := [name for name in loss.watches if name not in modules]:
                hint = suggest(unknown[0], modules)
                raise ConfigError(
                    f"{type(loss).__name__} watches {unknown[0]!r}, which the model lacks{hint}"
                )
            name = f"{loss.name}_{len(self._losses)}" if loss.name in self._losses else loss.name
            self._losses[name] = loss.to(next(model.parameters()).device)
        self.module = nn.ModuleDict(self._losses)

    @property
    def labelers(self) -> Labelers:
        return {name: loss.labels for name, loss in self._losses.items() if loss.labels}

    def set_weight(self, name: str, weight: float) -> None:
        """At zero, a loss is left out, and its labels are not asked for."""
        self._losses.pop(name, None)
        if weight:
            self._losses[name] = loss = cast(AuxiliaryLoss, self.module[name])
            loss.weight = weight

    def parameters(self) -> Parameters:
        """The model's, and then the losses' own."""
        return Parameters(self._model, self.module.parameters())

    @contextlib.contextmanager
    def watching(self) -> Iterator[dict[str, Any]]:
        """Collect the outputs that the losses need, while the model runs."""
        outputs: dict[str, Any] = {}

        def keep(name: str, module: nn.Module, inputs: Any, output: Any) -> None:
            outputs[name] = output

        with contextlib.ExitStack() as hooks:
            for name in {name for loss in self._losses.values() for name in loss.watches}:
                hook = functools.partial(keep, name)
                hooks.enter_context(self._model.get_submodule(name).register_forward_hook(hook))
            yield outputs

    def terms(self, update: Update, labels: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Each loss's value, before its weight. One that has only just begun may have no labels yet."""
        ready = {name: loss for name, loss in self._losses.items() if name in labels or not loss.labels}
        return {name: loss(update._replace(labels=labels.get(name))) for name, loss in ready.items()}

    def weighted(self, terms: Mapping[str, Tensor]) -> list[Tensor]:
        return [self._losses[name].weight * term for name, term in terms.items()]

    def state_dict(self) -> dict[str, Any]:
        """To merge into a learner's state."""
        return {"auxiliary": state} if (state := self.module.state_dict()) else {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.module.load_state_dict(state.get("auxiliary", {}))
