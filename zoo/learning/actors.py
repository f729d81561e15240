"""Where an agent's experience is gathered: in this process, or on a Ray cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from registry import Kind, Natural, Range, register
from zoo.learning._arena import Arena


class Actors:
    """Built with no arguments. Makes the tianshou collector that a learner draws unrolls from."""

    def collector(self, policy: Any, arena: Arena, envs: int, unroll: int) -> Any:
        raise NotImplementedError


ActorsFactory = Annotated[Callable[[], Actors], Kind("actors")]


@register("actors", "local")
class LocalActors(Actors):
    """Acts in the learner's process, with no policy lag."""

    def collector(self, policy: Any, arena: Arena, envs: int, unroll: int) -> Any:
        from zoo.learning.onpolicy.collector import UnrollCollector

        return UnrollCollector(policy, arena.world(envs), unroll)


@register("actors", "ray")
@dataclass(frozen=True, kw_only=True)
class RayActors(Actors):
    """Acts in `count` Ray actors, each with its own worlds and collector, which send whole unrolls.

    Each has one unroll in flight at most.

    Args:
        count: The number of actors. Each takes a core.
        address: The cluster to join. None starts one on this machine.
        restarts: How many times in a row a dead actor is replaced.
    """

    count: Annotated[int, Range(1, 10_000)] = 2
    address: str | None = None
    restarts: Natural = 10

    def collector(self, policy: Any, arena: Arena, envs: int, unroll: int) -> Any:
        from zoo.learning.onpolicy.remote import RemoteCollector

        return RemoteCollector(policy, arena, envs, unroll, self)
