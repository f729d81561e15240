"""Entropy regularization (section 4.1 of the gSCAN paper), and how its penalty reaches a loss."""

import contextlib
from collections.abc import Iterator
from typing import Annotated, Protocol, TypeGuard

import torch
from torch import Tensor, nn

from registry import Count, Kind, NonNegative, register
from zoo.components._fast_paths import runs_as
from zoo.components._stacked import glorot


class Regularizer(nn.Module):
    """Maps `[..., features]` to the same shape, one feature at a time, and may charge a penalty.

    An owner that stacks several representations along the feature axis says so with `sites`, and is
    charged as much as for that many separate regularizers.
    """

    def __init__(self, features: int | None = None, sites: int = 1) -> None:
        super().__init__()
        self.features, self.sites = features, sites
        self._ledger: list[Tensor] | None = None

    def forward(self, x: Tensor, weight: Tensor | None = None) -> Tensor:
        """`weight` broadcasts to `x` and says how much each element counts; padding has weight 0."""
        raise NotImplementedError

    @property
    def charging(self) -> bool:
        """Whether anyone is collecting penalties."""
        return self._ledger is not None

    def charge(self, penalty: Tensor) -> None:
        """Add a scalar to the loss."""
        if self._ledger is not None:
            self._ledger.append(penalty * self.sites)


class _BuildsRegularizer(Protocol):
    def __call__(self, features: int, sites: int = 1, /) -> Regularizer: ...


RegularizerFactory = Annotated[_BuildsRegularizer, Kind("regularizer")]


@contextlib.contextmanager
def penalties(model: nn.Module) -> Iterator[list[Tensor]]:
    """Collect the penalties of the regularizers inside `model`: auxiliary losses, to add to the main one."""
    ledger: list[Tensor] = []
    members = [(module, module._ledger) for module in model.modules() if isinstance(module, Regularizer)]
    for module, _ in members:
        module.__dict__["_ledger"] = ledger  # Skips nn.Module's slow attribute hook, on every update.
    try:
        yield ledger
    finally:
        for module, outer in members:
            module.__dict__["_ledger"] = outer


class GaussianChannel(Regularizer):
    """A regularizer of the form `signal(x) + noise_scale * N(0, I)`.

    Owners can exploit that form: compute the signal once for each distinct input, and draw the noise
    after their own linear maps.
    """

    def signal(self, x: Tensor, weight: Tensor | None = None) -> Tensor:
        """The output before noise. Charges the penalty."""
        return x

    @property
    def noise_scale(self) -> float:
        return 0.0

    def forward(self, x: Tensor, weight: Tensor | None = None) -> Tensor:
        y = self.signal(x, weight)
        return y.add(torch.randn_like(y), alpha=self.noise_scale) if self.noise_scale else y


def _is_gaussian(regularizer: nn.Module) -> TypeGuard[GaussianChannel]:
    """Whether an owner may use `signal` and `noise_scale` in place of calling the regularizer."""
    if isinstance(regularizer, ERL) and not _is_gaussian(regularizer.output):
        return False
    return isinstance(regularizer, GaussianChannel) and runs_as(regularizer, GaussianChannel)


@register("regularizer", "identity")
class Identity(GaussianChannel):
    """Passes its input on unchanged."""


@register("regularizer", "entreg")
class EntReg(GaussianChannel):
    """Entropy regularization: adds Gaussian noise in training, and charges for the input's mean square.

    The output is `x + noise * N(0, I)`, and the loss gains `penalty * mean(x ** 2)`.

    Args:
        noise: The standard deviation of the noise, the paper's alpha.
        penalty: The weight of the mean square in the loss, the paper's lambda. The paper gives 1, but not
            how its norm is reduced. On a mean over elements, 0.01 is a scale that works.
    """

    def __init__(
        self,
        features: int | None = None,
        sites: int = 1,
        *,
        noise: NonNegative = 0.1,
        penalty: NonNegative = 0.01,
    ) -> None:
        super().__init__(features, sites)
        self.noise, self.penalty = noise, penalty

    @property
    def noise_scale(self) -> float:
        return self.noise if self.training else 0.0

    def signal(self, x: Tensor, weight: Tensor | None = None) -> Tensor:
        if self.charging and self.penalty:
            if weight is None:
                self.charge(x.square().mean() * self.penalty)
            else:
                share = weight * (self.penalty / weight.expand_as(x).sum().clamp(min=1e-12))
                self.charge((x.square() * share).sum())
        return x


@register("regularizer", "erl")
class ERL(GaussianChannel):
    """Entropy regularization layer: a small network for each feature, then EntReg on its output.

    Args:
        hidden: The hidden units of each feature's network.
        output: The regularizer on the networks' outputs.
    """

    def __init__(
        self, features: int, sites: int = 1, *, hidden: Count = 4, output: RegularizerFactory = EntReg
    ) -> None:
        super().__init__(features, sites)
        self.expand = glorot(hidden, features, fan_in=1, fan_out=hidden)
        self.expand_bias = nn.Parameter(torch.zeros(hidden, features))
        self.contract = glorot(hidden, features, fan_in=hidden, fan_out=1)
        self.contract_bias = nn.Parameter(torch.zeros(features))
        self.output = output(features, sites)

    @property
    def noise_scale(self) -> float:
        return self.output.noise_scale if _is_gaussian(self.output) else 0.0

    def signal(self, x: Tensor, weight: Tensor | None = None) -> Tensor:
        hidden = torch.addcmul(self.expand_bias, x.unsqueeze(-2), self.expand).relu()
        y = (hidden * self.contract).sum(-2) + self.contract_bias
        return self.output.signal(y, weight) if _is_gaussian(self.output) else self.output(y, weight)
