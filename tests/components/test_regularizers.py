import pytest
import torch
from torch import nn

import registry
from support import members
from zoo.components.regularizers import ERL, EntReg, penalties


def test_entreg_adds_noise_in_training_only():
    layer, x = EntReg(noise=0.5), torch.ones(200, 200)
    assert (layer(x) - x).std().item() == pytest.approx(0.5, rel=0.02)
    assert torch.equal(layer.eval()(x), x)


def test_the_penalty_is_the_mean_square_before_noise_without_padding():
    layer, x = EntReg(penalty=0.1), torch.tensor([[1.0, 3.0], [100.0, 100.0]])
    with penalties(layer) as charges:
        layer(x, torch.tensor([[1.0], [0.0]]))
    assert sum(charges).item() == pytest.approx(0.5)


def test_penalties_are_collected_only_inside_the_block():
    model = nn.Sequential(ERL(3), nn.Linear(3, 3), EntReg())
    with penalties(model) as charges:
        model(torch.randn(5, 3))
    model(torch.randn(5, 3))
    assert len(charges) == 2
    sum(charges).backward()
    assert model[0].expand.grad.abs().sum() > 0


@pytest.mark.parametrize("selector", members("regularizer"))
def test_each_feature_is_treated_alone(selector):
    layer = registry.get(selector).target(4).eval()
    jacobian = torch.autograd.functional.jacobian(layer, torch.randn(4))
    assert torch.equal(jacobian, jacobian.diag().diag())
    assert jacobian.any()
