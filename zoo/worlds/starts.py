"""Curricula over how hard a training episode starts. They use no expert, and never touch evaluation."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from registry import Fraction, Kind, Positive, register


class Starts:
    """Built with no arguments. Draws an episode's level, from 0 for the easiest to 1 for the full task.

    A world eases all of an episode's objects alike, so a start tells nothing of which one is asked for.
    """

    def level(self, progress: float, rng: random.Random) -> float:
        """`progress` is the fraction of the run that has passed."""
        raise NotImplementedError


StartsFactory = Annotated[Callable[[], Starts], Kind("starts")]


@register("starts", "full")
class FullStarts(Starts):
    """No curriculum: every episode is the full task."""

    def level(self, progress: float, rng: random.Random) -> float:
        return 1.0


@register("starts", "receding")
@dataclass(frozen=True, kw_only=True)
class RecedingStarts(Starts):
    """A reverse curriculum: episodes start near their end, and recede from it as the run goes on.

    Args:
        until: The fraction of the run from which every episode is the full task.
        spread: The width of the range of levels that are drawn at any one time.
    """

    until: Positive = 0.6
    spread: Fraction = 0.5

    def level(self, progress: float, rng: random.Random) -> float:
        hardest = progress / self.until * (1 + self.spread)
        return min(max(hardest - self.spread * rng.random(), 0.0), 1.0)
