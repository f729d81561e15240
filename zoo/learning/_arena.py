"""The environment factory that an agent's learner is given."""

from collections.abc import Callable
from typing import Any, NamedTuple

from zoo.models.base import BaseAgent
from zoo.worlds.base import Spaces, World


class Arena(NamedTuple):
    """The factories of worlds and agents that a learner is given. They can be pickled for other processes."""

    world: Callable[[int], World]  # Takes the number of episodes, and draws training instructions only.
    agent: Callable[[Spaces], BaseAgent]
    steps: int  # The whole run's budget.
    merge: Callable[[Any], object] | None = None  # Takes what a world in another process has `recorded()`.
