"""Curricula over how hard a training episode starts. They use no expert, and never touch evaluation."""

import random
from collections import deque
from collections.abc import Callable
from typing import Annotated

from registry import ConfigError, Count, Fraction, Kind, Range, register


class Starts:
    """Built with no arguments. Draws an episode's level, from 0 for the easiest to 1 for the full task.

    A world has one for each kind of goal, such as lifting by color.
    """

    stage = 0  # How far it has come. A checkpoint keeps this.

    def level(self, progress: float, rng: random.Random) -> float:
        """`progress` is the fraction of the run that has passed."""
        raise NotImplementedError

    def waits(self, progress: float, rng: random.Random) -> bool:
        """Whether to skip an episode. It is asked while another kind of goal is at an earlier stage."""
        return False

    def observe(self, level: float, success: bool) -> None:
        """An episode that began at this level has ended."""


StartsFactory = Annotated[Callable[[], Starts], Kind("starts")]


@register("starts", "full")
class FullStarts(Starts):
    """No curriculum: every episode is the full task."""

    def level(self, progress: float, rng: random.Random) -> float:
        return 1.0


@register("starts", "receding")
class RecedingStarts(Starts):
    """A reverse curriculum: episodes start near their end, and recede from it as the agent succeeds.

    Half of the episodes are at the present stage, and the others at earlier ones. The stages go on past the full
    task, until no easier episode is left.

    Args:
        stages: The stages from the easiest start to the full task.
        threshold: The share of the latest episodes at a stage that must succeed before the next begins.
        retreat: If a smaller share of them succeeds, it goes back a stage, so that a lost skill can be learned again.
        window: How many episodes those are.
        review: How far back the earlier stages reach, as a share of them all.
        patience: The share of its episodes that a kind of goal skips while another is at an earlier stage. It
            falls to none over the run.
    """

    def __init__(
        self,
        *,
        stages: Count = 20,
        threshold: Fraction = 0.7,
        retreat: Fraction = 0.0,
        window: Count = 150,
        review: Fraction = 0.5,
        patience: Annotated[float, Range(0, 0.95)] = 0.0,
    ) -> None:
        if retreat > threshold:
            raise ConfigError(
                f"starts.receding.retreat is {retreat}, which is over its threshold of {threshold}"
            )
        self._stages, self._review = stages, round(review * stages)
        self._needed, self._too_few = threshold * window, retreat * window
        self._latest, self._patience = deque[bool](maxlen=window), patience

    def level(self, progress: float, rng: random.Random) -> float:
        back = rng.randint(0, self._review) if rng.random() < 0.5 else 0
        return self._level(self.stage - back)

    def waits(self, progress: float, rng: random.Random) -> bool:
        return self._patience > 0 and rng.random() < min(self._patience, 1 - progress)

    def observe(self, level: float, success: bool) -> None:
        if level != self._level(self.stage):
            return
        self._latest.append(success)
        if len(self._latest) != self._latest.maxlen:
            return
        successes = sum(self._latest)
        if successes >= self._needed and self.stage < self._stages + self._review:
            self.stage += 1
            self._latest.clear()
        elif successes < self._too_few and self.stage > 0:
            self.stage -= 1
            self._latest.clear()

    def _level(self, stage: int) -> float:
        return min(max(stage / self._stages, 0.0), 1.0)
