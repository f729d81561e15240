"""V-trace (Espeholt et al. 2018). With ratios of 1, it is generalised advantage estimation."""

from typing import NamedTuple

import torch
from torch import Tensor


class Targets(NamedTuple):
    values: Tensor
    advantages: Tensor


@torch.no_grad()
def vtrace(
    ratios: Tensor,
    rewards: Tensor,
    values: Tensor,
    next_values: Tensor,
    ends: Tensor,
    discount: float,
    rho_clip: float = 1.0,
    trace_clip: float = 1.0,
    trace_decay: float = 1.0,
) -> Targets:
    """All tensors are `[time, batch]`. `ratios` are the learner's action probabilities over the actor's.

    `next_values` is the value of what each step led to: zero after a termination, and that of the last
    frame after a time limit. `ends` is true after either, and stops the trace.
    """
    rho = ratios.clamp(max=rho_clip)
    errors = rho * (rewards + discount * next_values - values)
    carry = discount * ~ends
    traces = carry * trace_decay * ratios.clamp(max=trace_clip)
    corrections = torch.zeros(len(values) + 1, *values.shape[1:], dtype=values.dtype, device=values.device)
    for time in reversed(range(len(values))):
        corrections[time] = errors[time] + traces[time] * corrections[time + 1]
    return Targets(values + corrections[:-1], errors + rho * carry * trace_decay * corrections[1:])
