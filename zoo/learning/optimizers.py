"""Optimizers with their schedule and clipping, which refuse a loss that is not finite."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Annotated, Any

import torch
from torch import Tensor, nn

from registry import ConfigError, Count, Fraction, Kind, NonNegative, Positive, Sense, register, suggest
from zoo.errors import Diverged

_Parameters = Iterable[nn.Parameter] | Iterable[dict[str, Any]]


class Parameters(list[nn.Parameter]):
    """What the zoo's learners give an optimizer: those that are not frozen, and the `model` that they are from."""

    def __init__(self, model: nn.Module, others: Iterable[nn.Parameter] = ()) -> None:
        super().__init__(p for p in dict.fromkeys([*model.parameters(), *others]) if p.requires_grad)
        self.model = model


def cooled(progress: float, cooldown: float) -> float:
    """The factor on the learning rate, which falls in a line over the last fraction `cooldown` of a run."""
    return min(max((1 - progress) / cooldown, 0.0), 1.0) if cooldown else 1.0


class Optimizer:
    """Built from `(parameters)`: a model's, or groups of them with their own options, as torch takes them.

    Args:
        learning_rate: The step size at the start, for groups that give none.
        decay: The factor on the learning rate after every `decay_every` updates.
        decay_every: The updates between decays.
        clip_norm: The gradient's norm over all groups is cut down to this. None leaves it.
    """

    def __init__(
        self, inner: torch.optim.Optimizer, decay: float, decay_every: int, clip_norm: float | None
    ) -> None:
        self._inner, self._decay, self._decay_every, self._clip_norm = inner, decay, decay_every, clip_norm
        self._parameters = [parameter for group in inner.param_groups for parameter in group["params"]]
        self._rates = [group["lr"] for group in inner.param_groups]
        self.updates = 0

    def step(self, loss: Tensor, scale: float = 1.0) -> None:
        """Take one update on `loss`, with the rate multiplied by `scale`."""
        for parameter in self._parameters:
            parameter.grad = None
        loss.backward()
        self._prepare(scale, loss.detach())
        self._inner.step()

    def _prepare(self, scale: float, loss: Tensor | float = 0.0) -> None:
        """Between the backward pass and torch's step: check and clip the gradient, and set the rate."""
        gradients = [parameter.grad for parameter in self._parameters if parameter.grad is not None]
        norm = torch.linalg.vector_norm(torch.cat([gradient.flatten() for gradient in gradients]))
        length = (norm + 0 * loss).item()  # One copy from the device checks both.
        if not math.isfinite(length):
            raise Diverged(f"the loss or its gradient is not finite at update {self.updates + 1:,}")
        if self._clip_norm is not None and length > self._clip_norm:
            nn.utils.clip_grads_with_norm_(self._parameters, self._clip_norm, norm)
        for group, rate in zip(self._inner.param_groups, self._rates, strict=True):
            group["lr"] = scale * rate * self._decay ** (self.updates // self._decay_every)
        self.updates += 1

    def state_dict(self) -> dict[str, Any]:
        return {"inner": self._inner.state_dict(), "updates": self.updates}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._inner.load_state_dict(state["inner"])
        self.updates = state["updates"]


OptimizerFactory = Annotated[Callable[[_Parameters], Optimizer], Kind("optimizer")]


@register("optimizer", "adam")
class Adam(Optimizer):
    """Adam, with stepwise exponential decay and clipping by the gradient's norm.

    Args:
        epsilon: Added to the root of the second moment, before dividing by it.
    """

    def __init__(
        self,
        parameters: _Parameters,
        *,
        learning_rate: Positive = 0.001,
        decay: Fraction = 1.0,
        decay_every: Count = 100,
        clip_norm: Positive | None = 1.0,
        epsilon: Positive = 1e-8,
    ) -> None:
        inner = torch.optim.Adam(parameters, learning_rate, eps=epsilon, fused=True)
        super().__init__(inner, decay, decay_every, clip_norm)


@register("optimizer", "adamw")
class AdamW(Optimizer):
    """Adam with decoupled weight decay.

    Args:
        epsilon: Added to the root of the second moment, before dividing by it.
        weight_decay: Each update shrinks the weights by this times the learning rate.
    """

    def __init__(
        self,
        parameters: _Parameters,
        *,
        learning_rate: Positive = 0.001,
        decay: Fraction = 1.0,
        decay_every: Count = 100,
        clip_norm: Positive | None = 1.0,
        epsilon: Positive = 1e-8,
        weight_decay: NonNegative = 0.01,
    ) -> None:
        inner = torch.optim.AdamW(
            parameters, learning_rate, eps=epsilon, weight_decay=weight_decay, fused=True
        )
        super().__init__(inner, decay, decay_every, clip_norm)


@register("optimizer", "rmsprop")
class RMSProp(Optimizer):
    """RMSProp, which V-trace was introduced with.

    Args:
        epsilon: Added to the root of the second moment, before dividing by it.
    """

    def __init__(
        self,
        parameters: _Parameters,
        *,
        learning_rate: Positive = 0.0006,
        decay: Fraction = 1.0,
        decay_every: Count = 100,
        clip_norm: Positive | None = 1.0,
        epsilon: Positive = 1e-5,
    ) -> None:
        inner = torch.optim.RMSprop(parameters, learning_rate, eps=epsilon, foreach=True)
        super().__init__(inner, decay, decay_every, clip_norm)


class _Orthogonal(torch.optim.Optimizer):
    """Torch's own Muon refuses kernels and vectors, and works in bfloat16, which most CPUs emulate slowly."""

    normalized: frozenset[Tensor] = frozenset()
    factors: Mapping[Tensor, float] = MappingProxyType({})  # On the learning rate.

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            self._update(group)

    def _update(self, group: dict[str, Any]) -> None:
        for parameter in group["params"]:
            if (gradient := parameter.grad) is None:
                continue
            if not (state := self.state[parameter]):
                state["momentum"] = torch.zeros_like(parameter)
            ahead = gradient.lerp(state["momentum"].lerp_(gradient, 1 - group["momentum"]), group["momentum"])
            matrix = torch.atleast_2d(ahead).flatten(1)
            update = (
                matrix / (matrix.norm() + 1e-7) if parameter in self.normalized else _orthogonalized(matrix)
            )
            rate = group["lr"] * self.factors.get(parameter, 1.0)
            if decay := group.get("weight_decay"):  # A checkpoint from 0.1 has none.
                parameter.mul_(1 - rate * decay)
            rows, columns = update.shape
            parameter.sub_(update.reshape_as(parameter), alpha=rate * max(1, rows / columns) ** 0.5)


_A, _B, _C = 3.4445, -4.775, 2.0315
_ROW_GAIN = functools.reduce(lambda s, _: _A * s + _B * s**3 + _C * s**5, range(5), 1.0)


def _orthogonalized(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring the singular values near one."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalized(matrix.T).T
    x = matrix / (matrix.norm() + 1e-7)
    if len(x) == 1:  # Its one singular value is 1, so the steps only scale it.
        return x * _ROW_GAIN
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=_B, alpha=_C), x, beta=_A)
    return x


