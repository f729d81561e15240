"""Any Gymnasium environment that shows an image and a text mission, as a world."""

import contextlib
import enum
import hashlib
import pkgutil
import random
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import gymnasium
import numpy as np

from registry import ConfigError, Count, Describes, NamesCode, Range, register, suggest
from zoo._modules import is_installed
from zoo._vocabulary import tokenize
from zoo.errors import import_extra
from zoo.worlds.base import Outcome, Spaces, World, numbered_actions, vocabulary_of

UNKNOWN = "<unknown>"
_SPARE_WORDS = 4  # Room for missions longer than those sampled.
MAX_MISSION_WORDS = 128
TIME_LIMIT = 1000  # Steps, for an environment that declares no limit.
_SYMBOLS_BELOW = 32  # Frames with no larger value are symbols, which a person cannot read as a picture.
_Wrapper = str | tuple[str, Mapping[str, Any]]


def _module_of(id: str) -> list[str]:
    return [id.partition(":")[0]] if ":" in id else []


def _wrapper_paths(wrappers: Sequence[_Wrapper]) -> list[str]:
    paths = (wrapper if isinstance(wrapper, str) else wrapper[0] for wrapper in wrappers)
    return [path if ":" in path else ":".join(path.rsplit(".", 1)) for path in paths]


_Id = Annotated[str, NamesCode(_module_of)]


@register("world", "gymnasium")
class GymnasiumWorld(World):
    """Any Gymnasium environment with discrete actions, whose observation has an image and a mission.

    An episode is a success if its last `info` says so, as `success` or `is_success`. Otherwise it is one if its
    return, before any wrapper has shaped it, is positive. An environment with no time limit gets one of 1,000
    steps, and a mission may have 128 words. Whatever the environment prints goes to standard error.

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
        holds_out: With `'instructions'`, test episodes whose mission was trained on are scored apart.
    """

    episodes_at_once = 50

    def __init__(
        self,
        count: int = 1,
        split: str = "train",
        *,
        id: _Id,
        test_id: _Id | None = None,
        kwargs: Mapping[str, Any] | None = None,
        test_kwargs: Mapping[str, Any] | None = None,
        wrappers: Annotated[Sequence[_Wrapper], NamesCode(_wrapper_paths)] = (),
        image_key: str = "image",
        mission_key: str = "mission",
        actions: Annotated[Count | None, Describes("id")] = None,
        sampled: Annotated[int, Range(1, 100_000)] = 200,
        holds_out: Literal["episodes", "instructions"] = "episodes",
    ) -> None:
        super().__init__(count, split)
        self._keys, self.holds_out, self._wrappers = (image_key, mission_key), holds_out, wrappers
        self._levels = {
            "train": (id, {**(kwargs or {})}),
            "test": (test_id or id, {**(kwargs or {}), **(test_kwargs or {})}),
        }
        same_level = self._levels["train"] == self._levels["test"]
        # Or both would play the same episodes.
        self._seed_masks = {"train": 0, "test": (2**62 + 1) * same_level}
        missions, sizes = [], []
        with _contained(0):
            for name, arguments in list(self._levels.values())[: 1 if same_level else 2]:
                with _make(name, arguments, wrappers) as env:
                    samples = [self._unpack(_reset(env, seed)) for seed in range(sampled)]
                    missions.append([mission for _, mission in samples])
                    sizes.append((samples[0][0].shape, _actions(env, name, actions)))
            if sizes[0] != sizes[-1]:
                (frame, choices), (test_frame, test_choices) = sizes
                raise ConfigError(
                    f"world.gymnasium: {id} has frames of {frame} and {len(choices)} actions, but the test "
                    f"environment {test_id or id} has {test_frame} and {len(test_choices)}"
                )
            self._envs = [_make(*self._levels[split], wrappers) for _ in range(count)]
        (height, width, _), self._actions = sizes[0]
        self._training_texts = set(missions[0])
        self._symbolic = max(image.max() for image, _ in samples) < _SYMBOLS_BELOW
        words, length = vocabulary_of(mission for sample in missions for mission in sample)
        names = _action_names(self._envs[0], self._actions)
        spare = max(0, MAX_MISSION_WORDS - length - _SPARE_WORDS)
        self.spaces = Spaces(height, width, (*words, UNKNOWN), MAX_MISSION_WORDS, names, spare_words=spare)
        self._images = np.zeros((count, height, width, 3), dtype=np.uint8)
        self._instructions = np.zeros((count, MAX_MISSION_WORDS), dtype=np.int64)
        self._step_seed = 0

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
            words = [word if word in self.spaces.words else UNKNOWN for word in tokenize(mission)]
            self.texts[row] = mission
            self._instructions[row] = self.spaces.encode(" ".join(words))

    def reset(self, rows: np.ndarray) -> None:
        with _contained(0) if len(rows) else contextlib.nullcontext():
            for row in rows:
                self._step_seed = self.rng.getrandbits(63) ^ self._seed_masks[self.split]
                self._show(row, _reset(self._envs[row], self._step_seed))

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Outcome:
        outcome = Outcome.blank(len(rows))
        self._step_seed += 1
        with _contained(self._step_seed):
            for i, (row, action) in enumerate(zip(rows, actions.tolist(), strict=True)):
                env = self._envs[row]
                observation, reward, terminated, truncated, info = env.step(self._actions[action])
                outcome.reward[i], outcome.terminated[i], outcome.truncated[i] = reward, terminated, truncated
                if terminated or truncated:
                    outcome.success[i] = _success(info, env.get_wrapper_attr("succeeded"))
                self._show(row, observation)
        return outcome

    def training_texts(self) -> Collection[str]:
        return self._training_texts

    def check(self) -> None:
        train, test = self._sample("train", 24), self._sample("test", 24)
        for split, found in (("train", train), ("test", test)):
            level = f"world.gymnasium: the {split} split of {self._levels[split][0]}"
            if len(set(found.episodes)) == 1:
                raise ConfigError(f"{level} has one episode whatever the seed, so no score on it is held out")
            if not found.repeatable or len(set(found.seeds)) < len(found.seeds):
                raise ConfigError(
                    f"{level} does not follow the seed that reset() is given, so test may replay training "
                    "episodes; remove any wrapper that reseeds it, and draw from its np_random"
                )

    def replayed(self) -> float:
        trained = set(self._sample("train", 128).episodes)
        return float(np.mean([episode in trained for episode in self._sample("test", 64).episodes]))

    def _sample(self, split: str, count: int) -> "_Sample":
        """Each episode is known by its first steps under fixed actions."""
        rng, actions = random.Random(split), random.Random(0).choices(self._actions, k=12)

        def digest(env: gymnasium.Env, seed: int) -> bytes:
            shown = [self._unpack(_reset(env, seed))]
            for action in actions:
                observation, _, terminated, truncated, _ = env.step(action)
                shown.append(self._unpack(observation))
                if terminated or truncated:
                    break
            return hashlib.sha256(repr([(image.tobytes(), text) for image, text in shown]).encode()).digest()

        given, episodes, seeds = [rng.getrandbits(63) for _ in range(count)], [], []
        with _contained(0), _make(*self._levels[split], self._wrappers) as env:
            for seed in given:
                episodes.append(digest(env, seed))
                # None or -1 if the level keeps a generator of its own.
                reached = env.unwrapped._np_random_seed
                seeds.append(seed if reached in (None, -1) else reached)
            repeatable = [digest(env, seed) for seed in given[:4]] == episodes[:4]
        return _Sample(episodes, seeds, repeatable)

    def pictures(self, rows: np.ndarray) -> np.ndarray:
        levels = [self._envs[row].unwrapped for row in rows]
        if not self._symbolic:
            return self.images(rows)
        if "rgb_array" not in levels[0].metadata.get("render_modes", ()):
            return self.images(rows) * np.uint8(53)  # Spreads small symbols over the range of colors.
        for level in levels:
            level.render_mode = "rgb_array"
        with _contained(0):
            return np.array([level.render() for level in levels])

    def images(self, rows: np.ndarray) -> np.ndarray:
        return self._images[rows]

    def instructions(self, rows: np.ndarray) -> np.ndarray:
        return self._instructions[rows]

    def close(self) -> None:
        for env in self._envs:
            env.close()


