"""The stacked model against a literal Algorithm 1."""

import pytest
import torch

from zoo.bench._literal import LiteralModel
from zoo.components.regularizers import penalties
from zoo.models.assisted import AssistedModel


@pytest.fixture
def model():
    model = AssistedModel(12, 11, (4, 4, 4))
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    return model


@pytest.fixture
def inputs():
    words = torch.randint(1, 12, (16, 6)) * (torch.arange(6) < torch.randint(2, 7, (16, 1)))
    present = torch.arange(7) < torch.randint(1, 8, (16, 1))
    return (
        words,
        (torch.rand(16, 7, 11) < 0.3) & present[..., None],
        present,
        torch.randn(16, 7, 2),
        torch.ones(16, 1),
    )


@pytest.mark.parametrize("attribute_type", [torch.bool, torch.float32])
def test_logits_penalty_and_gradients_agree(model, inputs, attribute_type):
    literal = LiteralModel(model.eval()).eval()
    with penalties(model) as charges:
        ours = torch.cat(model(inputs[0], inputs[1].to(attribute_type), *inputs[2:]), dim=1)
    theirs = torch.cat(literal(*inputs), dim=1)
    assert len(literal.regularization) == 27
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(sum(charges), sum(literal.regularization))
    sum(charges, ours.square().sum()).backward()
    sum(literal.regularization, theirs.square().sum()).backward()
    pairs = [
        (model.grounding.command.types, torch.cat([query.types.grad for query in literal.queries], dim=1)),
        (model.prediction.networks[0].weight, torch.stack([net[0].weight.grad for net in literal.networks])),
        (
            model.prediction.networks[-1].weight,
            torch.stack([net[-1].weight.grad for net in literal.networks]),
        ),
    ]
    for parameter, gradient in pairs:
        torch.testing.assert_close(parameter.grad, gradient, atol=1e-4, rtol=1e-3)


def test_noise_drawn_after_the_linear_maps_has_the_same_effect(model, inputs):
    many = [x[:1].repeat_interleave(8000, 0) for x in inputs]
    many[2] = torch.ones_like(many[2])
    with torch.no_grad():
        ours, theirs = (torch.cat(net(*many), dim=1) for net in (model, LiteralModel(model)))
    torch.testing.assert_close(ours.std(0), theirs.std(0), rtol=0.06, atol=0)
    assert ((ours.mean(0) - theirs.mean(0)).abs() < 0.08 * theirs.std(0)).all()


def test_the_order_of_objects_and_padding_change_nothing(model, inputs):
    words, attributes, present, positions, first = inputs
    order, padded = torch.randperm(7), torch.nn.functional.pad(words, (0, 3))
    changed = model.eval()(padded, attributes[:, order], present[:, order], positions[:, order], first)
    torch.testing.assert_close(changed, model(*inputs))


def test_hard_attention_takes_the_best_object_in_evaluation_only(model, inputs):
    grounding = model.grounding
    soft = grounding.eval()(*inputs[:3]).objects
    grounding.hard = True
    assert torch.equal(grounding(*inputs[:3]).objects > 0, soft == soft.amax(1, keepdim=True))
    assert (grounding.train()(*inputs[:3]).objects > 0).sum() > 2 * len(soft)