@register("optimizer", "muon")
class Muon(Optimizer):
    """Muon: Nesterov momentum, with each matrix's update orthogonalized.

    Every parameter is treated so: a kernel as one row for each output, and a vector as a single row.

    Args:
        learning_rate: The size of an orthogonalized update. It does not compare with Adam's rate, so a swap
            carries neither over.
        momentum: The share of the earlier momentum that each update keeps.
        weight_decay: Each update shrinks the weights by this times the learning rate.
        normalized: Parts of the model, such as `'language'`, whose updates are only divided by their norm. In a
            language encoder, orthogonal updates memorize whole sentences as fast as they learn words.
        rate_factors: A factor on the learning rate of some parts, as in `{'vision': 0.1}`. From reward alone, an
            encoder at the full rate merges the names or shapes that the agent has not yet told apart, for good.
    """

    def __init__(
        self,
        parameters: _Parameters,
        *,
        learning_rate: Annotated[Positive, Sense("orthogonal update")] = 0.02,
        momentum: Fraction = 0.9,
        weight_decay: Annotated[NonNegative, Sense("orthogonal update")] = 0.0,
        normalized: Sequence[str] = (),
        rate_factors: Mapping[str, Positive] | None = None,
        decay: Fraction = 1.0,
        decay_every: Count = 100,
        clip_norm: Positive | None = 1.0,
    ) -> None:
        inner = _Orthogonal(
            parameters, {"lr": learning_rate, "momentum": momentum, "weight_decay": weight_decay}
        )
        inner.normalized = frozenset(p for name in normalized for p in _part(parameters, name, "normalized"))
        inner.factors = {
            parameter: factor
            for name, factor in (rate_factors or {}).items()
            for parameter in _part(parameters, name, "rate_factors")
        }
        super().__init__(inner, decay, decay_every, clip_norm)


def _part(parameters: _Parameters, name: str, setting: str) -> Iterable[nn.Parameter]:
    parts = dict(parameters.model.named_modules()) if isinstance(parameters, Parameters) else {}
    if name not in parts:
        raise ConfigError(f"optimizer.muon.{setting}: the model has no part {name!r}{suggest(name, parts)}")
    return parts[name].parameters()
