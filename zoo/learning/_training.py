"""Runs a tianshou trainer a few updates at a time, and averages what it logs."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from tianshou.utils import LazyLogger


class MeanLogger(LazyLogger):
    """Takes the statistics that a trainer reports after each collection and each update."""

    def __init__(self) -> None:
        super().__init__()
        self._values: dict[str, list[float]] = defaultdict(list)

    def log_training_data(self, log_data: dict[str, Any], step: int) -> None:
        self._values["return"].extend(log_data["returns"])
        self._values["episode_length"].extend(log_data["lens"])
        for name in ("policy_lag", "actors_replaced"):
            if log_data.get(name) is not None:
                self._values[name].append(log_data[name])

    def log_update_data(self, log_data: dict[str, Any], step: int) -> None:
        for name, value in (log_data | log_data.get("terms", {})).items():
            value = value.get("mean") if isinstance(value, dict) else value  # Of a SequenceSummaryStats.
            if isinstance(value, float) and name != "train_time":
                self._values[name].append(value)

    def means(self) -> dict[str, float]:
        """Since the last call. `actors_replaced` is a count."""
        values, self._values = self._values, defaultdict(list)
        return {
            name: float(np.sum(found) if name == "actors_replaced" else np.mean(found))
            for name, found in values.items()
            if found
        }


class Training:
    """`params` makes the trainer's parameters. `before(step)` precedes each collection of so many `frames`."""

    def __init__(
        self,
        algorithm: Any,
        params: Callable[..., Any],
        collector: Any,
        frames: int,
        before: Callable[[int], None],
    ) -> None:
        self._logger, self._frames, self._before, self._started = MeanLogger(), frames, before, False
        self.trainer = algorithm.create_trainer(
            params(
                training_collector=collector,
                collection_step_num_env_steps=frames,
                training_fn=self._before_collecting,
                logger=self._logger,
                verbose=False,
                show_progress=False,
            )
        )

    def run(self, start: int, stop: int) -> dict[str, float]:
        """One epoch of tianshou's, which takes whole updates."""
        if not self._started:
            self._before(start)
            self.trainer.reset(reset_collector_buffers=False)
            self._started = True
        self._step, self.trainer.params.epoch_num_steps = start, stop - start
        self.trainer.execute_epoch()
        return self._logger.means()

    def _before_collecting(self, epoch: int, env_step: int) -> None:
        self._before(self._step)
        self._step += self._frames
