"""A bidirectional LSTM over padded commands, in few and large operations."""

from typing import Any

import torch
from torch import Tensor, nn

from zoo.models._gradients import first_order


def read_both_ways(lstm: nn.LSTM, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """On padded `[batch, time, inputs]`: every state and the final one, each summed over both directions."""
    real = (torch.arange(x.shape[1])[:, None] < lengths).unsqueeze(-1).to(x.dtype)
    x, blank, found = x.transpose(0, 1), x.new_zeros(len(x), lstm.hidden_size), []
    after_a_word = torch.cat(
        [torch.zeros_like(real[:1]), real.flip(0)[:-1]]
    )  # Backwards, the padding comes first.
    for suffix, steps, kept in (("l0", x, real), ("l0_reverse", x.flip(0), after_a_word)):
        weight, recurrent, *biases = (
            getattr(lstm, f"{name}_{suffix}") for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        found.append(
            _Unroll.apply(
                nn.functional.linear(steps, weight, torch.add(*biases)), recurrent, blank, blank, kept
            )[0]
        )
    forwards, backwards = found
    final = forwards[lengths - 1, torch.arange(len(lengths))] + backwards[-1]
    return ((forwards + backwards.flip(0)) * real).transpose(0, 1), final


def _tanh_(x: Tensor) -> Tensor:
    """Torch's sigmoid is several times as fast as its tanh on a CPU."""
    return x.mul_(2).sigmoid_().mul_(2).sub_(1)


def _forward(
    gates: Tensor, weight: Tensor, hidden: Tensor, memory: Tensor, kept: Tensor
) -> tuple[Tensor, ...]:
    """Turns `gates` from the inputs' share into the activations. Also returns what the gradient needs."""
    size = hidden.shape[1]
    outputs, hiddens, memories, squashed = gates.new_empty(4, *gates.shape[:2], size)
    for time, now in enumerate(gates):
        now.addmm_(torch.mul(hidden, kept[time], out=hiddens[time]), weight.T)
        entry, forget, candidate, exit = now.split_with_sizes([size] * 4, 1)
        candidate.mul_(2)
        now.sigmoid_()
        memory = (torch.mul(memory, kept[time], out=memories[time]) * forget).addcmul_(
            entry, candidate.mul_(2).sub_(1)
        )
        hidden = torch.mul(exit, _tanh_(squashed[time].copy_(memory)), out=outputs[time])
    return outputs, memory, gates, hiddens, memories, squashed


class _Unroll(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, inputs: Tensor, weight: Tensor, hidden: Tensor, memory: Tensor, kept: Tensor
    ) -> tuple[Tensor, Tensor]:
        outputs, memory, *saved = _forward(inputs.clone(), weight, hidden, memory, kept)
        context.save_for_backward(weight, kept, *saved)
        return outputs.clone(), memory

    @staticmethod
    @first_order
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (of_outputs, of_memory) = gradients
        (weight, kept, gates, hiddens, memories, squashed) = context.saved_tensors
        entry, forget, candidate, exit = gates.chunk(4, dim=2)
        # Each gate's gradient is that of the cell state, or of the output, times a factor that is known by now.
        of_gates = torch.addcmul(gates, gates, gates, value=-1)
        factors = of_gates.unflatten(2, (4, -1))
        factors[:, :, 0].mul_(candidate)
        factors[:, :, 1].mul_(memories)
        factors[:, :, 2] = entry * (1 - candidate.square())
        factors[:, :, 3].mul_(squashed)
        through_output, to_earlier = exit * (1 - squashed.square()), forget * kept
        of_hidden = torch.zeros_like(of_memory)
        for time in reversed(range(len(gates))):
            of_hidden += of_outputs[time]
            of_memory = of_memory.addcmul(of_hidden, through_output[time])
            factors[time, :, :3].mul_(of_memory.unsqueeze(1))
            factors[time, :, 3].mul_(of_hidden)
            of_hidden = (of_gates[time] @ weight).mul_(kept[time])
            of_memory = of_memory.mul_(to_earlier[time])
        return of_gates, of_gates.flatten(0, 1).T @ hiddens.flatten(0, 1), of_hidden, of_memory, None
