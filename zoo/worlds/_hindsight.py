"""Hindsight relabelling: the training instructions that an episode's last act fulfilled, and those that it failed."""

import random
from collections.abc import Sequence

from zoo.worlds.goals import AnyGoal, Event, Goal, _kind_of

FAILED = 3  # The instructions that an act is set against.


class Relabeller:
    """Knows only the training goals, so a held-out instruction cannot come out of it.

    It keeps to the episode's own kind of goal, since a task may never show this object with another.
    """

    def __init__(self, trained: Sequence[AnyGoal]) -> None:
        self._trained = [goal for goal in trained if isinstance(goal, Goal)]
        self._last: dict[int, tuple[AnyGoal, Event]] = {}
        self._known: dict[tuple[str, Event], list[list[str]]] = {}

    def note(self, row: int, goal: AnyGoal, event: Event) -> None:
        """This event has ended a row's episode."""
        self._last[row] = goal, event

    def relabel(self, row: int, rng: random.Random) -> list[str]:
        """An instruction that the event fulfilled, then `FAILED` that it failed. Empty if either sort is lacking."""
        if row not in self._last:
            return []
        goal, event = self._last.pop(row)
        if (key := (_kind_of(goal), event)) not in self._known:
            alike = [other for other in self._trained if _kind_of(other) == key[0]]
            self._known[key] = [
                [one.text for one in alike if one.after(event) is end] for end in (True, False)
            ]
        fulfilled, failed = self._known[key]
        return [rng.choice(fulfilled), *rng.choices(failed, k=FAILED)] if fulfilled and failed else []
