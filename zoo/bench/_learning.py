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
from zoo.worlds.base import Outcome
from zoo.worlds.starts import Starts
from zoo.worlds.task_world import TaskWorld

_LEARNED, _EPISODES = 0.9, 1000
_SEEDS, _SEARCH_SEED = (0, 1, 2), 100
_OUR_CAP = 1800
# With one LSTM for both, the peer's value loss never reaches the encoders, and it learns far more slowly.
_POLICY = {"shared_lstm": False, "enable_critic_lstm": True, "ortho_init": False}
_USUAL = {"envs": 64, "gamma": 0.95, "gae_lambda": 0.9, "ent_coef": 0.01, "normalize_advantage": False}
_SHORT = {"n_steps": 8, "batch_size": 512, "n_epochs": 1, "gamma": 0.9, "gae_lambda": 0.7}
_LONG = {"n_steps": 32, "batch_size": 1024, "n_epochs": 2}
_REUSED = {"n_steps": 32, "batch_size": 512, "n_epochs": 4, "normalize_advantage": True}


class _Plan(NamedTuple):
    times_faster: int  # Our target.
    search_share: float  # Of the peer's cap, for each of its settings.
    search: list[tuple[float, dict[str, Any]]]  # A learning rate, and the other settings.


_PLANS = {
    "grid": _Plan(
        20, 1 / 8, [(0.002, _LONG), (0.005, _LONG | {"batch_size": 512}), (0.005, _SHORT), (0.002, _REUSED)]
    ),
    "room": _Plan(5, 1 / 4, [(0.002, _LONG), (0.0007, _SHORT), (0.002, _SHORT), (0.0007, _REUSED)]),
}


class _Trial(NamedTuple):
    seconds: float
    learned: bool
    stage: int  # Of the curriculum, if there is one.
    success: float  # Of the latest episodes.

    @property
    def rank(self) -> tuple[float, ...]:
        return (0, self.seconds) if self.learned else (1, -self.stage, -self.success)

    def __str__(self) -> str:
        stage = f" at stage {self.stage}" if self.stage else ""
        return f"{self.seconds:.0f} s" if self.learned else f"not reached, with {self.success:.0%}{stage}"


class _Tally:
    """How the latest episodes ended. The peer has many worlds, which share this and one curriculum."""

    def __init__(self) -> None:
        self.latest, self.full = deque[bool](maxlen=_EPISODES), deque[bool](maxlen=_EPISODES)
        self.curricula: dict[str, Starts] = {}

    def world(self, factory: Callable[[int, str], TaskWorld], count: int, split: str) -> Wrapper:
        world = factory(count, split)
        world._curricula = self.curricula
        world.set_progress(0.0)
        return _Tallied(world, tally=self)

    def trial(self, seconds: float) -> _Trial:
        """Only episodes of the full task count towards having learned it."""
        learned = len(self.full) == _EPISODES and sum(self.full) >= _LEARNED * _EPISODES
        stage = min((curriculum.stage for curriculum in self.curricula.values()), default=0)
        return _Trial(seconds, learned, stage, sum(self.latest) / max(len(self.latest), 1))


class _Tallied(Wrapper):
    world: TaskWorld

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Outcome:
        eased = {row for row, (_, level) in self.world._eased.items() if level < 1}
        outcome = self.world.step(rows, actions)
        ended = outcome.terminated | outcome.truncated
        for row, success in zip(rows[ended].tolist(), outcome.success[ended].tolist(), strict=True):
            self.tally.latest.append(success)
            if row not in eased:
                self.tally.full.append(success)
        return outcome


def learning(world: str, quick: bool) -> Iterator[Figure]:
    """The peer's cap is just over the time that would meet our target."""
    plan = _PLANS[world]
    search = [_USUAL | settings | {"learning_rate": rate} for rate, settings in plan.search]
    seeds, search = (_SEEDS[:1], search[2:3]) if quick else (_SEEDS, search)
    ours = [_trial(world, seed, None, 0 if quick else _OUR_CAP) for seed in seeds]
    median = statistics.median(found.seconds for found in ours)
    if median >= _OUR_CAP:
        raise ZooError(f"our own agent did not reach {_LEARNED:.0%} in {_OUR_CAP:,} s")
    cap = 0 if quick else 1.05 * plan.times_faster * median
    tried = [_trial(world, _SEARCH_SEED, settings, cap * plan.search_share) for settings in search]
    best, _ = min(zip(search, tried, strict=True), key=lambda pair: pair[1].rank)
    theirs: list[_Trial] = []
    for seed in seeds:
        if sum(not found.learned for found in theirs) <= len(seeds) // 2:  # Or the median is known.
            theirs.append(_trial(world, seed, best, cap))
    note = (
        f"Ours: {'; '.join(map(str, ours))}. Theirs, with a cap of {cap:,.0f} s: {'; '.join(map(str, theirs))}. "
        f"Its {len(search)} settings came to {', '.join(f'{found.success:.0%}' for found in tried)} in "
        f"{cap * plan.search_share:.0f} s each, and the best has "
        f"{', '.join(f'{key}={value}' for key, value in best.items())}."
    )
    capped = sum(not found.learned for found in theirs) > len(seeds) // 2
    baseline = statistics.median(found.seconds for found in theirs)
    title, target = f"{world} color-shape to 90% from reward", 1 / plan.times_faster
    yield Figure(title, "s", median, baseline, PEER, target, at_most=True, capped=capped, note=note)


def _trial(world: str, seed: int, peer: dict[str, Any] | None, cap: float) -> _Trial:
    """`peer` has the peer's settings. With None, the config's own learner trains."""
    settings, tally = load_config([f"gin/{world}_color_shape_reward.gin"]).root.factory()(), _Tally()
    torch.manual_seed(seed)
    experiment = settings.experiment(Context(seed))
    experiment.world = functools.partial(tally.world, experiment.world)
    with _updating(experiment, seed, peer) as update:
        update()  # It compiles kernels and loads libraries.
        start = time.process_time()
        while True:
            update()
            found = tally.trial(time.process_time() - start)
            if found.learned or found.seconds >= cap:
                break
    say(f"{'ours' if peer is None else peer}, seed {seed}: {found}")
    return found


@contextlib.contextmanager
def _updating(experiment: Any, seed: int, peer: dict[str, Any] | None) -> Iterator[Callable[[], object]]:
    if peer is None:
        with contextlib.closing(experiment.learner(2**62)) as learner:  # No cooldown, on either side.
            steps = iter(range(0, 2**62, size := learner.steps_per_update))
            yield lambda: learner.train(step := next(steps), step + size)
    else:
        tiles = experiment.model.takes_tiles
        model = recurrent_ppo(experiment, tiles=tiles, policy=_POLICY, seed=seed, **peer)
        with contextlib.closing(model.env):
            yield lambda: model.learn(1, reset_num_timesteps=False)
