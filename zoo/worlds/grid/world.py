"""Many grid episodes, held in arrays."""

import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np

from registry import ConfigError, Count, Needs, Range, register
from zoo.worlds.base import EXPERT, Outcome
from zoo.worlds.episodes import EpisodeSpec
from zoo.worlds.goals import Join
from zoo.worlds.grid import _kernels as kernels
from zoo.worlds.grid._atlas import BED, FIRST_OBJECT, GLYPH_SIDE, MAX_GLYPHS, TRAY, build_atlas
from zoo.worlds.grid._text import describe
from zoo.worlds.starts import FullStarts, StartsFactory
from zoo.worlds.task_world import TaskWorld, _Pointing
from zoo.worlds.tasks import MAX_DRAWS, PutFew, TaskFactory

MAX_OBJECTS = 24
ACTIONS = ("UP", "DOWN", "LEFT", "RIGHT")
_RECEPTACLES = {"bed": BED, "tray": TRAY}
_SQUARE = (-1, kernels.SIDE, kernels.SIDE)
_CELLS = np.indices((kernels.SIDE, kernels.SIDE)).reshape(2, -1).T
_STEPS = abs(_CELLS[:, None] - _CELLS).sum(2)  # Between each pair of cells.


@dataclass(slots=True)
class _Board:
    """Where an episode's things are. Objects go by their number in the episode."""

    episode: EpisodeSpec
    objects: dict[int, int]  # cell -> object
    receptacles: dict[int, str]
    load: tuple[int, int] | None = None  # The cell that the carried object came from, and that object.