class _Sample(NamedTuple):
    episodes: list[bytes]
    seeds: list[int]  # As they reached the level, under its wrappers.
    repeatable: bool


@contextlib.contextmanager
def _contained(seed: int) -> Iterator[None]:
    """A level may print, and draw from the global generators. Those are seeded, and then put back."""
    states = np.random.get_state(), random.getstate()
    _seed_globals(seed)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        np.random.set_state(states[0])
        random.setstate(states[1])


def _seed_globals(seed: int) -> None:
    np.random.seed(seed % 2**32)
    random.seed(seed)


def _reset(env: gymnasium.Env, seed: int) -> Any:
    _seed_globals(seed)
    return env.reset(seed=seed)[0]


def _success(info: Mapping[str, Any], otherwise: bool) -> bool:
    return bool(info.get("is_success", info.get("success", otherwise)))


class _Judge(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Lies under every other wrapper, and so sees the reward before any shaping."""

    succeeded, _return = False, 0.0

    def reset(self, **options: Any) -> Any:
        self.succeeded, self._return = False, 0.0
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        _, reward, _, _, info = result = self.env.step(action)
        self._return += float(reward)
        self.succeeded = _success(info, self._return > 0)
        return result


def _action_names(env: gymnasium.Env, actions: range) -> tuple[str, ...]:
    """As Minigrid's levels name them."""
    names = getattr(env.unwrapped, "actions", None)
    if isinstance(names, enum.EnumType) and env.action_space is env.unwrapped.action_space:
        with contextlib.suppress(ValueError):
            return tuple(names(action).name for action in actions)
    return numbered_actions(len(actions))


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
            wrap = pkgutil.resolve_name(path)
            if not (isinstance(wrap, type) and issubclass(wrap, gymnasium.Wrapper)) and is_installed(wrap):
                raise TypeError("it is not a gymnasium.Wrapper")  # Or a stored run could call any function.
            env = wrap(env, **options)
        if not (env.spec and env.spec.max_episode_steps):
            env = gymnasium.wrappers.TimeLimit(
                env, max(TIME_LIMIT, getattr(env.unwrapped, "max_steps", 0) or 0)
            )
        stage = f"reset {name!r}"
        env.reset(seed=0)  # Some levels import what they need only now.
    except Exception as error:  # Code from outside can fail in any way.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ConfigError(f"world.gymnasium cannot {stage}: {reason}") from None
    return env
