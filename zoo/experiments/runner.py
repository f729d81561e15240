"""Takes a config through training to its results, resuming where it can, and opens a run again."""

import contextlib
import functools
import json
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import torch

from zoo._published import check_quoted, published
from zoo._storage import write_document, write_text
from zoo.config import Config, load_config
from zoo.config._statements import Source
from zoo.config._trust import module_places, remember, trusting
from zoo.drawing._curves import draw_curves
from zoo.errors import ZooError
from zoo.experiments import _transfer, _upgrade
from zoo.experiments._code import named_code
from zoo.experiments._curves import ACCURACY, Curves
from zoo.experiments._inputs import digests, file_settings, shareable
from zoo.experiments._loop import Clock, Loop
from zoo.experiments._machine import machine, torch_settings
from zoo.experiments._size import SizeLimit
from zoo.experiments.base import Context, Experiment, Metrics, Selection
from zoo.experiments.folder import FORMAT, RunFolder, exclusive
from zoo.experiments.notes import warnings
from zoo.experiments.settings import RunSettings, _changes, choose_device, identity

_CHANGED_DATA = (
    "train into another --out, or to score on the new content name it with --data, or bind a copy of it"
)


def run(config: Config, out: str | os.PathLike[str], *, trust_code: bool = False) -> dict[str, Any]:
    """Train and score, or carry on from the folder's checkpoint. Returns the content of `results.json`.

    A config that differs from the folder's only in a larger budget extends the run.
    """
    folder = RunFolder(out)
    folder.require_writable()
    with trusting(trust_code), config._active(), exclusive(folder.path):
        settings: RunSettings = config.root.factory()()
        device = choose_device(settings.device)
        folder.check(config, may_extend=True)
        if (results := folder.finished(settings.steps)) is not None:
            _check_unrecorded_inputs(folder, config)
            return results
        folder.set_damaged_aside()
        with torch_settings(settings.threads):
            return _train(config, settings, folder, device)


def _train(config: Config, settings: RunSettings, folder: RunFolder, device: torch.device) -> dict[str, Any]:
    clock, state = Clock(), folder.load_checkpoint(redoing=True)
    if state is None:
        check_quoted(settings.quoted, "run.quoted")
    torch.manual_seed(settings.seed)
    source = _transfer.Source(settings.init) if settings.init and state is None else None
    inherited = json.loads(state["spec"]) if state else source.spec if source else None
    with SizeLimit():
        experiment = settings.experiment(Context(settings.seed, device, inherited=inherited))
    if state is not None:
        _require_same_spec(experiment, state, folder)
        _load_weights(experiment, state, folder)
        experiment.history = _upgrade.history(state, folder)
    init = source.copy_into(experiment) if source else None
    _transfer.freeze(experiment.model, settings.freeze)
    with contextlib.closing(experiment.learner(settings.steps)) as learner:
        loop = Loop(experiment, learner, settings, folder, clock)
        folder.begin(config, state["step"] if state else 0, init)
        modules = [*config.imports, *(path.partition(":")[0] for _, path in named_code(config))]
        remember(place for module in modules for place in module_places(module))
        if state is not None:
            loop.resume(state)
        loop.run(shareable(config), config._require_called)
    origin = folder.origin()
    metrics = _qualified(experiment.evaluate(), _origin_qualifiers(origin))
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
        **{
            name: origin[name] for name in ("code", "init", "extended_from", "resumed_at") if origin.get(name)
        },
        "history": experiment.history.summary(),
        "warnings": warnings(metrics),
        "curves": loop.curves.thinned(),
    }
    write_document(folder.results, FORMAT, results)
    return results


def untrained(config: Config) -> Experiment:
    """A config's experiment as its run would begin, with the history of any weights that it starts from."""
    settings: RunSettings = config.root.factory()()
    source = _transfer.Source(settings.init) if settings.init else None
    with SizeLimit():
        experiment = settings.experiment(Context(settings.seed, inherited=source.spec if source else None))
    if source:
        source.copy_into(experiment)
    return experiment


def _origin_qualifiers(origin: Mapping[str, Any]) -> dict[str, Any]:
    init = origin.get("init") or {}
    return {
        "extended_from": origin.get("extended_from"),
        "unfinished_init": [init["step"], init["steps"]]
        if init.get("step", 0) < init.get("steps", 0)
        else None,
    }


def _qualified(metrics: Metrics, qualifiers: Mapping[str, Any]) -> Metrics:
    """Add what the run knows, and its experiment does not, to every split's qualifiers."""
    if found := {name: value for name, value in qualifiers.items() if value}:
        for scores in metrics.values():
            scores["qualifiers"] = scores.get("qualifiers", {}) | found
    return metrics


def _quoted(key: str | None, config: Config, experiment: Experiment) -> str | None:
    """Published figures stand only beside the task and the data that they belong to."""
    if key not in published():
        return None
    same_task = any(part.entry.selector == published()[key]["part"] for part in config.parts())
    return key if same_task and experiment.is_benchmark(published()[key]["accuracy"]) else None


