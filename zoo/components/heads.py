"""The last layer of an agent."""

from collections.abc import Callable
from typing import Annotated

import torch
from torch import Tensor, nn

from registry import Kind, register


class Head(nn.Module):
    """Built from `(inputs, actions)`. `acts` says whether its logits are over the world's actions.

    With `greedy` they are action values, of which the agent takes the best. Otherwise it samples from them.
    """

    acts: bool
    greedy = False

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """`[..., inputs]` -> logits `[..., choices]` and a value `[...]`."""
        raise NotImplementedError


HeadFactory = Annotated[Callable[[int, int], Head], Kind("head")]


@register("head", "actor_critic")
class ActorCritic(Head):
    """Section 2: a linear policy and a linear value."""

    acts = True

    def __init__(self, inputs: int, actions: int) -> None:
        super().__init__()
        self.output = nn.Linear(inputs, actions + 1)
        with torch.no_grad():  # Starts near a uniform policy and a value of zero.
            self.output.weight *= 0.1
            self.output.bias.zero_()

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        y = self.output(x)
        return y[..., :-1], y[..., -1]


@register("head", "dueling")
class Dueling(ActorCritic):
    """Action values for Q-learning: a state's value, plus each action's advantage over the mean."""

    greedy = True

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        advantages, value = super().forward(x)
        return value.unsqueeze(-1) + advantages - advantages.mean(-1, keepdim=True), value


@register("head", "classifier")
class Classifier(Head):
    """Section 4.4: says whether the left or the right object is meant. Its value is always zero."""

    acts = False

    def __init__(self, inputs: int, actions: int = 2) -> None:
        super().__init__()
        self.output = nn.Linear(inputs, 2)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self.output(x), x.new_zeros(x.shape[:-1])
