"""Behaviour cloning on whole demonstrations."""

import contextlib
import heapq
import itertools
import random
import tempfile
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from registry import ConfigError, Fraction, InputFile, NonNegative, Range, Sense, register
from zoo._progress import Progress
from zoo._storage import cache_folder
from zoo.components.regularizers import penalties
from zoo.learning._arena import Arena
from zoo.learning.base import Learner
from zoo.learning.optimizers import Adam, OptimizerFactory, Parameters, cooled
from zoo.models.base import BaseAgent, Observation
from zoo.worlds import _minari
from zoo.worlds.base import EXPERT, Demonstration, World
from zoo.worlds.demonstrations import BATCH, play_batch

MAX_DEMONSTRATIONS = 10**7
_PADDING = -1


@register("learner", "imitation")
class Imitation(Learner):
    """Behaviour cloning of whole episodes, through any memory. A step is one episode, and frames stay on disk.

    Args:
        demonstrations: How many the world's expert makes as the run begins, or a local Minari data set.
        episodes: The episodes in an update.
        optimizer: The optimizer.
        cooldown: The last fraction of the run, over which the learning rate falls in a line to zero.
        value_weight: The weight of half the value's squared error, for a run that goes on from this one by RL.
        discount: The discount on the demonstrations' rewards, for that value.
    """

    unit = "episodes"
    lacks = (EXPERT,)

    def __init__(
        self,
        agent: BaseAgent,
        arena: Arena,
        *,
        demonstrations: Annotated[int, Range(1, MAX_DEMONSTRATIONS)]
        | Annotated[str, InputFile(_minari.digest)] = 1000,
        episodes: Annotated[int, Range(1, 4096), Sense("in an update")] = 48,
        optimizer: OptimizerFactory = Adam,
        cooldown: Fraction = 0.0,
        value_weight: NonNegative = 0.5,
        discount: Fraction = 0.95,
    ) -> None:
        if not isinstance(arena, Arena) or not agent.acts or agent.greedy:
            raise ConfigError(
                "learner.imitation needs a world, and an agent with a head such as @head.actor_critic"
            )
        self._agent, self._budget, self.steps_per_update = agent, arena.steps, episodes
        self._cooldown, self._value_weight, self._discount = cooldown, value_weight, discount
        self._optimizer = optimizer(Parameters(agent.network))
        with contextlib.ExitStack() as stack:
            self._world = world = stack.enter_context(contextlib.closing(arena.world(BATCH)))
            if isinstance(demonstrations, str):
                source, total = _minari.read(demonstrations, world), None
            else:
                source, total = _played(world, torch.initial_seed(), demonstrations), demonstrations
            self._stored = stack.enter_context(contextlib.closing(_Stored()))
            with Progress("demonstrations", total, "episodes") as progress:
                for episode in source:
                    world.demonstrated([episode.text], episode.objects)
                    self._stored.add(episode)
                    progress.update(len(self._stored))
            self.close = stack.pop_all().close  # type: ignore[method-assign]

    def train(self, start: int, stop: int) -> dict[str, float]:
        agent, records = self._agent.train(), []
        for step in range(start, stop, self.steps_per_update):
            rng = random.Random(int(torch.randint(2**62, ())))
            drawn = rng.choices(range(len(self._stored)), k=self.steps_per_update)
            observation, actions, returns = self._batch(
                [self._world.varied(self._stored[n], rng) for n in drawn]
            )
            with penalties(agent) as regularization:
                logits, values, _ = agent(observation, agent.initial_state(actions.shape[1]))
            real = actions != _PADDING
            loss = cross_entropy(logits.flatten(0, 1), actions.flatten(), ignore_index=_PADDING)
            value_loss = ((values - returns).square() * real).sum() / real.sum() / 2
            total = sum(regularization, loss + self._value_weight * value_loss)
            self._optimizer.step(total, cooled(step / self._budget, self._cooldown))
            records.append(torch.stack([loss, value_loss]).detach())
        return dict(zip(("loss", "value_loss"), torch.stack(records).mean(0).tolist(), strict=True))

    def _batch(self, episodes: Sequence[Demonstration]) -> tuple[Observation, Tensor, Tensor]:
        """`[time, batch]`. Short episodes follow each other in one column, so that little is padding."""
        spaces, lengths = self._agent.spaces, [len(episode.actions) for episode in episodes]
        places, shape = _packed(lengths)
        images = np.zeros((*shape, spaces.height, spaces.width, 3), np.uint8)
        encoded = [spaces.encode(episode.text) for episode in episodes]
        words = np.tile(encoded[0], (*shape, 1))
        actions, starts = np.full(shape, _PADDING), np.zeros(shape, bool)
        earlier, returns = np.zeros((2, *shape), np.float32)
        for episode, tokens, length, (time, column) in zip(episodes, encoded, lengths, places, strict=True):
            span, discounts = (slice(time, time + length), column), self._discount ** np.arange(length)
            images[span], words[span], actions[span] = episode.frames[:-1], tokens, episode.actions
            starts[time, column], earlier[span][1:] = True, episode.rewards[:-1]
            returns[span] = np.convolve(episode.rewards, discounts[::-1])[length - 1 :]
        arrays = (images, words, earlier, starts, actions, returns)
        *given, taken, values = (torch.from_numpy(array).to(self._agent.device) for array in arrays)
        return Observation(*given), taken, values

    def state_dict(self) -> dict[str, Any]:
        return self._optimizer.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._optimizer.load_state_dict(state)


def _played(world: World, seed: int, count: int) -> Iterator[Demonstration]:
    batches = (play_batch(world, seed, number) for number in itertools.count())
    return itertools.islice(itertools.chain.from_iterable(batches), count)


def _packed(lengths: Sequence[int]) -> tuple[list[tuple[int, int]], tuple[int, int]]:
    """Each episode's first time and its column, and the shape that holds them all. The longest are placed first."""
    columns = [(0, column) for column in range(max(1, sum(lengths) // max(lengths)))]
    places = [(0, 0)] * len(lengths)
    for number in sorted(range(len(lengths)), key=lambda number: -lengths[number]):
        time, column = places[number] = columns[0]
        heapq.heapreplace(columns, (time + lengths[number], column))
    return places, (max(columns)[0], len(columns))


class _Stored:
    """Demonstrations whose frames are in a file that has no name, and so goes when the process does."""

    def __init__(self) -> None:
        cache_folder().mkdir(parents=True, exist_ok=True)
        self._file = tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115  `close` closes it.
        self._index: list[tuple[str, int, int]] = []  # Each episode's text, offset and steps.
        self._frame: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self._index)

    def add(self, episode: Demonstration) -> None:
        self._index.append((episode.text, self._file.seek(0, 2), len(episode.actions)))
        self._frame = episode.frames.shape[1:]
        for array in (episode.frames, episode.actions.astype(np.int64), episode.rewards.astype(np.float32)):
            self._file.write(array.tobytes())

    def __getitem__(self, number: int) -> Demonstration:
        text, offset, steps = self._index[number]
        arrays = (
            np.empty((steps + 1, *self._frame), np.uint8),
            np.empty(steps, np.int64),
            np.empty(steps, np.float32),
        )
        self._file.seek(offset)
        for array in arrays:
            self._file.readinto(array.data)
        return Demonstration(text, *arrays)

    def close(self) -> None:
        self._file.close()
