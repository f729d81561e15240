"""What it costs to take our worlds and data through another library's interface."""

import itertools
import time
from collections.abc import Callable, Iterator

import numpy as np
from torch.utils.data import DataLoader

from zoo.bench._agent import _stepper
from zoo.bench._timing import Figure, rates
from zoo.learning.datasets import GscanDataset
from zoo.learning.vector import WorldVectorEnv
from zoo.worlds.base import World
from zoo.worlds.grid.world import GridWorld
from zoo.worlds.gscan.generator import Generated
from zoo.worlds.room.world import RoomWorld
from zoo.worlds.vector import BatchedEnv

_ENVS, _BATCH = 64, 256


def adapters(quick: bool) -> Iterator[Figure]:
    for name, world in (("grid", GridWorld), ("room", RoomWorld)):
        works = (work(world(_ENVS)) for work in (_stepper, _through_tianshou, _through_gymnasium))
        native, *others = rates(*works, budget=0.05 if quick else 2)
        for library, rate in zip(("tianshou", "Gymnasium"), others, strict=True):
            yield Figure(
                f"{name} as a {library} vector env", "steps/s", rate, native, "the world itself", 0.8
            )
    data = GscanDataset("train", Generated(resampling=1, grid_size=4 if quick else 6).generate(), grid=True)
    for workers in (0, 2):
        batches = iter(DataLoader(data, _BATCH, shuffle=True, num_workers=workers))
        next(batches)
        start = time.perf_counter()  # The workers' time is not this process's.
        count = sum(len(batch.command) for batch in itertools.islice(batches, 3 if quick else 300))
        rate = count / (time.perf_counter() - start)
        yield Figure(f"gSCAN DataLoader, {workers} workers", "examples/s", rate, 50_000, "a fixed rate", 1)


def _through_tianshou(world: World) -> Callable[[], int]:
    env, rng = WorldVectorEnv(world), np.random.default_rng(0)
    env.reset()

    def step() -> int:
        _, _, terminated, truncated, _ = env.step(rng.integers(len(world.spaces.actions), size=_ENVS))
        if (ended := np.flatnonzero(terminated | truncated)).size:
            env.reset(ended)
        return _ENVS

    return step


def _through_gymnasium(world: World) -> Callable[[], int]:
    env, rng = BatchedEnv(world), np.random.default_rng(0)
    env.reset(seed=0)
    return lambda: len(env.step(rng.integers(len(world.spaces.actions), size=_ENVS))[1])
