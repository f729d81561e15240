"""Takes a config through training to its results, resuming where it can, and opens a run again."""

import contextlib
import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

import torch

from zoo._progress import say
from zoo._published import check_quoted, published
from zoo._storage import write_document, write_text
from zoo.config import Config, load_config
from zoo.config._statements import Source
from zoo.drawing._curves import draw_curves
from zoo.errors import ZooError
from zoo.experiments import _transfer
from zoo.experiments._curves import ACCURACY, Curves
from zoo.experiments._inputs import digests, file_settings, shareable
from zoo.experiments._loop import Clock, Loop
from zoo.experiments._machine import machine, torch_settings
from zoo.experiments._size import SizeLimit
from zoo.experiments.base import Context, Experiment, Metrics
from zoo.experiments.folder import FORMAT, RunFolder, exclusive, read_results
from zoo.experiments.settings import RunSettings, choose_device


def run(config: Config, out: str | os.PathLike[str]) -> dict[str, Any]:
    """Train and score, or carry on from the folder's checkpoint. Returns the content of `results.json`.

    A config that differs from the folder's only in a larger budget extends the run.
    """
    folder = RunFolder(out)
    folder._require_writable()
    with config._active(), exclusive(folder.path):
        settings: RunSettings = config.root.factory()()
        device = choose_device(settings.device)
        folder.check(config, may_extend=True)
        if folder.results.exists() and (results := read_results(folder.results))["steps"] >= settings.steps:
            _check_unrecorded_inputs(folder, config, settings)
            _warn(config.warnings)
            return results
        with torch_settings(settings.threads):
            return _train(config, settings, folder, device)


def _train(config: Config, settings: RunSettings, folder: RunFolder, device: torch.device) -> dict[str, Any]:
    clock, state = Clock(), folder.load_checkpoint(repair=True)
    if state is None:
        check_quoted(settings.quoted, "run.quoted")
    torch.manual_seed(settings.seed)
    source = _transfer.Source(settings.init) if settings.init and state is None else None
    inherited = json.loads(state["spec"]) if state else source.spec if source else None
    with SizeLimit():
        experiment = settings.experiment(
            Context(settings.seed, device, inherited=inherited, threads=settings.threads)
        )
    if state is not None:
        _require_same_spec(experiment, state, folder)
        _load_weights(experiment, state, folder)
    init = source.copy_into(experiment) if source else None
    _transfer.freeze(experiment.model, settings.freeze)
    with contextlib.closing(experiment.learner(settings.steps)) as learner:
        uncalled = [
            f"nothing has called {name} yet, so its bindings may do nothing" for name in config._uncalled()
        ]
        _warn([*config.warnings, *uncalled, *(warnings := experiment.warnings())])
        clock.helpers = getattr(learner, "_helper_seconds", float)
        loop = Loop(experiment, learner, settings, folder, clock)
        folder.begin(config, init=init)
        if state is not None:
            loop.resume(state)
        loop.run(shareable(config))
    metrics, origin = experiment.evaluate(), folder._origin()
    _write_curves(folder, loop.curves, learner.unit, metrics)
    gpu = {"gpu": torch.cuda.get_device_name(device)} if device.type == "cuda" else {}
    results = {
        "seed": settings.seed,
        "steps": settings.steps,
        "unit": learner.unit,
        **clock.read(),
        "metrics": metrics,
        "labels": experiment.split_labels(),
        "benchmark": experiment.is_benchmark(()),
        "quoted": _quoted(settings.quoted, config, experiment),
        "parameters": sum(parameter.numel() for parameter in experiment.model.parameters()),
        "machine": machine() | {"device": str(device), "threads": torch.get_num_threads()} | gpu,
        "config": shareable(config),
        "inputs": digests(origin["inputs"]),
        **{name: origin[name] for name in ("init", "extended_from") if origin.get(name)},
        "warnings": [*warnings],
        "curves": loop.curves.thinned(),
    }
    write_document(folder.results, FORMAT, results)
    return results


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"warning: {warning}")


def _quoted(key: str | None, config: Config, experiment: Experiment) -> str | None:
    """Published figures stand only beside the task and the data that they belong to."""
    if key not in published():
        return None
    same_task = any(part.entry.selector == published()[key]["part"] for part in config.parts())
    if same_task and experiment.is_benchmark(published()[key]["accuracy"]):
        return key
    say(f"the published figures {key!r} are for another task or other data, so they are left out")
    return None


def _write_curves(folder: RunFolder, curves: Curves, unit: str, metrics: Metrics) -> None:
    write_text(folder.path / "curves.csv", curves.csv())
    scores = {n.removeprefix(ACCURACY): p for n, p in curves.points.items() if n.startswith(ACCURACY)}
    others = {name: points for name, points in curves.points.items() if not name.startswith(ACCURACY)}
    chance = [metrics[split]["chance"] for split in scores if "chance" in metrics.get(split, ())]
    draw_curves(folder.path / "curve.png", scores, others, unit, chance)


def _require_same_spec(experiment: Experiment, state: Mapping[str, Any], folder: RunFolder) -> None:
    if not experiment.matches(json.loads(state["spec"])):
        raise ZooError(f"the data or world has changed since {folder.path} began; choose another --out")


def _check_unrecorded_inputs(folder: RunFolder, config: Config, settings: RunSettings) -> None:
    """The first release recorded no input files, but its checkpoint says what the model was trained on."""
    if any(file_settings(config)) and not folder._origin()["inputs"] and (state := folder.load_checkpoint()):
        _require_same_spec(settings.experiment(Context(settings.seed)), state, folder)


def _load_weights(experiment: Experiment, state: Mapping[str, Any], folder: RunFolder) -> None:
    try:
        experiment.model.load_state_dict(state["model"])
    except RuntimeError as error:
        reason = str(error).splitlines()[1].strip()[:300]
        raise ZooError(f"the weights in {folder.path} do not fit the model of its config: {reason}") from None


def load_run(
    path: str | os.PathLike[str], *, device: str = "cpu", changes: Iterable[Source] = ()
) -> Experiment:
    """Rebuild a run's experiment with its latest weights. No data is read until it is needed.

    `changes` are gin files and bindings on top of the run's config, such as another layout or task.
    """
    folder, changes = RunFolder(path), list(changes)
    stored = folder.stored_config()
    if (state := folder.load_checkpoint()) is None:
        raise ZooError(f"{folder.path} has no checkpoint yet")
    if state["step"] < (steps := stored.root.factory()().steps):
        say(f"warning: {folder.path} has taken only {state['step']:,} of its {steps:,} steps")
    config, spec = stored, json.loads(state["spec"])
    if changes:
        config, spec = load_config([folder._stored_path(), *changes]), _transfer.full_spec(stored, spec)
    else:
        for name in folder._changed_inputs(config, ignore="run.init"):
            say(f"warning: the content of {name} has changed since {folder.path} was trained")
    settings: RunSettings = config.root.factory()()
    context = Context(settings.seed, choose_device(device), spec, spec if changes else None)
    with torch.random.fork_rng([]), SizeLimit():
        experiment = settings.experiment(context)
    _load_weights(experiment, state, folder)
    _warn(config.warnings)
    experiment.model.eval()
    config._keep_active(experiment, "evaluate", "monitor", "watch", "export", "probe")
    return experiment
