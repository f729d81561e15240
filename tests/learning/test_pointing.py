"""The expert's pointing is a target for the attention, and never an input."""

import math
from types import SimpleNamespace

import pytest
import torch

from support import QUICK_AGENT, SMALL_BATCH, experiment
from zoo.components.fusion import SpatialAttention
from zoo.errors import ConfigError
from zoo.experiments.base import Selection
from zoo.learning.losses.base import Update
from zoo.learning.losses.pointing import Pointing
from zoo.worlds.base import OBJECT, PLACE, World
from zoo.worlds.room.world import RoomWorld

ROOM = ["gin/room_put_few.gin", *SMALL_BATCH]
GRID = [*QUICK_AGENT, "agent.situated.fusion = @fusion.attention"]


def pointing_loss(log_attention, pointed, grid):
    agent = SimpleNamespace(fusion=SpatialAttention((*grid, 1), 1), vision=SimpleNamespace(shape=(*grid, 1)))
    return Pointing(agent)(Update({"fusion.choose": log_attention}, pointed))


def test_the_target_is_the_share_of_pixels_in_each_cell_or_else_nothing():
    pointed = torch.tensor([[[OBJECT, OBJECT, OBJECT, 0], [OBJECT, 0, 0, 0]]], dtype=torch.uint8)
    uniform = torch.full((1, 3, 3), 1 / 3).log()
    expected = 0.75 * math.log(0.75 * 3) + 0.25 * math.log(0.25 * 3) + math.log(3)
    assert pointing_loss(uniform, pointed, (1, 2)).item() == pytest.approx(expected)
    exact = torch.tensor([[[0, 0, 1], [0.75, 0.25, 0], [1, 0, 0]]]).clamp_min(1e-9).log()
    assert pointing_loss(exact, pointed // OBJECT * PLACE, (1, 2)).item() == pytest.approx(0, abs=1e-6)


def test_attention_follows_a_cell_wherever_it_is():
    fusion, language, looks = SpatialAttention((2, 3, 4), 5), torch.randn(1, 5), []
    fusion.choose.register_forward_hook(lambda module, inputs, output: looks.append(output))
    fusion(cells := torch.randn(1, 2, 3, 4), language)
    fusion(cells.roll(1, 1), language)
    before, after = looks
    torch.testing.assert_close(before.exp().sum(2), torch.ones(1, 4))
    torch.testing.assert_close(before[..., :-1].roll(3, 2), after[..., :-1])


@pytest.mark.parametrize(("learner", "weight"), [("vtrace", 1.0), ("ppo", 1.0), ("vtrace", 1e-9)])
def test_pointing_teaches_where_to_look(learner, weight):
    settings = {"envs": 16, "unroll": 5, "guidance": "@guidance.expert", "optimizer": "@optimizer.muon"}
    settings |= {"epochs": 1} if learner == "ppo" else {}
    lines = [f"learner.{learner}.{name} = {value}" for name, value in settings.items()]
    lines.append(f"guidance.expert.point = {weight}")
    learner = experiment(*GRID, f"experiment.situated.learner = @learner.{learner}", *lines).learner(10**6)
    first, _, last = (learner.train(a, b)["pointing_loss"] for a, b in [(0, 80), (80, 3200), (3200, 4000)])
    assert (last < first - 1.5) == (weight == 1)


def test_what_is_pointed_at_changes_the_loss_and_not_the_policy():
    learner = experiment(*ROOM).learner(10**6)
    learner.train(0, 1)
    unroll, _ = learner.collector.gather()
    flipped = unroll._replace(
        labels={**unroll.labels, "pointing_loss": unroll.labels["pointing_loss"].flip(3)}
    )
    true, false = map(learner.algorithm.replay, (unroll, flipped))
    assert torch.equal(true.log_policy, false.log_policy)
    assert true.auxiliary_terms["pointing_loss"] != false.auxiliary_terms["pointing_loss"]


def test_evaluation_never_asks_the_expert(monkeypatch):
    built = experiment(*ROOM)
    for name in ("advice", "pointed"):
        monkeypatch.setattr(RoomWorld, name, None)
    assert built.evaluate(Selection(["test"], 2))["test"]["episodes"] == 2


@pytest.mark.parametrize("line", ["agent.situated.fusion = @fusion.film", "fusion.attention.heads = 1"])
def test_pointing_needs_attention(line):
    with pytest.raises(ConfigError, match=r"set guidance\.expert\.point = 0"):
        experiment(*ROOM, line).learner(100)
    assert "pointing_loss" not in experiment(*ROOM, line, "guidance.expert.point = 0").learner(100).train(
        0, 1
    )


def test_pointing_needs_a_world_that_can(monkeypatch):
    monkeypatch.setattr(RoomWorld, "pointed", World.pointed)
    with pytest.raises(ConfigError, match="cannot point"):
        experiment(*ROOM).learner(100).train(0, 1)
