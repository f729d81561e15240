"""Trains an agent in a world, and tests it on held-out instructions."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any

import numpy as np

from registry import Count, Kind, register, suggest
from zoo.errors import ZooError
from zoo.experiments._episodes import play
from zoo.experiments._scores import score, score_groups
from zoo.experiments.base import Clip, Context, Experiment, Metrics, Selection
from zoo.learning.actors import Arena
from zoo.learning.base import Learner
from zoo.learning.reinforcement import VTrace
from zoo.models.agent import Agent, AgentFactory
from zoo.worlds.base import WorldFactory
from zoo.worlds.grid.world import GridWorld
from zoo.worlds.tasks import SPLITS

_SEARCHED_FOR_FAILURES = 500
_LearnerFactory = Annotated[Callable[[Agent, Arena], Learner], Kind("learner")]


@register("experiment", "situated")
class SituatedExperiment(Experiment):
    """An agent in a world, scored without help on fixed, seeded episodes of each split.

    Args:
        world: Where the agent acts.
        agent: The model.
        learner: What trains it.
        episodes: The episodes of each split that are played for the final scores.
        monitored: Those that are played for each point of the learning curve.
    """

    model: Agent

    def __init__(
        self,
        context: Context,
        *,
        world: WorldFactory = GridWorld,
        agent: AgentFactory = Agent,
        learner: _LearnerFactory = VTrace,
        episodes: Count = 1000,
        monitored: Count = 200,
    ) -> None:
        self.world, self._agent, self._learner = world, agent, learner
        self._episodes, self._monitored = episodes, monitored
        with contextlib.closing(world(1, "train")) as sample:
            self.model, self._at_once = agent(sample.spaces).to(context.device), sample.episodes_at_once
            self._headline = sample.headline
        if context.spec is not None and context.spec != self.spec():
            raise ZooError("the world's words, actions or frame size have changed since this run was trained")

    def spec(self) -> dict[str, Any]:
        spaces = self.model.spaces
        return {
            "frame": [spaces.height, spaces.width],
            "words": list(spaces.words),
            "actions": list(spaces.actions),
        }

    def learner(self, steps: int) -> Learner:
        return self._learner(
            self.model, Arena(functools.partial(_training_world, self.world), self._agent, steps)
        )

    def monitor(self) -> dict[str, float]:
        metrics = self.evaluate(Selection(episodes=self._monitored))
        return {split: scores[self._headline] for split, scores in metrics.items()}

    def evaluate(self, selection: Selection | None = None, *, breakdown: bool = False) -> Metrics:
        selection = selection or Selection()
        count, metrics = selection.episodes or self._episodes, {}
        for split in _splits(selection):
            with contextlib.closing(self.world(min(count, self._at_once), split)) as world:
                episodes = list(play(self.model, world, count))
                success = np.array([episode.success for episode in episodes])
                metrics[split] = score(success) | world.measures(
                    np.array([episode.total for episode in episodes])
                )
            metrics[split]["timed_out"] = float(np.mean([episode.timed_out for episode in episodes]))
            if breakdown:
                texts = [episode.text or "none" for episode in episodes]
                groupings = {"first word": [text.split()[0] for text in texts], "instruction": texts}
                metrics[split]["by"] = {
                    name: score_groups(success, groups) for name, groups in groupings.items()
                }
        return metrics

    def watch(
        self, selection: Selection, *, failures: bool = False, command: str | None = None
    ) -> Iterator[Clip]:
        from zoo.drawing._frames import episode_frames, verdict

        count = selection.episodes or 1
        for split in _splits(selection)[: None if command is None else 1]:
            with contextlib.closing(self.world(min(count * (16 if failures else 1), 16), split)) as world:
                if command is not None:
                    world.ask(command)
                played = play(self.model, world, max(count, _SEARCHED_FOR_FAILURES * failures), film=True)
                chosen = (
                    (n, episode) for n, episode in enumerate(played) if not (failures and episode.success)
                )
                for number, episode in itertools.islice(chosen, count):
                    frames = episode_frames(
                        episode.text,
                        episode.frames,
                        episode.actions,
                        verdict(episode.success, episode.timed_out),
                    )
                    yield Clip(f"{split if command is None else 'command'}-{number}", frames)


def _training_world(world: WorldFactory, count: int) -> Any:
    return world(count, "train")


def _splits(selection: Selection) -> Sequence[str]:
    if selection.data is not None:
        raise ZooError("--data is for gSCAN runs; this run has a world")
    if unknown := [split for split in selection.splits if split not in SPLITS]:
        raise ZooError(f"unknown split {unknown[0]!r}{suggest(unknown[0], SPLITS)}")
    return selection.splits or SPLITS
