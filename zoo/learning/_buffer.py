"""Tianshou's replay buffer, with a cheap check for missing values and a state that a checkpoint can hold."""

from typing import Any

import numpy as np
import torch
from tianshou.data import Batch, VectorReplayBuffer

_FIELDS = ("obs", "act", "rew", "terminated", "truncated", "obs_next")


def replay_buffer(size: int, envs: int) -> VectorReplayBuffer:
    """The stock `hasnull` copies the whole buffer at every step. Only rewards come from outside as floats."""
    buffer = VectorReplayBuffer(size, envs)
    buffer.hasnull = lambda: len(buffer) > 0 and bool(np.isnan(buffer.rew).any())
    return buffer


def stored_steps(buffer: VectorReplayBuffer) -> dict[str, Any]:
    """`[envs, time, ...]`, oldest first."""
    rows = buffer.sample_indices(0).reshape(buffer.buffer_num, -1)
    return {name: _tensors(getattr(buffer, name)[rows]) for name in _FIELDS}


def refill(buffer: VectorReplayBuffer, stored: dict[str, Any]) -> None:
    """A resumed run begins new episodes, so each environment's last one counts as cut off."""
    steps = Batch(stored)
    steps.to_numpy_()
    steps.truncated[:, -1] = ~steps.terminated[:, -1]
    for time in range(steps.rew.shape[1]):
        buffer.add(Batch(steps[:, time], info=Batch(), policy=Batch()))


def _tensors(value: Batch | np.ndarray) -> Any:
    if isinstance(value, Batch):
        return {name: _tensors(item) for name, item in value.items()}
    return torch.from_numpy(value)
