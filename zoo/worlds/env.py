"""One episode of any world, as a Gymnasium environment."""

import functools
import importlib
from collections.abc import Mapping
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

import registry
from zoo.errors import ZooError
from zoo.worlds.base import MAX_TEXT_BYTES, World

Arrays = dict[str, np.ndarray]


def _spaces_of(world: World, *, tiles: bool = False) -> tuple[spaces.Dict, spaces.Discrete]:
    """One episode's observations and actions. With `tiles`, `image` holds indices into the atlas."""
    sizes = world.spaces
    image: spaces.Box[Any] = spaces.Box(0, 255, (sizes.height, sizes.width, 3), np.uint8)
    if tiles and sizes.atlas is not None:
        count, side = sizes.atlas.shape[:2]
        image = spaces.Box(0, count - 1, (sizes.height // side, sizes.width // side), np.int64)
    instruction: spaces.Box[Any] = spaces.Box(
        0, max(1, len(sizes.words)), (sizes.instruction_length,), np.int64
    )
    if sizes.as_text:
        instruction = spaces.Box(0, 255, (MAX_TEXT_BYTES,), np.uint8)
    return spaces.Dict(image=image, instruction=instruction), spaces.Discrete(len(sizes.actions))


def rendered(world: World, mode: str) -> tuple[Any, ...]:
    """Each episode as a picture, or in the mode `ansi` as text."""
    if mode != "ansi":
        return tuple(world.pictures(world.rows))
    if None in (views := tuple(map(world.ansi, range(world.count)))):
        raise ZooError("this world has no view in words; use render_mode='rgb_array'")
    return views


class WorldEnv(gymnasium.Env[Any, int]):
    """Observations hold `image` and `instruction`. `info` holds the instruction's `text`, and `is_success`."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array", "ansi"], "render_fps": 10}  # type: ignore[misc]

    def __init__(self, world: World, render_mode: str | None = None) -> None:
        self.world, self.render_mode = world, render_mode
        self.observation_space, self.action_space = _spaces_of(world)  # type: ignore[assignment]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Arrays, dict[str, Any]]:
        super().reset(seed=seed)
        self.world.seed(int(self.np_random.integers(2**63)))
        self.world.reset(self.world.rows)
        return self._observe(), self._info(False)

    def step(self, action: int) -> tuple[Arrays, float, bool, bool, dict[str, Any]]:
        if not 0 <= action < len(self.world.spaces.actions):
            raise ValueError(
                f"expected an action from 0 to {len(self.world.spaces.actions) - 1}, got {action}"
            )
        reward, terminated, truncated, success = (
            x.item() for x in self.world.step(self.world.rows, np.array([action]))
        )
        return self._observe(), reward, terminated, truncated, self._info(success)

    def expert_action(self) -> int:
        """What the scripted expert would do now."""
        return int(self.world.expert_actions(self.world.rows)[0])

    def render(self) -> Any:
        return rendered(self.world, self.render_mode)[0] if self.render_mode else None

    def close(self) -> None:
        self.world.close()

    def _info(self, success: bool) -> dict[str, Any]:
        return {"text": self.world.texts[0], "success": success, "is_success": success}

    def _observe(self) -> Arrays:
        rows = self.world.rows
        return {"image": self.world.images(rows)[0], "instruction": self.world.instructions(rows)[0]}


def _make_world(
    count: int,
    world: str,
    task: str,
    split: str = "train",
    task_settings: Mapping[str, Any] | None = None,
    id_settings: Mapping[str, Any] | None = None,
    **world_settings: Any,
) -> World:
    """`id_settings` are the task's settings that make an id what it is. `task_settings` add to them."""
    importlib.import_module(f"zoo.worlds.{world}.world")
    settings = {**(id_settings or {}), **(task_settings or {})}
    chosen = functools.partial(registry.get(f"task.{task}").target, **settings)
    return registry.get(f"world.{world}").target(count, split, task=chosen, **world_settings)


def make_env(
    world: str,
    task: str,
    split: str = "train",
    task_settings: Mapping[str, Any] | None = None,
    render_mode: str | None = None,
    **world_settings: Any,
) -> WorldEnv:
    """The entry point of the grid and room ids. Further keywords are the world's settings."""
    return WorldEnv(_make_world(1, world, task, split, task_settings, **world_settings), render_mode)


# Gymnasium reads this to offer the modes 'human' and 'rgb_array_list'.
make_env.metadata = WorldEnv.metadata  # type: ignore[attr-defined]
