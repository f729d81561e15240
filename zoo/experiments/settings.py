"""The root of a run's config."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import torch

from registry import ConfigError, Count, Natural, NonNegative, Range, register
from zoo.config import Bind, Config
from zoo.config._statements import Everywhere, same_value
from zoo.experiments.base import ExperimentFactory

Seed = Annotated[int, Range(0, 2**63 - 1)]
_FREE_TO_CHANGE = ("run.device", "run.threads", "run.checkpoint_seconds")


@register("settings", "run")
@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """One run: its experiment, budget and seed.

    Args:
        experiment: What is trained and scored.
        steps: The budget: updates on a data set, or frames in a world.
        seed: Seeds the weights, the batches, the episodes and generated data.
        device: A torch device, or `'auto'` for a GPU if there is one.
        threads: The threads that the run computes with.
        checkpoint_seconds: The time between checkpoints.
        evaluations: The number of points on the accuracy curve.
        quoted: Names published figures, to print beside the run's own.
    """

    experiment: ExperimentFactory
    steps: Count
    seed: Seed = 0
    device: str = "auto"
    threads: Count = 1
    checkpoint_seconds: NonNegative = 30
    evaluations: Natural = 10
    quoted: str | None = None


def overrides(
    bindings: Iterable[str] = (),
    *,
    data: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    steps: int | None = None,
) -> list[Bind]:
    """What the command line's flags mean in gin."""
    binds: list[Bind] = []
    if data is not None:
        path = str(Path(data).expanduser().resolve())
        binds += [
            Everywhere("data.file", "--data"),
            Bind(f"data.file.path = {path!r}", "--data"),
        ]
    binds += map(Bind, bindings)
    numbers = {"seed": seed, "steps": steps}.items()
    return binds + [
        Bind(f"run.{name} = {value}", f"--{name}") for name, value in numbers if value is not None
    ]


def identity(config: Config) -> dict[str, str]:
    """The bindings that make a run what it is. The others may change when it resumes."""
    return {name: value for name, value in config.bindings().items() if name not in _FREE_TO_CHANGE}


def differences(stored: Config, wanted: Config) -> list[str]:
    """The bindings by which two configs would give different runs."""
    changes = _changes(identity(stored), identity(wanted)).items()
    # A swap comes first. The settings that come and go with its parts follow.
    return [
        f"{name} is {old or 'not set'} there and {new or 'not set'} here"
        for name, (old, new) in sorted(changes, key=lambda change: None in change[1])
    ]


def _changes(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, tuple[str | None, str | None]]:
    """Each binding that differs in more than its spelling, as it is on both sides. None means absent."""
    return {
        name: (old.get(name), new.get(name))
        for name in {**old, **new}
        if name not in old or name not in new or not same_value(old[name], new[name])
    }


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0]
        raise ConfigError(f"run.device: {name!r} cannot be used: {reason}") from None
    return device
