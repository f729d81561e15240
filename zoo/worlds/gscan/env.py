"""gSCAN's unaided protocol as a Gymnasium environment."""

import functools
import os
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from registry import ConfigError
from zoo.worlds.env import Arrays, WorldEnv, _spaces_of
from zoo.worlds.gscan.dataset import DataFactory
from zoo.worlds.gscan.generator import Generated
from zoo.worlds.gscan.reader import File
from zoo.worlds.gscan.world import GscanWorld


class GscanEnv(WorldEnv):
    """`split` is any split of the data. `data` is a file's path; the default is generated data.

    Symbolic observations have `grid` in place of `image`: see `GscanWorld.symbols`.
    """

    world: GscanWorld

    def __init__(
        self,
        split: str = "train",
        observation: Literal["pixels", "symbolic"] = "pixels",
        data: str | os.PathLike[str] | DataFactory = Generated,
        render_mode: str | None = None,
        **world_settings: Any,
    ) -> None:
        if observation not in ("pixels", "symbolic"):
            raise ConfigError(f"observation must be 'pixels' or 'symbolic', not {observation!r}")
        source = data if callable(data) else functools.partial(File, path=os.fspath(data))
        super().__init__(GscanWorld(1, split, data=source, **world_settings), render_mode)
        self._symbolic = observation == "symbolic"
        if self._symbolic:
            grid = spaces.Box(-1, 256, self.world.symbols(self.world.rows).shape[1:], np.int16)
            self.observation_space = spaces.Dict(
                grid=grid, instruction=_spaces_of(self.world)[0]["instruction"]
            )

    def _observe(self) -> Arrays:
        if not self._symbolic:
            return super()._observe()
        return {
            "grid": self.world.symbols(self.world.rows)[0],
            "instruction": self.world.instructions(self.world.rows)[0],
        }
