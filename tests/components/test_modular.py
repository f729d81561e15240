"""The modular agent's controller learns of an object only through the matches and two noisy channels."""

import functools

import pytest
import torch

from support import config
from zoo.components.modular import ModularFusion
from zoo.components.regularizers import EntReg, penalties
from zoo.config import bundled_configs
from zoo.errors import ConfigError
from zoo.worlds.tasks import Negation


def test_with_its_channels_shut_it_tells_only_where_the_matches_are():
    fusion, cells, asked = ModularFusion((2, 3, 8), 5).eval(), torch.randn(4, 2, 3, 8), torch.randn(4, 5)
    before = fusion(cells, asked)
    queries = fusion.query(asked).unflatten(1, (2, 8))
    unheeded = torch.linalg.svd(queries).Vh[:, -1]  # A direction that no query looks along.
    other_objects = cells + torch.randn(4, 2, 3, 1) * unheeded[:, None, None]
    assert not torch.allclose(before, fusion(other_objects, asked), atol=1e-3)
    fusion.cell_code.weight.data.zero_()
    torch.testing.assert_close(fusion(cells, asked), fusion(other_objects, asked), atol=1e-4, rtol=0)
    assert not torch.allclose(fusion(cells, asked), fusion(cells.roll(1, 2), asked), atol=1e-3)


def test_both_channels_are_charged_for_and_the_grounding_is_not():
    regularizer = functools.partial(EntReg, penalty=1.0)
    fusion = ModularFusion((2, 3, 8), 5, cell_regularizer=regularizer, instruction_regularizer=regularizer)
    with penalties(fusion) as charges:
        fusion(torch.randn(4, 2, 3, 8), torch.randn(4, 5))
    sum(charges).backward()
    reached = {
        name.partition(".")[0] for name, parameter in fusion.named_parameters() if parameter.grad is not None
    }
    assert reached == {"cell_code", "instruction_code"}


def test_the_overlay_gives_every_task_the_same_agent():
    names = [name for name in bundled_configs() if name.startswith(("gin/grid_", "gin/room_"))]
    found = [config(name, "gin/parts/modular.gin").bindings() for name in names if "classifier" not in name]
    own = [{k: v for k, v in bindings.items() if "modular" in k or "entreg" in k} for bindings in found]
    assert own == [own[0]] * len(own)


def test_our_own_held_out_objects_are_none_of_the_papers():
    for name in ("room_negation", "room_put_few"):
        tasks = [
            config(f"gin/{name}.gin", *more).find("task").factory()()
            for more in ([], ["gin/parts/dev_objects.gin"])
        ]
        assert not {goal.shape for goal in tasks[0].goals("test")} & set(tasks[1].shapes)
    with pytest.raises(ConfigError, match="as many trained objects"):
        Negation(trained=["mug"])
