"""Scores a scripted policy, with no torch."""

from collections.abc import Callable

import numpy as np

from zoo.worlds.base import World


def solved(world: World, policy: Callable[[np.ndarray], np.ndarray], seed: int = 0) -> float:
    """The share of a world's episodes, one for each row, that `policy(rows)` solves."""
    world.seed(seed)
    world.reset(rows := world.rows)
    successes = 0
    while rows.size:
        outcome = world.step(rows, policy(rows))
        successes += int(outcome.success.sum())
        rows = rows[~(outcome.terminated | outcome.truncated)]
    return successes / world.count
