"""Any Gymnasium environment that shows an image and a text mission, as a world."""

import contextlib
import pkgutil
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import gymnasium
import numpy as np

from registry import ConfigError, Count, Range, register, suggest
from zoo.errors import import_extra
from zoo.worlds.base import Outcome, Spaces, World, vocabulary_of

UNKNOWN = "<unknown>"
_SPARE_WORDS = 4  # Room for missions longer than those sampled.
_Wrapper = str | tuple[str, Mapping[str, Any]]


@register("world", "gymnasium")
class GymnasiumWorld(World):
    """Any Gymnasium environment with discrete actions, whose observation has an image and a mission.

    An episode is a success if the environment's own `info` says so, as `success` or `is_success`. Otherwise
    it is one if its return, before any wrapper has shaped it, is positive. Whatever the environment prints
    goes to standard error.

    Args:
        id: The environment to train in, written `'module:Name-v0'`.
        test_id: The one to test in. None takes `id`, with other seeds.
        kwargs: Keyword arguments of `gymnasium.make`.
        test_kwargs: Further ones for the test environment.
        wrappers: Innermost first, each an import path or a pair of one and its keyword arguments.
        image_key: The observation's key for the image: pixels, or up to three channels of symbols from 0 to
            255, for `vision.symbols`.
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
        kwargs: Mapping[str, Any] | None = None,
        test_kwargs: Mapping[str, Any] | None = None,
        wrappers: Sequence[_Wrapper] = (),
        image_key: str = "image",
        mission_key: str = "mission",
        actions: Count | None = None,
        sampled: Annotated[int, Range(1, 100_000)] = 200,
    ) -> None:
        super().__init__(count, split)
        self._keys = (image_key, mission_key)
        levels = {
            "train": (id, {**(kwargs or {})}),
            "test": (test_id or id, {**(kwargs or {}), **(test_kwargs or {})}),
        }
        same_level = levels["train"] == levels["test"]
        self._seed_mask = (
            2**62 + 1 if same_level and split == "test" else 0
        )  # Or both would play the same episodes.
        missions, sizes = [], []
        with contextlib.redirect_stdout(sys.stderr):
            for name, arguments in list(levels.values())[: 1 if same_level else 2]:
                with _make(name, arguments, wrappers) as env:
                    samples = [self._unpack(env.reset(seed=seed)[0]) for seed in range(sampled)]
                    missions += [mission for _, mission in samples]
                    sizes.append((samples[0][0].shape, _actions(env, name, actions)))
            if sizes[0] != sizes[-1]:
                (frame, choices), (test_frame, test_choices) = sizes
                raise ConfigError(
                    f"world.gymnasium: {id} has frames of {frame} and {len(choices)} actions, but the test "
                    f"environment {test_id or id} has {test_frame} and {len(test_choices)}"
                )
            self._envs = [_make(*levels[split], wrappers) for _ in range(count)]
        (height, width, _), self._actions = sizes[0]
        words, length = vocabulary_of(map(_plain, missions))
        names = tuple(f"action {number}" for number in range(len(self._actions)))
        self.spaces = Spaces(height, width, (*words, UNKNOWN), length + _SPARE_WORDS, names)
        self._images = np.zeros((count, height, width, 3), dtype=np.uint8)
        self._instructions = np.zeros((count, self.spaces.instruction_length), dtype=np.int64)

    def _unpack(self, observation: Any) -> tuple[np.ndarray, str]:
        known = list(observation) if isinstance(observation, dict) else []
        if missing := [key for key in self._keys if key not in known]:
            raise ConfigError(
                f"world.gymnasium: the observation has no {missing[0]!r}{suggest(missing[0], known)}"
            )
        given, mission = np.asarray(observation[self._keys[0]]), observation[self._keys[1]]
        image = np.atleast_3d(given)
        symbols = image.dtype.kind in "biu" and image.size and 0 <= image.min() <= image.max() <= 255
        if given.ndim not in (2, 3) or image.shape[2] > 3 or not symbols:
            raise ConfigError(
                "world.gymnasium needs an image of height x width x at most 3 whole numbers from 0 to 255, "
                f"and got {given.dtype} of shape {given.shape}"
            )
        if not isinstance(mission, str):
            raise ConfigError(
                f"world.gymnasium needs a mission that is text, and got {type(mission).__name__}"
            )
        return image, mission

    def _show(self, row: int, observation: Any) -> None:
        image, mission = self._unpack(observation)
        if image.shape[:2] != self._images.shape[1:3]:
            raise ConfigError(
                f"world.gymnasium: the frame changed from {self._images.shape[1:]} to {image.shape}"
            )
        self._images[row, ..., : image.shape[2]] = image
        if mission != self.texts[row]:
            words = [word if word in self.spaces.words else UNKNOWN for word in _plain(mission).split()]
            self.texts[row] = mission
            self._instructions[row] = self.spaces.encode(" ".join(words[: self.spaces.instruction_length]))

    def reset(self, rows: np.ndarray) -> None:
        with contextlib.redirect_stdout(sys.stderr):
            for row in rows:
                self._show(row, self._envs[row].reset(seed=self.rng.getrandbits(63) ^ self._seed_mask)[0])

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Outcome:
        outcome = Outcome.blank(len(rows))
        with contextlib.redirect_stdout(sys.stderr):
            for i, (row, action) in enumerate(zip(rows, actions.tolist(), strict=True)):
                observation, reward, terminated, truncated, _ = self._envs[row].step(self._actions[action])
                outcome.reward[i], outcome.terminated[i], outcome.truncated[i] = reward, terminated, truncated
                outcome.success[i] = (terminated or truncated) and self._envs[row].get_wrapper_attr(
                    "succeeded"
                )
                self._show(row, observation)
        return outcome

    def images(self, rows: np.ndarray) -> np.ndarray:
        return self._images[rows]

    def instructions(self, rows: np.ndarray) -> np.ndarray:
        return self._instructions[rows]

    def close(self) -> None:
        for env in self._envs:
            env.close()


class _Judge(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Lies under every other wrapper, and so sees the reward before any shaping."""

    succeeded, _return = False, 0.0

    def reset(self, **options: Any) -> Any:
        self.succeeded, self._return = False, 0.0
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        _, reward, _, _, info = result = self.env.step(action)
        self._return += float(reward)
        self.succeeded = bool(info.get("success", info.get("is_success", self._return > 0)))
        return result


