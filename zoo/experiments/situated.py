"""Trains an agent in a world, and tests it on held-out instructions."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Annotated, Any, cast

import numpy as np
import torch
from torch import Tensor

from registry import Kind, Range, register
from zoo._storage import user_path
from zoo._vocabulary import tokenize
from zoo.components._frames import as_bytes
from zoo.drawing._frames import Sample, episode_frames, verdict
from zoo.errors import ZooError
from zoo.experiments import _world_audit
from zoo.experiments._episodes import attention_of, choose, is_greedy, play, require_free_for_rows, write_rows
from zoo.experiments._evaluator import Evaluator, Played
from zoo.experiments._instructions import Recorded, history_of
from zoo.experiments.base import Clip, Context, Experiment, Metrics, Selection
from zoo.experiments.history import History
from zoo.experiments.probes import Probe
from zoo.learning.actors import Arena
from zoo.learning.base import Learner
from zoo.learning.reinforcement import VTrace
from zoo.models.agent import Agent
from zoo.models.base import AgentFactory, BaseAgent, Observation, build_agent
from zoo.worlds._wrappers import Translated
from zoo.worlds.base import World, WorldFactory, numbered_actions
from zoo.worlds.env import WorldEnv
from zoo.worlds.grid.world import GridWorld

_SEARCHED_FOR_FAILURES = 500
_MEANING = ("verb", "shape", "color", "negated", "receptacle")
_LearnerFactory = Annotated[Callable[[BaseAgent, Arena], Learner], Kind("learner")]
_Episodes = Annotated[int, Range(1, 10**7)]


@register("experiment", "situated")
class SituatedExperiment(Experiment):
    """An agent in a world, scored without help on fixed, seeded episodes of each split.

    Each member of a mixture also has splits of its own, such as `lift/test`. Where a split holds out instructions,
    any that the weights were trained on leave it, and are scored apart, as `test_seen`.

    Args:
        world: Where the agent acts.
        agent: The model.
        learner: What trains it.
        episodes: The episodes of each split that are played for the final scores.
        monitored: Those that are played for each point of the learning curve.
        followed: The splits that the learning curve follows. None takes all of the task's own.
        greedy: Whether the agent is scored on its most likely actions, in place of samples.
    """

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
        greedy: bool = False,
    ) -> None:
        known = context.spec or context.inherited or {}
        if glyphs := known.get("glyphs"):
            world = functools.partial(_with_glyphs, world, glyphs)
        rebound = context.spec is not None and context.inherited is not None
        with contextlib.closing(world(1, "train")) as sample:
            if context.spec is None or rebound:
                sample.check()
            words, length = known.get("words", ()), known.get("instruction_length", 0)
            translated = rebound or _spelt_otherwise(words, sample.spaces.words)
            spaces = Translated(sample, words, length).spaces if translated else sample.spaces
            self._agent = functools.partial(build_agent, agent)
            self.agent = self._agent(spaces).to(context.device)
            if translated or self.agent.spaces.as_text:
                world = functools.partial(_translated, world, spaces.words, length, self.agent.spaces.as_text)
            self._evaluator = Evaluator(world, sample, lambda: self.history, episodes)
            self._evaluator.spaces = self.agent.spaces
            self._headline, self._glyphs = sample.headline, sample.glyphs
        self.model, self.world, self._learner = self.agent.network, world, learner
        self._monitored, self._greedy = monitored, greedy
        self._followed = (
            self._evaluator.main_splits if followed is None else self._evaluator.checked(followed)
        )
        for name in ("frame", "actions", "words") if context.spec is not None else ():
            if not self.matches({name: known[name]}):
                raise ZooError(f"the world's {name} must stay as in training, which had {known[name]}")

    def spec(self) -> dict[str, Any]:
        spaces = self.agent.spaces
        return {
            "frame": [spaces.height, spaces.width],
            "words": list(spaces.words),
            "actions": list(spaces.actions),
            "glyphs": list(self._glyphs),
        }

    def matches(self, spec: Mapping[str, Any]) -> bool:
        """Actions that were only numbered match any of that number."""
        numbered = spec.get("actions") == list(numbered_actions(len(self.agent.spaces.actions)))
        return super().matches(
            {name: value for name, value in spec.items() if name != "actions" or not numbered}
        )

    def inheritance(self) -> dict[str, Any]:
        return self.spec() | {"instruction_length": self.agent.spaces.usual_length}

    def unusable(self, inherited: Mapping[str, Any]) -> Sequence[str]:
        """Under other actions, whatever has an output for each: the head, or those of a user's layers that fit."""
        if self.matches({"actions": inherited.get("actions")}):
            return ()
        if isinstance(self.agent, Agent):
            return ("head.",)
        outputs = {(len(self.agent.spaces.actions) + value,) for value in (0, 1)}
        return [name for name, tensor in self.model.state_dict().items() if tensor.shape[:1] in outputs]

    def training_history(self) -> History:
        with contextlib.closing(self.world(1, "train")) as world:
            return history_of(world)

    @staticmethod
    def split_names(settings: Mapping[str, Any]) -> Mapping[str, str]:
        with contextlib.closing(settings["world"](1, "train")) as world:
            return {name: name for name in Evaluator(settings["world"], world, History, 1).names}

    @staticmethod
    def metric_names(settings: Mapping[str, Any]) -> Collection[str]:
        with contextlib.closing(settings["world"](1, "train")) as world:
            names = {"accuracy", "seen", "timed_out", "chance", *world.measures(np.ones(1))}
            for member in world.members:
                world.focus(member)
                names |= world.measures(np.ones(1)).keys()
        return names

    def learner(self, steps: int) -> Learner:
        world = functools.partial(_training_world, self.world, self.history)
        return self._learner(self.agent, Arena(world, self._agent, steps, self.history.add))

    def monitor(self) -> dict[str, float]:
        played = (
            self._played(Selection(self._followed, self._monitored), qualified=False)
            if self._followed
            else ()
        )
        return {split: scores[self._headline] for split, scores in self._evaluator.metrics(played).items()}

    def evaluate(self, selection: Selection | None = None, *, breakdown: bool = False) -> Metrics:
        selection = selection or Selection()
        actions = "greedy" if selection.greedy or self._greedy or is_greedy(self.agent) else "sampled"
        return self._evaluator.metrics(self._played(selection), breakdown=breakdown, actions=actions)

    def export(self, path: str | os.PathLike[str], selection: Selection | None = None) -> int:
        """Write a line of JSON for each episode that `evaluate` scores, and return their number."""
        require_free_for_rows(user_path(path))
        rows = self._evaluator.rows(self._played(selection or Selection(), qualified=False))
        write_rows(user_path(path), rows)
        return len(rows)

    def _played(self, selection: Selection, qualified: bool = True) -> Iterator[Played]:
        greedy = selection.greedy or self._greedy
        return self._evaluator.play(
            selection,
            lambda world, count, _: play(self.agent, world, count, greedy=greedy),
            qualified=qualified,
        )

    def audit(self) -> dict[str, dict[str, Any]]:
        return _world_audit.audit(self._evaluator, self.history)

    def samples(self, count: int) -> Iterator[Sample]:
        return _world_audit.samples(self._evaluator, count)

    def watch(
        self, selection: Selection, *, failures: bool = False, command: str | None = None
    ) -> Iterator[Clip]:
        count, greedy = selection.episodes or 1, selection.greedy or self._greedy
        searched = max(count, _SEARCHED_FOR_FAILURES) if failures else count
        splits = self._evaluator.selected(selection)
        for split in splits if command is None else (selection.splits or splits)[:1]:
            with contextlib.closing(self._evaluator.open(min(searched, 16), split, command)) as world:
                watch = attention_of(self.agent)
                played = enumerate(play(self.agent, world, searched, greedy=greedy, film=True, watch=watch))
                chosen = ((n, episode) for n, episode in played if not (failures and episode.success))
                for number, episode in itertools.islice(chosen, count):
                    ending = verdict(episode.success, episode.timed_out)
                    as_seen = episode.frames[0].shape[:2] == (world.spaces.height, world.spaces.width)
                    attention = episode.attention(self.agent) if as_seen else ()
                    frames = episode_frames(
                        episode.text, episode.frames, episode.actions, ending, attention=attention
                    )
                    yield Clip(f"{split if command is None else 'command'}-{number}", frames)

    def probe(
        self,
        names: Sequence[str] = (),
        split: str | None = None,
        episodes: int = 100,
        *,
        command: str | None = None,
    ) -> Probe:
        """Play episodes, and return the outputs of the named modules at every step.

        The labels are the `episode`, `step`, `instruction`, `action` and final `success`, and the `verb`,
        `shape`, `color`, `negated` and `receptacle` that an instruction's first step means. A fusion that attends
        gives the attention `cells`, `[steps, heads, rows, columns]`.
        """
        (split,) = self._evaluator.checked([split or self._evaluator.main_splits[1]])
        with contextlib.closing(
            self._evaluator.open(min(episodes, self._evaluator.at_once), split, command)
        ) as world:
            played = list(play(self.agent, world, episodes, watch=[*names, *attention_of(self.agent)]))
        rows = []
        for number, episode in enumerate(played):
            known = {"episode": number, "instruction": episode.text, "success": episode.success}
            meaning = (
                {name: getattr(episode.goal.leaves()[0], name) for name in _MEANING} if episode.goal else {}
            )
            rows += [
                known | meaning | {"step": step, "action": action}
                for step, action in enumerate(episode.actions)
            ]
        steps = [step for episode in played for step in episode.activations]
        maps = [heads for episode in played for heads in episode.attention(self.agent)]
        return Probe(
            {name: np.stack([step[name] for step in steps]) for name in names},
            {"cells": np.stack(maps)} if maps else {},
            {name: np.array([row[name] for row in rows]) for name in rows[0]},
        )

    def make_env(self, split: str = "train", render_mode: str | None = None) -> WorldEnv:
        """A Gymnasium environment whose frames, actions and token ids are those that this agent knows.

        It gives only the split's instructions that the agent has the words for.
        """
        (split,) = self._evaluator.checked([split])
        return WorldEnv(self._evaluator.open(1, split, known_words_only=True), render_mode)

    def act(
        self,
        image: np.ndarray,
        text: str,
        state: Tensor | None = None,
        reward: float = 0.0,
        *,
        greedy: bool = False,
    ) -> tuple[int, Tensor]:
        """Choose an action for one frame and an instruction in words. Pass the state back in until the episode ends.

        The frame has whole numbers up to 255, or floats up to 1. An unknown word is an error, unless the
        agent reads text.
        """
        agent, spaces = self.agent, self.agent.spaces
        if np.shape(image) != (spaces.height, spaces.width, 3):
            raise ZooError(
                f"the agent takes frames of {(spaces.height, spaces.width, 3)}, not {np.shape(image)}"
            )
        arrays = (image, spaces.encode(text), np.float32(reward), state is None)
        frame, *rest = (torch.tensor(np.array([array])) for array in arrays)
        with agent.acting():
            logits, _, state = agent.step(
                Observation(as_bytes(frame), *rest), agent.initial_state(1) if state is None else state
            )
        rng = None if greedy or self._greedy else np.random.default_rng(int(torch.randint(2**62, ())))
        return int(choose(agent, logits, rng)[0]), state


def _spelt_otherwise(known: Sequence[str], words: Sequence[str]) -> bool:
    """Whether a model knows a world's words, but with punctuation on them."""
    return list(known) != list(words) and set(tokenize(" ".join(known))) == set(words)


def _training_world(world: WorldFactory, history: History, count: int) -> World:
    return cast(World, Recorded(world(count, "train"), history))


def _with_glyphs(world: WorldFactory, glyphs: Sequence[str], count: int, split: str) -> World:
    built = world(count, split)
    built.keep_glyphs(glyphs)
    return built


def _translated(
    world: WorldFactory, words: Sequence[str], length: int, as_text: bool, count: int, split: str
) -> World:
    return cast(World, Translated(world(count, split), words, length, as_text))