def _write_curves(folder: RunFolder, curves: Curves, unit: str, metrics: Metrics) -> None:
    write_text(folder.path / "curves.csv", curves.csv())
    scores = {n.removeprefix(ACCURACY): p for n, p in curves.points.items() if n.startswith(ACCURACY)}
    others = {name: points for name, points in curves.points.items() if not name.startswith(ACCURACY)}
    chance = [metrics[split]["chance"] for split in scores if "chance" in metrics.get(split, ())]
    draw_curves(folder.path / "curve.png", scores, others, unit, chance)


def _require_same_spec(experiment: Experiment, state: Mapping[str, Any], folder: RunFolder) -> None:
    if not experiment.matches(_upgrade.spec(state)):
        raise ZooError(f"the data or world has changed since {folder.path} began; {_CHANGED_DATA}")


def _check_unrecorded_inputs(folder: RunFolder, config: Config) -> None:
    """Where a run has no record of its data files, its checkpoint says what the model was trained on."""
    files = {name for name, _, _ in file_settings(config)} - {"run.init"}
    if files and not folder.origin()["inputs"] and (state := folder.load_checkpoint()):
        settings = config.root.factory()()
        with torch.random.fork_rng([]):
            _require_same_spec(settings.experiment(Context(settings.seed)), state, folder)


def _load_weights(experiment: Experiment, state: Mapping[str, Any], folder: RunFolder) -> None:
    try:
        experiment.model.load_state_dict(state["model"])
    except RuntimeError as error:
        reason = str(error).splitlines()[1].strip()[:300]
        raise ZooError(f"the weights in {folder.path} do not fit the model of its config: {reason}") from None


def load_run(
    path: str | os.PathLike[str],
    *,
    device: str = "cpu",
    changes: Iterable[Source] = (),
    trust_code: bool = False,
) -> Experiment:
    """Rebuild a run's experiment with its latest weights. No data is read until it is needed.

    `changes` are gin files and bindings on top of the run's config, such as another layout or task.
    """
    folder, changes = RunFolder(path), list(changes)
    with trusting(trust_code):
        stored = folder.stored_config()
        config = load_config([folder.stored(), *changes]) if changes else stored
    if (state := folder.load_checkpoint()) is None:
        raise ZooError(f"{folder.path} has no checkpoint yet")
    if (edited := folder.changed_code(stored)) and not trust_code:
        raise ZooError(
            f"the code of {edited[0]} has changed since {folder.path} was trained; to use the new code, add "
            "--trust-code, or trust_code=True in Python"
        )
    settings: RunSettings = config.root.factory()()
    spec = _upgrade.inheritance(state, lambda: stored) if changes else json.loads(state["spec"])
    check_inputs = functools.partial(_check_inputs, folder, stored, config)
    context = Context(settings.seed, choose_device(device), spec, spec if changes else None, check_inputs)
    with torch.random.fork_rng([]), SizeLimit():
        experiment = settings.experiment(context)
    if not experiment.defers_inputs:
        check_inputs()
    _load_weights(experiment, state, folder)
    experiment.model.eval()
    experiment._earlier = trusting(trust_code)(functools.partial(_upgrade.history, state, folder))

    step, steps = state["step"], stored.root.settings["steps"]
    qualifiers = _origin_qualifiers(folder.origin()) | {
        "unfinished": [step, steps] if step < steps else None,
        "rebound": list(_changes(identity(stored), identity(config)) | _moved_files(stored, config)),
        "edited_code": edited,
    }
    _score_as_the_run_did(experiment, settings.threads, qualifiers)
    config._keep_active(experiment, "evaluate", "monitor", "watch", "export", "probe")
    return experiment


def _moved_files(stored: Config, config: Config) -> dict[str, Any]:
    """The settings that name other files than they did in training."""
    before = {name: value for name, value, _ in file_settings(stored)}
    return {name: value for name, value, _ in file_settings(config) if before.get(name) != value}


def _check_inputs(folder: RunFolder, stored: Config, config: Config) -> None:
    moved = _moved_files(stored, config)
    if changed := folder.changed_inputs(config, ignore=["run.init", *moved]):
        raise ZooError(
            f"the content of {changed[0]} has changed since {folder.path} was trained; {_CHANGED_DATA}"
        )
    if not moved and any(file_settings(config)):
        _check_unrecorded_inputs(folder, stored)


def _score_as_the_run_did(experiment: Any, threads: int, qualifiers: Mapping[str, Any]) -> None:
    """With its threads, on which rounding depends, and with what qualifies all of its scores."""
    own: Callable[..., Metrics] = experiment.evaluate

    @torch_settings(threads)
    def evaluate(selection: Selection | None = None, **options: Any) -> Metrics:
        data = selection and selection.data and Path(selection.data).name
        return _qualified(own(selection, **options), {**qualifiers, "data": data})

    experiment.evaluate, experiment.export = evaluate, torch_settings(threads)(experiment.export)
