"""A batched world as a Gymnasium vector environment."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from zoo.worlds.base import Outcome, World
from zoo.worlds.env import Arrays, WorldEnv, _make_world, _spaces_of, rendered


class BatchedEnv(VectorEnv[Any, Any, Any]):
    """Steps all of a world's episodes in one call. `info` holds each one's `text` and `is_success`.

    Seeds, `autoreset_mode` and `max_episode_steps` mean what they do in Gymnasium's `SyncVectorEnv`.
    """

    def __init__(
        self,
        world: World,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
    ) -> None:
        self.world, self.num_envs, self.render_mode = world, world.count, render_mode
        self.autoreset_mode, self._time_limit = AutoresetMode(autoreset_mode), max_episode_steps or np.inf
        self.metadata = WorldEnv.metadata | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space, self.single_action_space = _spaces_of(world)
        self.observation_space = batch_space(self.single_observation_space, world.count)
        self.action_space = batch_space(self.single_action_space, world.count)
        self._ended, self._steps = np.zeros(world.count, dtype=bool), np.zeros(world.count, dtype=int)
        self._generators = [np.random.default_rng() for _ in world.rows]

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Arrays, dict[str, Any]]:
        rows = self.world.rows[(options or {}).get("reset_mask", slice(None))]
        if seed is not None:
            seeds = range(seed, seed + self.num_envs) if isinstance(seed, int | np.integer) else seed
            if len(seeds) != self.num_envs:
                raise ValueError(
                    f"expected a seed for each of {self.num_envs} environments, got {len(seeds)}"
                )
            super().reset(seed=None if seeds[0] is None else int(seeds[0]))
            self.world.seed(0)
            for row in rows:
                if (own := seeds[row]) is not None:
                    self._generators[row] = seeding.np_random(int(own))[0]
        self._reset(rows)
        return self._observe(), self._info(np.zeros(self.num_envs, dtype=bool))

    def _reset(self, rows: np.ndarray) -> None:
        for index, row in enumerate(rows):
            self.world.rng = random.Random(int(self._generators[row].integers(2**63)))
            self.world.reset(rows[index : index + 1])
        self._ended[rows], self._steps[rows] = False, 0

    def step(self, actions: Any) -> tuple[Arrays, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        if self.autoreset_mode is AutoresetMode.DISABLED and self._ended.any():
            raise RuntimeError("an episode has ended; reset it with options={'reset_mask': ...}")
        outcome, going = Outcome.blank(self.num_envs), np.flatnonzero(~self._ended)
        for whole, part in zip(outcome, self.world.step(going, np.asarray(actions)[going]), strict=True):
            whole[going] = part
        self._steps[going] += 1
        self._reset(np.flatnonzero(self._ended))
        outcome.truncated[self._steps >= self._time_limit] = True
        self._ended = outcome.terminated | outcome.truncated
        info = self._info(outcome.success)
        if self.autoreset_mode is AutoresetMode.SAME_STEP and self._ended.any():
            info = self._reset_now(info)
        return self._observe(), outcome.reward, outcome.terminated, outcome.truncated, info

    def _reset_now(self, info: dict[str, Any]) -> dict[str, Any]:
        """Returns the new episodes' info, with the last observation and info of those that ended."""
        ended, last, final = self._ended.copy(), self._observe(), np.full(self.num_envs, None)
        for row in np.flatnonzero(ended):
            final[row] = {key: array[row] for key, array in last.items()}
        self._reset(np.flatnonzero(ended))
        final_info = info | {name: ended for name in info if name.startswith("_")}
        finals = {"final_obs": final, "_final_obs": ended, "final_info": final_info, "_final_info": ended}
        return self._info(np.zeros(self.num_envs, dtype=bool)) | finals

    def render(self) -> Any:
        return rendered(self.world, self.render_mode) if self.render_mode else None

    def close_extras(self, **unused: Any) -> None:
        self.world.close()

    def _observe(self) -> Arrays:
        return {
            "image": self.world.images(self.world.rows),
            "instruction": self.world.instructions(self.world.rows),
        }

    def _info(self, success: np.ndarray) -> dict[str, Any]:
        info = {"text": np.array(self.world.texts, dtype=object), "success": success, "is_success": success}
        return info | {f"_{name}": np.ones(self.num_envs, dtype=bool) for name in info}


def make_vector_env(
    num_envs: int = 1,
    render_mode: str | None = None,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    max_episode_steps: int | None = None,
    disable_env_checker: bool | None = None,
    **settings: Any,
) -> BatchedEnv:
    """What `gymnasium.make_vec` calls for the grid and room ids. It takes the keywords of `make_env`."""
    return BatchedEnv(_make_world(num_envs, **settings), render_mode, autoreset_mode, max_episode_steps)
