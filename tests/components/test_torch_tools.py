"""Every registered part gives the same under `jit.trace` and `vmap`, and no second derivative is wrong in silence."""

import pytest
import torch
from torch.utils._pytree import tree_leaves

import registry
from support import experiment, plain_members
from zoo.errors import ZooError
from zoo.learning.samplers import Uniform


def words():
    return torch.randint(1, 9, (3, 4)) * (torch.arange(4) < torch.randint(1, 5, (3, 1)))


def objects():
    return [words(), torch.rand(3, 5, 6) < 0.5, torch.arange(5) < torch.randint(2, 6, (3, 1))]


# The sizes that a kind is built from, and what draws its inputs.
KINDS = {
    "vision": ((16, 16), lambda part: [torch.randint(256, (3, 16, 16, 3), dtype=torch.uint8)]),
    "language": ((9,), lambda part: [words()]),
    "command": ((9, 4, 2), lambda part: [words()]),
    "fusion": (((2, 3, 4), 6), lambda part: [torch.randn(3, 2, 3, 4), torch.randn(3, 6)]),
    "memory": (
        (4,),
        lambda part: [torch.randn(2, 3, 4), torch.zeros(3, part.state_size), torch.rand(2, 3) < 0.5],
    ),
    "head": ((4, 3), lambda part: [torch.randn(3, 4)]),
    "regularizer": ((4,), lambda part: [torch.randn(3, 4)]),
    "grounding": (
        (9, 6),
        lambda part: (
            objects() + [torch.randint(1, 4, (3, 5, 5), dtype=torch.uint8)] * getattr(part, "spatial", False)
        ),
    ),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("selector", [name for kind in KINDS for name in plain_members(kind)])
def test_a_traced_or_mapped_part_reads_its_input(selector):
    sizes, draw = KINDS[selector.partition(".")[0]]
    part = registry.get(selector).target(*sizes).eval().requires_grad_(False)

    def call(*inputs):
        return tuple(leaf for leaf in tree_leaves(part(*inputs)) if leaf is not None)

    first, second = draw(part), draw(part)
    torch.testing.assert_close(torch.jit.trace(call, tuple(first), check_trace=False)(*second), call(*second))
    if any(isinstance(module, torch.nn.LSTM | torch.nn.LSTMCell) for module in part.modules()):
        return  # Torch has no batching rule for its own LSTM, and says so.
    mapped = torch.vmap(call)(*map(torch.stack, zip(first, second, strict=True)))
    torch.testing.assert_close(tuple(output[1] for output in mapped), call(*second), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("selector", plain_members("vision"))
def test_frames_as_floats_are_the_same_as_bytes_or_are_refused(selector):
    vision, frames = (
        registry.get(selector).target(16, 16),
        torch.randint(256, (2, 16, 16, 3), dtype=torch.uint8),
    )
    for floats in (frames / 255, frames.double() / 255, frames.float()):
        torch.testing.assert_close(vision(floats), vision(frames), atol=1e-4, rtol=1e-4)
    with pytest.raises(ZooError, match="floats from 0 to 1"):
        vision(frames / 127.5 - 1)


def test_a_written_out_gradient_refuses_a_second_derivative():
    built = experiment("gin/gscan_seq2seq.gin", "gin/parts/quick_gscan.gin")
    training_set = built.protocol.training_set(built.dataset, built.dataset.splits["train"][:8])
    loss = training_set.loss(Uniform(training_set.labels).draw(4))
    with pytest.raises(RuntimeError, match="differentiate twice"):
        torch.autograd.grad(loss, list(built.model.parameters()), create_graph=True)


@pytest.mark.parametrize("selector", ["memory.lstm", "memory.gru"])
def test_a_memory_has_true_second_derivatives(selector):
    memory, starts = registry.get(selector).target(2, size=2).double(), torch.rand(3, 2) < 0.3
    inputs = [
        torch.randn(shape, dtype=torch.double, requires_grad=True)
        for shape in [(3, 2, 2), (2, memory.state_size)]
    ]
    assert torch.autograd.gradgradcheck(lambda x, state: memory(x, state, starts), inputs)
