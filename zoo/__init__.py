"""Interchangeable components for research on how language-grounded agents generalise."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from registry._entries import LOADERS
from zoo._version import __version__

if TYPE_CHECKING:
    import os
    from collections.abc import Callable, Iterable

    from zoo.config import Config
    from zoo.experiments.base import Experiment
    from zoo.worlds.env import WorldEnv

__all__ = ["__version__", "evaluate_policy", "load", "make_env", "train"]


def _load_catalog() -> None:
    from zoo import catalog

    catalog.load()


LOADERS.append(_load_catalog)  # So that `zoo.config` need not import the packages that use it.


def load(
    run: str | os.PathLike[str],
    *,
    device: str = "cpu",
    gin: Iterable[str | os.PathLike[str]] = (),
    bindings: Iterable[str] = (),
    trust_code: bool = False,
) -> Experiment:
    """Open a run folder, or `pretrained:NAME`. The trained network is the result's `model`, in evaluation mode.

    `gin` files and `bindings` go on top of the run's config, to carry the model to another layout or task.
    `trust_code` lets the run import code that came with it, or that has changed since it was trained.
    """
    from zoo.config import Bind
    from zoo.experiments.runner import load_run

    files = [gin] if isinstance(gin, str) else gin
    bindings = [bindings] if isinstance(bindings, str) else bindings
    return load_run(run, device=device, changes=[*files, *map(Bind, bindings)], trust_code=trust_code)


def train(
    *gin: str | os.PathLike[str],
    out: str | os.PathLike[str],
    bindings: Iterable[str] = (),
    data: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    steps: int | None = None,
    init: str | os.PathLike[str] | None = None,
    trust_code: bool = False,
) -> dict[str, Any]:
    """What `python -m zoo.run` does, in this process. Returns the content of `results.json`."""
    from zoo.experiments.runner import run

    config = _config(gin, bindings, data=data, seed=seed, steps=steps, init=init)
    return run(config, out, trust_code=trust_code)


def evaluate_policy(
    policy: Callable[[Any, dict[str, Any], Any], tuple[Any, Any]],
    *gin_files: str | os.PathLike[str],
    bindings: Iterable[str] = (),
    episodes: int | None = None,
    out: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Score `policy(observation, info, state) -> (action, state)` on the episodes that `zoo evaluate` plays.

    Returns a record like a run's. `out` gets it too, with a row for each episode and GIFs of some failures.
    """
    from zoo.experiments.policies import evaluate

    return evaluate(policy, _config(gin_files, bindings), episodes, out)


def make_env(
    *gin_files: str | os.PathLike[str],
    bindings: Iterable[str] = (),
    split: str = "train",
    render_mode: str | None = None,
) -> WorldEnv:
    """A config's world as a Gymnasium environment."""
    from zoo.experiments.policies import world_of
    from zoo.worlds.env import WorldEnv

    return WorldEnv(world_of(_config(gin_files, bindings)).factory()(1, split), render_mode)


def _config(files: Iterable[str | os.PathLike[str]], bindings: Iterable[str], **flags: Any) -> Config:
    from zoo.config import load_config
    from zoo.experiments.settings import overrides

    return load_config([*files, *overrides([bindings] if isinstance(bindings, str) else bindings, **flags)])
