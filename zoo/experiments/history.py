"""What a model's weights were trained on. It is stored with them, and every score is checked against it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
import torch

ADVICE, POINTING, EASY_STARTS = "an expert's actions", "an expert's pointing", "easier starts"
AUGMENTATION, RELABELLING = "data augmentation", "hindsight relabelling"


@dataclass
class History:
    """Grows as a run trains, from that of the weights which the run started with."""

    instructions: set[str] = field(default_factory=set)  # In lower case, without punctuation.
    meanings: set[str] = field(default_factory=set)  # By which an instruction without words is known.
    words: set[str] = field(default_factory=set)
    objects: set[str] = field(default_factory=set)  # Such as 'red ball', whether asked for or only in view.
    help: set[str] = field(default_factory=set)  # What an expert or the rules gave, beyond reward.
    gaps: set[str] = field(default_factory=set)  # What an earlier release did not record, and is lost.
    examples: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # Sorted digests.
    # By a benchmark's split: the training examples that fit its definition, and those of them that were added.
    cases: dict[str, int] = field(default_factory=dict)
    augmented: dict[str, int] = field(default_factory=dict)
    stages: dict[str, int] = field(default_factory=dict)  # Of this run's curriculum, by kind of goal.
    runs: list[dict[str, Any]] = field(default_factory=list)  # The steps, inputs and code of earlier runs.

    def add(self, other: "History") -> Self:
        for name in ("instructions", "meanings", "words", "objects", "help", "gaps"):
            getattr(self, name).update(getattr(other, name))
        for name in ("cases", "augmented", "stages"):
            ours, theirs = getattr(self, name), getattr(other, name)
            ours.update({key: max(count, ours.get(key, 0)) for key, count in theirs.items()})
        if not len(self.examples):
            self.examples = other.examples
        elif len(other.examples):
            self.examples = np.union1d(self.examples, other.examples)
        self.runs += [run for run in other.runs if run not in self.runs]
        return self

    def has_examples(self, digests: np.ndarray) -> np.ndarray:
        if not len(self.examples):
            return np.zeros(len(digests), dtype=bool)
        return self.examples.take(self.examples.searchsorted(digests), mode="clip") == digests

    def summary(self) -> dict[str, Any]:
        """For a record, which stays small."""
        sizes = {name: len(getattr(self, name)) for name in ("instructions", "examples", "words")}
        stages = {"stages": self.stages} if self.stages else {}
        return sizes | {"help": sorted(self.help), "earlier_runs": self.runs} | stages

    def state_dict(self) -> dict[str, Any]:
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        listed = {name: sorted(value) for name, value in values.items() if isinstance(value, set)}
        return values | listed | {"examples": torch.from_numpy(self.examples)}

    @classmethod
    def from_state_dict(cls, state: Mapping[str, Any]) -> "History":
        return cls().add(cls(**{**state, "examples": state["examples"].numpy()}))
