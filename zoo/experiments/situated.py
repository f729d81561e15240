"""Trains an agent in a world, and tests it on held-out instructions."""

import contextlib
import functools
import itertools
import json
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Annotated, Any, cast

import numpy as np
import torch
from torch import Tensor

from registry import Kind, Range, register, suggest
from zoo._outputs import require_replaceable, starts_with
from zoo._storage import user_path, write_text
from zoo._vocabulary import tokenize
from zoo.components._frames import as_bytes
from zoo.drawing._frames import episode_frames, verdict
from zoo.errors import ZooError
from zoo.experiments._episodes import Episode, attention_of, choose, is_greedy, play
from zoo.experiments._instructions import Recorded, history_of, is_seen
from zoo.experiments._scores import SEEN, score, score_groups
from zoo.experiments.base import Clip, Context, Experiment, Metrics, Selection
from zoo.experiments.history import History
from zoo.experiments.probes import Probe
from zoo.learning.actors import Arena
from zoo.learning.base import Learner
from zoo.learning.reinforcement import VTrace
from zoo.models._interfaces import having
from zoo.models.agent import Agent, AgentFactory, Observation
from zoo.worlds._wrappers import Translated
from zoo.worlds.base import World, WorldFactory, numbered_actions
from zoo.worlds.env import WorldEnv
from zoo.worlds.grid.world import GridWorld
from zoo.worlds.tasks import SPLITS, Goal, named_pairs

_SEARCHED_FOR_FAILURES = 500
_AGENT_MEMBERS = ("spaces", "head", "device", "initial_state", "step", "perceive", "acting")
_LearnerFactory = Annotated[Callable[[Agent, Arena], Learner], Kind("learner")]
_Episodes = Annotated[int, Range(1, 10**7)]


