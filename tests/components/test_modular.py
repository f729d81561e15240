"""The modular agent's controller learns of an object only through the matches and two noisy channels."""

import pytest
import torch

from support import config
from zoo.components.command import CommandModule, LSTMCommand, TransformerCommand
from zoo.components.modular import ModularFusion, WordSlots
from zoo.components.regularizers import EntReg, Identity, penalties
from zoo.config import bundled_configs


def test_with_its_channels_shut_it_tells_only_where_the_matches_are():
    fusion, cells, asked = ModularFusion((2, 3, 8), 6).eval(), torch.randn(4, 2, 3, 8), torch.randn(4, 6)
    before = fusion(cells, asked)
    queries = fusion.query(asked.unflatten(1, (3, 2))[:, :2])
    unheeded = torch.linalg.svd(queries).Vh[:, -1]  # A direction that no query looks along.
    other_objects = cells + torch.randn(4, 2, 3, 1) * unheeded[:, None, None]
    assert not torch.allclose(before, fusion(other_objects, asked), atol=1e-3)
    fusion.cell_code.weight.data.zero_()
    torch.testing.assert_close(fusion(cells, asked), fusion(other_objects, asked), atol=1e-4, rtol=0)
    assert not torch.allclose(fusion(cells, asked), fusion(cells.roll(1, 2), asked), atol=1e-3)


def _told_of(fusion, *matched):
    """What the controller makes of a 5 x 5 map in which every head matches just these cells, equally."""
    cells = torch.full((1, 5, 5, 1), -30.0)
    for row, column in matched:
        cells[0, row, column] = 30.0
    fusion.query_bias.data.fill_(1)
    fusion.cell_code.weight.data.zero_()
    return fusion.eval()(cells, torch.zeros(1, 3))


def test_a_spot_tells_where_a_match_is_and_not_its_outline():
    cross, dot = [(1, 2), (2, 1), (2, 2), (2, 3), (3, 2)], [(2, 2)]
    plain, spot = ModularFusion((5, 5, 1), 3), ModularFusion((5, 5, 1), 3, spot_radius=1.0)
    assert not torch.allclose(_told_of(plain, *cross), _told_of(plain, *dot), atol=1e-3)
    torch.testing.assert_close(_told_of(spot, *cross), _told_of(spot, *dot), atol=1e-4, rtol=0)
    for elsewhere in [(2, 3)], [(3, 2)], []:
        found = _told_of(spot, *elsewhere)
        assert found.isfinite().all() and not torch.allclose(found, _told_of(spot, *dot), atol=1e-3)


def test_the_controller_hears_only_the_last_slot():
    fusion, nothing_to_match = ModularFusion((2, 3, 8), 6).eval(), torch.zeros(1, 2, 3, 8)
    asked = torch.randn(1, 6, requires_grad=True)
    fusion(nothing_to_match, asked).square().sum().backward()
    assert (asked.grad[0] != 0).tolist() == [False] * 4 + [True] * 2


def test_a_word_asks_for_the_same_thing_in_every_head():
    language, fusion = WordSlots(5).eval(), ModularFusion((2, 3, 8), 96).eval()
    with torch.no_grad():
        language.gates.weight[1:3] = torch.tensor([[30.0, -30.0], [-30.0, 30.0]])
        language.embedding.weight[2] = language.embedding.weight[1]
    found = []
    fusion.choose.register_forward_hook(lambda module, inputs, output: found.append(output))
    fusion(torch.randn(1, 2, 3, 8).expand(2, -1, -1, -1), language(torch.tensor([[1, 0], [2, 0]])))
    first_word, second_word = found[0]
    torch.testing.assert_close(first_word, second_word.flip(0))
    assert not torch.allclose(first_word, second_word, atol=1e-3)


