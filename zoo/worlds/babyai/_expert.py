"""Minigrid's bot as an expert. It acts as the stock bot does, in less time."""

import functools
from typing import Any

import numpy as np

Cell = tuple[int, int]
_SEARCHES = 1000  # In one step, after which the bot is going round in circles.


class Expert:
    """Minigrid's bot in one episode. It must follow every step, so a new one takes over after any that it missed."""

    def __init__(self, env: Any) -> None:
        self._env, self.taken = env, -1
        self._bot: Any = None
        self._step = -2
        self._action: int | None = None

    def action(self, frame: np.ndarray) -> int | None:
        """None once the bot has lost its way, as it does when a box that it needs has been opened."""
        now = self._env.step_count
        if now == self._step or (self._bot and self._action is None):
            return self._action
        follows = now == self._step + 1
        try:
            self._bot = self._bot if follows else _bot_class()(self._env)
            self._bot.bfs_counter, self._bot.frame = 0, frame
            self._action = int(self._bot.replan(self.taken if follows else None))
        except Exception:  # It gives up by failing assertions, among other ways.
            self._action = None
        self._step = now
        return self._action


@functools.cache
def _bot_class() -> type:
    from minigrid.utils.baby_ai_bot import BabyAIBot

    class Bot(BabyAIBot):
        frame: np.ndarray

        def _process_obs(self) -> None:
            """Note the cells in the frame. The stock bot spends a quarter of its time making it again."""
            env = self.mission.unwrapped
            across, down = np.nonzero(self.frame[..., 0])
            ahead, right = len(self.frame) - 1 - down[:, None], across[:, None] - len(self.frame) // 2
            cells = env.agent_pos + ahead * env.dir_vec + right * env.right_vec
            inside = ((cells >= 0) & (cells < self.vis_mask.shape)).all(1)
            self.vis_mask[tuple(cells[inside].T)] = True

        def _breadth_first_search(self, initial_states: Any, accept_fn: Any, ignore_blockers: bool) -> Any:
            self.bfs_counter += 1
            if self.bfs_counter > _SEARCHES:
                raise TimeoutError
            grid, seen = self.mission.unwrapped.grid, self.vis_mask.tolist()
            return _search(grid, seen, np.array(initial_states).tolist(), accept_fn, ignore_blockers)

    return Bot


def _search(
    grid: Any, seen: list[list[bool]], queue: list[Any], accept: Any, through_objects: bool
) -> tuple[list[Cell] | None, Cell | None, dict[Cell, Cell | None]]:
    """The path back from the nearest accepted cell, that cell, and each cell's parent. `queue` has poses.

    Cells come in the stock bot's order, straight on first. Its own search copies the queue for each of them.
    """
    parents: dict[Cell, Cell | None] = {(x, y): None for x, y, _, _ in queue}
    for x, y, dx, dy in queue:
        here, thing = (x, y), grid.get(x, y)
        if accept(here, thing):
            path = [here]
            while parent := parents[path[-1]]:
                path.append(parent)
            return path, here, parents
        if not seen[x][y] or _blocks(thing, through_objects):
            continue
        for across, down in ((dx, dy), (dy, dx), (-dy, -dx), (-dx, -dy)):
            if (cell := (x + across, y + down)) not in parents:
                parents[cell] = here
                queue.append((*cell, across, down))
    return None, None, parents


def _blocks(thing: Any, through_objects: bool) -> bool:
    if thing is None:
        return False
    if thing.type == "door":
        return not thing.is_open
    return thing.type == "wall" or not through_objects
