"""Help from a world's scripted expert, on training instructions only."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from registry import Fraction, Kind, NonNegative, Positive, register
from zoo.worlds.base import EXPERT


class GuidanceWeights(NamedTuple):
    cloning: float = 0.0  # Of the loss for not doing what the expert would.
    drive: float = 0.0  # The chance that the expert picks the action.
    pointing: float = 0.0  # Of the loss for not looking where the expert points.


class Guidance:
    """Built with no arguments. Says how much help there is at a fraction `progress` of the run."""

    def __call__(self, progress: float) -> GuidanceWeights:
        raise NotImplementedError


GuidanceFactory = Annotated[Callable[[], Guidance], Kind("guidance")]


@register("guidance", "none")
class NoGuidance(Guidance):
    """Reward alone."""

    lacks = (EXPERT,)

    def __call__(self, progress: float) -> GuidanceWeights:
        return GuidanceWeights()


@register("guidance", "expert")
@dataclass(frozen=True, kw_only=True)
class ExpertGuidance(Guidance):
    """DAgger: adds a behaviour cloning loss towards the expert's actions, on the agent's own states.

    Args:
        weight: The weight of that loss at the start of the run.
        until: The fraction of the run at which `weight` and `point` have fallen in a line to zero. None
            keeps them.
        drive: The chance that the expert picks the action at the start of the run: DAgger's mixing rate.
        drive_until: The fraction of the run at which that chance has fallen to zero.
        point: The weight of `loss.pointing` at the start of the run. The expert points at the object that is
            asked for and at its receptacle, and two heads of `fusion.attention` learn to look there.
        keep_pointing: Whether `point` keeps its weight to the end, while the advice fades.
    """

    weight: NonNegative = 1.0
    until: Positive | None = 1.0
    drive: Fraction = 0.0
    drive_until: Positive = 0.5
    point: NonNegative = 0.0
    keep_pointing: bool = False

    def __call__(self, progress: float) -> GuidanceWeights:
        left = 1.0 if self.until is None else max(0.0, 1 - progress / self.until)
        drive = self.drive * max(0.0, 1 - progress / self.drive_until)
        return GuidanceWeights(
            self.weight * left, drive, self.point if self.keep_pointing else self.point * left
        )