@register("world", "grid")
class GridWorld(TaskWorld):
    """A 9x9 room seen from above, in a fixed view or one that scrolls with the agent.

    Args:
        task: The instructions, and the objects that go with each.
        view: Whether the view stays put or keeps the agent at its centre.
        window: The view's side in tiles: by default 11 when fixed, and 5 when scrolling.
        tile: A tile's side in pixels.
        visible_agent: Whether the agent shows behind the object that it carries.
        time_limit: The steps after which an episode is cut off.
        clairvoyant: Whether the expert gives directions to a goal that is out of view.
        starts: A curriculum over the starts of training episodes.
        pointing: Which object is pointed at under "not": the one to go to, or the one that is named.
    """

    def __init__(
        self,
        count: int = 1,
        split: str = "train",
        *,
        task: TaskFactory = PutFew,
        view: Literal["fixed", "scrolling"] = "fixed",
        window: Annotated[int, Range(3, 41)] | None = None,
        tile: Annotated[int, Range(GLYPH_SIDE, 64)] = 9,
        visible_agent: bool = False,
        time_limit: Count = 40,
        clairvoyant: Annotated[bool, Needs(EXPERT)] = True,
        starts: StartsFactory = FullStarts,
        pointing: _Pointing = "wanted",
    ) -> None:
        if view not in ("fixed", "scrolling"):
            raise ConfigError(f"world.grid.view must be 'fixed' or 'scrolling', not {view!r}")
        self._scrolling, self._time_limit = view == "scrolling", time_limit
        self._window = window or (5 if self._scrolling else kernels.SIDE + 2)
        if self._window % 2 == 0 or (self._window < kernels.SIDE and not self._scrolling):
            raise ConfigError(f"world.grid.window must be odd, and at least 9 in a fixed view; got {window}")
        self._sight = self._window // 2 if self._scrolling and not clairvoyant else kernels.SIDE
        chosen = task()
        super().__init__(count, split, chosen, (self._window * tile,) * 2, ACTIONS, starts=starts)
        self._points_at_named = pointing == "named"
        self._tile, self._visible_agent = tile, visible_agent
        self.keep_glyphs(())
        self._tiles = np.zeros((count, kernels.SIDE**2), dtype=np.int16)
        self._roles = np.zeros_like(self._tiles, dtype=np.int8)
        self._states = np.zeros((count, 6), dtype=np.int64)
        self._boards: list[_Board] = [None] * count  # type: ignore[list-item]

    def keep_glyphs(self, glyphs: Sequence[str]) -> None:
        self.glyphs, colors = tuple(dict.fromkeys([*glyphs, *self.task.shapes])), self.task.colors
        if len(self.glyphs) > MAX_GLYPHS:
            raise ConfigError(
                f"the grid draws at most {MAX_GLYPHS} shapes, and the task has {len(self.glyphs)}"
            )
        atlas = build_atlas(len(self.glyphs), colors, self._tile, self._visible_agent)
        self.spaces = replace(self.spaces, atlas=atlas)
        pairs = itertools.product(self.glyphs, colors)
        self._tile_of = {pair: number for number, pair in enumerate(pairs, FIRST_OBJECT)}
        self._load_shift = len(self._tile_of) * self._visible_agent

    def stage(self, row: int, episode: EpisodeSpec, level: float) -> None:
        things, places = episode.things, self.task.receptacles_in(episode)
        if len(things) > MAX_OBJECTS:
            raise ConfigError(
                f"{episode.goal.text!r} has {len(things)} objects, and the grid holds {MAX_OBJECTS}"
            )
        pairs, several_steps = episode.pairs, isinstance(episode.goal, Join)
        for _ in range(MAX_DRAWS):
            start, *cells = _draw_cells(len(things) + len(places), level, self.rng)
            if pairs and not _paired(cells, start, episode, self.rng):
                continue
            board = self._boards[row] = _Board(episode, {}, {})
            tiles = self._tiles[row]
            tiles.fill(0)
            for number, thing in enumerate(things):
                board.objects[cells[number]], tiles[cells[number]] = number, self._tile_of[thing]
            for number, name in enumerate(places, len(things)):
                board.receptacles[cells[number]], tiles[cells[number]] = name, _RECEPTACLES[name]
            y, x = divmod(start, kernels.SIDE)
            self._states[row] = y, x, 0, 0, 0, 0
            self._aim(row)
            reachable = kernels.all_in_reach if several_steps else kernels.solvable
            if len(things) + several_steps < 3 or reachable(self._roles[row].reshape(_SQUARE[1:]), y, x):
                return
        raise ConfigError(f"the grid cannot fit the objects of {episode.goal.text!r}")

    def _aim(self, row: int) -> None:
        """Mark what the goal's next steps ask for. The expert reads those marks."""
        board, steps, roles = self._boards[row], self._next_steps(row), self._roles[row]
        roles.fill(kernels.EMPTY)
        for cell, number in board.objects.items():
            roles[cell] = kernels.RIGHT if board.episode.asking(steps, number) else kernels.WRONG
        if board.load:
            putting = [step for step in board.episode.asking(steps, board.load[1]) if step.verb == "put"]
            self._states[row, kernels.LOAD_ROLE] = kernels.RIGHT if putting else kernels.WRONG
            steps = putting or steps
        for cell, name in board.receptacles.items():
            roles[cell] = kernels.WRONG_PLACE + (name in [step.receptacle for step in steps])

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Outcome:
        rows, actions = self._checked(rows, actions)
        reward, terminated, truncated, success = outcome = Outcome.blank(len(rows))
        roles = self._roles.reshape(_SQUARE)
        for i, row, cell in kernels.move(
            roles, self._states, rows, actions, self._time_limit, truncated
        ).tolist():
            reward[i] = self._meet(row, cell)
            if isinstance(left := self._left[row], bool):
                terminated[i], truncated[i], success[i] = True, False, left
        return self._ended(rows, outcome)

    def _meet(self, row: int, here: int) -> bool:
        """The agent has stepped onto an object, or with one onto a receptacle. Returns whether that pays."""
        if isinstance(goal := self._left[row], bool):
            return False
        board, steps = self._boards[row], goal.next_steps()
        cell, number = board.load or (here, board.objects[here])
        # Stepping onto an object is every verb but `put`, which picks up whatever no other step asks for.
        verbs = (
            ["put"]
            if board.load
            else [s.verb for s in board.episode.asking(steps, number) if s.verb != "put"]
        )
        if not verbs and any(step.verb == "put" for step in steps):
            self._carry(row, cell, number)
            return False
        verb, there = (verbs or [steps[0].verb])[0], board.objects.values()
        left = self._left[row] = goal.after(
            board.episode.event(verb, number, board.receptacles.get(here, ""), there)
        )
        self._take(row, cell)
        if isinstance(left, bool):
            return left
        self._states[row, [kernels.LOAD, kernels.LOAD_ROLE]], board.load = 0, None
        if verb != "put" and any(
            step.verb == "put" for step in board.episode.asking(left.next_steps(), number)
        ):
            self._carry(row, cell, number)
        elif verb != "collect" and board.episode.asking(left.leaves(), number):  # A later step needs it.
            board.objects[cell] = number
            self._tiles[row, cell] = self._tile_of[board.episode.things[number]]
        self._aim(row)
        return verb == "collect"

    def _take(self, row: int, cell: int) -> None:
        """Take an object off the floor. It shows on the agent for one more frame."""
        if self._boards[row].objects.pop(cell, None) is not None:
            self._states[row, kernels.TAKEN] = self._tiles[row, cell]
            self._tiles[row, cell] = self._roles[row, cell] = 0

    def _carry(self, row: int, cell: int, number: int) -> None:
        board = self._boards[row]
        self._take(row, cell)
        board.load, self._states[row, kernels.LOAD] = (
            (cell, number),
            self._tile_of[board.episode.things[number]],
        )
        self._aim(row)

    def describe(self, row: int) -> str:
        names = {number: f"{color} {shape}" for (shape, color), number in self._tile_of.items()}
        return describe(self.tiles(np.array([row]))[0], names, self._load_shift)

    def tiles(self, rows: np.ndarray) -> np.ndarray:
        return kernels.view(
            self._tiles.reshape(_SQUARE),
            self._states,
            self.rows[rows],
            self._window,
            self._scrolling,
            self._load_shift,
        )

    def advice(self, rows: np.ndarray) -> np.ndarray:
        return kernels.advise(self._roles.reshape(_SQUARE), self._states, self.rows[rows], self._sight)

    def pointed(self, rows: np.ndarray) -> np.ndarray:
        rows = self.rows[rows]
        roles = np.full(len(rows), kernels.RIGHT)
        if self._points_at_named:
            roles[self._negated(rows)] = kernels.WRONG
        return kernels.point(
            self._roles.reshape(_SQUARE), self._states, rows, roles, self._window, self._scrolling
        )


