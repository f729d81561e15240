"""Each fast path of an agent's training, beside the plain version that states its meaning."""

import functools

import numpy as np
import pytest
import torch

from support import experiment
from zoo.components._dropout import QuickDropout
from zoo.learning.samplers import Uniform
from zoo.worlds._solving import solved
from zoo.worlds.room.world import RoomWorld
from zoo.worlds.tasks import Put


def test_a_frame_is_drawn_once_and_again_when_anything_changes(monkeypatch):
    world, drawn = RoomWorld(3, task=Put, layout="ahead"), []
    render = world.renderer.render
    monkeypatch.setattr(world.renderer, "render", lambda rows: drawn.append(rows.tolist()) or render(rows))
    world.reset(world.rows)
    first = world.images(world.rows)
    assert world.pointed(world.rows).any()
    world.scene.bodies["color"][1] = 0
    changed = (world.images(world.rows) != first).any((1, 2, 3))
    assert (drawn, changed.tolist()) == ([[0, 1, 2], [1]], [False, True, False])


def test_the_quick_physics_of_training_plays_the_same_game():
    worlds = [RoomWorld(60, task=Put, layout="ahead") for _ in range(2)]
    worlds[1].set_progress(0.0)
    shares = [
        solved(world, functools.partial(lambda rows, w: w.advice(rows).argmax(1), w=world))
        for world in worlds
    ]
    assert min(shares) > 0.95
    exact, quick = (world.scene.bodies["position"][:, :3] for world in worlds)
    assert np.median(np.linalg.norm(exact - quick, axis=2).max(1)) < 0.02


def test_seq2seqs_fused_decoder_and_sparse_convolutions_give_the_plain_loss_and_gradient():
    built = experiment("gin/gscan_seq2seq.gin", "gin/parts/quick_gscan.gin")
    model, training_set = (
        built.model.eval(),
        built.protocol.training_set(built.dataset, built.dataset.splits["train"]),
    )
    for parameter in model.parameters():
        parameter.data *= 3  # Out of the range in which every activation is nearly linear.
    draw, found = Uniform(training_set.labels).draw(30), []
    for _ in range(2):
        loss = training_set.loss(draw)
        found.append([loss, *torch.autograd.grad(loss, list(model.parameters()))])
        for part in (model.convolutions[0], model.encoder):
            part.register_forward_hook(lambda *_: None)
    torch.testing.assert_close(*found, atol=2e-5, rtol=1e-3)
    assert not found[0][1].equal(found[1][1]), "the two paths are one"


def test_quick_dropout_has_its_rate_and_keeps_the_mean():
    dropout, ones = QuickDropout(0.3), torch.ones(999, 101)
    dropped = dropout(ones)
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.3] * 101, abs=0.06)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)
    assert dropout.eval()(ones).equal(ones)
