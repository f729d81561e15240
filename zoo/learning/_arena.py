"""The environment factory that an agent's learner is given."""

from collections.abc import Callable
from typing import NamedTuple

from zoo.models.agent import Agent
from zoo.worlds.base import Spaces, World


class Arena(NamedTuple):
    """What an agent learns in. The factories can be pickled, so other processes can build their own."""

    world: Callable[[int], World]  # Takes the number of episodes, and draws training instructions only.
    agent: Callable[[Spaces], Agent]
    steps: int  # The whole run's budget.


class ThreadedArena(Arena):
    """Also says how many cores a learner may spread its episodes over. It unpacks as any arena does."""

    threads = 1

    def using(self, threads: int) -> "ThreadedArena":
        self.threads = threads
        return self
