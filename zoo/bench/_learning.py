"""Core-seconds until an agent succeeds on nine training episodes in ten, from reward alone."""

import contextlib
import functools
import statistics
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from zoo._progress import say
from zoo.bench._peer import PEER, recurrent_ppo
from zoo.bench._timing import Figure
from zoo.config import load_config
from zoo.errors import ZooError
from zoo.experiments.base import Context
from zoo.worlds._wrappers import Wrapper
from zoo.worlds.base import Outcome, World

_LEARNED, _EPISODES = 0.9, 1000
_SEEDS, _SEARCH_SEED = (0, 1, 2), 100
_OUR_CAP = 1800
_CONFIG, _TIMES_FASTER = "gin/grid_color_shape_reward.gin", 20
# With one LSTM for both, the peer's value loss never reaches the encoders, and it learns far more slowly.
_POLICY = {"shared_lstm": False, "enable_critic_lstm": True, "ortho_init": False}
_USUAL = {"envs": 64, "gamma": 0.95, "gae_lambda": 0.9, "ent_coef": 0.01, "normalize_advantage": False}
_SEARCH: list[dict[str, Any]] = [
    _USUAL | {"learning_rate": 0.002, "n_steps": 32, "batch_size": 1024, "n_epochs": 2},
    _USUAL | {"learning_rate": 0.005, "n_steps": 32, "batch_size": 512, "n_epochs": 2},
    _USUAL
    | {
        "learning_rate": 0.005,
        "n_steps": 8,
        "batch_size": 512,
        "n_epochs": 1,
        "gamma": 0.9,
        "gae_lambda": 0.7,
    },
    _USUAL
    | {"learning_rate": 0.002, "n_steps": 32, "batch_size": 512, "n_epochs": 4, "normalize_advantage": True},
]


class _Trial(NamedTuple):
    seconds: float
    success: float  # Of the latest episodes.
    learned: bool

    @property
    def rank(self) -> tuple[bool, float]:
        return not self.learned, self.seconds if self.learned else -self.success

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s" if self.learned else f"not reached, at {self.success:.0%}"


class _Tallied(Wrapper):
    """A world that notes how each episode ends."""

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Outcome:
        outcome = self.world.step(rows, actions)
        self.latest.extend(outcome.success[outcome.terminated | outcome.truncated].tolist())
        return outcome


def learning(quick: bool) -> Iterator[Figure]:
    """The peer's cap is just over the time that would meet our target. Each of its settings is tried for an eighth."""
    seeds, search = (_SEEDS[:1], _SEARCH[2:3]) if quick else (_SEEDS, _SEARCH)
    ours = [_trial(seed, None, 0 if quick else _OUR_CAP) for seed in seeds]
    median = statistics.median(found.seconds for found in ours)
    if median >= _OUR_CAP:
        raise ZooError(f"our own agent did not reach {_LEARNED:.0%} in {_OUR_CAP:,} s")
    cap = 0 if quick else 1.05 * _TIMES_FASTER * median
    tried = [_trial(_SEARCH_SEED, settings, cap / 8) for settings in search]
    best, _ = min(zip(search, tried, strict=True), key=lambda pair: pair[1].rank)
    theirs: list[_Trial] = []
    for seed in seeds:
        if sum(not found.learned for found in theirs) <= len(seeds) // 2:  # Or the median is known.
            theirs.append(_trial(seed, best, cap))
    note = (
        f"Ours: {'; '.join(map(str, ours))}. Theirs, with a cap of {cap:,.0f} s: {'; '.join(map(str, theirs))}. "
        f"Its {len(search)} settings came to {', '.join(f'{found.success:.0%}' for found in tried)} in "
        f"{cap / 8:.0f} s each, and the best has {', '.join(f'{key}={value}' for key, value in best.items())}."
    )
    capped = sum(not found.learned for found in theirs) > len(seeds) // 2
    baseline = statistics.median(found.seconds for found in theirs)
    title, target = "grid color-shape to 90% from reward", 1 / _TIMES_FASTER
    yield Figure(title, "s", median, baseline, PEER, target, at_most=True, capped=capped, note=note)


def _trial(seed: int, peer: dict[str, Any] | None, cap: float) -> _Trial:
    """`peer` has the peer's settings. With None, the config's own learner trains."""
    settings, latest = load_config([_CONFIG]).root.factory()(), deque[bool](maxlen=_EPISODES)
    torch.manual_seed(seed)
    experiment = settings.experiment(Context(seed))
    experiment.world = functools.partial(_tallied, experiment.world, latest)
    with _updating(experiment, seed, peer) as update:
        update()  # It compiles kernels and loads libraries.
        start = time.process_time()
        while True:
            update()
            learned = len(latest) == _EPISODES and sum(latest) >= _LEARNED * _EPISODES
            if (seconds := time.process_time() - start) >= cap or learned:
                break
    found = _Trial(seconds, sum(latest) / max(len(latest), 1), learned)
    say(f"{'ours' if peer is None else peer}, seed {seed}: {found}")
    return found


def _tallied(world: Callable[[int, str], World], latest: deque[bool], count: int, split: str) -> Wrapper:
    return _Tallied(world(count, split), latest=latest)


@contextlib.contextmanager
def _updating(experiment: Any, seed: int, peer: dict[str, Any] | None) -> Iterator[Callable[[], object]]:
    if peer is None:
        with contextlib.closing(experiment.learner(2**62)) as learner:  # No cooldown, on either side.
            steps = iter(range(0, 2**62, size := learner.steps_per_update))
            yield lambda: learner.train(step := next(steps), step + size)
    else:
        model = recurrent_ppo(experiment, tiles=True, policy=_POLICY, seed=seed, **peer)
        with contextlib.closing(model.env):
            yield lambda: model.learn(1, reset_num_timesteps=False)
