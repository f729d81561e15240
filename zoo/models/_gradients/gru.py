"""A GRU whose weights differ for each row of the batch, with its gradient written out in few operations."""

from typing import Any

import torch
from torch import Tensor

from zoo.models._gradients import first_order


def unroll_gru(inputs: Tensor, weight: Tensor, bias: Tensor, hidden: Tensor) -> Tensor:
    """Every state, `[batch, time, size]`, from a first one of `[batch, 1, size]`.

    `inputs` is the inputs' share of the three gates, `[batch, time, 3 * size]`, in the order of `nn.GRU`. The state's
    share comes from a `weight` of `[batch, size, 3 * size]` and a `bias` of `[batch, 1, 3 * size]`.
    """
    return _UnrollGRU.apply(inputs, weight, bias, hidden)


class _UnrollGRU(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor, hidden: Tensor) -> Tensor:
        size, first, steps = hidden.shape[2], hidden, []
        for gates, candidate in zip(
            *(part.split(1, dim=1) for part in inputs.split(2 * size, 2)), strict=True
        ):
            held_gates, held = torch.baddbmm(bias, hidden, weight).split(2 * size, dim=2)
            reset, keep = (gates + held_gates).sigmoid_().chunk(2, dim=2)
            new = torch.addcmul(candidate, reset, held).tanh_()
            hidden = torch.lerp(new, hidden, keep)
            steps.append((hidden, reset, keep, new, held))
        states, *saved = (torch.cat(field, dim=1) for field in zip(*steps, strict=True))
        context.save_for_backward(weight, torch.cat([first, states[:, :-1]], dim=1), *saved)
        return states

    @staticmethod
    @first_order
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        weight, earlier, reset, keep, new, held = context.saved_tensors
        # Each gate's gradient is that of the state, times a factor that is known by now.
        to_new = (1 - keep) * (1 - new.square())
        to_gates = [to_new * held * reset * (1 - reset), (earlier - new) * keep * (1 - keep)]
        to_held = torch.stack([*to_gates, to_new * reset], dim=2)
        of_hidden, of_states = torch.zeros_like(new[:, :1]), []
        steps = zip(gradients[0].split(1, dim=1), keep.split(1, dim=1), to_held.unbind(1), strict=True)
        for of_output, kept, factors in reversed(list(steps)):
            of_states.append(of_state := of_hidden + of_output)
            of_hidden = torch.baddbmm(of_state * kept, (factors * of_state).flatten(1)[:, None], weight.mT)
        of_state = torch.stack(of_states[::-1], dim=1)
        of_inputs = (torch.stack([*to_gates, to_new], dim=2) * of_state).flatten(2)
        of_held = (to_held * of_state).flatten(2)
        return of_inputs, earlier.mT @ of_held, of_held.sum(1, keepdim=True), of_hidden
