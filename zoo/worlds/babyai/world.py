"""Minigrid's BabyAI levels as a world, with its bot as the expert."""

import contextlib
import functools
import io
import random
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import gymnasium
import numpy as np

from registry import ConfigError, Needs, register, suggest
from zoo._vocabulary import plain
from zoo.errors import ZooError, import_extra
from zoo.worlds.babyai import _symbols
from zoo.worlds.babyai._expert import Expert
from zoo.worlds.babyai._missions import COLORS, MAX_WORDS, SHAPES, VERBS, WORDS, belongs, goal_of
from zoo.worlds.babyai._symmetries import Symmetry, varied
from zoo.worlds.base import DEMONSTRATIONS, Demonstration, Endings, Outcome, Spaces, World
from zoo.worlds.episodes import EpisodeSpec
from zoo.worlds.goals import Thing
from zoo.worlds.splits import Paraphrase, SplitFactory
from zoo.worlds.tasks import check_split_name

ACTIONS = ("left", "right", "forward", "pickup", "drop", "toggle", "done")
_VIEW, _TILE = 7, 8
_USUAL_WORDS = 5
_DRAWS = 3000  # Of episodes, after which a split is taken to be empty.
_VARIATIONS = 20  # Attempts at a variation that holds nothing which is held out.


def levels() -> dict[str, str]:
    """The Gymnasium id of each level, by its name."""
    import_extra("minigrid", "minigrid")
    specs = sorted(gymnasium.registry.values(), key=lambda spec: spec.version or 0)
    return {spec.name.removeprefix("BabyAI-"): spec.id for spec in specs if spec.name.startswith("BabyAI-")}


