"""gSCAN examples as compact arrays."""

import hashlib
import json
import re
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, NamedTuple

import numpy as np

from registry import Kind
from zoo.errors import DataError
from zoo.worlds.gscan.rules import Rules, Tokens

SHAPE, COLOR, SIZE, ROW, COLUMN = range(5)  # The last axis of `Split.objects`.
MAX_GRID_SIZE = 255
MAX_OBJECTS = 128

SPLIT_LABELS = {
    "test": "A: Random",
    "visual_easier": "B: Yellow squares",
    "visual": "C: Red squares",
    "situational_1": "D: Novel direction",
    "situational_2": "E: Relativity",
    "contextual": "F: Class inference",
    "adverb_1": "G: Adverb",
    "adverb_2": "H: Adverb to verb",
}
SPLIT_LETTERS = {label[0]: name for name, label in SPLIT_LABELS.items()}
SPLIT_ORDER = ("train", "dev", *SPLIT_LABELS, "target_lengths")
_REASCAN_LABELS = {
    "test": "test: Random",
    "a1": "A1: Yellow squares",
    "a2": "A2: Red squares",
    "a3": "A3: Small cylinders",
    "b1": "B1: New sets of objects",
    "b2": "B2: New pair of relations",
    "c1": "C1: Three clauses",
    "c2": "C2: Nested clauses",
}
_STANDARD_COMMAND = re.compile(
    r"(walk to|push|pull) a( small| big| red| green| yellow| blue){0,2} (square|circle|cylinder)"
    r"( cautiously| hesitantly| while spinning| while zigzagging)?"
)


class Phrase(NamedTuple):
    """A command and the benchmark's notes on it. Of these, only `command` may reach a model."""

    command: tuple[str, ...]
    meaning: tuple[str, ...] = ()
    derivation: str = ""
    verb: str = "walk"
    adverb: str = ""
    referred_target: str = ""


@dataclass(frozen=True)
class Split:
    """One row an example. Objects are sorted by cell, so their order tells nothing of the target."""

    phrase: np.ndarray  # [examples], index into `Dataset.phrases`
    sequence: np.ndarray  # [examples], index into `Dataset.sequences`
    agent: np.ndarray  # [examples, 3]: row, column, heading
    objects: np.ndarray  # [examples, objects, 5]: shape, color, size, row, column. Padding has size 0.
    target: np.ndarray  # [examples], index into the objects, or -1 where the file names none of them

    def __len__(self) -> int:
        return len(self.phrase)

    def __getitem__(self, rows: np.ndarray | slice) -> "Split":
        return Split(*(array[rows] for array in self.arrays().values()))

    def arrays(self) -> dict[str, np.ndarray]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    def object_counts(self) -> np.ndarray:
        return (self.objects[..., SIZE] > 0).sum(1)

    def targets(self) -> np.ndarray:
        """`[examples, 5]`: each example's target object."""
        return self.objects[np.arange(len(self)), self.target]

    def sorted(self) -> "Split":
        """Put each scene's objects in the standard order, with padding last."""
        key = (self.objects[..., SIZE] == 0).astype(np.int64)
        for column in (ROW, COLUMN, SHAPE, COLOR, SIZE):
            key = key << 8 | self.objects[..., column]
        order = key.argsort(axis=1, kind="stable")
        rows = np.arange(len(self))[:, None]
        target = np.where(self.target < 0, -1, (order == self.target[:, None]).argmax(1)).astype(np.int16)
        return Split(self.phrase, self.sequence, self.agent, self.objects[rows, order], target)

    @staticmethod
    def join(parts: Sequence["Split"]) -> "Split":
        width = max(part.objects.shape[1] for part in parts)
        padded = [
            np.pad(part.objects, ((0, 0), (0, width - part.objects.shape[1]), (0, 0))) for part in parts
        ]
        return Split(
            np.concatenate([part.phrase for part in parts]),
            np.concatenate([part.sequence for part in parts]),
            np.concatenate([part.agent for part in parts]),
            np.concatenate(padded),
            np.concatenate([part.target for part in parts]),
        )


