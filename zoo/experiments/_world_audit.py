"""What a world's splits would test, found before any training."""

import contextlib
from collections.abc import Iterator
from statistics import fmean
from typing import Any, cast

import numpy as np

from zoo._vocabulary import tokenize
from zoo.drawing._frames import Sample
from zoo.experiments._episodes import SEED, begin_episodes
from zoo.experiments._evaluator import Evaluator, is_held_out
from zoo.experiments._instructions import Recorded, is_seen
from zoo.experiments.history import History
from zoo.worlds._solving import solved
from zoo.worlds.base import World

_EPISODES = 500


def audit(evaluator: Evaluator, history: History) -> dict[str, dict[str, Any]]:
    count, found = min(_EPISODES, 4 * evaluator.at_once), {}
    with contextlib.closing(evaluator.whole(count, "train")) as world:
        trained = {step.meaning for goal in world.goals() for step in goal.leaves()}
        history = History().add(history)  # What a sample of training shows is added to this copy.
        next(begin_episodes(cast(World, Recorded(world, history)), count))
    for split in evaluator.splits:
        with contextlib.closing(evaluator.whole(count, split)) as world:
            episodes, goals = next(begin_episodes(world, count)), world.goals()
            texts = sorted({goal.text for goal in goals} or {episode.text for episode in episodes})
            words = {word for text in texts for word in tokenize(text, world.spaces.words)}
            steps = [step.meaning in trained for goal in goals for step in goal.leaves()]
            floors = {f"ignores {name}": floor for name, floor in world.floors().items()}
            floors["random"] = evaluator.random_floor(split, _EPISODES if floors else evaluator.episodes)
            found[split] = {
                "instructions": texts,
                "holds_out": evaluator.holds_out if is_held_out(split) else None,
                "seen": fmean(is_seen(history, episode.text, episode.goal) for episode in episodes),
                "seen_steps": fmean(steps) if steps else None,
                "shown_in_training": evaluator.shown(
                    goals or filter(None, (e.goal for e in episodes)), history
                ),
                "replayed": evaluator.replayed(split, world),
                "untrained_words": sorted(words - history.words),
                "expert": solved(world, world.expert_actions, SEED) if world.has_expert else None,
                "floors": floors,
                "chance": max(floors.values()),
            }
    return found


def samples(evaluator: Evaluator, count: int) -> Iterator[Sample]:
    for split in evaluator.splits:
        with contextlib.closing(evaluator.whole(count, split)) as world:
            for row, episode in enumerate(next(begin_episodes(world, count))):
                yield Sample(split, episode.text, world.pictures(np.array([row]))[0])
