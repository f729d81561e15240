"""Hindsight relabelling: a training instruction that an episode's last act fulfilled."""

import random
from collections.abc import Sequence

from zoo.worlds.goals import AnyGoal, Event, Goal, _kind_of


class Relabeller:
    """Knows only the training goals, so a held-out instruction cannot come out of it.

    It keeps to the episode's own kind of goal, since a task may never show this object with another.
    """

    def __init__(self, trained: Sequence[AnyGoal]) -> None:
        self._trained = [goal for goal in trained if isinstance(goal, Goal)]
        self._last: dict[int, tuple[AnyGoal, Event]] = {}
        self._known: dict[tuple[str, Event], list[str]] = {}

    def note(self, row: int, goal: AnyGoal, event: Event) -> None:
        """This event has ended a row's episode."""
        self._last[row] = goal, event

    def relabel(self, row: int, rng: random.Random) -> str | None:
        if row not in self._last:
            return None
        goal, event = self._last.pop(row)
        if (key := (_kind_of(goal), event)) not in self._known:
            alike = [other for other in self._trained if _kind_of(other) == key[0]]
            self._known[key] = [other.text for other in alike if other.after(event) is True]
        return rng.choice(self._known[key]) if self._known[key] else None