@dataclass(frozen=True)
class Dataset:
    """Splits by name, and the tables that their rows point into."""

    grid_size: int
    shapes: tuple[str, ...]
    colors: tuple[str, ...]
    phrases: tuple[Phrase, ...]
    sequences: tuple[Tokens, ...]
    splits: Mapping[str, Split]
    rules: Rules = field(default_factory=Rules)
    header: Mapping[str, Any] = field(default_factory=dict)  # The file's other top-level fields.
    origin: str = "data"  # What errors and records call it.

    def own_name(self, name: str) -> str:
        if name not in self.splits and name.lower() in _REASCAN_LABELS:
            return name.lower()
        return name if name in self.splits else SPLIT_LETTERS.get(name.upper(), name)

    def labels(self) -> dict[str, str]:
        """What the benchmark calls the splits, if this is its data."""
        return SPLIT_LABELS if self.is_gscan() else _REASCAN_LABELS if self._is_reascan() else {}

    def split(self, name: str) -> Split:
        """A split that has examples. gSCAN's may also be named by their letters."""
        name = self.own_name(name)
        if not len(self.splits.get(name, ())):
            filled = ", ".join(key for key, split in self.splits.items() if len(split)) or "none"
            raise DataError(f"{self.origin}: the split {name!r} has no examples; those that do: {filled}")
        return self.splits[name]

    def digest(self) -> str:
        """Of the examples and rules, whatever the order in which a file listed its splits, keys or objects."""
        digest = hashlib.sha256(repr((self.grid_size, self.shapes, self.colors)).encode())
        digest.update(json.dumps(self.rules.to_json(), sort_keys=True).encode())
        phrases, sequences = (
            np.array([zlib.crc32(repr(item).encode()) for item in table], dtype=np.uint32)
            for table in ([(p.command, p.verb, p.adverb) for p in self.phrases], self.sequences)
        )
        for name, split in sorted(self.splits.items()):
            if len(split):
                digest.update(name.encode())
                objects = split.objects[split.objects[..., SIZE] > 0]
                for array in (phrases[split.phrase], sequences[split.sequence], split.agent, objects):
                    digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]

    def is_gscan(self) -> bool:
        """Whether it has some of gSCAN's held-out splits, and none that gSCAN lacks."""
        filled = {name for name, split in self.splits.items() if len(split)}
        return filled <= set(SPLIT_ORDER) and not filled <= {"train", "dev", "test"}

    def is_standard(self) -> bool:
        """Whether its commands and rules are those of the benchmark whose names its splits have."""
        commands = [" ".join(phrase.command) for phrase in self.phrases]
        if self._is_reascan():
            known = all(
                command.startswith(("walk to the ", "push the ", "pull the ")) for command in commands
            )
        else:
            known = all(map(_STANDARD_COMMAND.fullmatch, commands))
        return known and self.rules == Rules()

    def _is_reascan(self) -> bool:
        filled = {name for name, split in self.splits.items() if len(split)} - {"train", "dev", "test"}
        return self._has_clauses() and bool(filled) and filled <= _REASCAN_LABELS.keys()

    def _has_clauses(self) -> bool:
        """Whether its grammar is ReaSCAN's, by its header or by the forms of its commands."""
        return "relation_clauses" in self.header or any(p.derivation.startswith("$OBJ") for p in self.phrases)

    def require_targets(self, name: str) -> None:
        if (missing := np.flatnonzero(self.splits[name].target < 0)).size:
            raise DataError(
                f"{self.origin}: split {name!r}, example {missing[0]}: situation.target_object is missing "
                "or is not one of situation.placed_objects"
            )

    def longest_answer(self) -> int:
        return max(map(len, self.sequences), default=0)

    def lengths(self, split: Split) -> np.ndarray:
        """The number of tokens in each example's answer."""
        return np.array([len(tokens) for tokens in self.sequences], dtype=np.int64)[split.sequence]


class DataSource:
    """Built from `(seed)`, the run's. Supplies a data set."""

    trusted = False  # Whether its answers follow the rules by construction, so that a run need not check.

    def load(self) -> Dataset:
        raise NotImplementedError

    def split_names(self) -> Sequence[str]:
        """The splits that may have examples."""
        return [name for name, split in self.load().splits.items() if len(split)]


DataFactory = Annotated[Callable[[int], DataSource], Kind("data")]


def pad(rows: Iterable[Sequence[int]], fill: int) -> np.ndarray:
    """Ragged rows as one matrix, at least one column wide."""
    rows = list(rows)
    matrix = np.full((len(rows), max([1, *map(len, rows)])), fill, dtype=np.int64)
    for line, row in zip(matrix, rows, strict=True):
        line[: len(row)] = row
    return matrix


def distinct(*columns: np.ndarray) -> tuple[list[list[int]], np.ndarray]:
    """The distinct rows of integer columns, and each row's index among them.

    The rules are plain Python. Running them once for each distinct case is what makes them fast.
    """
    key, span = np.zeros(len(columns[0]), dtype=np.int64), 1
    for column in columns:
        low = int(column.min(initial=0))
        width = int(column.max(initial=0)) - low + 1
        if span * width >= 2**62:
            key, span = np.unique(key, return_inverse=True)[1], len(key)
        key, span = key * width + (column.astype(np.int64) - low), span * width
    _, first, inverse = np.unique(key, return_index=True, return_inverse=True)
    return np.stack([column[first].astype(np.int64) for column in columns], axis=1).tolist(), inverse
