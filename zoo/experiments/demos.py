"""Writes the expert's episodes of a config's world, on every core."""

import contextlib
import functools
import math
from collections.abc import Iterator
from pathlib import Path

import joblib

from zoo._progress import Progress
from zoo.config import Bind, Config, load_config
from zoo.experiments._inputs import shareable
from zoo.experiments._machine import cores
from zoo.experiments.policies import world_of
from zoo.worlds import _minari
from zoo.worlds.base import Demonstration, World
from zoo.worlds.demonstrations import BATCH, play_batch

_BATCHES_A_WORKER = (
    8  # In a round. The writer takes one round before the next begins, which bounds the memory.
)


def write_demos(
    gin: list[str], bindings: list[str], episodes: int, out: Path, workers: int | None = None
) -> None:
    """The episodes follow from `run.seed`, and are those that `learner.imitation` would make by itself."""
    sources = tuple(gin), tuple(bindings)
    config, world = _open(sources)
    batches = math.ceil(episodes / BATCH)
    workers = min(workers or cores(), math.ceil(batches / _BATCHES_A_WORKER))

    def played() -> Iterator[Demonstration]:
        with joblib.Parallel(workers, return_as="generator") as parallel:
            for first in range(0, batches, size := workers * _BATCHES_A_WORKER):
                numbers = range(first, min(first + size, batches))
                for batch in parallel(joblib.delayed(_play)(sources, number) for number in numbers):
                    yield from batch

    def counted(progress: Progress) -> Iterator[Demonstration]:
        for done, episode in enumerate(played(), 1):
            if done <= episodes:
                progress.update(done)
                yield episode

    own = tuple(f"{part.name}." for part in world_of(config).walk())
    made_by = {
        name: value for name, value in shareable(config).items() if name.startswith((*own, "run.seed"))
    }
    try:
        with contextlib.closing(world), Progress("demonstrating", episodes, "episodes") as progress:
            with config._active():
                world.check()
            _minari.write(out, world, counted(progress), made_by)
    finally:
        _open.cache_clear()


_Sources = tuple[tuple[str, ...], tuple[str, ...]]


@functools.cache
def _open(sources: _Sources) -> tuple[Config, World]:
    """Each process reads the config for itself, since gin's bindings do not travel."""
    config = load_config([*sources[0], *map(Bind, sources[1])])
    with config._active():
        return config, world_of(config).factory()(BATCH, "train")


def _play(sources: _Sources, number: int) -> list[Demonstration]:
    config, world = _open(sources)
    with config._active():
        return play_batch(world, config.root.settings["seed"], number)
