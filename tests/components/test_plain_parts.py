"""Parts take and return tensors, and no fast path skips a subclass or a hook."""

import copy
import functools
import io

import numpy as np
import pytest
import torch
from torch import nn

import registry
from support import plain_members
from zoo.components.command import CommandModule
from zoo.components.fusion import Concatenation, FiLM
from zoo.components.grounding import GroundingModule
from zoo.components.language import WordLSTM
from zoo.components.memory import LSTMMemory, TransformerMemory
from zoo.components.prediction import PredictionModule
from zoo.components.regularizers import ERL, EntReg, Identity
from zoo.components.vision import PooledTileVision, SymbolVision, TileVision
from zoo.errors import ConfigError
from zoo.learning.protocols.assisted import Assisted
from zoo.learning.protocols.sequence import Sequence
from zoo.learning.protocols.unaided import Unaided
from zoo.learning.supervised import Supervised
from zoo.models.agent import Agent
from zoo.models.assisted import AssistedModel
from zoo.models.seq2seq import Seq2seq
from zoo.models.unaided import UnaidedModel
from zoo.worlds.grid.world import GridWorld
from zoo.worlds.gscan.lexicon import Lexicon

FRAMES = torch.randint(256, (2, 32, 32, 3), dtype=torch.uint8)


def build(selector, *sizes):
    return registry.get(selector).target(*sizes)


@pytest.mark.parametrize("selector", plain_members("vision"))
def test_an_encoder_goes_in_a_sequential(selector):
    encoder, frames = build(selector, 32, 32), FRAMES.float()
    flat = nn.Sequential(encoder, nn.Flatten())(frames)
    assert (type(flat), flat.shape) == (torch.Tensor, (2, np.prod(encoder.shape)))
    assert torch.equal(frames, FRAMES.float()), "the input was changed in place"
    with torch.no_grad():
        torch.save(features := encoder(FRAMES), file := io.BytesIO())
    assert torch.equal(torch.load(io.BytesIO(file.getvalue())), copy.deepcopy(features))


@pytest.mark.parametrize(("frames", "symbols"), [(2, 1), (2, 11), (2, 256), (0, 11)])
def test_a_cell_is_the_sum_of_its_symbols_embeddings(frames, symbols):
    encoder, image = SymbolVision(7, 5), torch.randint(symbols, (frames, 7, 5, 3))
    expected = sum(encoder.table[image[..., channel] + 256 * channel] for channel in range(3))
    torch.testing.assert_close(encoder(image.byte()), expected)


@pytest.mark.parametrize("selector", plain_members("language") + plain_members("command"))
def test_padding_adds_no_meaning_and_an_empty_instruction_is_finite(selector):
    encoder = build(selector, *((9, 4, 2) if selector.startswith("command") else (9,))).eval()
    words = torch.tensor([[3, 1, 4, 0], [5, 0, 0, 0], [0, 0, 0, 0]])
    short, long = (encoder(nn.functional.pad(words, (0, extra))) for extra in (0, 5))
    short, long = (short.values, long.values) if selector.startswith("command") else (short, long)
    assert short.isfinite().all()
    scale = 2 / 3 if selector == "language.bag" else 1  # It divides by the root of the padded length.
    torch.testing.assert_close(long[:2], scale * short[:2])


def test_pooled_tiles_give_what_and_where_with_alike_tiles_as_one():
    vision, frames = PooledTileVision(5, 5, side=1), torch.zeros(3, 5, 5, 3, dtype=torch.uint8)
    frames[0, 2, 2] = frames[1, 0, 3] = frames[2, 0, 2] = frames[2, 0, 4] = 200
    centred, moved, pair = vision(frames).view(3, 3, -1)
    what = centred[0]
    assert what.square().mean().item() == pytest.approx(1, abs=0.01)
    torch.testing.assert_close(centred, torch.stack([what, 0 * what, 0 * what]))
    torch.testing.assert_close(moved, torch.stack([what, -2 / 3 * what, what / 3]))
    torch.testing.assert_close(pair, moved)


def test_concatenation_can_make_a_faint_instruction_as_loud_as_any():
    image, words = torch.randn(2, 1, 1, 3), torch.randn(2, 8)
    for normalize in (True, False):
        fusion = Concatenation((1, 1, 3), 8, size=(6, 4), normalize=normalize)
        assert fusion(image, words).shape == (2, fusion.size) == (2, 4)
        assert torch.allclose(fusion(image, words), fusion(image, words / 5), atol=1e-2) == normalize


def test_a_transformer_memory_sees_its_window_and_no_further():
    memory, x = TransformerMemory(3, size=8, window=2), torch.randn(6, 1, 3, requires_grad=True)
    starts, state = torch.zeros(6, 1, dtype=torch.bool), torch.zeros(1, memory.state_size)
    (gradient,) = torch.autograd.grad(memory(x, state, starts)[0][4, 0, 0], x)
    assert gradient.abs().sum((1, 2)).bool().tolist() == [False, False, True, True, True, False]


def act(hook_on=None, **parts):
    """Two steps of an agent on six episodes. Returns the agent, and the shapes that a hook saw."""
    world, seen = GridWorld(6), []
    world.reset(world.rows)
    agent = Agent(world.spaces, **{"vision": TileVision, "fusion": FiLM} | parts)
    if hook_on:
        agent.get_submodule(hook_on).register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].shape))
    with agent.acting():
        for _ in range(2):
            percept = agent.perceive(world, world.rows, np.zeros(6), np.ones(6, dtype=bool))
            assert agent.step(percept, agent.initial_state(6)).logits.shape == (6, 4)
    return agent, seen