@register("world", "babyai")
class BabyAIWorld(World):
    """A BabyAI level, with all seven actions. An episode is a success if it is paid before the level's time limit.

    Args:
        level: Its name, such as `'BossLevel'`, or its Gymnasium id.
        view: Minigrid's 7x7 view as three symbols a cell, or drawn with 8 pixels a cell.
        splits: Each held-out split's name and rule. The verbs are `go to`, `pick up`, `open` and `put`. With none,
            `test` has new episodes of the training missions, as in the benchmark.
        symmetries: Data augmentation for `learner.imitation`: what to permute or mirror, in a demonstration's
            frames, mission and actions together. `'places'` rewrites a mission to pick up one object, so that it
            says where that lies, and puts copies of it elsewhere. None makes anything that a split holds out.
    """

    has_expert = gives_up = True
    episodes_at_once = 100

    def __init__(
        self,
        count: int = 1,
        split: str = "train",
        *,
        level: str = "GoToLocal",
        view: Literal["symbols", "pixels"] = "symbols",
        splits: Mapping[str, SplitFactory] | None = None,
        symmetries: Annotated[Sequence[Symmetry], Needs(DEMONSTRATIONS)] = (),
    ) -> None:
        super().__init__(count, split)
        known = levels()
        if level not in known and level not in known.values():
            raise ConfigError(f"minigrid has no BabyAI level {level!r}{suggest(level, known)}")
        self._level, self._pixels, self._symmetries = level, view == "pixels", symmetries
        self._rules = {name: rule() for name, rule in (splits or {}).items()}
        self._check_rules()
        if self._rules:
            self.splits, self.holds_out = ("train", *self._rules), "instructions"
        if split not in self.splits:
            raise ConfigError(f"unknown split {split!r}{suggest(split, self.splits)}")
        side = _VIEW * (_TILE if self._pixels else 1)
        self.spaces = Spaces(side, side, WORDS, MAX_WORDS, ACTIONS, spare_words=MAX_WORDS - _USUAL_WORDS)
        self._make = functools.partial(gymnasium.make, known.get(level, level), disable_env_checker=True)
        self._envs: list[Any] = [self._make().unwrapped for _ in range(count)]
        self._experts = [Expert(env) for env in self._envs]
        self._symbols = np.zeros((count, _VIEW, _VIEW, 3), dtype=np.uint8)
        self._instructions = np.zeros((count, MAX_WORDS), dtype=np.int64)
        self._endings, self._asked = Endings(count), ""

    def _check_rules(self) -> None:
        known = [*VERBS, *" ".join(VERBS).split(), *SHAPES, *COLORS]
        for name, rule in self._rules.items():
            check_split_name(name)
            if isinstance(rule, Paraphrase):
                raise ConfigError(f"the split {name} adds instructions, and a BabyAI level writes its own")
            if unknown := [word for word in rule.words() if word not in known]:
                raise ConfigError(f"the split {name} names {unknown[0]!r}{suggest(unknown[0], known)}")

    def reset(self, rows: np.ndarray) -> None:
        self._endings.clear(rows)
        for row in rows.tolist():
            env = self._envs[row]
            self._symbols[row], self.episode_specs[row] = self._draw(env, self.split, self.rng)
            self.texts[row], self._instructions[row] = env.mission, self.spaces.encode(env.mission)
            self._experts[row] = Expert(env)

    def _draw(self, env: Any, split: str, rng: random.Random) -> tuple[np.ndarray, EpisodeSpec]:
        """Reset a level until its episode is of the split. No two splits share a seed."""
        for _ in range(_DRAWS):
            seed = rng.getrandbits(56) * len(self.splits) + self.splits.index(split)
            with contextlib.redirect_stdout(io.StringIO()):  # Levels print each layout that they reject.
                frame = env.reset(seed=seed)[0]["image"]
            cells = [cell for cell in (*env.grid.grid, env.carrying) if cell and cell.type in SHAPES]
            episode = EpisodeSpec(goal_of(env.mission), [Thing(cell.type, cell.color) for cell in cells])
            if plain(env.mission) == self._asked if self._asked else belongs(*episode, split, self._rules):
                return frame, episode
        wanted = f"has the mission {self._asked!r}" if self._asked else f"is in the split {split}"
        raise ConfigError(f"none of {_DRAWS:,} episodes of {self._level} {wanted}")

    def check(self) -> None:
        env = self._make().unwrapped
        for split in self.splits:
            self._draw(env, split, random.Random(0))

    def ask(self, text: str) -> None:
        self.spaces.encode(text)
        if not plain(text):
            raise ZooError("the instruction is empty")
        self._asked = plain(text)

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Outcome:
        outcome = Outcome.blank(len(rows))
        for i, (row, action) in enumerate(zip(rows.tolist(), actions.tolist(), strict=True)):
            observation, reward, terminated, truncated, _ = self._envs[row].step(action)
            self._symbols[row], self._experts[row].taken = observation["image"], action
            outcome.reward[i], outcome.success[i] = reward, reward > 0
            outcome.terminated[i], outcome.truncated[i] = terminated, truncated and not terminated
        return self._endings.hold(rows, outcome)

    def images(self, rows: np.ndarray) -> np.ndarray:
        if not self._pixels:
            return self._symbols[rows]
        frames = [self._envs[row].get_frame(tile_size=_TILE, agent_pov=True) for row in rows]
        return np.array(frames, np.uint8).reshape(-1, self.spaces.height, self.spaces.width, 3)

    def pictures(self, rows: np.ndarray) -> np.ndarray:
        """The whole level from above, with the agent's view lit."""
        return np.array([self._envs[row].get_frame(tile_size=2 * _TILE) for row in rows])

    def instructions(self, rows: np.ndarray) -> np.ndarray:
        return self._instructions[rows]

    def describe(self, row: int) -> str:
        return _symbols.describe(self._symbols[row])

    def advice(self, rows: np.ndarray) -> np.ndarray:
        advice = np.ones((len(rows), len(ACTIONS)), dtype=bool)
        for i, row in enumerate(rows.tolist()):
            if (action := self._experts[row].action(self._symbols[row])) is not None:
                advice[i] = np.arange(len(ACTIONS)) == action
        return advice

    def varied(self, episode: Demonstration, rng: random.Random) -> Demonstration:
        if self._symmetries and self._pixels:
            raise ConfigError("world.babyai.symmetries need the view 'symbols'; set them to []")
        for _ in range(_VARIATIONS if self._symmetries else 0):
            other = varied(episode, self._symmetries, rng)
            if not self._rules or belongs(
                goal_of(other.text), _symbols.things_in(other.frames), "train", self._rules
            ):
                return other
        return episode
