"""Plays whole episodes with no help, on a fixed seed."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from zoo._outputs import require_replaceable, starts_with
from zoo._storage import write_text
from zoo.experiments.probes import _by_row, _recording
from zoo.learning.classifier import classify
from zoo.models.base import BaseAgent
from zoo.worlds._solving import require_short
from zoo.worlds.base import World
from zoo.worlds.goals import AnyGoal

# Training seeds lie under 2**62, so these episodes come from a stream of their own.
SEED = 2**62
ATTENTION = "fusion.choose"  # Where a fusion that attends has its log-attention, `[heads, cells + 1]`.


@dataclass
class Episode:
    text: str
    goal: AnyGoal | None = None
    total: float = 0.0
    success: bool = False
    timed_out: bool = False
    frames: list[np.ndarray] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)
    activations: list[dict[str, np.ndarray]] = field(default_factory=list)  # At each step.

    def add_step(self, action: str, reward: float, terminated: bool, truncated: bool, success: bool) -> None:
        self.actions.append(action)
        self.total += reward
        self.success, self.timed_out = success, truncated and not terminated
        require_short(len(self.actions))

    def attention(self, agent: Any) -> list[np.ndarray]:
        """`[heads, rows, columns]` at each step, if `ATTENTION` was watched."""
        maps = [np.exp(step[ATTENTION][:, :-1]) for step in self.activations if ATTENTION in step]
        return [heads.reshape(-1, *agent.vision.shape[:2]) for heads in maps]


def attention_of(agent: BaseAgent) -> list[str]:
    """What to watch for the agent's attention. Nothing, if it has none."""
    return [ATTENTION] if hasattr(getattr(agent, "fusion", None), "choose") else []


def is_greedy(agent: BaseAgent) -> bool:
    return agent.greedy or not agent.acts


def choose(agent: BaseAgent, logits: Tensor, rng: np.random.Generator | None) -> np.ndarray:
    """Sample from a policy. With no generator, or with action values, take the best."""
    noise = 0 if rng is None or is_greedy(agent) else rng.gumbel(size=logits.shape)
    return (logits.cpu().numpy() + noise).argmax(1)


def begin_episodes(world: World, count: int) -> Iterator[list[Episode]]:
    """Reset the world to each batch of its first `count` evaluation episodes."""
    world.seed(SEED)
    for done in range(0, count, world.count):
        world.reset(rows := world.rows[: count - done])
        yield [Episode(world.text_of(row), (spec := world.episode_specs[row]) and spec.goal) for row in rows]


def require_free_for_rows(path: Path) -> None:
    require_replaceable(path, starts_with(rb'\{"split": "[^"]*", "episode": 0, "instruction"'))


def write_rows(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    write_text(path, "".join(json.dumps(row) + "\n" for row in rows))


def play(
    agent: BaseAgent,
    world: World,
    count: int,
    *,
    greedy: bool = False,
    film: bool = False,
    watch: Sequence[str] = (),
) -> Iterator[Episode]:
    """The world's first `count` evaluation episodes, with actions sampled from the agent's policy.

    `film` keeps the frames, and `watch` the outputs of the agent's modules of these names.
    """
    rng = None if greedy else np.random.default_rng(0)
    for episodes in begin_episodes(world, count):
        rows = world.rows[: len(episodes)]
        for episode, frame in zip(episodes, world.pictures(rows) if film else (), strict=False):
            episode.frames.append(frame)
        with agent.acting(), _recording(agent.network, watch) as found:
            for stepped in (
                _act(agent, world, episodes, rng, film) if agent.acts else _classify(agent, world, episodes)
            ):
                outputs = _by_row(found, watch, len(stepped))
                found.clear()
                for index, row in enumerate(stepped if watch else ()):
                    episodes[row].activations.append({name: array[index] for name, array in outputs.items()})
        yield from episodes


def _classify(agent: BaseAgent, world: World, episodes: list[Episode]) -> Iterator[np.ndarray]:
    logits, sides = classify(agent, world, rows := world.rows[: len(episodes)])
    for episode, answer, side in zip(episodes, logits.argmax(1).tolist(), sides.tolist(), strict=True):
        episode.add_step(
            ("says left", "says right")[answer], float(answer == side), True, False, answer == side
        )
        episode.frames *= 2
    yield rows


def _act(
    agent: BaseAgent, world: World, episodes: list[Episode], rng: np.random.Generator | None, film: bool
) -> Iterator[np.ndarray]:
    """Yields the rows that took each step."""
    rows = world.rows[: len(episodes)]
    state, reward, first = agent.initial_state(len(rows)), np.zeros(len(rows)), True
    while rows.size:
        logits, _, state = agent.step(agent.perceive(world, rows, reward, np.full(len(rows), first)), state)
        actions = choose(agent, logits, rng)
        outcome = world.step(rows, actions)
        for row, action, *result in zip(rows, actions, *(x.tolist() for x in outcome), strict=True):
            episodes[row].add_step(world.spaces.actions[action], *result)
            if film:
                episodes[row].frames.append(world.pictures(np.array([row]))[0])
        yield rows
        going = ~(outcome.terminated | outcome.truncated)
        rows, reward, state, first = rows[going], outcome.reward[going], state[np.flatnonzero(going)], False
