"""What an agent needs of a world: many episodes, stepped together."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple

import numpy as np

from registry import ConfigError, Kind, suggest
from zoo._vocabulary import Vocabulary
from zoo.errors import ZooError
from zoo.worlds.starts import FullStarts, StartsFactory
from zoo.worlds.tasks import SPLITS, Goal, Task, Trial

OBJECT, PLACE = 1, 2  # What an expert can point at.
EXPERT = "an expert's guidance"  # What a setting of the expert `Needs`.
_Pointing = Literal["wanted", "named"]


@dataclass(frozen=True)
class Spaces:
    """The sizes that an agent is built from. A word's id is its position plus one; 0 is padding."""

    height: int
    width: int
    words: tuple[str, ...]
    instruction_length: int
    actions: tuple[str, ...]
    atlas: np.ndarray | None = field(default=None, compare=False, repr=False)  # [tiles, side, side, 3]

    @property
    def vocabulary(self) -> int:
        return Vocabulary(self.words)

    def encode(self, text: str) -> np.ndarray:
        """`[instruction_length]` of token ids."""
        words = text.lower().split()
        if unknown := [word for word in dict.fromkeys(words) if word not in self.words]:
            named = " or ".join(map(repr, unknown))
            raise ZooError(f"the agent does not know the word {named}{suggest(unknown[0], self.words)}")
        if len(words) > self.instruction_length:
            raise ZooError(f"an instruction here has at most {self.instruction_length} words")
        ids = [self.words.index(word) + 1 for word in words]
        return np.array(ids + [0] * (self.instruction_length - len(ids)), dtype=np.int64)


def vocabulary_of(texts: Iterable[str]) -> tuple[tuple[str, ...], int]:
    """The sorted words of some instructions, and the length of the longest."""
    sentences = [text.lower().split() for text in texts]
    return tuple(sorted({word for words in sentences for word in words})), max([1, *map(len, sentences)])


class Outcome(NamedTuple):
    """One value for each episode that was stepped."""

    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    success: np.ndarray

    @classmethod
    def blank(cls, count: int) -> "Outcome":
        return cls(np.zeros(count, dtype=np.float32), *np.zeros((3, count), dtype=bool))


class World:
    """Built from `(count, split)`. Methods take the `rows` to act on, and nothing resets by itself."""

    spaces: Spaces
    has_expert = False
    episodes_at_once = 250  # How many to evaluate together.
    headline = "accuracy"  # The score that a learning curve follows: this, or one of the `measures`.
    glyphs: tuple[str, ...] = ()  # Where a shape's look follows from its place in a list, that list.
    members: tuple[str, ...] = ()  # The tasks of a mixture, which can each be played alone.

    def __init__(self, count: int, split: str) -> None:
        self.count, self.split = count, split
        self.rows = np.arange(count)
        self.texts = [""] * count
        self._meanings: list[Goal | None] = [
            None
        ] * count  # What each text means, if that is known. For probes.
        self.rng = random.Random(0)

    def seed(self, seed: int) -> None:
        """Fix the stream of episodes that later resets draw from."""
        self.rng = random.Random(seed)

    def reset(self, rows: np.ndarray) -> None:
        raise NotImplementedError

    def step(self, rows: np.ndarray, actions: np.ndarray) -> Outcome:
        raise NotImplementedError

    def images(self, rows: np.ndarray) -> np.ndarray:
        """`[rows, height, width, 3]` of uint8. A world that has no atlas must override this."""
        if self.spaces.atlas is None:
            raise NotImplementedError
        return _paint(self.spaces.atlas, self.tiles(rows))

    def tiles(self, rows: np.ndarray) -> np.ndarray:
        """`[rows, tiles down, tiles across]`: the same pictures as indices into `spaces.atlas`, if there is one."""
        raise NotImplementedError

    def instructions(self, rows: np.ndarray) -> np.ndarray:
        """`[rows, instruction_length]` of token ids."""
        raise NotImplementedError

    def advice(self, rows: np.ndarray) -> np.ndarray:
        """`[rows, actions]`: the actions that the scripted expert would accept. All of them means no advice."""
        raise NotImplementedError

    def pointed(self, rows: np.ndarray) -> np.ndarray:
        """`[rows, down, across]` of uint8, over the whole frame at any resolution: what the expert points at.

        That is `OBJECT` where an object that is asked for shows, `PLACE` where its receptacle does, and else 0.
        """
        raise ConfigError("this world's expert cannot point")

    def sides(self, rows: np.ndarray) -> np.ndarray:
        """In a first frame, whether the right answer is the left object (0) or the right one (1)."""
        raise ConfigError(
            "this world and task do not start with two objects side by side, as a classifier needs"
        )

    def ask(self, text: str) -> None:
        """Give this instruction in every later episode."""
        raise ZooError("this world writes its own instructions, so it cannot be given one")

    def measures(self, returns: np.ndarray) -> dict[str, float]:
        """Scores beyond accuracy, from whole episodes' returns."""
        return {}

    def keep_glyphs(self, glyphs: Sequence[str]) -> None:
        """Draw these shapes as the world whose `glyphs` they are did."""

    def focus(self, member: str | None) -> None:
        """Draw later episodes from one of the `members` alone, or from all again."""

    def set_progress(self, progress: float) -> None:
        """A learner says what fraction of its run has passed, for a curriculum."""

    def warnings(self) -> Sequence[str]:
        """What a reader of the results should know about the training instructions."""
        return ()

    def close(self) -> None:
        """Release simulators."""


