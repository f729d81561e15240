"""Plays whole episodes with no help, on a fixed seed."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch

from zoo.learning.classifier import classify
from zoo.models.agent import Agent
from zoo.worlds.base import World

# Training seeds lie under 2**62, so these episodes come from a stream of their own.
_SEED = 2**62


@dataclass
class Episode:
    text: str
    total: float = 0.0
    length: int = 0
    success: bool = False
    timed_out: bool = False
    frames: list[np.ndarray] = field(default_factory=list)
    actions: list[str] = field(default_factory=list)


def play(agent: Agent, world: World, count: int, *, film: bool = False) -> Iterator[Episode]:
    """The world's first `count` evaluation episodes, with actions sampled from the agent's policy."""
    world.seed(_SEED)
    rng = np.random.default_rng(0)
    for done in range(0, count, world.count):
        rows = world.rows[: count - done]
        world.reset(rows)
        episodes = [
            Episode(world.texts[row], frames=list(world.images(rows[row : row + 1])) if film else [])
            for row in rows
        ]
        with agent.acting():
            if agent.head.acts:
                _act(agent, world, rows, episodes, rng, film)
            else:
                logits, sides = classify(agent, world, rows)
                for episode, answer, side in zip(
                    episodes, logits.argmax(1).tolist(), sides.tolist(), strict=True
                ):
                    episode.success, episode.total, episode.length = answer == side, float(answer == side), 1
                    episode.actions.append(("says left", "says right")[answer])
                    episode.frames *= 2
        yield from episodes


def _act(
    agent: Agent,
    world: World,
    rows: np.ndarray,
    episodes: list[Episode],
    rng: np.random.Generator,
    film: bool,
) -> None:
    state, reward, first = agent.initial_state(len(rows)), np.zeros(len(rows)), True
    while rows.size:
        logits, _, state = agent.step(agent.perceive(world, rows, reward, np.full(len(rows), first)), state)
        actions = (logits.cpu().numpy() + rng.gumbel(size=logits.shape)).argmax(1)
        outcome = world.step(rows, actions)
        for row, action, gained, _, truncated, success in zip(
            rows, actions, *(x.tolist() for x in outcome), strict=True
        ):
            episode = episodes[row]
            episode.total, episode.length = episode.total + gained, episode.length + 1
            episode.success, episode.timed_out = success, truncated
            if film:
                episode.frames.append(world.images(np.array([row]))[0])
                episode.actions.append(world.spaces.actions[action])
        going = ~(outcome.terminated | outcome.truncated)
        rows, reward, state, first = rows[going], outcome.reward[going], state[torch.from_numpy(going)], False
