"""Any Gymnasium environment that shows an image and a text mission, as a world."""

import pkgutil
import re
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from registry import ConfigError, Count, register, suggest
from zoo.errors import import_extra
from zoo.worlds.base import Outcome, Spaces, World, vocabulary_of

UNKNOWN = "<unknown>"
_SPARE_WORDS = 4  # Room for missions longer than those sampled.


@register("world", "gymnasium")
class GymnasiumWorld(World):
    """Runs `id`, written `'module:Name-v0'`, for training and `test_id` for testing. A positive return is a success.

    Args:
        id: The environment to train in.
        test_id: The one to test in. None takes `id`.
        wrappers: Import paths of wrappers, innermost first.
        image_key: The observation's key for the image.
        mission_key: Its key for the instruction.
        actions: Keeps only so many of the first actions.
        sampled: The vocabulary is that of this many seeded missions from each split. Any other word reads
            as unknown.
    """

    episodes_at_once = 50

    def __init__(
        self,
        count: int = 1,
        split: str = "train",
        *,
        id: str,
        test_id: str | None = None,
        wrappers: Sequence[str] = (),
        image_key: str = "image",
        mission_key: str = "mission",
        actions: Count | None = None,
        sampled: Count = 200,
    ) -> None:
        super().__init__(count, split)
        self._keys, ids = (image_key, mission_key), {"train": id, "test": test_id or id}
        self._envs = [_make(ids[split], wrappers) for _ in range(count)]
        image, _ = self._unpack(self._envs[0].reset(seed=0)[0])
        space = self._envs[0].action_space
        if not isinstance(space, gymnasium.spaces.Discrete) or (actions or 0) > space.n:
            raise ConfigError(
                f"world.gymnasium needs at least {actions or 1} discrete actions, and {id} has {space}"
            )
        missions = []
        for name in dict.fromkeys(ids.values()):
            with _make(name, wrappers) as env:
                missions += [self._unpack(env.reset(seed=seed)[0])[1] for seed in range(sampled)]
        words, length = vocabulary_of(map(_plain, missions))
        self._first_action = int(space.start)
        names = tuple(f"action {number}" for number in range(actions or int(space.n)))
        self.spaces = Spaces(image.shape[0], image.shape[1], (*words, UNKNOWN), length + _SPARE_WORDS, names)
        self._images = np.zeros((count, *image.shape), dtype=np.uint8)
        self._instructions = np.zeros((count, self.spaces.instruction_length), dtype=np.int64)
        self._returns = np.zeros(count)

    def _unpack(self, observation: Any) -> tuple[np.ndarray, str]:
        known = list(observation) if isinstance(observation, dict) else []
        if missing := [key for key in self._keys if key not in known]:
            raise ConfigError(
                f"world.gymnasium: the observation has no {missing[0]!r}{suggest(missing[0], known)}"
            )
        image, mission = (observation[key] for key in self._keys)
        if (
            np.ndim(image) != 3
            or image.shape[2] != 3
            or image.dtype != np.uint8
            or not isinstance(mission, str)
        ):
            raise ConfigError(
                "world.gymnasium needs a uint8 image of height x width x 3, and a mission that is text"
            )
        return image, mission

    def _show(self, row: int, observation: Any) -> None:
        self._images[row], mission = self._unpack(observation)
        if mission != self.texts[row]:
            words = [word if word in self.spaces.words else UNKNOWN for word in _plain(mission).split()]
            self.texts[row] = mission
            self._instructions[row] = self.spaces.encode(" ".join(words[: self.spaces.instruction_length]))

    def reset(self, rows: np.ndarray) -> None:
        self._returns[rows] = 0
        for row in rows:
            self._show(row, self._envs[row].reset(seed=self.rng.getrandbits(63))[0])

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Outcome:
        outcome = Outcome.blank(len(rows))
        for i, (row, action) in enumerate(zip(rows, actions.tolist(), strict=True)):
            observation, reward, terminated, truncated, _ = self._envs[row].step(self._first_action + action)
            outcome.reward[i], outcome.terminated[i], outcome.truncated[i] = reward, terminated, truncated
            self._show(row, observation)
        self._returns[rows] += outcome.reward
        outcome.success[:] = (outcome.terminated | outcome.truncated) & (self._returns[rows] > 0)
        return outcome

    def images(self, rows: np.ndarray) -> np.ndarray:
        return self._images[rows]

    def instructions(self, rows: np.ndarray) -> np.ndarray:
        return self._instructions[rows]

    def close(self) -> None:
        for env in self._envs:
            env.close()


def _plain(mission: str) -> str:
    return " ".join(re.findall(r"\w+", mission.lower()))


def _make(name: str, wrappers: Sequence[str]) -> gymnasium.Env:
    if name.startswith("minigrid:"):
        import_extra("minigrid", "minigrid")
    try:
        env = gymnasium.make(name, disable_env_checker=True)
        for wrapper in wrappers:
            env = pkgutil.resolve_name(wrapper)(env)
    except (gymnasium.error.Error, ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f"world.gymnasium cannot make {name!r}: {error}") from None
    return env