def _paint(atlas: np.ndarray, tiles: np.ndarray) -> np.ndarray:
    """One gather of whole tile lines lays the picture out in its final order."""
    (count, down, across), side = tiles.shape, atlas.shape[1]
    lines = tiles.astype(np.intp)[:, :, None, :] * side + np.arange(side)[:, None]
    return atlas.reshape(-1, side * 3).take(lines, axis=0).reshape(count, down * side, across * side, 3)


WorldFactory = Annotated[Callable[[int, str], World], Kind("world")]


class TaskWorld(World):
    """A world that stages a `Task`'s trials."""

    has_expert = True

    def __init__(
        self,
        count: int,
        split: str,
        task: Task,
        size: tuple[int, int],
        actions: Sequence[str],
        atlas: np.ndarray | None = None,
        starts: StartsFactory = FullStarts,
    ) -> None:
        if split not in SPLITS:
            raise ConfigError(f"unknown split {split!r}{suggest(split, SPLITS)}")
        super().__init__(count, split)
        self.task, self.headline = task, task.headline
        self.members = tuple(task.members)
        self._goals = {goal: name for name in SPLITS for goal in task.goals(name)}
        self.spaces = Spaces(*size, *vocabulary_of(goal.text for goal in self._goals), tuple(actions), atlas)
        self._encoded = {goal.text: self.spaces.encode(goal.text) for goal in self._goals}
        self._instructions = np.zeros((count, self.spaces.instruction_length), dtype=np.int64)
        self._asked: Goal | None = None
        self._starts = starts()

    def stage(self, row: int, trial: Trial) -> None:
        """Lay out one episode."""
        raise NotImplementedError

    def _level(self) -> float:
        """How hard the next episode starts. Only a learner sets the progress, so evaluation has the full task."""
        return 1.0 if self.task.progress is None else self._starts.level(self.task.progress, self.rng)

    def _negated(self, rows: np.ndarray) -> np.ndarray:
        return np.array([bool((goal := self._meanings[row]) and goal.negated) for row in rows.tolist()], bool)

    def reset(self, rows: np.ndarray) -> None:
        for row in rows.tolist():
            if (goal := self._asked) is None:
                trial = self.task.draw(self.split, self.rng)
            else:
                trial = Trial(goal, self.task.things(goal, self._goals[goal], self.rng))
            self.texts[row], self._meanings[row] = trial.goal.text, trial.goal
            self._instructions[row] = self._encoded[trial.goal.text]
            self.stage(row, trial)

    def instructions(self, rows: np.ndarray) -> np.ndarray:
        return self._instructions[rows]

    def _checked(self, rows: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compiled code trusts its indices, so they are checked first."""
        rows, actions, count = self.rows[rows], np.asarray(actions, dtype=np.int64), len(self.spaces.actions)
        if actions.shape != rows.shape or ((actions < 0) | (actions >= count)).any():
            raise ValueError(f"expected one action from 0 to {count - 1} for each row, got {actions}")
        return rows, actions

    def ask(self, text: str) -> None:
        self.spaces.encode(text)
        goals, text = {goal.text.lower(): goal for goal in self._goals}, " ".join(text.lower().split())
        if text not in goals:
            raise ZooError(f"the task has no instruction {text!r}{suggest(text, goals)}")
        self._asked = goals[text]

    def measures(self, returns: np.ndarray) -> dict[str, float]:
        return self.task.measures(returns)

    def focus(self, member: str | None) -> None:
        self.task.focus = member

    def set_progress(self, progress: float) -> None:
        self.task.progress = progress

    def warnings(self) -> Sequence[str]:
        texts = sorted({goal.text for goal in self.task.withheld})
        return [f"training leaves out what another task holds out: {'; '.join(texts)}"] if texts else []
