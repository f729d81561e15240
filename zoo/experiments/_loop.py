"""The training loop: updates, learning curves and checkpoints."""

import contextlib
import json
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from zoo._progress import Progress, say
from zoo.errors import Diverged
from zoo.experiments import _signals
from zoo.experiments._curves import Curves
from zoo.experiments.base import Experiment
from zoo.experiments.folder import RunFolder
from zoo.experiments.settings import RunSettings
from zoo.learning.base import Learner

_STRETCHES = 100  # A run logs a point after each stretch of updates.
_MAX_STRETCH_UPDATES = 100


class Clock:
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


class Loop:
    """Takes one update at a time, so that the clock and signals are heeded after each."""

    def __init__(
        self, experiment: Experiment, learner: Learner, settings: RunSettings, folder: RunFolder, clock: Clock
    ) -> None:
        self._experiment, self._learner, self._settings = experiment, learner, settings
        self._folder, self._clock = folder, clock
        self._spec = json.dumps(experiment.spec(), sort_keys=True)
        self._inheritance = json.dumps(experiment.inheritance())
        updates = math.ceil(settings.steps / learner.steps_per_update / _STRETCHES)
        self._stretch = min(updates, _MAX_STRETCH_UPDATES) * learner.steps_per_update
        self.step, self.curves = 0, Curves()
        self._saved_step = self._logged_step = 0

    def resume(self, state: Mapping[str, Any]) -> None:
        self._learner.load_state_dict(state["learner"])
        self.step = self._saved_step = state["step"]
        self.curves, self._clock.earlier = Curves(state["curves"], state.get("pending", [])), state["clock"]
        self._logged_step = state.get("logged_step", self.step)
        if self.curves.pending:
            torch.set_rng_state(state["rng"])
        say(f"resuming {self._folder.path} from step {self.step:,}")

    def run(self, bindings: Mapping[str, str], after_first_update: Callable[[], None]) -> None:
        settings, saved_at = self._settings, time.monotonic()
        with contextlib.ExitStack() as stack:
            loggers = [
                stack.enter_context(contextlib.closing(logger(self._folder.path, bindings, self.step)))
                for logger in settings.loggers
            ]
            progress = stack.enter_context(
                Progress("training", settings.steps, self._learner.unit, self.step)
            )
            signals = stack.enter_context(_signals.deferred())
            while self.step < settings.steps and not signals:
                first = self.step == 0
                self._update()
                if first:
                    after_first_update()
                if self.step == settings.steps or self.step - self._logged_step >= self._stretch:
                    values = self._add_point()
                    for logger in loggers:
                        logger.log(self.step, values)
                if self.step == settings.steps or time.monotonic() - saved_at >= settings.checkpoint_seconds:
                    self._save()
                    saved_at = time.monotonic()
                progress.update(self.step, self.curves.headline())
            if signals:
                self._save()
                say(f"stopped at step {self.step:,}, with a checkpoint in {self._folder.path}")

    def _update(self) -> None:
        settings = self._settings
        if not self.curves.pending:  # Each stretch has a seed, so that no device's generator need be stored.
            torch.manual_seed(int(np.random.SeedSequence([settings.seed, self.step]).generate_state(1)[0]))
        stop = min(self.step + self._learner.steps_per_update, settings.steps)
        try:
            values = self._learner.train(self.step, stop)
        except Diverged as error:
            saved = self._saved_step
            kept = f"the checkpoint from step {saved:,} is kept" if saved else "there is no checkpoint"
            raise Diverged(f"{error}; {kept}. Try a lower learning rate") from None
        self.curves.pending.append({name: float(value) for name, value in values.items()})
        self.step = stop

    def _add_point(self) -> dict[str, float]:
        evaluations, steps = self._settings.evaluations, self._settings.steps
        due = self.step * evaluations // steps > self._logged_step * evaluations // steps
        self._logged_step = self.step
        return self.curves.add_point(self.step, self._experiment.monitor() if due else {})

    def _save(self) -> None:
        if self.step == self._saved_step:
            return
        self._folder.save_checkpoint(
            {
                "step": self.step,
                "steps": self._settings.steps,
                "spec": self._spec,
                "inheritance": self._inheritance,
                "history": self._experiment.history.state_dict(),
                "model": self._experiment.model.state_dict(),
                "learner": self._learner.state_dict(),
                "clock": self._clock.read(),
                "curves": self.curves.points,
                "pending": self.curves.pending,
                "logged_step": self._logged_step,
                "rng": torch.get_rng_state(),
            }
        )
        self._saved_step = self.step
