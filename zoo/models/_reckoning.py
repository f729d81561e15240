"""What a model learns of the world, so that it can write an answer without looking again.

A place or a heading is a complex number: ahead, plus i times to the right.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, pad

_PACE = 10  # These few tables are read times this, so that they settle before the parts that depend on them.
_LEAST_SPREAD = 0.3  # In cells.


def quarter_turns(count: Tensor) -> Tensor:
    return torch.tensor([1, 1j, -1, -1j], device=count.device)[count % 4]


class DeadReckoning(nn.Module):
    """Learns by how many quarter turns each token turns the agent, and to which neighbouring cell it moves it."""

    def __init__(self, tokens: int) -> None:
        super().__init__()
        self.turns = nn.Parameter(torch.tensor([2.0, 0, 0, 0]).repeat(tokens, 1) / _PACE)
        self.steps = nn.Parameter(
            torch.tensor([0, 0, 0, 0, 2.0]).repeat(tokens, 1) / _PACE
        )  # The last stays.
        self.spread = nn.Parameter(torch.tensor(1.0 / _PACE))

    def forward(self, tokens: Tensor, sure: bool = True) -> tuple[Tensor, Tensor]:
        """`[batch, time]` with gaps of -1 -> the places and headings `[batch, time + 1]`, from the start on.

        If `sure`, each token does what it most likely does. Otherwise these are expectations.
        """
        ways = quarter_turns(torch.arange(4, device=tokens.device))
        turns, steps = _effect(self.turns, ways, sure), _effect(self.steps, pad(ways, (0, 1)), sure)
        headings = pad(pad(turns, (0, 1), value=1)[tokens], (1, 0), value=1).cumprod(1)
        return pad(pad(steps, (0, 1))[tokens] * headings[:, :-1], (1, 0)).cumsum(1), headings

    def arrival(self, tokens: Tensor, places: Tensor) -> Tensor:
        """`[batch, objects]`: the log-density of each of these places as where the tokens lead."""
        miss = torch.view_as_real(places - self(tokens, sure=False)[0][:, -1:]).square().sum(-1)
        variance = (_LEAST_SPREAD + (_PACE * self.spread).exp()) ** 2
        return -miss / (2 * variance) - variance.log()


def _effect(logits: Tensor, effects: Tensor, sure: bool) -> Tensor:
    return effects[logits.argmax(1)] if sure else ((_PACE * logits).softmax(1) * effects).sum(1)


class Obstacles(nn.Module):
    """Learns which way each verb moves the target, and how likely an object, a wall or a bare cell is to stop it."""

    def __init__(self, verbs: int, attributes: int) -> None:
        super().__init__()
        self.ways = nn.Parameter(torch.zeros(verbs, 4))
        self.objects = nn.Parameter(torch.zeros(attributes))
        self.any_object, self.wall = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(()))
        self.floor = nn.Parameter(torch.tensor(-2.0 / _PACE))

    def forward(
        self, cells: Tensor, attributes: Tensor, present: Tensor, start: Tensor, heading: Tensor, side: int
    ) -> Tensor:
        """`[batch, verbs, side]`: the log-probability of going each number of cells.

        The objects' `cells` and the `start` are `column + i * row`, in a grid of that `side`.
        """
        four, distances = torch.arange(4, device=cells.device), torch.arange(1, side + 1, device=cells.device)
        ways = heading[:, None] * quarter_turns(four)
        rays = start[:, None, None] + ways[..., None] * distances  # [batch, ways, side]
        outside = ((torch.view_as_real(rays) < 0) | (torch.view_as_real(rays) >= side)).any(-1)
        met = (rays.flatten(1)[..., None] == cells[:, None]) & present[:, None]
        past_objects = logsigmoid(-_PACE * (attributes.float() @ self.objects + self.any_object))
        passes = (
            (met * past_objects[:, None]).sum(2).view_as(outside)
            + outside * logsigmoid(-_PACE * self.wall)
            + logsigmoid(-_PACE * self.floor)
        ).clamp(max=-1e-7)
        distance = pad(passes, (1, -1)).cumsum(2) + (-passes.expm1()).log()
        return ((_PACE * self.ways).log_softmax(1)[..., None] + distance[:, None]).logsumexp(2)
