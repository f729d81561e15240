"""An agent's training on two cores, beside one."""

import contextlib
import statistics
import time
from collections.abc import Iterator

from zoo.bench._timing import Figure
from zoo.config import Bind, load_config
from zoo.errors import ZooError
from zoo.experiments._machine import cores
from zoo.experiments.base import Context
from zoo.learning.base import Learner

_CONFIGS = (("room_color_shape.gin", 1.5), ("room_put.gin", 1.5), ("grid_put_scrolling.gin", None))


def threads(quick: bool) -> Iterator[Figure]:
    if cores() < 2:
        raise ZooError("it needs two cores")
    for name, target in _CONFIGS:
        small = [Bind("learner.vtrace.envs = 16")] if quick else []
        settings = load_config([f"gin/{name}", *small]).root.factory()()
        with contextlib.ExitStack() as stack:
            learners = [settings.experiment(Context(threads=n)).learner(settings.steps) for n in (2, 1)]
            for learner in learners:
                stack.callback(learner.close)
            rounds = [
                [_rate(side, 1 if quick else 10) for side in learners] for _ in range(2 if quick else 8)
            ]
        two, one = map(statistics.median, zip(*rounds[1:], strict=True))  # The first warms up.
        yield Figure(f"training {name} on two cores", "frames/s", two, one, "one core", target)


def _rate(learner: Learner, updates: int) -> float:
    frames, start = updates * learner.steps_per_update, time.perf_counter()
    learner.train(0, frames)
    return frames / (time.perf_counter() - start)
