"""The gSCAN paper's model: grounding, then one prediction at each step."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor, nn

from registry import register
from zoo.components.grounding import Grounded, GroundingFactory, GroundingModule
from zoo.components.prediction import PredictionFactory, PredictionModule


class Reading(NamedTuple):
    """What stays the same through an episode."""

    grounded: Grounded
    keywords: Tensor  # [batch, types, size]


@register("model", "assisted")
class AssistedModel(nn.Module):
    """Algorithm 1: finds the target, then predicts a direction, an action and a manner from its position."""

    def __init__(
        self,
        vocabulary: int,
        attributes: int,
        classes: Sequence[int],
        *,
        grounding: GroundingFactory = GroundingModule,
        prediction: PredictionFactory = PredictionModule,
    ) -> None:
        super().__init__()
        self.grounding = grounding(vocabulary, attributes)
        self.prediction = prediction(vocabulary, 2, 1, classes)

    def read(self, words: Tensor, attributes: Tensor, present: Tensor) -> Reading:
        return Reading(self.grounding(words, attributes, present), self.prediction.command(words).values)

    def forward(
        self, words: Tensor, attributes: Tensor, present: Tensor, positions: Tensor, first: Tensor
    ) -> tuple[Tensor, ...]:
        """`positions` is `[batch, objects, 2]` in the agent's frame, and `first` is `[batch, 1]`."""
        grounded, keywords = self.read(words, attributes, present)
        return self.prediction.decide(keywords, grounded.select(positions), first)
