"""Optimizers with their schedule and clipping, which refuse a loss that is not finite."""

import math
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import torch
from torch import Tensor, nn

from registry import Count, Fraction, Kind, Positive, register
from zoo.errors import Diverged


class Optimizer:
    """Built from `(parameters)`. The rate is multiplied by `decay` every `decay_every` updates."""

    def __init__(
        self, inner: torch.optim.Optimizer, decay: float, decay_every: int, clip_norm: float | None
    ) -> None:
        self._inner, self._decay, self._decay_every, self._clip_norm = inner, decay, decay_every, clip_norm
        self._parameters = inner.param_groups[0]["params"]
        self._rate = inner.param_groups[0]["lr"]
        self.updates = 0

    def step(self, loss: Tensor, scale: float = 1.0) -> None:
        """Descend on `loss`, with the rate multiplied by `scale`."""
        for parameter in self._parameters:
            parameter.grad = None
        loss.backward()
        gradients = [parameter.grad for parameter in self._parameters if parameter.grad is not None]
        norm = torch.linalg.vector_norm(torch.cat([gradient.flatten() for gradient in gradients]))
        if not math.isfinite(loss.item() + norm.item()):
            raise Diverged(f"the loss or its gradient is not finite at update {self.updates + 1:,}")
        if self._clip_norm is not None and norm.item() > self._clip_norm:
            nn.utils.clip_grads_with_norm_(self._parameters, self._clip_norm, norm, foreach=True)
        decays = self.updates // self._decay_every
        self._inner.param_groups[0]["lr"] = scale * self._rate * self._decay**decays
        self._inner.step()
        self.updates += 1

    def state_dict(self) -> dict[str, Any]:
        return {"inner": self._inner.state_dict(), "updates": self.updates}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._inner.load_state_dict(state["inner"])
        self.updates = state["updates"]


OptimizerFactory = Annotated[Callable[..., Optimizer], Kind("optimizer")]


@register("optimizer", "adam")
class Adam(Optimizer):
    """Adam, with stepwise exponential decay and clipping by the gradient's norm."""

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        *,
        learning_rate: Positive = 0.001,
        decay: Fraction = 1.0,
        decay_every: Count = 100,
        clip_norm: Positive | None = 1.0,
        epsilon: Positive = 1e-8,
    ) -> None:
        inner = torch.optim.Adam(parameters, learning_rate, eps=epsilon, fused=True)
        super().__init__(inner, decay, decay_every, clip_norm)


@register("optimizer", "rmsprop")
class RMSProp(Optimizer):
    """RMSProp, which V-trace was introduced with."""

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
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

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for parameter in group["params"]:
            if (gradient := parameter.grad) is None:
                continue
            if not (state := self.state[parameter]):
                state["momentum"] = torch.zeros_like(parameter)
            ahead = gradient.lerp(state["momentum"].lerp_(gradient, 1 - group["momentum"]), group["momentum"])
            update = _orthogonalized(torch.atleast_2d(ahead).flatten(1))
            rows, columns = update.shape
            parameter.sub_(update.reshape_as(parameter), alpha=group["lr"] * max(1, rows / columns) ** 0.5)


def _orthogonalized(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring the singular values near one."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalized(matrix.T).T
    x = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


@register("optimizer", "muon")
class Muon(Optimizer):
    """Muon: Nesterov momentum, with each matrix's update orthogonalized.

    Every parameter is treated so: a kernel as one row for each output, and a vector as a single row.
    """

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        *,
        learning_rate: Positive = 0.02,
        momentum: Fraction = 0.9,
        decay: Fraction = 1.0,
        decay_every: Count = 100,
        clip_norm: Positive | None = 1.0,
    ) -> None:
        inner = _Orthogonal(parameters, {"lr": learning_rate, "momentum": momentum})
        super().__init__(inner, decay, decay_every, clip_norm)
