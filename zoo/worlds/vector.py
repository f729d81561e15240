"""A batched world as a Gymnasium vector environment."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from zoo.worlds.base import Outcome, World
from zoo.worlds.env import Observation, WorldEnv, _make_world, _spaces_of


class BatchedEnv(VectorEnv[Any, Any, Any]):
    """Steps all of a world's episodes in one call. `info` holds each one's `text` and `success`.

    As is Gymnasium's default, an episode that has ended is reset by the next step, which ignores its action.
    """

    def __init__(self, world: World, render_mode: str | None = None) -> None:
        self.world, self.num_envs, self.render_mode = world, world.count, render_mode
        self.metadata = WorldEnv.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space, self.single_action_space = _spaces_of(world)
        self.observation_space = batch_space(self.single_observation_space, world.count)
        self.action_space = batch_space(self.single_action_space, world.count)
        self._ended = np.zeros(world.count, dtype=bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        rows = self.world.rows[(options or {}).get("reset_mask", slice(None))]
        self.world.seed(int(self.np_random.integers(2**63)))
        self.world.reset(rows)
        self._ended[rows] = False
        return self._observe(), self._info(np.zeros(self.num_envs, dtype=bool))

    def step(self, actions: Any) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        world, outcome, going = self.world, Outcome.blank(self.num_envs), np.flatnonzero(~self._ended)
        for whole, part in zip(outcome, world.step(going, np.asarray(actions)[going]), strict=True):
            whole[going] = part
        world.reset(np.flatnonzero(self._ended))
        self._ended = outcome.terminated | outcome.truncated
        return (
            self._observe(),
            outcome.reward,
            outcome.terminated,
            outcome.truncated,
            self._info(outcome.success),
        )

    def render(self) -> Any:
        return tuple(self.world.images(self.world.rows)) if self.render_mode else None

    def close_extras(self, **unused: Any) -> None:
        self.world.close()

    def _observe(self) -> Observation:
        return {
            "image": self.world.images(self.world.rows),
            "instruction": self.world.instructions(self.world.rows),
        }

    def _info(self, success: np.ndarray) -> dict[str, Any]:
        every = np.ones(self.num_envs, dtype=bool)
        return {
            "text": np.array(self.world.texts, dtype=object),
            "_text": every,
            "success": success,
            "_success": every,
        }


def make_vector_env(num_envs: int = 1, render_mode: str | None = None, **settings: Any) -> BatchedEnv:
    """What `gymnasium.make_vec` calls for the grid and room ids. It takes the keywords of `make_env`."""
    return BatchedEnv(_make_world(num_envs, **settings), render_mode)
