"""Data augmentation of BabyAI's demonstrations."""

import random
import re
from collections.abc import Collection
from typing import Literal

import numpy as np

from zoo.worlds.babyai._missions import COLORS, FIRST_SHAPE, PLACES, SHAPES, goal_of
from zoo.worlds.babyai._symbols import COLOR, DOOR, DOOR_STATES, EMPTY, STATE, TYPE, is_thing, things_in
from zoo.worlds.base import Demonstration
from zoo.worlds.goals import Goal

Symmetry = Literal["colors", "shapes", "mirror", "places"]
_LEFT, _RIGHT, _FORWARD, _PICKUP = range(4)
_RENAMED = 0.7  # The share of missions that `places` names anew.
_DECOYS = 0.3  # The share of the objects outside the place that become copies of the target.


def varied(episode: Demonstration, symmetries: Collection[Symmetry], rng: random.Random) -> Demonstration:
    """The same episode under a random symmetry of its frames, its mission and its actions together."""
    if "places" in symmetries and rng.random() < _RENAMED:
        episode = _named_by_place(episode, rng)
    frames, actions, words = episode.frames.copy(), episode.actions, dict[str, str]()
    cells = frames[things := is_thing(frames)]
    if "colors" in symmetries:
        order = rng.sample(range(len(COLORS)), len(COLORS))
        cells[:, COLOR] = np.array(order)[cells[:, COLOR]]
        words |= {old: COLORS[new] for old, new in zip(COLORS, order, strict=True)}
    if "shapes" in symmetries:
        locked = ((cells[:, TYPE] == DOOR) & (cells[:, STATE] == DOOR_STATES.index("locked"))).any()
        fixed = 2 if locked else 1  # A door is like no other shape, and beside a lock nor is a key.
        order = [*range(fixed), *rng.sample(range(fixed, len(SHAPES)), len(SHAPES) - fixed)]
        cells[:, TYPE] = FIRST_SHAPE + np.array(order)[cells[:, TYPE] - FIRST_SHAPE]
        words |= {old: SHAPES[new] for old, new in zip(SHAPES, order, strict=True)}
    frames[things] = cells
    if "mirror" in symmetries and rng.random() < 0.5:
        frames, actions = frames[:, ::-1], np.where(actions <= _RIGHT, _RIGHT - actions, actions)
        words |= {"left": "right", "right": "left"}
    text = re.sub(r"\w+", lambda word: words.get(word[0], word[0]), episode.text)
    objects = frozenset(thing.name for thing in things_in(frames))
    return Demonstration(text, frames, actions, episode.rewards, objects)


def _named_by_place(episode: Demonstration, rng: random.Random) -> Demonstration:
    """A walk to pick up one object, in one room, with a mission that says where it lay and decoys elsewhere.

    In the level's own episodes the place seldom matters, so an agent that ignores it is nearly always right.
    """
    frames, actions = episode.frames.copy(), episode.actions
    middle, last = frames.shape[1] // 2, frames.shape[2] - 1
    carried = frames[-1, middle, last]
    walks = (actions[:-1] <= _FORWARD).all() and actions[-1] == _PICKUP and is_thing(carried)
    if not walks or not isinstance(goal_of(episode.text), Goal) or (frames[..., TYPE] == DOOR).any():
        return episode
    # Poses and cells are complex numbers, as in `PLACES`.
    turns = np.cumsum([0, *((actions == _LEFT).astype(int) - (actions == _RIGHT))])
    headings = np.array([1, 1j, -1, -1j])[turns % 4]
    moves = (actions == _FORWARD) & (frames[:-1, middle, last - 1, TYPE] == EMPTY)
    positions = np.cumsum([0, *(headings[:-1] * moves)])
    times, across, down = seen = np.nonzero(is_thing(frames))
    cells = positions[times] + headings[times] * (last - down + 1j * (middle - across))
    target = positions[-1] + headings[-1]
    cells[(across == middle) & (down == last)] = target

    place = rng.choice([place for place, side in PLACES.items() if (target / side).real > 0])
    inside = (cells / PLACES[place]).real > 0
    (thing,) = things_in(carried[None])
    name, named = rng.choice([(thing.shape, [TYPE]), *[(thing.name, [TYPE, COLOR])] * 2])
    if ((frames[seen] == carried)[:, named].all(1) & inside & (cells != target)).any():
        return episode  # The expert might have gone to that one.
    decoys = np.isin(cells, [cell for cell in np.unique(cells[~inside]) if rng.random() < _DECOYS])
    frames[times[decoys], across[decoys], down[decoys]] = carried
    return episode._replace(text=f"pick up {rng.choice(['a', 'the'])} {name} {place}", frames=frames)
