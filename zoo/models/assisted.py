"""The gSCAN paper's model: grounding, then one prediction at each step."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor, nn

from registry import register
from zoo.components.grounding import Grounded, GroundingFactory, GroundingModule, _ground
from zoo.components.prediction import PredictionFactory, PredictionModule, _predict, _read_once


class Reading(NamedTuple):
    """What stays the same through an episode."""

    grounded: Grounded
    keywords: Tensor  # [batch, types, size], or the words themselves for a prediction with no fast path


@register("model", "assisted")
class AssistedModel(nn.Module):
    """Algorithm 1: finds the target, then predicts a direction, an action and a manner from its position.

    Args:
        grounding: What finds the target.
        prediction: What turns its position into a step.
    """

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

    def read(
        self, words: Tensor, attributes: Tensor, present: Tensor, objects: Tensor | None = None
    ) -> Reading:
        return Reading(
            _ground(self.grounding, words, attributes, present, objects), _read_once(self.prediction, words)
        )

    def forward(
        self,
        words: Tensor,
        attributes: Tensor,
        present: Tensor,
        positions: Tensor,
        first: Tensor,
        teaches_grounding: Tensor | None = None,
        objects: Tensor | None = None,
    ) -> tuple[Tensor, ...]:
        """`positions` is `[batch, objects, 2]` in the agent's frame, and `first` is `[batch, 1]`.

        `teaches_grounding` is `[batch]`. Where it is false, no gradient reaches the grounding module.
        """
        grounded, keywords = self.read(
            words, attributes, present, **({"objects": objects} if objects is not None else {})
        )
        seen = grounded.select(positions)
        if teaches_grounding is not None:
            seen = seen.where(teaches_grounding[:, None], seen.detach())
        return _predict(self.prediction, keywords, seen, first)