@pytest.mark.parametrize(
    ("regularizer", "charged"),
    [("query", {"query", "query_bias"}), ("cell", {"cell_code"}), ("instruction", {"instruction_code"})],
)
def test_each_regularizer_charges_its_own_channel_alone(regularizer, charged):
    regularizers = {f"{name}_regularizer": Identity for name in ("query", "cell", "instruction")}
    fusion = ModularFusion((2, 3, 8), 5, **regularizers | {f"{regularizer}_regularizer": EntReg})
    with penalties(fusion) as charges:
        fusion(torch.randn(4, 2, 3, 8), torch.randn(4, 5))
    sum(charges).backward()
    reached = {
        name.partition(".")[0] for name, parameter in fusion.named_parameters() if parameter.grad is not None
    }
    assert reached == charged


@pytest.mark.parametrize("kind", [CommandModule, LSTMCommand, TransformerCommand])
def test_a_hard_keyword_is_the_best_word_in_evaluation_alone(kind):
    soft, hard, words = kind(6, 4, 2), kind(6, 4, 2, hard=True), torch.tensor([[1, 2, 3], [5, 4, 0]])
    hard.load_state_dict(soft.state_dict())
    assert hard(words).attention.max() < 1
    best = soft.eval()(words).attention.argmax(2)
    assert torch.equal(hard.eval()(words).attention, torch.nn.functional.one_hot(best, 3).float())


@pytest.mark.parametrize(("world", "penalty"), [("grid", "0.01"), ("room", "0.1")])
def test_the_overlay_gives_every_task_of_a_world_the_same_agent(world, penalty):
    names = [name for name in bundled_configs() if name.startswith(f"gin/{world}_")]
    found = [config(name, "gin/parts/modular.gin").bindings() for name in names if "classifier" not in name]
    own = [{k: v for k, v in bindings.items() if "modular" in k or "entreg" in k} for bindings in found]
    assert own == [own[0]] * len(own)
    assert own[0]["cells/regularizer.entreg.penalty"] == penalty
    ablated = config(names[0], "gin/parts/modular.gin", "gin/parts/modular_no_cell_entreg.gin").bindings()
    assert ablated["cells/regularizer.entreg.penalty"] == "0.0"


def test_the_keyword_is_never_the_rarest_word():
    language, read = WordSlots(8, hide_name=True), []
    language.command.register_forward_pre_hook(lambda module, inputs: read.append(inputs[0].tolist()))
    language(torch.tensor([[1, 3, 0, 0], [1, 4, 5, 0], [1, 2, 3, 0], [1, 2, 6, 0], [1, 2, 7, 0]]))
    counted = language.heard.clone()
    language.eval()(torch.tensor([[1, 4, 5, 2], [3, 2, 1, 0], [6, 0, 0, 0]]))
    assert read[-1] == [[1, 2, 0, 0], [2, 1, 0, 0], [6, 0, 0, 0]]
    assert torch.equal(language.heard, counted)


def test_the_verb_is_heard_in_evaluation_when_no_word_stands_out():
    language = config("gin/grid_put_fixed.gin", "gin/parts/modular.gin").find("language").factory()(5).eval()
    language.heard += torch.tensor([0, 9, 9, 20, 1])  # Padding, two verbs, "a" and a name.
    with torch.no_grad():
        language.command.types.zero_()[3] = 1e-3 * language.command.query[0]
    find, lift = language(torch.tensor([[1, 3, 4], [2, 3, 4]])).unflatten(1, (3, -1))[:, -1]
    assert not torch.allclose(find, lift, atol=1e-3)


@pytest.mark.parametrize(
    ("base", "world", "penalty"), [("grid_put_fixed", "room", "0.1"), ("room_put", "grid", "0.01")]
)
def test_the_penalty_on_cells_follows_the_world(base, world, penalty):
    lines = [f"gin/{base}.gin", "gin/parts/modular.gin", f"experiment.situated.world = @world.{world}"]
    name = "cells/regularizer.entreg.penalty"
    assert config(*lines).bindings()[name] == penalty != config(*lines[:2]).bindings()[name]
    assert config(*lines[:2], f"{name} = 0.5", lines[2]).bindings()[name] == "0.5"
