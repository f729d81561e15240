"""A batched world as a tianshou vector environment."""

from typing import Any

import numpy as np
from tianshou.data import Batch
from tianshou.env import BaseVectorEnv

from zoo.worlds.base import World
from zoo.worlds.env import _spaces_of

_Ids = int | list[int] | np.ndarray | None


class WorldVectorEnv(BaseVectorEnv):
    """Steps all of a world's episodes in one call, for tianshou's stock `Collector`.

    An observation is a `Batch` of `image` and `instruction`. With `tiles`, `image` holds indices into the
    world's atlas in place of pixels. As tianshou expects, an episode that ends is not reset by itself.
    """

    is_async = False

    def __init__(self, world: World, *, tiles: bool = False) -> None:
        # The base class's constructor would start a worker for each episode.
        self.world, self.env_num, self.is_closed = world, world.count, False
        self._frames = world.tiles if tiles else world.images
        observations, actions = _spaces_of(world, tiles=tiles)
        self._attributes = {"observation_space": observations, "action_space": actions, "metadata": {}}

    def get_env_attr(self, key: str, id: _Ids = None) -> list[Any]:
        """Tianshou reads `action_space` and its like through this, as a list with one for each episode."""
        value = self._attributes[key] if key in self._attributes else getattr(self.world, key, None)
        return [value] * len(self._rows(id))

    def set_env_attr(self, key: str, value: Any, id: _Ids = None) -> None:
        if id is not None:
            raise ValueError("the episodes of a world share its attributes, so set one for all of them")
        setattr(self.world, key, value)

    def seed(self, seed: int | list[int] | None = None) -> list[Any]:
        """All episodes are drawn from one stream, which the first seed fixes."""
        if seed is not None:
            self.world.seed(int(np.ravel(seed)[0]))
        return [seed] * self.env_num

    def reset(self, env_id: _Ids = None, seed: int | None = None, **unused: Any) -> tuple[Batch, np.ndarray]:
        self.seed(seed)
        self.world.reset(rows := self._rows(env_id))
        return self.observe(rows), _infos(rows, np.zeros(len(rows), dtype=bool))

    def step(
        self, action: Any, id: _Ids = None
    ) -> tuple[Batch, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        rows = self._rows(id)
        reward, terminated, truncated, success = self.world.step(rows, np.asarray(action))
        return self.observe(rows), reward, terminated, truncated, _infos(rows, success)

    def observe(self, rows: np.ndarray) -> Batch:
        # Its constructor would inspect each array, which takes longer than a grid's step.
        observation = Batch()
        vars(observation).update(image=self._frames(rows), instruction=self.world.instructions(rows))
        return observation

    def render(self, **unused: Any) -> list[np.ndarray]:
        return list(self.world.images(self.world.rows))

    def close(self) -> None:
        self.world.close()
        self.is_closed = True

    def _rows(self, ids: _Ids) -> np.ndarray:
        return self.world.rows if ids is None else np.atleast_1d(ids)


def _infos(rows: np.ndarray, success: np.ndarray) -> np.ndarray:
    pairs = zip(rows.tolist(), success.tolist(), strict=True)
    infos = ({"env_id": row, "success": won, "is_success": won} for row, won in pairs)
    return np.fromiter(infos, object, len(rows))
