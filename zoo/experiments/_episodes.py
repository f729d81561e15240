"""Plays whole episodes with no help, on a fixed seed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from torch import Tensor

from zoo.errors import ZooError
from zoo.experiments.probes import _by_row, _recording
from zoo.learning.classifier import classify
from zoo.models.agent import Agent
from zoo.worlds.base import World
from zoo.worlds.tasks import Goal

# Training seeds lie under 2**62, so these episodes come from a stream of their own.
_SEED = 2**62
MAX_EPISODE_STEPS = 100_000
ATTENTION = "fusion.choose"  # Where a fusion that attends has its log-attention, `[heads, cells + 1]`.


@dataclass
class Episode:
    text: str
    goal: Goal | None = None
    total: float = 0.0
    length: int = 0
    success: bool = False
    timed_out: bool = False
    frames: list[np.ndarray] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)
    activations: list[dict[str, np.ndarray]] = field(default_factory=list)  # At each step.

    def attention(self, agent: Agent) -> list[np.ndarray]:
        """`[heads, rows, columns]` at each step, if `ATTENTION` was watched."""
        maps = [np.exp(step[ATTENTION][:, :-1]) for step in self.activations if ATTENTION in step]
        return [heads.reshape(-1, *agent.vision.shape[:2]) for heads in maps]


def attention_of(agent: Agent) -> list[str]:
    """What to watch for the agent's attention. Nothing, if it has none."""
    return [ATTENTION] if hasattr(getattr(agent, "fusion", None), "choose") else []


def is_greedy(agent: Agent) -> bool:
    return getattr(agent.head, "greedy", False) or not agent.head.acts


def choose(agent: Agent, logits: Tensor, rng: np.random.Generator | None) -> np.ndarray:
    """Sample from a policy. With no generator, or with action values, take the best."""
    noise = 0 if rng is None or is_greedy(agent) else rng.gumbel(size=logits.shape)
    return (logits.cpu().numpy() + noise).argmax(1)


def play(
    agent: Agent,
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
    world.seed(_SEED)
    rng = None if greedy else np.random.default_rng(0)
    for done in range(0, count, world.count):
        rows = world.rows[: count - done]
        world.reset(rows)
        episodes = [
            Episode(world.text_of(row), (spec := world.episode_specs[row]) and spec.goal) for row in rows
        ]
        for episode, frame in zip(episodes, world.pictures(rows) if film else (), strict=False):
            episode.frames.append(frame)
        with agent.acting(), _recording(agent, watch) as found:
            for stepped in (
                _act(agent, world, episodes, rng, film)
                if agent.head.acts
                else _classify(agent, world, episodes)
            ):
                outputs = _by_row(found, watch, len(stepped))
                found.clear()
                for index, row in enumerate(stepped if watch else ()):
                    episodes[row].activations.append({name: array[index] for name, array in outputs.items()})
        yield from episodes


def _classify(agent: Agent, world: World, episodes: list[Episode]) -> Iterator[np.ndarray]:
    logits, sides = classify(agent, world, rows := world.rows[: len(episodes)])
    for episode, answer, side in zip(episodes, logits.argmax(1).tolist(), sides.tolist(), strict=True):
        episode.success, episode.total, episode.length = answer == side, float(answer == side), 1
        episode.actions.append(("says left", "says right")[answer])
        episode.frames *= 2
    yield rows


def _act(
    agent: Agent, world: World, episodes: list[Episode], rng: np.random.Generator | None, film: bool
) -> Iterator[np.ndarray]:
    """Yields the rows that took each step."""
    rows = world.rows[: len(episodes)]
    state, reward, first = agent.initial_state(len(rows)), np.zeros(len(rows)), True
    while rows.size:
        logits, _, state = agent.step(agent.perceive(world, rows, reward, np.full(len(rows), first)), state)
        actions = choose(agent, logits, rng)
        outcome = world.step(rows, actions)
        for row, action, gained, terminated, truncated, success in zip(
            rows, actions, *(x.tolist() for x in outcome), strict=True
        ):
            episode = episodes[row]
            episode.total, episode.length = episode.total + gained, episode.length + 1
            episode.success, episode.timed_out = success, truncated and not terminated
            episode.actions.append(world.spaces.actions[action])
            if film:
                episode.frames.append(world.pictures(np.array([row]))[0])
        if episodes[rows[0]].length >= MAX_EPISODE_STEPS:
            raise ZooError(
                f"an episode has passed the limit of {MAX_EPISODE_STEPS:,} steps; give the world a time limit"
            )
        yield rows
        going = ~(outcome.terminated | outcome.truncated)
        rows, reward, state, first = rows[going], outcome.reward[going], state[np.flatnonzero(going)], False
