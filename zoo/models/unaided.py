"""A gSCAN model that emits the benchmark's tokens itself, a move at a time."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from registry import Count, register
from zoo.components.grounding import Grounded, GroundingFactory, GroundingModule, _ground
from zoo.components.prediction import PredictionFactory, PredictionModule, _predict, _read_once
from zoo.components.transducer import SlotTransducer, TransducerFactory
from zoo.worlds.gscan.rules import LEFT, RIGHT, STAY, TURNS, VERBS, WALK

STOP = len(VERBS)  # The action that follows the three tokens which move the agent.
# The tokens that a manner may add. The transducer's symbol is the index plus one.
FILLERS = (STAY, LEFT, RIGHT)
_NEIGHBOURS = ((1, 0), (0, 1), (-1, 0), (0, -1))


class Plan(NamedTuple):
    """What stays the same through an episode. Every tensor starts with `[batch]`."""

    grounded: Grounded
    direction_keyword: Tensor
    action_keyword: Tensor
    repeats: Tensor  # Logits for how often a push or pull is said, from once up.
    manner: Tensor  # [batch, 3, slots, symbols]: before the turn, between turn and verb, after the verb

    def take(self, rows: Tensor) -> "Plan":
        return Plan(Grounded(*(field[rows] for field in self.grounded)), *(field[rows] for field in self[1:]))


@register("model", "unaided")
class UnaidedModel(nn.Module):
    """Grounding, heads for direction, stopping and repeating, and a manner transducer.

    Args:
        grounding: What finds the target.
        direction: The head that picks the next move's direction.
        action: The head that picks its verb, or stops.
        repeat: The head that says how many tokens it takes to push or pull the target by one cell.
        transducer: What spells the manner.
        max_repeats: The most tokens that such a push or pull can take.
    """

    neighbours: Tensor
    turns: Tensor
    fillers: Tensor

    def __init__(
        self,
        vocabulary: int,
        attributes: int,
        *,
        grounding: GroundingFactory = GroundingModule,
        direction: PredictionFactory = PredictionModule,
        action: PredictionFactory = PredictionModule,
        repeat: PredictionFactory = PredictionModule,
        transducer: TransducerFactory = SlotTransducer,
        max_repeats: Count = 3,
    ) -> None:
        super().__init__()
        self.max_repeats = max_repeats
        self.grounding = grounding(vocabulary, attributes)
        self.direction = direction(vocabulary, 2, 1, [len(TURNS)])
        self.action = action(vocabulary, 2 + len(_NEIGHBOURS), 0, [STOP + 1])
        self.repeat = repeat(vocabulary, attributes, 0, [max_repeats])
        self.manner = transducer(vocabulary, 3, len(FILLERS) + 1)
        tables = {
            "neighbours": _NEIGHBOURS,
            "turns": [[*t, -1, -1][:2] for t in TURNS],
            "fillers": [-1, *FILLERS],
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table), persistent=False)

    def read(self, words: Tensor, attributes: Tensor, present: Tensor, objects: Tensor | None = None) -> Plan:
        grounded = _ground(self.grounding, words, attributes, present, objects)
        target = grounded.select(attributes.float())
        (repeats,) = self.repeat(words, target, target[:, :0])
        direction, action = _read_once(self.direction, words), _read_once(self.action, words)
        return Plan(grounded, direction, action, repeats, self.manner(words))

    def forward(
        self, plan: Plan, present: Tensor, positions: Tensor, walls: Tensor, first: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The logits of the next move's direction and action.

        `present` marks the objects that block a push. `positions` is `[batch, objects, 2]` and `walls` is
        `[batch, 4]`, both in the agent's frame.
        """
        ahead, right = positions.unsqueeze(1).unbind(-1)
        adjacent = (
            (ahead == self.neighbours[:, :1]) & (right == self.neighbours[:, 1:]) & present.unsqueeze(1)
        )
        occupied = (adjacent.any(-1) | (walls == 0)).float()
        target = plan.grounded.select(positions)
        (direction,) = _predict(self.direction, plan.direction_keyword, target, first)
        (action,) = _predict(
            self.action, plan.action_keyword, torch.cat([target, occupied], dim=1), first[:, :0]
        )
        return direction, action

    def speak(self, plan: Plan, present: Tensor, positions: Tensor, walls: Tensor, first: Tensor) -> Tensor:
        """`[batch, tokens]`: the next move, with gaps of -1. A row of nothing else means stop."""
        direction, action = (logits.argmax(1) for logits in self(plan, present, positions, walls, first))
        symbols = plan.manner.argmax(-1)
        before, between, after = self.fillers[symbols * (symbols > 0).cumprod(-1)].unbind(1)
        repeats = torch.where(action == WALK, 1, plan.repeats.argmax(1) + 1) * (action != STOP)
        moves = [
            torch.cat(
                [before, self.turns[direction * (time == 0)], between, action[:, None], after], dim=1
            ).masked_fill((repeats <= time)[:, None], -1)
            for time in range(self.max_repeats)
        ]
        return torch.cat(moves, dim=1)
