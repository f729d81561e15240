"""What an agent needs of a world: many episodes, stepped together."""

import random
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Annotated, NamedTuple

import numpy as np

from registry import ConfigError, Kind, suggest
from zoo._vocabulary import Vocabulary, tokenize
from zoo.errors import ZooError
from zoo.worlds.episodes import EpisodeSpec
from zoo.worlds.goals import AnyGoal
from zoo.worlds.tasks import SPLITS

MAX_TEXT_BYTES = 1024
OBJECT, PLACE = 1, 2  # What an expert can point at.
EXPERT = "an expert's guidance"  # What a setting of the expert `Needs`.
DEMONSTRATIONS = "a learner of demonstrations"


@dataclass(frozen=True)
class Spaces:
    """The sizes that an agent is built from. A word's id is its position plus one; 0 is padding."""

    height: int
    width: int
    words: tuple[str, ...]
    instruction_length: int
    actions: tuple[str, ...]
    atlas: np.ndarray | None = field(default=None, compare=False, repr=False)  # [tiles, side, side, 3]
    spare_words: int = 0  # How much of `instruction_length` is only room for a rare, long instruction.
    as_text: bool = False  # Whether an instruction is given as its own text, in place of token ids.

    @property
    def usual_length(self) -> int:
        return self.instruction_length - self.spare_words

    @property
    def vocabulary(self) -> int:
        return Vocabulary(self.words, self.usual_length)

    def encode(self, text: str) -> np.ndarray:
        """`[instruction_length]` of token ids, or with `as_text`, `[MAX_TEXT_BYTES]` of UTF-8, padded with 0."""
        if self.as_text:
            if len(spelt := text.encode(errors="replace")) > MAX_TEXT_BYTES:
                raise ZooError(f"an instruction has at most {MAX_TEXT_BYTES:,} bytes of text")
            return np.frombuffer(bytearray(spelt.ljust(MAX_TEXT_BYTES, b"\0")), np.uint8)
        words = tokenize(text, self.words)
        if unknown := [word for word in dict.fromkeys(words) if word not in self.words]:
            named = " or ".join(map(repr, unknown))
            raise ZooError(f"the agent does not know the word {named}{suggest(unknown[0], self.words)}")
        if len(words) > self.instruction_length:
            raise ZooError(f"an instruction here has at most {self.instruction_length} words")
        ids = [self.words.index(word) + 1 for word in words]
        return np.array(ids + [0] * (self.instruction_length - len(ids)), dtype=np.int64)


def numbered_actions(count: int) -> tuple[str, ...]:
    return tuple(f"action {number}" for number in range(count))


def vocabulary_of(texts: Iterable[str]) -> tuple[tuple[str, ...], int]:
    """The sorted words of some instructions, and the length of the longest."""
    sentences = [tokenize(text) for text in texts]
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


class Demonstration(NamedTuple):
    """An expert's whole episode."""

    text: str
    frames: np.ndarray  # [steps + 1, height, width, 3]
    actions: np.ndarray  # [steps]
    rewards: np.ndarray  # [steps]
    objects: frozenset[str] = frozenset()  # Such as 'red ball', as far as they are known.
    meaning: str = ""


class Endings:
    """How each episode ended. Until it is reset, a further step says so again, and pays nothing."""

    def __init__(self, count: int) -> None:
        self._over, self._last = np.zeros(count, dtype=bool), Outcome.blank(count)

    def clear(self, rows: np.ndarray) -> None:
        self._over[rows] = False

    def hold(self, rows: np.ndarray, outcome: Outcome) -> Outcome:
        if (over := self._over[rows]).any():
            for now, last in zip(outcome, self._last, strict=True):
                now[over] = last[rows[over]]
        self._over[rows] = outcome.terminated | outcome.truncated
        for now, last in zip(outcome[1:], self._last[1:], strict=True):
            last[rows] = now
        return outcome


