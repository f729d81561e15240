"""What a run needs of an experiment."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import torch
from torch import nn

from registry import Kind
from zoo.drawing._frames import Clip
from zoo.errors import ZooError
from zoo.learning.base import Learner

__all__ = ["Clip", "Context", "Experiment", "ExperimentFactory", "Metrics", "Selection"]

Metrics = dict[str, dict[str, Any]]  # split -> {"accuracy": 0..1, "episodes": n, ...}


@dataclass(frozen=True)
class Context:
    """What the run hands its experiment. `spec` is set when a finished run is opened again."""

    seed: int = 0
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    spec: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Selection:
    """Which episodes to evaluate or draw. Empty fields leave the choice to the experiment."""

    splits: Sequence[str] = ()
    episodes: int | None = None
    data: str | None = None  # A gSCAN file to use in place of the run's data.


class Experiment:
    """Built from `(context)`. Joins a model to its data or world and its learner."""

    model: nn.Module

    def spec(self) -> dict[str, Any]:
        """Plain values that say what the model was built for. A run resumes only if they are the same."""
        raise NotImplementedError

    def learner(self, steps: int) -> Learner:
        raise NotImplementedError

    def monitor(self) -> dict[str, float]:
        """Quick scores for the learning curve."""
        raise NotImplementedError

    def evaluate(self, selection: Selection | None = None, *, breakdown: bool = False) -> Metrics:
        """Score the model. `breakdown` adds `by`: grouping -> group -> accuracy and episodes."""
        raise NotImplementedError

    def watch(
        self, selection: Selection, *, failures: bool = False, command: str | None = None
    ) -> Iterator[Clip]:
        raise NotImplementedError

    def export(self, path: str | os.PathLike[str], selection: Selection | None = None) -> int:
        """Write predictions in a benchmark's format, and return their number."""
        raise ZooError("this run's experiment has no format for predictions")

    def split_labels(self, selection: Selection | None = None) -> dict[str, str]:
        """What a benchmark calls its splits, as in `'A: Random'`, if the data is that benchmark's."""
        return {}


ExperimentFactory = Annotated[Callable[[Context], Experiment], Kind("experiment")]
