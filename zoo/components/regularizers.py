"""Entropy regularization (section 4.1 of the gSCAN paper), and how its penalty reaches a loss."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Annotated

import torch
from torch import Tensor, nn

from registry import ConfigError, Count, Kind, NonNegative, register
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


RegularizerFactory = Annotated[Callable[..., Regularizer], Kind("regularizer")]


@contextlib.contextmanager
def penalties(model: nn.Module) -> Iterator[list[Tensor]]:
    """Collect what the regularizers inside `model` charge. Add the list's sum to the loss."""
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


@register("regularizer", "identity")
class Identity(GaussianChannel):
    """Passes its input on unchanged."""


@register("regularizer", "entreg")
class EntReg(GaussianChannel):
    """Adds Gaussian noise in training, and charges for the input's mean square.

    `noise` is the paper's alpha and `penalty` its lambda. The paper gives lambda = 1 but not how the
    norm is reduced. Here it is a mean over elements, and 0.01 is a scale that works.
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
    """Entropy regularization layer: a small network for each feature, then EntReg on its output."""

    def __init__(
        self, features: int, sites: int = 1, *, hidden: Count = 4, output: RegularizerFactory = EntReg
    ) -> None:
        super().__init__(features, sites)
        self.expand = glorot(hidden, features, fan_in=1, fan_out=hidden)
        self.expand_bias = nn.Parameter(torch.zeros(hidden, features))
        self.contract = glorot(hidden, features, fan_in=hidden, fan_out=1)
        self.contract_bias = nn.Parameter(torch.zeros(features))
        channel = output(features, sites)
        if not isinstance(channel, GaussianChannel):
            raise ConfigError("regularizer.erl.output must add Gaussian noise or none, as EntReg does")
        self.output = channel

    @property
    def noise_scale(self) -> float:
        return self.output.noise_scale

    def signal(self, x: Tensor, weight: Tensor | None = None) -> Tensor:
        hidden = torch.addcmul(self.expand_bias, x.unsqueeze(-2), self.expand).relu()
        return self.output.signal((hidden * self.contract).sum(-2) + self.contract_bias, weight)
