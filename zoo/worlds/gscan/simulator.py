"""Many gSCAN scenes at once: executes tokens, and shows each scene in its agent's frame."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zoo.worlds.gscan.dataset import COLUMN, ROW, SHAPE, SIZE, Dataset, Split, distinct
from zoo.worlds.gscan.rules import (
    LEFT,
    OFFSETS,
    PULL,
    PUSH,
    RIGHT,
    VERBS,
    WALK,
    Tokens,
    demonstrate,
    route,
)

_OFFSETS = np.array(OFFSETS, dtype=np.int16)
_HOLLOW = "box"  # ReaSCAN's boxes share cells with other objects and never block.


def egocentric(agent: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Cells `[batch, objects, 2]` as (ahead, right) of agents `[batch, 3]`."""
    rows = cells[..., 0].astype(np.int16) - agent[:, :1]
    columns = cells[..., 1].astype(np.int16) - agent[:, 1:2]
    south, east = _OFFSETS[agent[:, 2]].T[..., None]
    return np.stack([rows * south + columns * east, rows * east - columns * south], axis=-1).astype(
        np.float32
    )


def wall_distances(agent: np.ndarray, grid_size: int) -> np.ndarray:
    """`[batch, 4]`: the cells between each agent and the wall ahead, right, behind and left."""
    row, column, heading = agent.astype(np.int64).T
    compass = np.stack([grid_size - 1 - column, grid_size - 1 - row, column, row], axis=1)
    return np.take_along_axis(compass, (heading[:, None] + np.arange(4)) % 4, axis=1)


def _solid(dataset: Dataset, objects: np.ndarray) -> np.ndarray:
    """`[..., 5]` -> `[...]`: the objects that block a push."""
    hollow = np.array([shape == _HOLLOW for shape in dataset.shapes] or [False])
    return (objects[..., SIZE] > 0) & ~hollow[objects[..., SHAPE]]


class Simulator:
    """The changing state of a split's scenes. Methods take the `rows` to act on."""

    def __init__(self, dataset: Dataset, split: Split) -> None:
        self.grid_size = dataset.grid_size
        self.agent = split.agent.astype(np.int16)
        self.cells = split.objects[..., ROW : COLUMN + 1].astype(np.int16)
        self._present = split.objects[..., SIZE] > 0
        self._solid = _solid(dataset, split.objects)
        self.heavy = np.isin(split.objects[..., SIZE], dataset.rules.heavy_sizes)
        self._straining = np.zeros(len(split), dtype=bool)

    def restart(self, rows: np.ndarray, other: "Simulator") -> None:
        """Replace some scenes with those of another simulator."""
        for name, array in vars(other).items():
            if isinstance(array, np.ndarray):
                getattr(self, name)[rows] = array

    def view(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What changes in each agent's frame: the objects' positions, and the distances to the walls."""
        return egocentric(self.agent[rows], self.cells[rows]), wall_distances(
            self.agent[rows], self.grid_size
        )

    def underfoot(self, rows: np.ndarray) -> np.ndarray:
        """The index of the object on each agent's cell, or -1."""
        here = (self.cells[rows] == self.agent[rows, None, :2]).all(-1) & self._present[rows]
        return np.where(here.any(1), (here * (1 + self._solid[rows])).argmax(1), -1)

    def clearance(self, rows: np.ndarray, verbs: np.ndarray) -> np.ndarray:
        """How many cells a push or a pull can cover before a wall or another object is next."""
        agent = self.agent[rows]
        agent[:, 2] = (agent[:, 2] + 2 * (verbs == PULL)) % 4
        ahead, right = np.moveaxis(egocentric(agent, self.cells[rows]), -1, 0)
        gaps = np.where(self._solid[rows] & (right == 0) & (ahead > 0), ahead - 1, self.grid_size)
        return np.minimum(gaps.min(1), wall_distances(agent, self.grid_size)[:, 0]).astype(np.int64)

    def step(self, rows: np.ndarray, tokens: np.ndarray) -> None:
        """Execute one token in each scene. A heavy object moves on every second push or pull."""
        self.agent[rows, 2] = (self.agent[rows, 2] + (tokens == RIGHT) - (tokens == LEFT)) % 4
        walkers = rows[tokens == WALK]
        ahead = self.agent[walkers, :2] + _OFFSETS[self.agent[walkers, 2]]
        self.agent[walkers, :2] = ahead.clip(0, self.grid_size - 1)
        self._straining[walkers] = False

        shoving = (tokens == PUSH) | (tokens == PULL)
        if not shoving.any():
            return
        rows, verbs = rows[shoving], tokens[shoving]
        held = self.underfoot(rows)
        able = (held >= 0) & (self.clearance(rows, verbs) > 0)
        moves = able & (~self.heavy[rows, held] | self._straining[rows])
        self._straining[rows] = able & ~moves
        rows, held, verbs = rows[moves], held[moves], verbs[moves]
        self.agent[rows, :2] += _OFFSETS[(self.agent[rows, 2] + 2 * (verbs == PULL)) % 4]
        self.cells[rows, held] = self.agent[rows, :2]


class Answers(NamedTuple):
    """A token sequence for each example, with equal ones stored once."""

    sequences: Sequence[Tokens]
    which: np.ndarray  # [examples], index into the sequences

    def __call__(self, example: int) -> Tokens:
        return self.sequences[self.which[example]]

    def match(self, dataset: Dataset, split: Split) -> np.ndarray:
        """Whether each answer is exactly the example's `target_commands`."""
        known = {tokens: index for index, tokens in enumerate(dataset.sequences)}
        return np.array([known.get(tokens, -1) for tokens in self.sequences])[self.which] == split.sequence


def solve(dataset: Dataset, split: Split) -> Answers:
    """What the rules give for each example."""
    manners = list({dataset.rules.manner(phrase.adverb) for phrase in dataset.phrases})
    manner = np.array([manners.index(dataset.rules.manner(p.adverb)) for p in dataset.phrases])[split.phrase]
    verb = np.array([VERBS.index(phrase.verb) for phrase in dataset.phrases])[split.phrase]
    goal = split.targets()[:, ROW:].astype(np.int64)
    walks, walk = distinct(split.agent[:, 2], *(goal - split.agent[:, :2]).T, manner)
    routes = [route(rows, columns, manners[style].zigzag) for _, rows, columns, style in walks]

    world, everyone = Simulator(dataset, split), np.arange(len(split))
    world.agent[:, :2] = goal
    world.agent[:, 2] = np.array(
        [(steps or case[:1])[-1] for steps, case in zip(routes, walks, strict=True)]
    )[walk]
    repeats = (verb != WALK) * world.clearance(everyone, verb) * (1 + world.heavy[everyone, split.target])

    cases, case = distinct(walk, verb, repeats)
    table: dict[Tokens, int] = {}
    index = [
        table.setdefault(demonstrate(walks[w][0], routes[w], manners[walks[w][3]], v, count), len(table))
        for w, v, count in cases
    ]
    return Answers(list(table), np.array(index, dtype=np.int32)[case])


def mismatches(dataset: Dataset, name: str) -> np.ndarray:
    """The examples of a split whose `target_commands` differ from the rules."""
    split = dataset.splits[name]
    if not len(split):
        return np.zeros(0, dtype=np.int64)
    dataset.require_targets(name)
    return np.flatnonzero(~solve(dataset, split).match(dataset, split))
