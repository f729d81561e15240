"""Takes a config through training to its results, resuming where it can."""

import contextlib
import json
import math
import os
import time
from typing import Any

import numpy as np
import torch

from zoo._progress import Progress, say
from zoo._storage import write_document
from zoo.config import Config
from zoo.errors import Diverged, ZooError
from zoo.experiments._curves import ACCURACY, CurveLog
from zoo.experiments._inputs import shareable
from zoo.experiments._machine import machine, torch_settings
from zoo.experiments.base import Context, Experiment
from zoo.experiments.folder import FORMAT, RunFolder, exclusive, read_results
from zoo.experiments.settings import RunSettings, choose_device
from zoo.learning.base import Learner

_STRETCHES = 100  # A run logs, and may checkpoint, between stretches.
_MAX_STRETCH_UPDATES = 100


def run(config: Config, out: str | os.PathLike[str]) -> dict[str, Any]:
    """Train and score, or carry on from the folder's checkpoint. Returns the content of `results.json`."""
    for warning in config.warnings:
        say(f"warning: {warning}")
    with config._active():
        return _run(config, RunFolder(out))


def _run(config: Config, folder: RunFolder) -> dict[str, Any]:
    settings: RunSettings = config.root.factory()()
    device = choose_device(settings.device)
    with exclusive(folder.path), torch_settings(settings.threads):
        folder.check(config)
        if folder.results.exists():
            return read_results(folder.results)
        clock = _Clock()
        torch.manual_seed(settings.seed)
        experiment = settings.experiment(Context(settings.seed, device))
        with contextlib.closing(experiment.learner(settings.steps)) as learner:
            for name in config._uncalled():
                say(f"warning: nothing has called {name} yet, so its bindings may have no effect")
            folder.begin(config)
            log = _train(experiment, learner, settings, folder, clock)
        metrics = experiment.evaluate()
        log.draw(folder.path / "curve.png", learner.unit)
        gpu = {"gpu": torch.cuda.get_device_name(device)} if device.type == "cuda" else {}
        results = {
            "seed": settings.seed,
            "steps": settings.steps,
            "unit": learner.unit,
            **clock.read(),
            "metrics": metrics,
            "quoted": settings.quoted,
            "parameters": sum(parameter.numel() for parameter in experiment.model.parameters()),
            "machine": machine() | {"device": str(device), "threads": settings.threads} | gpu,
            "labels": experiment.split_labels(),
            "config": shareable(config),
            "curves": log.thinned(),
        }
        write_document(folder.results, FORMAT, results)
        return results


def load_run(path: str | os.PathLike[str], *, device: str = "cpu") -> Experiment:
    """Rebuild a run's experiment with its latest weights. No data is read until it is needed."""
    folder = RunFolder(path)
    config = folder.stored_config()
    settings: RunSettings = config.root.factory()()
    if (state := folder.load_checkpoint()) is None:
        raise ZooError(f"{folder.path} has no checkpoint yet")
    if state["step"] < settings.steps:
        say(f"warning: {folder.path} has taken only {state['step']:,} of its {settings.steps:,} steps")
    with torch.random.fork_rng([]):
        experiment = settings.experiment(
            Context(settings.seed, choose_device(device), json.loads(state["spec"]))
        )
    experiment.model.load_state_dict(state["model"])
    experiment.model.eval()
    config._keep_active(experiment, "evaluate", "monitor", "watch", "export")
    return experiment


class _Clock:
    """Wall and processor time, carried across resumes."""

    def __init__(self) -> None:
        self.earlier = {"seconds": 0.0, "cpu_seconds": 0.0}
        self._started = (time.monotonic(), time.process_time())

    def read(self) -> dict[str, float]:
        passed = (time.monotonic() - self._started[0], time.process_time() - self._started[1])
        return {
            name: round(before + now, 1)
            for (name, before), now in zip(self.earlier.items(), passed, strict=True)
        }


def _train(
    experiment: Experiment, learner: Learner, settings: RunSettings, folder: RunFolder, clock: _Clock
) -> CurveLog:
    spec, step, curves = json.dumps(experiment.spec(), sort_keys=True), 0, {}
    if (state := folder.load_checkpoint(repair=True)) is not None:
        if state["spec"] != spec:
            raise ZooError(f"the data or world has changed since {folder.path} began; choose another --out")
        experiment.model.load_state_dict(state["model"])
        learner.load_state_dict(state["learner"])
        step, curves, clock.earlier = state["step"], state["curves"], state["clock"]
        say(f"resuming {folder.path} from step {step:,}")
    log, saved_step, saved_at = CurveLog(folder.path, curves), step, time.monotonic()
    updates = math.ceil(settings.steps / learner.steps_per_update / _STRETCHES)
    stretch = min(updates, _MAX_STRETCH_UPDATES) * learner.steps_per_update
    with Progress("training", settings.steps, learner.unit, step) as progress:
        while step < settings.steps:
            start, step = step, min(step + stretch, settings.steps)
            # Seeding each stretch makes a resumed run the same as an unbroken one, on any device.
            torch.manual_seed(int(np.random.SeedSequence([settings.seed, start]).generate_state(1)[0]))
            try:
                values = learner.train(start, step)
            except Diverged as error:
                kept = (
                    f"the checkpoint from step {saved_step:,} is kept"
                    if saved_step
                    else "there is no checkpoint"
                )
                raise Diverged(f"{error}; {kept}. Try a lower learning rate") from None
            if step * settings.evaluations // settings.steps > start * settings.evaluations // settings.steps:
                values |= {ACCURACY + name: value for name, value in experiment.monitor().items()}
            log.add(step, values)
            if step == settings.steps or time.monotonic() - saved_at >= settings.checkpoint_seconds:
                weights = {"model": experiment.model.state_dict(), "learner": learner.state_dict()}
                folder.save_checkpoint(
                    {"step": step, "spec": spec, "curves": log.curves, "clock": clock.read(), **weights}
                )
                saved_step, saved_at = step, time.monotonic()
            shown = [name for name in log.curves if name in ("loss", "return") or name.startswith(ACCURACY)]
            progress.update(step, "  ".join(f"{name} {log.curves[name][-1][1]:.3g}" for name in shown))
    return log
