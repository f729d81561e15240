"""What a run needs of an experiment."""

import json
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

import torch
from torch import nn

from registry import Kind
from zoo.drawing._frames import Clip, Sample
from zoo.errors import ZooError
from zoo.experiments.history import History
from zoo.experiments.probes import Probe
from zoo.learning.base import Learner

__all__ = ["Clip", "Context", "Experiment", "ExperimentFactory", "Metrics", "Selection"]

Metrics = dict[str, dict[str, Any]]  # split -> {"accuracy": 0..1, "episodes": n, ...}


@dataclass(frozen=True)
class Context:
    """What the run hands its experiment. `spec` is set when a finished run is opened again.

    `inherited` is the `inheritance()` of a model whose weights are coming to this config from another.
    `check_inputs()` refuses input files that have changed since the run was trained.
    """

    seed: int = 0
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    spec: Mapping[str, Any] | None = None
    inherited: Mapping[str, Any] | None = None
    check_inputs: Callable[[], None] = lambda: None


@dataclass(frozen=True)
class Selection:
    """Which episodes to evaluate or draw. Empty fields leave the choice to the experiment."""

    splits: Sequence[str] = ()
    episodes: int | None = None
    data: str | None = None  # A gSCAN file to use in place of the run's data.
    greedy: bool = False  # An agent takes its most likely action, in place of a sample.


class Experiment:
    """Built from `(context)`. Joins a model to its data or world and its learner."""

    model: nn.Module
    defers_inputs = False  # Whether it calls `context.check_inputs()` itself, only when it reads its data.
    _earlier: Callable[[], History] | None = None  # Set when a run is opened.

    @cached_property
    def history(self) -> History:
        """What the model's weights were trained on."""
        return self.training_history() if self._earlier is None else self._earlier()

    def training_history(self) -> History:
        """What this config trains on, as far as is known before it does. A learner may add to `history`."""
        return History()

    def spec(self) -> dict[str, Any]:
        """Plain values that say what the model was built for. A run resumes only if they are the same."""
        raise NotImplementedError

    def matches(self, spec: Mapping[str, Any]) -> bool:
        """Whether the fields of a stored spec are this experiment's."""
        own = json.loads(json.dumps(self.spec()))
        return all(own.get(name) == value for name, value in spec.items())

    def inheritance(self) -> dict[str, Any]:
        """The spec, as another run needs it to take over these weights. `words` lists the vocabulary."""
        return {"words": []} | self.spec()

    def unusable(self, inherited: Mapping[str, Any]) -> Sequence[str]:
        """Prefixes of the weights that would mean something else here, though their shapes may fit."""
        return ()

    def is_benchmark(self, splits: Collection[str]) -> bool:
        """Whether the data is that of published figures for these splits."""
        return True

    @staticmethod
    def split_names(settings: Mapping[str, Any]) -> Mapping[str, str] | None:
        """From the settings alone: each name that a study may use for a split, and the split that it means."""
        return None

    @staticmethod
    def metric_names(settings: Mapping[str, Any]) -> Collection[str] | None:
        """From the settings alone: the scores of a split. None, here and above, leaves a study unchecked."""
        return None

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

    def audit(self) -> dict[str, dict[str, Any]]:
        """Each split's `instructions`, its share `seen` in training, the `expert`'s score, `floors` and `chance`."""
        raise ZooError("this config's experiment cannot be audited")

    def samples(self, count: int) -> Iterator[Sample]:
        """Pictures of the start of some episodes of each split."""
        raise NotImplementedError

    def probe(self, names: Sequence[str] = (), split: Any = "test", episodes: int = 100) -> Probe:
        """The outputs of the model's modules of these names, and its attention, beside the true labels."""
        raise ZooError("this run's experiment cannot be probed")

    def export(self, path: str | os.PathLike[str], selection: Selection | None = None) -> int:
        """Write what the model did in each episode, and return their number."""
        raise ZooError("this run's experiment has no format for predictions")

    def split_labels(self, selection: Selection | None = None) -> dict[str, str]:
        """What a benchmark calls its splits, as in `'A: Random'`, if the data is that benchmark's."""
        return {}


ExperimentFactory = Annotated[Callable[[Context], Experiment], Kind("experiment")]
