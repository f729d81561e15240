"""What a run needs of any learner."""

from typing import Any


class Learner:
    """Changes a model's weights, a few steps at a time. Built from `(model, training set or arena)`.

    The run seeds torch, and checkpoints its generator. A learner that takes all of its randomness from torch
    therefore resumes exactly.
    """

    unit = "updates"  # What a step is.
    steps_per_update = 1

    def train(self, start: int, stop: int) -> dict[str, float]:
        """Take the steps from `start` to `stop`, and return averages to log."""
        raise NotImplementedError

    def state_dict(self) -> dict[str, Any]:
        """Tensors and plain values to resume from, apart from the model's weights."""
        raise NotImplementedError

    def load_state_dict(self, state: dict[str, Any]) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Release processes and simulators."""