def _draw_cells(things: int, level: float, rng: random.Random) -> list[int]:
    """The agent's cell, then those of the things. Under level 1 they are drawn from the cells nearest to it."""
    if level == 1:
        return rng.sample(range(len(_STEPS)), things + 1)
    start, fewest = rng.randrange(len(_STEPS)), 2 * things
    nearest = min(round(fewest + level**2 * (len(_STEPS) - fewest)), len(_STEPS) - 1)
    steps = _STEPS[start]
    near = np.flatnonzero((steps > 0) & (steps <= np.sort(steps)[nearest]))
    return [start, *rng.sample(near.tolist(), things)]


def _paired(cells: list[int], start: int, episode: EpisodeSpec, rng: random.Random) -> bool:
    """Move each pair side by side. Returns whether no other objects touch, even at a corner."""
    for pair in episode.pairs:
        stays, moves = rng.sample(pair, 2)
        cells[moves] = rng.choice(np.flatnonzero(_STEPS[cells[stays]] == 1).tolist())
    places, pairs = _CELLS[cells[: len(episode.things)]], list(map(set, episode.pairs))
    touching = np.argwhere(np.triu(abs(places[:, None] - places).max(2) <= 1, 1)).tolist()
    return len({start, *cells}) > len(cells) and all(set(pair) in pairs for pair in touching)
