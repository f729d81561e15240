"""Many grid episodes, held in arrays."""

import itertools
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np

from registry import ConfigError, Count, Needs, Range, register
from zoo.worlds.base import EXPERT, Outcome, TaskWorld, _Pointing
from zoo.worlds.grid import _kernels as kernels
from zoo.worlds.grid._atlas import BED, FIRST_OBJECT, GLYPH_SIDE, MAX_GLYPHS, TRAY, build_atlas
from zoo.worlds.starts import FullStarts, StartsFactory
from zoo.worlds.tasks import EpisodeSpec, PutFew, TaskFactory

ACTIONS = ("UP", "DOWN", "LEFT", "RIGHT")
_RECEPTACLES = {"bed": BED, "tray": TRAY}
_CELLS = np.indices((kernels.SIDE, kernels.SIDE)).reshape(2, -1).T
_STEPS = abs(_CELLS[:, None] - _CELLS).sum(2)  # Between each pair of cells.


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
        self._tiles = np.zeros((count, kernels.SIDE, kernels.SIDE), dtype=np.int16)
        self._roles = np.zeros_like(self._tiles, dtype=np.int8)
        self._states = np.zeros((count, 8), dtype=np.int64)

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

    def stage(self, row: int, episode: EpisodeSpec) -> None:
        goal, tiles, roles = episode.goal, self._tiles[row].reshape(-1), self._roles[row].reshape(-1)
        items = [(self._tile_of[thing], kernels.WRONG + goal.accepts(thing)) for thing in episode.things]
        wanted = sum(role == kernels.RIGHT for _, role in items)
        items += [
            (_RECEPTACLES[name], kernels.WRONG_PLACE + (name == goal.receptacle))
            for name in self.task.receptacles_in(episode)
        ]
        level = self._level()
        while True:
            start, *cells = _draw_cells(len(items), level, self.rng)
            tiles[:] = roles[:] = 0
            for cell, (tile, role) in zip(cells, items, strict=True):
                tiles[cell], roles[cell] = tile, role
            y, x = divmod(start, kernels.SIDE)
            if len(episode.things) - wanted < 2 or kernels.solvable(self._roles[row], y, x):
                break
        self._states[row] = y, x, 0, 0, goal.verb == "put", wanted if goal.verb == "collect" else 1, 0, 0

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Outcome:
        rows, actions = self._checked(rows, actions)
        outcome = Outcome.blank(len(rows))
        kernels.step(self._tiles, self._roles, self._states, rows, actions, self._time_limit, tuple(outcome))
        return self._endings.hold(rows, outcome)

    def tiles(self, rows: np.ndarray) -> np.ndarray:
        return kernels.view(
            self._tiles, self._states, self.rows[rows], self._window, self._scrolling, self._load_shift
        )

    def advice(self, rows: np.ndarray) -> np.ndarray:
        return kernels.advise(self._roles, self._states, self.rows[rows], self._sight)

    def pointed(self, rows: np.ndarray) -> np.ndarray:
        rows = self.rows[rows]
        roles = np.full(len(rows), kernels.RIGHT)
        if self._points_at_named:
            roles[self._negated(rows)] = kernels.WRONG
        return kernels.point(self._roles, self._states, rows, roles, self._window, self._scrolling)


def _draw_cells(things: int, level: float, rng: random.Random) -> list[int]:
    """The agent's cell, then those of the things. Under level 1 they are drawn from the cells nearest to it."""
    if level == 1:
        return rng.sample(range(len(_STEPS)), things + 1)
    start, fewest = rng.randrange(len(_STEPS)), 2 * things
    nearest = min(round(fewest + level**2 * (len(_STEPS) - fewest)), len(_STEPS) - 1)
    steps = _STEPS[start]
    near = np.flatnonzero((steps > 0) & (steps <= np.sort(steps)[nearest]))
    return [start, *rng.sample(near.tolist(), things)]
