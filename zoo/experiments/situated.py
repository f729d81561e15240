"""Trains an agent in a world, and tests it on held-out instructions."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Annotated, Any, cast

import numpy as np
import torch
from torch import Tensor

from registry import Kind, Range, register, suggest
from zoo._progress import say
from zoo.drawing._frames import episode_frames, verdict
from zoo.errors import ZooError
from zoo.experiments._episodes import attention_of, choose, play
from zoo.experiments._scores import score, score_groups
from zoo.experiments.base import Clip, Context, Experiment, Metrics, Selection
from zoo.experiments.probes import Probe
from zoo.learning._arena import Arena, ThreadedArena
from zoo.learning.base import Learner
from zoo.learning.reinforcement import VTrace
from zoo.models.agent import Agent, AgentFactory, Percept
from zoo.worlds._translated import Translated
from zoo.worlds.base import World, WorldFactory
from zoo.worlds.env import WorldEnv
from zoo.worlds.grid.world import GridWorld
from zoo.worlds.tasks import SPLITS

_SEARCHED_FOR_FAILURES = 500
_LearnerFactory = Annotated[Callable[[Agent, Arena], Learner], Kind("learner")]
_Episodes = Annotated[int, Range(1, 10**7)]


@register("experiment", "situated")
class SituatedExperiment(Experiment):
    """An agent in a world, scored without help on fixed, seeded episodes of each split.

    The splits are `train` and `test`. Each member of a mixture also has its own, such as `lift/test`.

    Args:
        world: Where the agent acts.
        agent: The model.
        learner: What trains it.
        episodes: The episodes of each split that are played for the final scores.
        monitored: Those that are played for each point of the learning curve.
        followed: The splits that the learning curve follows. None takes `train` and `test`.
    """

    model: Agent

    def __init__(
        self,
        context: Context,
        *,
        world: WorldFactory = GridWorld,
        agent: AgentFactory = Agent,
        learner: _LearnerFactory = VTrace,
        episodes: _Episodes = 1000,
        monitored: _Episodes = 200,
        followed: Sequence[str] | None = None,
    ) -> None:
        if glyphs := (context.spec or context.inherited or {}).get("glyphs"):
            world = functools.partial(_with_glyphs, world, glyphs)
        carried = context.inherited if context.spec is not None else None
        if carried is not None:
            world = functools.partial(_translated, world, carried["words"], carried["instruction_length"])
        self.world, self._agent, self._learner = world, agent, learner
        self._episodes, self._monitored, self._threads = episodes, monitored, context.threads
        with contextlib.closing(world(1, "train")) as sample:
            self.model, self._at_once = agent(sample.spaces).to(context.device), sample.episodes_at_once
            self._headline, self._glyphs, self._splits = sample.headline, sample.glyphs, _splits_of(sample)
            self._warnings = sample.warnings()
            if isinstance(sample, Translated) and sample.unknown:
                say(
                    f"warning: the agent does not know these words, so they are left out: {', '.join(sample.unknown)}"
                )
        self._followed = SPLITS if followed is None else self._checked(followed)
        for name in ("frame", "actions", "words") if context.spec is not None else ():
            if context.spec is not None and context.spec[name] != self.spec()[name]:
                raise ZooError(f"the world's {name} must stay as in training, which had {context.spec[name]}")

    def spec(self) -> dict[str, Any]:
        spaces = self.model.spaces
        return {
            "frame": [spaces.height, spaces.width],
            "words": list(spaces.words),
            "actions": list(spaces.actions),
            "glyphs": list(self._glyphs),
        }

    def inheritance(self) -> dict[str, Any]:
        return self.spec() | {"instruction_length": self.model.spaces.instruction_length}

    def unusable(self, inherited: Mapping[str, Any]) -> Sequence[str]:
        return () if inherited.get("actions") == list(self.model.spaces.actions) else ("head.",)

    def warnings(self) -> Sequence[str]:
        return self._warnings

    @staticmethod
    def split_names(settings: Mapping[str, Any]) -> Mapping[str, str]:
        with contextlib.closing(settings["world"](1, "train")) as world:
            return {name: name for name in _splits_of(world)}

    @staticmethod
    def metric_names(settings: Mapping[str, Any]) -> Collection[str]:
        with contextlib.closing(settings["world"](1, "train")) as world:
            names = {"accuracy", "timed_out", *world.measures(np.ones(1))}
            for member in world.members:
                world.focus(member)
                names |= world.measures(np.ones(1)).keys()
        return names

    def learner(self, steps: int) -> Learner:
        world = functools.partial(_training_world, self.world)
        return self._learner(self.model, ThreadedArena(world, self._agent, steps).using(self._threads))

    def monitor(self) -> dict[str, float]:
        metrics = self.evaluate(Selection(self._followed, self._monitored)) if self._followed else {}
        return {split: scores[self._headline] for split, scores in metrics.items()}

    def evaluate(self, selection: Selection | None = None, *, breakdown: bool = False) -> Metrics:
        selection = selection or Selection()
        count, metrics = selection.episodes or self._episodes, {}
        for split in self._selected(selection):
            with contextlib.closing(self._open(min(count, self._at_once), split)) as world:
                episodes = list(play(self.model, world, count))
                success = np.array([episode.success for episode in episodes])
                returns = np.array([episode.total for episode in episodes])
                metrics[split] = score(success) | world.measures(returns)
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
        count, splits = selection.episodes or 1, self._selected(selection)
        searched = max(count, _SEARCHED_FOR_FAILURES) if failures else count
        for split in splits if command is None else splits[:1]:
            with contextlib.closing(self._open(min(searched, 16), split, command)) as world:
                played = enumerate(
                    play(self.model, world, searched, film=True, watch=attention_of(self.model))
                )
                chosen = ((n, episode) for n, episode in played if not (failures and episode.success))
                for number, episode in itertools.islice(chosen, count):
                    ending = verdict(episode.success, episode.timed_out)
                    attention = episode.attention(self.model)
                    frames = episode_frames(
                        episode.text, episode.frames, episode.actions, ending, attention=attention
                    )
                    yield Clip(f"{split if command is None else 'command'}-{number}", frames)

    def probe(
        self,
        names: Sequence[str] = (),
        split: str = "test",
        episodes: int = 100,
        *,
        command: str | None = None,
    ) -> Probe:
        """Play episodes, and return the outputs of the named modules at every step.

        The labels are the `episode`, `step`, `instruction`, `action` and final `success`, and the `verb`,
        `shape`, `color`, `negated` and `receptacle` that a task's instruction means. A fusion that attends
        gives the attention `cells`, `[steps, heads, rows, columns]`.
        """
        (split,) = self._checked([split])
        with contextlib.closing(self._open(min(episodes, self._at_once), split, command)) as world:
            played = list(play(self.model, world, episodes, watch=[*names, *attention_of(self.model)]))
        rows = []
        for number, episode in enumerate(played):
            known = {"episode": number, "instruction": episode.text, "success": episode.success}
            meaning = {k: v for k, v in episode.goal._asdict().items() if k != "text"} if episode.goal else {}
            rows += [
                known | meaning | {"step": step, "action": action}
                for step, action in enumerate(episode.actions)
            ]
        steps = [step for episode in played for step in episode.activations]
        maps = [heads for episode in played for heads in episode.attention(self.model)]
        return Probe(
            {name: np.stack([step[name] for step in steps]) for name in names},
            {"cells": np.stack(maps)} if maps else {},
            {name: np.array([row[name] for row in rows]) for name in rows[0]},
        )

    def make_env(self, split: str = "train", render_mode: str | None = None) -> WorldEnv:
        """A Gymnasium environment whose frames, actions and token ids are those that this agent knows."""
        (split,) = self._checked([split])
        return WorldEnv(self._open(1, split), render_mode)

    def act(
        self, image: np.ndarray, text: str, state: Tensor | None = None, reward: float = 0.0
    ) -> tuple[int, Tensor]:
        """Choose an action for one frame and an instruction in words. Pass the state back in until the episode ends.

        A word that the agent does not know is an error that names it.
        """
        agent, arrays = self.model, (image, self.model.spaces.encode(text), np.float32(reward), state is None)
        percept = Percept(*(torch.tensor(np.array([array])) for array in arrays))
        with agent.acting():
            logits, _, state = agent.step(percept, agent.initial_state(1) if state is None else state)
        return int(choose(agent, logits, np.random.default_rng(int(torch.randint(2**62, ()))))[0]), state

    def _open(self, count: int, split: str, command: str | None = None) -> World:
        member, _, split = split.rpartition("/")
        if command is not None:
            self.model.spaces.encode(command)  # Names any word that the agent does not know.
        world = self.world(count, split)
        if member:
            world.focus(member)
        if command is not None:
            world.ask(command)
        return world

    def _checked(self, splits: Sequence[str]) -> Sequence[str]:
        if unknown := [split for split in splits if split not in self._splits]:
            raise ZooError(f"unknown split {unknown[0]!r}{suggest(unknown[0], self._splits)}")
        return splits

    def _selected(self, selection: Selection) -> Sequence[str]:
        if selection.data is not None:
            raise ZooError("--data is for runs on a data set; this run has a world")
        return self._checked(selection.splits) or self._splits


def _splits_of(world: World) -> list[str]:
    return [*SPLITS, *(f"{member}/{split}" for member in world.members for split in SPLITS)]


def _training_world(world: WorldFactory, count: int) -> World:
    return world(count, "train")


def _with_glyphs(world: WorldFactory, glyphs: Sequence[str], count: int, split: str) -> World:
    built = world(count, split)
    built.keep_glyphs(glyphs)
    return built


def _translated(world: WorldFactory, words: Sequence[str], length: int, count: int, split: str) -> World:
    return cast(World, Translated(world(count, split), words, length))
