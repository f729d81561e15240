import copy
import functools

import pytest
import torch
from torch import nn

import registry
from support import members
from zoo.errors import ConfigError
from zoo.learning.optimizers import Muon, Parameters


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="this torch has no Muon")
@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
def test_muon_moves_a_matrix_as_torchs_own_does(shape):
    torch.manual_seed(0)
    ours, theirs = (nn.Parameter(torch.zeros(shape)) for _ in range(2))
    muon = Muon([ours], learning_rate=1.0, clip_norm=None)
    reference = torch.optim.Muon([theirs], lr=1.0, momentum=0.9, weight_decay=0)
    for gradient in torch.randn(3, *shape):
        muon.step((ours * gradient).sum())
        theirs.grad = gradient.clone()
        reference.step()
    assert (ours - theirs).norm() < 0.03 * theirs.norm()


def test_muon_takes_any_shape_and_resumes():
    torch.manual_seed(0)
    shapes = [(), (3,), (4, 2, 3, 3)]
    first, unused = [nn.Parameter(torch.randn(shape)) for shape in shapes], nn.Parameter(torch.ones(2))
    start, muon = copy.deepcopy(first), Muon([*first, unused])
    muon.step(sum(p.square().sum() for p in first))
    assert all(new.norm() < old.norm() for new, old in zip(first, start, strict=True))
    second = copy.deepcopy(first)
    (resumed := Muon([*second, unused])).load_state_dict(copy.deepcopy(muon.state_dict()))
    for optimizer, parameters in ((muon, first), (resumed, second)):
        optimizer.step(sum(p.sin().sum() for p in parameters))
    assert all(map(torch.equal, first, second))
    assert unused.tolist() == [1, 1]


@pytest.mark.parametrize("selector", members("optimizer"))
def test_each_group_of_parameters_moves_as_it_would_alone(selector):
    build = functools.partial(registry.get(selector).target, decay=0.5, decay_every=1, clip_norm=None)
    together, apart = ([nn.Parameter(torch.eye(2)) for _ in range(2)] for _ in range(2))
    both = build([{"params": together[:1]}, {"params": together[1:], "lr": 0.1}])
    alone = [build(apart[:1]), build(apart[1:], learning_rate=0.1)]
    for _ in range(3):
        both.step(sum(parameter.sin().sum() for parameter in together))
        for optimizer, parameter in zip(alone, apart, strict=True):
            optimizer.step(parameter.sin().sum())
    torch.testing.assert_close(together, apart)
    torch.testing.assert_close(together[1].grad, apart[1].grad)


def test_muon_only_normalizes_the_parts_that_it_is_told_to_and_decays_all():
    model = torch.nn.ModuleDict({name: torch.nn.Linear(2, 2, bias=False) for name in ("language", "vision")})
    before, gradient = [part.weight.clone() for part in model.values()], torch.diag(torch.tensor([1.0, 0.1]))
    optimizer = Muon(Parameters(model), learning_rate=0.1, weight_decay=0.5, normalized=["language"])
    optimizer.step(sum((part.weight * gradient).sum() for part in model.values()))
    plain, whitened = (
        (0.95 * old - part.weight) / 0.1 for old, part in zip(before, model.values(), strict=True)
    )
    assert torch.allclose(plain, gradient / gradient.norm(), atol=1e-4)
    assert whitened[1, 1] > 0.6
    with pytest.raises(ConfigError, match="no part 'langage'"):
        Muon(Parameters(model), normalized=["langage"])


def test_muon_slows_the_steps_and_the_decay_of_a_part_by_its_factor():
    model = nn.ModuleDict({name: nn.Linear(2, 2, bias=False) for name in ("language", "vision")})
    for part in model.values():
        nn.init.eye_(part.weight)
    optimizer = Muon(Parameters(model), weight_decay=0.5, rate_factors={"vision": 0.25})
    optimizer.step(sum(part.weight.sum() for part in model.values()))
    full, slowed = (part.weight - torch.eye(2) for part in model.values())
    assert full.abs().min() > 0.005
    torch.testing.assert_close(slowed, full / 4)
    with pytest.raises(ConfigError, match="rate_factors: the model has no part 'visoin'"):
        Muon(Parameters(model), rate_factors={"visoin": 0.5})