@register("experiment", "situated")
class SituatedExperiment(Experiment):
    """An agent in a world, scored without help on fixed, seeded episodes of each split.

    The splits are `train` and `test`. Each member of a mixture also has its own, such as `lift/test`. Where `test`
    holds out instructions, any that the weights were trained on leave it, and are scored as `test_seen`.

    Args:
        world: Where the agent acts.
        agent: The model.
        learner: What trains it.
        episodes: The episodes of each split that are played for the final scores.
        monitored: Those that are played for each point of the learning curve.
        followed: The splits that the learning curve follows. None takes `train` and `test`.
        greedy: Whether the agent is scored on its most likely actions, in place of samples.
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
        greedy: bool = False,
    ) -> None:
        known = context.spec or context.inherited or {}
        if glyphs := known.get("glyphs"):
            world = functools.partial(_with_glyphs, world, glyphs)
        rebound = context.spec is not None and context.inherited is not None
        with contextlib.closing(world(1, "train")) as sample:
            if context.spec is None or rebound:
                sample.check()
            spaces, words = sample.spaces, known.get("words", ())
            if rebound or _spelt_otherwise(words, spaces.words):
                length = known.get("instruction_length", 0)
                world = functools.partial(_translated, world, words, length)
                spaces = Translated(sample, words, length).spaces
            self.model = having(agent(spaces), "an agent", *_AGENT_MEMBERS).to(context.device)
            self._at_once, self._headline = sample.episodes_at_once, sample.headline
            self._glyphs, self._splits, self._holds_out = sample.glyphs, _splits_of(sample), sample.holds_out
        self.world, self._agent, self._learner = world, agent, learner
        self._episodes, self._monitored, self._greedy = episodes, monitored, greedy
        self._followed = SPLITS if followed is None else self._checked(followed)
        for name in ("frame", "actions", "words") if context.spec is not None else ():
            if not self.matches({name: known[name]}):
                raise ZooError(f"the world's {name} must stay as in training, which had {known[name]}")

    def spec(self) -> dict[str, Any]:
        spaces = self.model.spaces
        return {
            "frame": [spaces.height, spaces.width],
            "words": list(spaces.words),
            "actions": list(spaces.actions),
            "glyphs": list(self._glyphs),
        }

    def matches(self, spec: Mapping[str, Any]) -> bool:
        """Actions that were only numbered match any of that number."""
        numbered = spec.get("actions") == list(numbered_actions(len(self.model.spaces.actions)))
        return super().matches(
            {name: value for name, value in spec.items() if name != "actions" or not numbered}
        )

    def inheritance(self) -> dict[str, Any]:
        return self.spec() | {"instruction_length": self.model.spaces.usual_length}

    def unusable(self, inherited: Mapping[str, Any]) -> Sequence[str]:
        return () if self.matches({"actions": inherited.get("actions")}) else ("head.",)

    def training_history(self) -> History:
        with contextlib.closing(self.world(1, "train")) as world:
            return history_of(world)

    @staticmethod
    def split_names(settings: Mapping[str, Any]) -> Mapping[str, str]:
        with contextlib.closing(settings["world"](1, "train")) as world:
            return {name: name for name in _with_seen(_splits_of(world))}

    @staticmethod
    def metric_names(settings: Mapping[str, Any]) -> Collection[str]:
        with contextlib.closing(settings["world"](1, "train")) as world:
            names = {"accuracy", "seen", "timed_out", *world.measures(np.ones(1))}
            for member in world.members:
                world.focus(member)
                names |= world.measures(np.ones(1)).keys()
        return names

    def learner(self, steps: int) -> Learner:
        world = functools.partial(_training_world, self.world, self.history)
        return self._learner(self.model, Arena(world, self._agent, steps, self.history.add))

    def monitor(self) -> dict[str, float]:
        metrics = self.evaluate(Selection(self._followed, self._monitored)) if self._followed else {}
        return {split: scores[self._headline] for split, scores in metrics.items()}

    def evaluate(self, selection: Selection | None = None, *, breakdown: bool = False) -> Metrics:
        selection, metrics = selection or Selection(), {}
        greedy = selection.greedy or self._greedy or is_greedy(self.model)
        for split, episodes, measures in self._played(selection):
            held_out = split.removesuffix(SEEN).endswith("test")
            success = np.array([episode.success for episode in episodes])
            pairs = {pair.name for pair in named_pairs(e.goal for e in episodes if e.goal)}
            metrics[split] = score(
                success,
                np.array([is_seen(self.history, episode.text, episode.goal) for episode in episodes]),
                (word for episode in episodes for word in tokenize(episode.text, self.model.spaces.words)),
                self.history,
                holds_out=held_out and self._holds_out,
                actions="greedy" if greedy else "sampled",
                shown_in_training=held_out and sorted(pairs & self.history.objects),
                replayed=held_out and self._replayed,
            )
            metrics[split] |= measures | {"timed_out": float(np.mean([e.timed_out for e in episodes]))}
            if breakdown:
                texts = [episode.text.strip() or "none" for episode in episodes]
                groupings = {"first word": [text.split()[0] for text in texts], "instruction": texts}
                metrics[split]["by"] = {
                    name: score_groups(success, groups) for name, groups in groupings.items()
                }
        return metrics

    def export(self, path: str | os.PathLike[str], selection: Selection | None = None) -> int:
        """Write a line of JSON for each episode that `evaluate` scores, and return their number."""
        require_replaceable(user_path(path), starts_with(rb'\{"split": "[^"]*", "episode": 0, "instruction"'))
        lines = [
            {
                "split": split,
                "episode": number,
                "instruction": episode.text,
                "seen": is_seen(self.history, episode.text, episode.goal),
                "success": episode.success,
                "return": episode.total,
                "timed_out": episode.timed_out,
                "actions": episode.actions,
            }
            for split, episodes, _ in self._played(selection or Selection())
            for number, episode in enumerate(episodes)
        ]
        write_text(user_path(path), "".join(json.dumps(line) + "\n" for line in lines))
        return len(lines)

    def _played(self, selection: Selection) -> Iterator[tuple[str, list[Episode], dict[str, float]]]:
        """Each split's name, its episodes and the world's measures of them."""
        count, greedy = selection.episodes or self._episodes, selection.greedy or self._greedy
        for split in self._selected(selection):
            with contextlib.closing(self._open(min(count, self._at_once), split)) as world:
                groups: dict[str, list[Episode]] = {}
                for episode in play(self.model, world, count, greedy=greedy):
                    groups.setdefault(self._place(split, episode.text, episode.goal), []).append(episode)
                for name, episodes in sorted(groups.items()):
                    yield name, episodes, world.measures(np.array([episode.total for episode in episodes]))

    def _place(self, split: str, text: str, goal: Goal | None) -> str:
        """The name under which an instruction of this split is scored."""
        split = split.removesuffix(SEEN)
        leaves = (
            self._holds_out == "instructions" and split.endswith("test") and is_seen(self.history, text, goal)
        )
        return split + SEEN * leaves

    @functools.cached_property
    def _replayed(self) -> float:
        with contextlib.closing(self.world(1, "test")) as world:
            return world.replayed()

    def watch(
        self, selection: Selection, *, failures: bool = False, command: str | None = None
    ) -> Iterator[Clip]:
        count, greedy = selection.episodes or 1, selection.greedy or self._greedy
        searched = max(count, _SEARCHED_FOR_FAILURES) if failures else count
        for split in (
            self._selected(selection) if command is None else self._checked(selection.splits or SPLITS)[:1]
        ):
            with contextlib.closing(self._open(min(searched, 16), split, command)) as world:
                watch = attention_of(self.model)
                played = enumerate(play(self.model, world, searched, greedy=greedy, film=True, watch=watch))
                chosen = ((n, episode) for n, episode in played if not (failures and episode.success))
                for number, episode in itertools.islice(chosen, count):
                    ending = verdict(episode.success, episode.timed_out)
                    as_seen = episode.frames[0].shape[:2] == (world.spaces.height, world.spaces.width)
                    attention = episode.attention(self.model) if as_seen else ()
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
        """A Gymnasium environment whose frames, actions and token ids are those that this agent knows.

        It gives only the split's instructions that the agent has the words for.
        """
        (split,) = self._checked([split])
        return WorldEnv(self._open(1, split, known_words_only=True), render_mode)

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

        The frame has whole numbers up to 255, or floats up to 1. A word that the agent does not know is an error.
        """
        agent, spaces = self.model, self.model.spaces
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

    def _open(
        self, count: int, split: str, command: str | None = None, known_words_only: bool = False
    ) -> World:
        """A world that draws only the instructions which are scored under this name, or only the command."""
        world = self._whole(count, split)
        if command is not None:
            self.model.spaces.encode(command)  # Names any word that the agent does not know.
            world.ask(command)
        elif goals := world.goals():
            if not (kept := [goal for goal in goals if self._place(split, goal.text, goal) == split]):
                which = "none" if split.endswith(SEEN) else "all"
                raise ZooError(
                    f"{split} is empty: these weights were trained on {which} of the test instructions"
                )
            if known_words_only:
                words = set(self.model.spaces.words)
                kept = [goal for goal in kept if words.issuperset(tokenize(goal.text, words))] or kept
            for goal in kept:
                self.model.spaces.encode(goal.text)
            world.restrict(kept)
        return world

    def _whole(self, count: int, split: str) -> World:
        member, _, split = split.removesuffix(SEEN).rpartition("/")
        world = self.world(count, split)
        if member:
            world.focus(member)
        return world

    def _checked(self, splits: Sequence[str]) -> Sequence[str]:
        if unknown := [split for split in splits if split not in _with_seen(self._splits)]:
            raise ZooError(f"unknown split {unknown[0]!r}{suggest(unknown[0], self._splits)}")
        return splits

    def _selected(self, selection: Selection) -> list[str]:
        """A held-out split stands for its unseen part and its seen part, where it has them."""
        if selection.data is not None:
            raise ZooError("--data is for runs on a data set; this run has a world")
        names = []
        for split in self._checked(selection.splits) or self._splits:
            goals: Sequence[Goal] = ()
            if split.endswith("test") and self._holds_out == "instructions":
                with contextlib.closing(self._whole(1, split)) as world:
                    goals = world.goals()
            names += sorted({self._place(split, goal.text, goal) for goal in goals}) or [split]
        return list(dict.fromkeys(names))


def _with_seen(splits: Sequence[str]) -> list[str]:
    return [*splits, *(split + SEEN for split in splits if split.endswith("test"))]


def _spelt_otherwise(known: Sequence[str], words: Sequence[str]) -> bool:
    """Whether a model knows a world's words, but with punctuation on them."""
    return list(known) != list(words) and set(tokenize(" ".join(known))) == set(words)


def _splits_of(world: World) -> list[str]:
    return [*SPLITS, *(f"{member}/{split}" for member in world.members for split in SPLITS)]


def _training_world(world: WorldFactory, history: History, count: int) -> World:
    return cast(World, Recorded(world(count, "train"), history))


def _with_glyphs(world: WorldFactory, glyphs: Sequence[str], count: int, split: str) -> World:
    built = world(count, split)
    built.keep_glyphs(glyphs)
    return built


def _translated(world: WorldFactory, words: Sequence[str], length: int, count: int, split: str) -> World:
    return cast(World, Translated(world(count, split), words, length))
