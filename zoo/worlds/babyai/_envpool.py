"""EnvPool's C++ copies of the levels, for training from reward."""

import numpy as np

from registry import ConfigError
from zoo.errors import import_extra
from zoo.worlds.base import Outcome


class Pool:
    """Its generator is its own, so its episodes are not those of any of Minigrid's seeds."""

    def __init__(self, level: str, count: int, seed: int) -> None:
        envpool = import_extra("envpool", "envpool")
        if level not in envpool.list_all_envs():
            raise ConfigError(f"EnvPool has no level {level}")
        self._envs = envpool.make_gymnasium(level, num_envs=count, num_threads=1, seed=seed)

    def reset(self, rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """The first frames and the missions."""
        observation, _ = self._envs.reset(rows.astype(np.int32))
        return observation["image"], [
            text.tobytes().rstrip(b"\0").decode() for text in observation["mission"]
        ]

    def step(self, rows: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, Outcome]:
        observation, reward, terminated, truncated, _ = self._envs.step(
            actions.astype(np.int32), rows.astype(np.int32)
        )
        return observation["image"], Outcome(reward, terminated, truncated & ~terminated, reward > 0)
