"""The expert's episodes of any world."""

from collections.abc import Iterator

import numpy as np

from registry import ConfigError
from zoo.worlds._solving import require_short
from zoo.worlds.base import Demonstration, World

BATCH = 25  # The episodes that are played together.
_FAILED_BATCHES = 8  # In a row, after which the expert is taken to be unable.


def play_batch(world: World, seed: int, number: int) -> list[Demonstration]:
    """One of a seed's batches, from a training world of `BATCH` episodes. Those that the expert fails are replaced."""
    if not world.has_expert:
        raise ConfigError("this world has no scripted expert to demonstrate it")
    rng, found, failures = np.random.default_rng([seed, number]), list[Demonstration](), 0
    world.seed(int(rng.integers(2**62)))
    while len(found) < BATCH:
        solved = list(_solved(world, world.rows[: BATCH - len(found)], rng))
        failures = 0 if solved else failures + 1
        if failures >= _FAILED_BATCHES * (1 + len(found)):
            raise ConfigError(
                "the expert solves none of this world's episodes, so it cannot demonstrate them"
            )
        found += solved
    return found


def _solved(world: World, rows: np.ndarray, rng: np.random.Generator) -> Iterator[Demonstration]:
    world.reset(rows)
    texts = {row: world.text_of(row) for row in rows.tolist()}
    frames = {row: [frame] for row, frame in zip(texts, world.images(rows).copy(), strict=True)}
    steps: dict[int, list[tuple[int, float]]] = {row: [] for row in texts}
    won = set()
    while rows.size:
        require_short(len(steps[int(rows[0])]))
        advice = world.advice(rows)
        actions = (advice * (1 + rng.random(advice.shape))).argmax(1)  # Any that it would accept.
        outcome = world.step(rows, actions)
        for row, frame, action, reward in zip(
            rows.tolist(), world.images(rows).copy(), actions, outcome.reward, strict=True
        ):
            frames[row].append(frame)
            steps[row].append((action, reward))
        lost = advice.all(1) & world.gives_up
        won.update(rows[outcome.success & ~lost].tolist())
        rows = rows[~(outcome.terminated | outcome.truncated | lost)]
    for row in sorted(won):
        spec, (actions, rewards) = world.episode_specs[row], map(np.array, zip(*steps[row], strict=True))
        objects = frozenset(thing.name for thing in spec.things) if spec else frozenset()
        yield Demonstration(
            texts[row], np.array(frames[row]), actions, rewards, objects, spec.goal.meaning if spec else ""
        )