def _plain(mission: str) -> str:
    return " ".join(re.findall(r"\w+", mission.lower()))


def _actions(env: gymnasium.Env, name: str, wanted: int | None) -> range:
    space = env.action_space
    if not isinstance(space, gymnasium.spaces.Discrete) or (wanted or 0) > space.n:
        raise ConfigError(
            f"world.gymnasium needs at least {wanted or 1} discrete actions, and {name} has {space}"
        )
    return range(int(space.start), int(space.start + (wanted or space.n)))


def _make(name: str, arguments: Mapping[str, Any], wrappers: Sequence[_Wrapper]) -> gymnasium.Env:
    if name.startswith("minigrid:"):
        import_extra("minigrid", "minigrid")
    stage = f"make {name!r}"
    try:
        env: gymnasium.Env = _Judge(gymnasium.make(name, **{"disable_env_checker": True, **arguments}))
        for wrapper in wrappers:
            path, options = (wrapper, {}) if isinstance(wrapper, str) else wrapper
            stage = f"wrap {name!r} in {path}"
            env = pkgutil.resolve_name(path)(env, **options)
        stage = f"reset {name!r}"
        env.reset(seed=0)  # Some levels import what they need only now.
    except Exception as error:  # Code from outside can fail in any way.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ConfigError(f"world.gymnasium cannot {stage}: {reason}") from None
    return env
