"""Tianshou's replay buffer, with a cheap check for missing values and a state that a checkpoint can hold."""

from typing import Any

import numpy as np
import torch
from tianshou.data import Batch, VectorReplayBuffer

_FIELDS = ("obs", "act", "rew", "terminated", "truncated", "obs_next")


class Buffer(VectorReplayBuffer):
    def hasnull(self) -> bool:
        """Only rewards come from outside as floats. The stock check copies the whole buffer at every step."""
        return len(self) > 0 and bool(np.isnan(self.rew).any())

    def state_dict(self) -> list[dict[str, Any]]:
        """Each environment's steps, oldest first."""
        steps = (
            part.sample_indices(0) + offset for part, offset in zip(self.buffers, self._offset, strict=True)
        )
        return [{name: _tensors(self._meta[name][rows]) for name in _FIELDS} for rows in steps if len(rows)]

    def load_state_dict(self, state: list[dict[str, Any]]) -> None:
        """A resumed run begins new episodes, so each environment's last one counts as cut off."""
        if not state:
            return
        for steps in state:
            steps["truncated"][-1] = ~steps["terminated"][-1]
        stored = Batch.stack([Batch(steps) for steps in state], axis=1)
        stored.to_numpy_()
        for time in range(len(stored)):
            self.add(Batch(stored[time], info=Batch(), policy=Batch()))


def _tensors(value: Batch | np.ndarray) -> Any:
    if isinstance(value, Batch):
        return {name: _tensors(item) for name, item in value.items()}
    return torch.from_numpy(value)
