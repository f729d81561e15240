"""Distributed actors on Ray, for a central learner."""

import contextlib
from dataclasses import dataclass
from typing import Any, Protocol, cast

import numpy as np
import torch

from zoo._progress import say
from zoo._ray import connected
from zoo.errors import ConfigError, ZooError
from zoo.learning._arena import Arena
from zoo.learning.onpolicy.collector import Schedule, UnrollCollector
from zoo.learning.onpolicy.policy import AgentPolicy
from zoo.learning.onpolicy.unroll import Unroll, UnrollBuffer, UnrollStats

_PATIENCE_SECONDS = 60


class _Settings(Protocol):
    """As `RayActors` has them."""

    @property
    def count(self) -> int: ...
    @property
    def address(self) -> str | None: ...
    @property
    def restarts(self) -> int: ...


class _Actor:
    """Owns its worlds, a replica of the agent and a collector. Only arrays cross the network."""

    def __init__(self, arena: Arena, envs: int, unroll: int, seed: int) -> None:
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        self._arguments = (arena, envs, unroll)
        self._collector: UnrollCollector | None = None

    def gather(self, weights: dict[str, np.ndarray], schedule: Schedule) -> tuple[Unroll, np.ndarray, Any]:
        arena, envs, length = self._arguments
        if self._collector is None:  # Built here, so that a mistake is an error and not a death.
            world = arena.world(envs)
            self._collector = UnrollCollector(AgentPolicy(arena.agent(world.spaces).eval()), world, length)
            self._collector.schedule = schedule
            self._collector.reset()
        self._collector.policy.agent.load_state_dict(
            {name: torch.tensor(array) for name, array in weights.items()}
        )
        self._collector.schedule = schedule
        unroll, episodes = self._collector.gather()
        recorded = cast(Any, self._collector.world).recorded() if arena.merge else None
        return unroll.map(torch.Tensor.numpy), episodes, recorded


@dataclass
class _Request:
    actor: Any
    version: int  # The number of unrolls that the learner had used when it sent the weights.
    deaths: int  # In a row, of the actors in this place.


class RemoteCollector:
    """Stands where tianshou's trainer expects a collector, and hands over whichever actor's unroll is ready first.

    Each actor works on one at a time, which bounds the lag.
    """

    # For the trainer's summary, which a run does not use.
    collect_time, collect_step, collect_episode = 0.0, 0, 0

    def __init__(
        self, policy: AgentPolicy, arena: Arena, envs: int, unroll: int, settings: _Settings
    ) -> None:
        self.policy, self.buffer, self.schedule = policy, UnrollBuffer(envs * unroll), Schedule()
        self._arguments, self._settings, self._version = (arena, envs, unroll), settings, 0
        self._stack = contextlib.ExitStack()
        self._ray = self._stack.enter_context(connected(settings.address, settings.count))
        self._requests: dict[Any, _Request] = {}

    @property
    def actors(self) -> list[Any]:
        """Ray's handles of the actors at work."""
        return [request.actor for request in self._requests.values()]

    def reset(self, reset_buffer: bool = True) -> None:
        """Actors start with the first unroll, and reset their own worlds."""

    def reset_buffer(self, keep_statistics: bool = False) -> None:
        self.buffer.reset()

    def _spawn(self) -> Any:
        remote = self._ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(_Actor)
        return remote.remote(*self._arguments, int(torch.randint(2**62, ())))

    def _ask(self, actor: Any, deaths: int = 0) -> None:
        weights = {name: tensor.cpu().numpy() for name, tensor in self.policy.agent.state_dict().items()}
        self._requests[actor.gather.remote(weights, self.schedule)] = _Request(actor, self._version, deaths)

    def collect(self, n_step: int | None = None, n_episode: None = None) -> UnrollStats:
        replaced, merge = 0, self._arguments[0].merge
        while len(self._requests) < self._settings.count:
            self._ask(self._spawn())
        while True:
            # Of those that are ready, the oldest comes first.
            ready, _ = self._ray.wait(list(self._requests), timeout=_PATIENCE_SECONDS)
            if not ready:
                say(
                    f"waiting: no unroll for {_PATIENCE_SECONDS} s; each actor needs a free core on the cluster"
                )
                continue
            request = self._requests.pop(ready[0])
            try:
                unroll, episodes, recorded = self._ray.get(ready[0])
            except self._ray.exceptions.RayError as error:
                self._replace(request, error)
                replaced += 1
                continue
            lag = self._version - request.version
            self._ask(request.actor)
            self._version += 1
            if merge:
                merge(recorded)
            self.buffer.unroll = unroll.map(torch.tensor)
            stats = UnrollStats.of(self.buffer.unroll, episodes, policy_lag=lag, actors_replaced=replaced)
            stats.refresh_all_sequence_stats()
            return stats

    def _replace(self, request: _Request, error: Exception) -> None:
        self._ray.kill(request.actor)
        if isinstance(error, self._ray.exceptions.RayTaskError):
            raise error.cause if isinstance(error.cause, ZooError | ConfigError) else error
        if request.deaths >= self._settings.restarts:
            raise ZooError(f"an actor died {request.deaths + 1} times in a row: {str(error).splitlines()[0]}")
        say("an actor died; starting another")
        self._ask(self._spawn(), request.deaths + 1)

    def close(self) -> None:
        with self._stack:
            for actor in self.actors:
                self._ray.kill(actor)
            self._requests.clear()