def spy(base):
    """A subclass whose `forward` notes the shape of its first input."""

    class Spy(base):
        seen = []  # noqa: RUF012

        def forward(self, first, *others):
            self.seen.append(first.shape)
            return super().forward(first, *others)

    return Spy


@pytest.mark.parametrize(
    ("slot", "base", "shape"),
    [
        ("vision", TileVision, (6, 99, 99, 3)),
        ("language", WordLSTM, (6, 7)),
        ("fusion", FiLM, (6, 11, 11, 32)),
        ("vision_regularizer", Identity, (6, 11, 11, 32)),
    ],
)
def test_in_the_agent_a_subclass_or_a_hook_sees_every_row_of_every_step(slot, base, shape):
    assert getattr(act(**{slot: spy(base)})[0], slot).seen == [shape] * 2
    assert act(hook_on=slot)[1] == [shape] * 2


class Pooling(nn.Module):
    shape = (1, 1, 3)

    def __init__(self, height, width, atlas):
        super().__init__()

    def forward(self, image):
        return image.float().mean((1, 2), keepdim=True)


def test_a_users_part_needs_no_base_class():
    assert type(act(vision=Pooling)[0].vision) is Pooling


def test_a_part_without_its_size_is_named():
    with pytest.raises(ConfigError, match="Identity cannot be a language: it has no `size`"):
        act(language=nn.Identity)


def train_and_play(protocol, small):
    split = small.splits["train"][:8]
    Supervised(protocol.model, protocol.training_set(small, split), batch_size=4).train(0, 1)
    return protocol.play(small, split)


@pytest.mark.parametrize(
    ("base", "model"),
    [
        (EntReg, lambda part: {"grounding": lambda *sizes: GroundingModule(*sizes, regularizer=part)}),
        (
            EntReg,
            lambda part: {
                "grounding": functools.partial(
                    GroundingModule, regularizer=functools.partial(ERL, output=part)
                )
            },
        ),
        (
            EntReg,
            lambda part: {
                "prediction": functools.partial(
                    PredictionModule, command=functools.partial(CommandModule, regularizer=part)
                )
            },
        ),
        (PredictionModule, lambda part: {"prediction": part}),
    ],
)
def test_in_gscan_a_subclass_runs_in_training_and_in_play(small, base, model):
    part = spy(base)
    factory = functools.partial(AssistedModel, **model(part))
    train_and_play(Assisted(Lexicon.of(small), small.rules, model=factory), small)
    assert {4, 8} <= {shape[0] for shape in part.seen}


@pytest.mark.parametrize(
    ("protocol", "name"),
    [(Assisted, ""), (Assisted, "prediction"), (Unaided, "action"), (Unaided, "direction")],
)
def test_in_gscan_a_hook_runs_in_play_and_changes_no_answer(small, protocol, name):
    built, calls = protocol(Lexicon.of(small), small.rules), []
    before = train_and_play(built, small).answers
    built.model.get_submodule(name).register_forward_hook(lambda *_: calls.append(1))
    after = built.play(small, small.splits["train"][:8]).answers
    assert calls
    assert [before(row) for row in range(8)] == [after(row) for row in range(8)]


@pytest.mark.parametrize(
    ("protocol", "model"), [(Assisted, AssistedModel), (Unaided, UnaidedModel), (Sequence, Seq2seq)]
)
def test_a_protocol_takes_any_model_with_its_interface(small, protocol, model):
    class Stranger(nn.Module):
        def __init__(self, *sizes):
            super().__init__()
            self.inner = model(*sizes)
            for name in {"read", "speak", "encode", "max_repeats", "manner"} & set(dir(self.inner)):
                setattr(self, name, getattr(self.inner, name))

        def forward(self, *inputs):
            return self.inner(*inputs)

    assert len(train_and_play(protocol(Lexicon.of(small), small.rules, model=Stranger), small).objects) == 8
    for other in {AssistedModel, UnaidedModel, Seq2seq} - {model}:
        with pytest.raises(ConfigError, match=f"{other.__name__} cannot be the model of"):
            protocol(Lexicon.of(small), small.rules, model=other)


@pytest.mark.parametrize("chance", [0.0, 0.02, 1.0])
def test_a_long_lstm_unroll_equals_its_steps(chance):
    torch.manual_seed(0)
    memory, starts = LSTMMemory(6, size=8, skip=True), torch.rand(80, 3) < chance
    x, first = torch.randn(80, 3, 6, requires_grad=True), torch.randn(3, 16, requires_grad=True)
    weights, state, steps = torch.randn(80, 3, 14), first, []
    for now, start in zip(x, starts, strict=True):
        output, state = memory(now[None], state, start[None])
        steps.append(output)

    def with_gradients(outputs, last):
        loss = (outputs * weights).sum() + last.sum()
        return outputs, last, torch.autograd.grad(loss, [x, first, *memory.parameters()])

    stepped, whole = with_gradients(torch.cat(steps), state), with_gradients(*memory(x, first, starts))
    torch.testing.assert_close(whole, stepped, atol=1e-4, rtol=1e-4)
