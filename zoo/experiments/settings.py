"""The root of a run's config."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import torch

from registry import ConfigError, Count, InputFile, Natural, NonNegative, Range, register
from zoo._storage import user_path
from zoo.config import Bind, Config
from zoo.config._statements import Everywhere, normal_form
from zoo.experiments._checkpoints import weights_digest
from zoo.experiments._inputs import file_settings
from zoo.experiments.base import ExperimentFactory
from zoo.experiments.loggers import LoggerFactory, TensorBoard

Seed = Annotated[int, Range(0, 2**63 - 1)]
_FREE_TO_CHANGE = ("run.device", "run.threads", "run.checkpoint_seconds", "run.loggers", "logger.")


@register("settings", "run")
@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """One run: its experiment, budget and seed.

    Args:
        experiment: What is trained and scored.
        steps: The budget: updates on a data set, or frames in a world.
        seed: Seeds the weights, the batches, the episodes and generated data.
        device: A torch device, or `'auto'` for a GPU if there is one.
        threads: The threads that torch computes with. Another number may round differently, and so give other results.
        checkpoint_seconds: The time between checkpoints.
        evaluations: The number of points on the accuracy curve.
        quoted: Names published figures, to print beside the run's own.
        init: A run folder, or `pretrained:NAME`, whose weights the model starts from where they fit.
        freeze: Parts of the model that are not trained, such as `'vision'` or `'language.embedding'`.
        loggers: Where the learning curves are sent as the run trains.
    """

    experiment: ExperimentFactory
    steps: Count
    seed: Seed = 0
    device: str = "auto"
    threads: Annotated[int, Range(1, 1024)] = 1
    checkpoint_seconds: NonNegative = 30
    evaluations: Natural = 10
    quoted: str | None = None
    init: Annotated[str, InputFile(weights_digest)] | None = None
    freeze: Sequence[str] = ()
    loggers: Sequence[LoggerFactory] = (TensorBoard,)


def overrides(
    bindings: Iterable[str] = (),
    *,
    data: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    steps: int | None = None,
    init: str | os.PathLike[str] | None = None,
) -> list[Bind]:
    """What the command line's flags mean in gin."""
    binds: list[Bind] = []
    if data is not None:
        path = str(user_path(data).resolve())
        binds += [
            Everywhere("data.file", "--data"),
            Bind(f"data.file.path = {path!r}", "--data"),
        ]
    binds += map(Bind, bindings)
    flags = {"seed": seed, "steps": steps, "init": init and repr(os.fspath(init))}.items()
    return binds + [Bind(f"run.{name} = {value}", f"--{name}") for name, value in flags if value is not None]


def identity(config: Config) -> dict[str, str]:
    """The bindings that make a run what it is. The others may change when it resumes.

    An input file is known by its content, so its path counts only as being given.
    """
    return _essential(config.bindings() | {name: "'a file'" for name, _, _ in file_settings(config)})


def _essential(bindings: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in bindings.items() if not name.startswith(_FREE_TO_CHANGE)}


def _record_differences(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[str]:
    """How two results, or a `config` and `inputs` in their form, differ in anything but the seed.

    Only the settings that both have are compared, since a later release may have added some.
    """
    inputs = [record.get("inputs", {}) for record in (first, second)]
    ignored = {"run.seed", *(inputs[0].keys() & inputs[1].keys())}
    changes = _changes(*(_essential(record.get("config", {})) for record in (first, second)))
    found = [
        f"{name} is {old} there and {new} here"
        for name, (old, new) in changes.items()
        if old and new and name not in ignored
    ]
    found += [f"the content of {name} differs" for name in ignored if len({i.get(name) for i in inputs}) > 1]
    code = [record.get("code", {}) for record in (first, second)]
    found += [
        f"the code of {name} differs" for name in code[0] if code[1].get(name, code[0][name]) != code[0][name]
    ]
    if first.get("policy") != second.get("policy"):
        found.append("they are of different policies")
    if first.get("extended_from") != second.get("extended_from"):
        found.append("one was extended from a smaller budget")
    return found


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
        if name not in old or name not in new or normal_form(old[name]) != normal_form(new[name])
    }


def choose_device(name: str) -> torch.device:
    if name == "auto":
        available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
        return torch.device(next(kind for kind, present in available.items() if present))
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0]
        raise ConfigError(f"run.device: {name!r} cannot be used: {reason}") from None
    return device
