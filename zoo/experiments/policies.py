"""Scores a policy from anywhere on the episodes that `zoo evaluate` plays, and writes a record like a run's."""

import contextlib
import functools
import operator
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from registry import suggest
from zoo._outputs import require_replaceable, starts_with
from zoo._progress import Progress
from zoo._storage import user_path, write_document
from zoo.config import Config, Part
from zoo.drawing._frames import episode_frames, is_our_gif, verdict, write_gif
from zoo.errors import ConfigError, ZooError
from zoo.experiments._episodes import Episode, begin_episodes, require_free_for_rows, write_rows
from zoo.experiments._evaluator import Evaluator
from zoo.experiments._inputs import digests, identify, shareable
from zoo.experiments._instructions import history_of
from zoo.experiments._loop import Clock
from zoo.experiments._machine import machine
from zoo.experiments.base import Selection
from zoo.experiments.folder import FORMAT, POLICY_RECORD, RunFolder, exclusive
from zoo.experiments.notes import warnings
from zoo.worlds.base import World

Policy = Callable[[dict[str, np.ndarray], dict[str, Any], Any], tuple[Any, Any]]
_FAILURES_DRAWN = 3  # Of each split.


def world_of(config: Config) -> Part:
    if (part := config.find("world")) is None:
        raise ConfigError(
            "this config has a data set, not a world; `zoo data prompts` and `zoo score` take any model through it"
        )
    return part


def evaluate(
    policy: Policy, config: Config, episodes: int | None = None, out: str | os.PathLike[str] | None = None
) -> dict[str, Any]:
    if not callable(policy):
        raise ZooError(f"the policy must be a function of (observation, info, state), not {policy!r}")
    if episodes is not None and operator.index(episodes) < 1:
        raise ZooError(f"episodes must be at least 1, not {episodes}")
    part, folder, clock = world_of(config), None if out is None else user_path(out), Clock()
    with contextlib.ExitStack() as stack:
        stack.enter_context(config._active())
        if folder is not None:
            _require_room(folder)
            stack.enter_context(exclusive(folder))
        with contextlib.closing(part.factory()(1, "train")) as sample:
            sample.check()
            history = history_of(sample)
            history.help, history.gaps = set(), {"what the policy was trained on"}
            usual = config.root.settings["experiment"].settings.get("episodes", 1000)
            evaluator = Evaluator(part.factory(), sample, lambda: history, episodes or usual)
        played = list(evaluator.play(Selection(), functools.partial(_play, policy, folder is not None)))
        metrics = evaluator.metrics(played)
        own = tuple(f"{inner.name}." for inner in part.walk())  # The agent and the learner played no part.
        record = {
            "seed": config.root.settings["seed"],
            "policy": getattr(policy, "__name__", type(policy).__name__),
            "steps": 0,
            "unit": "frames",
            **clock.read(),
            "metrics": metrics,
            "labels": {},
            "machine": machine(),
            "config": {name: value for name, value in shareable(config).items() if name.startswith(own)},
            "inputs": {
                name: value for name, value in digests(identify(config)).items() if name.startswith(own)
            },
            "history": history.summary(),
            "warnings": warnings(metrics),
        }
        if folder is not None:
            write_rows(folder / "episodes.jsonl", evaluator.rows(played))
            write_document(folder / "results.json", FORMAT, record)
            for stale in filter(is_our_gif, (folder / "failures").glob("*.gif")):
                stale.unlink()
            for split, found, *_ in played:
                _draw_failures(folder / "failures", split, found)
    return record


def _require_room(folder: Path) -> None:
    run = RunFolder(folder)
    if run.checkpoint.exists() or run.previous_checkpoint.exists():
        raise ZooError(f"{folder} holds a trained run; give the policy's record a folder of its own")
    require_replaceable(run.results, starts_with(POLICY_RECORD))
    require_free_for_rows(folder / "episodes.jsonl")


def _play(policy: Policy, film: bool, world: World, count: int, split: str) -> Iterator[Episode]:
    """One episode after another, so that a policy which keeps its own memory is not confused."""
    failures = 0
    with Progress(split, count, "episodes") as progress:
        for number, batch in enumerate(begin_episodes(world, count)):
            for row, episode in enumerate(batch):
                _play_one(policy, world, row, episode, film and failures < _FAILURES_DRAWN)
                failures += not episode.success
                if episode.success:
                    episode.frames.clear()
                progress.update(number * world.count + row + 1)
                yield episode


def _play_one(policy: Policy, world: World, row: int, episode: Episode, film: bool) -> None:
    rows, names, state, reward, over = np.array([row]), world.spaces.actions, None, 0.0, False
    episode.frames += list(world.pictures(rows) if film else ())
    while not over:
        observation = {
            "image": world.images(rows)[0].copy(),
            "instruction": world.instructions(rows)[0].copy(),
        }
        info = {"text": world.text_of(row), "ansi": world.ansi(row), "actions": names, "reward": reward}
        answer = policy(observation, info, state)
        if not isinstance(answer, tuple | list) or len(answer) != 2:
            raise ZooError(f"a policy must return (action, state), and this one returns {answer!r:.80}")
        action, state = _number(answer[0], names), answer[1]
        reward, terminated, truncated, success = (x.item() for x in world.step(rows, np.array([action])))
        episode.add_step(names[action], reward, terminated, truncated, success)
        episode.frames += list(world.pictures(rows) if film else ())
        over = terminated or truncated


def _number(action: Any, names: tuple[str, ...]) -> int:
    """Of an action that is given by its name, or by its number as a scalar, array or tensor."""
    value = action.item() if getattr(action, "shape", None) in ((), (1,)) else action
    if isinstance(value, str) and value in names:
        return names.index(value)
    if type(value) is int and 0 <= value < len(names):
        return value
    raise ZooError(
        f"the policy chose {action!r:.80}, which is no number from 0 to {len(names) - 1} and no action's name"
        f"{suggest(str(value), names)}"
    )


def _draw_failures(folder: Path, split: str, episodes: list[Episode]) -> None:
    for number, episode in enumerate(episodes):
        if episode.frames:
            frames = episode_frames(
                episode.text, episode.frames, episode.actions, verdict(False, episode.timed_out)
            )
            write_gif(folder / f"{split.replace('/', '_')}-{number}.gif", frames)
