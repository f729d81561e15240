"""Scores a scripted policy, with no torch."""

from collections.abc import Callable

import numpy as np

from zoo.errors import ZooError
from zoo.worlds.base import World

MAX_EPISODE_STEPS = 100_000


def require_short(steps: int) -> None:
    if steps >= MAX_EPISODE_STEPS:
        raise ZooError(
            f"an episode has passed the limit of {MAX_EPISODE_STEPS:,} steps; give the world a time limit"
        )


def solved(world: World, policy: Callable[[np.ndarray], np.ndarray], seed: int = 0) -> float:
    """The share of a world's episodes, one for each row, that `policy(rows)` solves."""
    world.seed(seed)
    world.reset(rows := world.rows)
    successes = steps = 0
    while rows.size:
        require_short(steps := steps + 1)
        outcome = world.step(rows, policy(rows))
        successes += int(outcome.success.sum())
        rows = rows[~(outcome.terminated | outcome.truncated)]
    return successes / world.count


def random_success(world: World) -> float:
    rng = np.random.default_rng(0)
    return solved(world, lambda rows: rng.integers(len(world.spaces.actions), size=len(rows)))