class World:
    """Built from `(count, split)`. Methods take the `rows` to act on, and nothing resets by itself."""

    spaces: Spaces
    has_expert = False
    gives_up = False  # Whether an expert who has no advice will have none for the rest of the episode.
    splits: Sequence[str] = SPLITS  # `train`, and then those that are held out.
    holds_out = "episodes"  # What those have that training lacks: "instructions", or only "episodes".
    eases_starts = False  # Whether training episodes start easier than the full task.
    episodes_at_once = 250  # How many to evaluate together.
    headline = "accuracy"  # The score that a learning curve follows: this, or one of the `measures`.
    glyphs: tuple[str, ...] = ()  # Where a shape's look follows from its place in a list, that list.
    members: Mapping[str, Sequence[str]] = MappingProxyType({})  # A mixture's tasks, and the splits of each.

    def __init__(self, count: int, split: str) -> None:
        self.count, self.split = count, split
        self.rows = np.arange(count)
        self.texts = [""] * count
        # What each episode means and holds, if that is known.
        self.episode_specs: list[EpisodeSpec | None] = [None] * count
        self.rng = random.Random(0)
        self.stages: dict[str, int] = {}  # How far a curriculum over starts has come, for each kind of goal.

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

    def pictures(self, rows: np.ndarray) -> np.ndarray:
        """What a person is shown of these episodes."""
        return self.images(rows)

    def tiles(self, rows: np.ndarray) -> np.ndarray:
        """`[rows, tiles down, tiles across]`: the same pictures as indices into `spaces.atlas`, if there is one."""
        raise NotImplementedError

    def instructions(self, rows: np.ndarray) -> np.ndarray:
        """`[rows, instruction_length]` of token ids."""
        raise NotImplementedError

    def text_of(self, row: int) -> str:
        """An episode's instruction, also of a world that gives only token ids."""
        if self.texts[row] or self.episode_specs[row]:
            return self.texts[row]
        return " ".join(
            self.spaces.words[token - 1] for token in self.instructions(np.array([row]))[0] if token
        )

    def describe(self, row: int) -> str | None:
        """An episode's frame in words, with nothing that the frame does not show. None if it has no such view."""
        return None

    def ansi(self, row: int) -> str | None:
        """The instruction and the frame, as a language model could be given them."""
        view = self.describe(row)
        return view and f"Instruction: {self.text_of(row) or '(none)'}\n{view}\n"

    def expert_actions(self, rows: np.ndarray) -> np.ndarray:
        return self.advice(rows).argmax(1)

    def advice(self, rows: np.ndarray) -> np.ndarray:
        """`[rows, actions]`: the actions that the scripted expert would accept. All of them means no advice."""
        raise NotImplementedError

    def pointed(self, rows: np.ndarray) -> np.ndarray:
        """`[rows, down, across]` of uint8, over the whole frame at any resolution: what the expert points at.

        That is `OBJECT` where an object that is asked for shows, `PLACE` where its receptacle does, and else 0.
        """
        raise ConfigError("this world's expert cannot point")

    def relabelled(self, rows: np.ndarray) -> list[str | None]:
        """For each row, a training instruction that its last episode fulfilled. Each is relabelled once at most."""
        raise ConfigError("this world cannot relabel its episodes; @world.room can")

    def varied(self, episode: Demonstration, rng: random.Random) -> Demonstration:
        """Data augmentation: another demonstration that is as right as this one."""
        return episode

    def demonstrated(
        self,
        texts: Iterable[str] = (),
        objects: Iterable[str] = (),
        meanings: Iterable[str] = (),
        gap: str = "",
    ) -> None:
        """A learner says what its demonstrations hold, and in `gap` what is not known of them."""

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

    def floors(self) -> dict[str, float]:
        """The success of experts that ignore the `instruction`, or one class of its words."""
        return {}

    def keep_glyphs(self, glyphs: Sequence[str]) -> None:
        """Draw these shapes as the world whose `glyphs` they are did."""

    def focus(self, member: str | None) -> None:
        """Draw later episodes from one of the `members` alone, or from all again."""

    def set_progress(self, progress: float) -> None:
        """A learner says what fraction of its run has passed, for a curriculum."""

    def goals(self) -> Sequence[AnyGoal]:
        """The instructions that later episodes are drawn from, if they are known."""
        return ()

    def restrict(self, goals: Collection[AnyGoal]) -> None:
        """Draw later episodes from these of the `goals` alone."""

    def training_texts(self) -> Collection[str]:
        """Instructions that training gives, beyond any `goals`, as far as is known before it does."""
        return ()

    def check(self) -> None:
        """Refuse splits that could not give a true score. A run calls this before it begins."""

    def replayed(self) -> float:
        """The share of test episodes that are found among a sample of those of training."""
        return 0.0

    def close(self) -> None:
        """Release simulators."""


def _paint(atlas: np.ndarray, tiles: np.ndarray) -> np.ndarray:
    """One gather of whole tile lines lays the picture out in its final order."""
    (count, down, across), side = tiles.shape, atlas.shape[1]
    lines = tiles.astype(np.intp)[:, :, None, :] * side + np.arange(side)[:, None]
    return atlas.reshape(-1, side * 3).take(lines, axis=0).reshape(count, down * side, across * side, 3)


WorldFactory = Annotated[Callable[[int, str], World], Kind("world")]
