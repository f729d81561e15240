"""Every member of a kind, inside the whole agent."""

import numpy as np
import pytest
import torch

from support import QUICK_AGENT, SMALL_BATCH, experiment, plain_members
from zoo.components.regularizers import penalties
from zoo.errors import ConfigError
from zoo.experiments.base import Selection
from zoo.models.agent import Observation

SWAPS = [
    (kind, selector)
    for kind in ("vision", "language", "fusion", "memory")
    for selector in plain_members(kind)
]
SWAPS += [
    (f"{stage}_regularizer", s)
    for stage in ("vision", "language", "fusion", "memory")
    for s in plain_members("regularizer")
]


@pytest.mark.parametrize(("slot", "selector"), SWAPS)
def test_one_line_swaps_a_part_and_all_of_it_trains(slot, selector):
    built = experiment(*QUICK_AGENT, *SMALL_BATCH, f"agent.situated.{slot} = @{selector}")
    before = {name: p.clone() for name, p in built.model.named_parameters() if name.startswith(f"{slot}.")}
    assert np.isfinite(list(built.learner(40).train(0, 40).values())).all()
    assert [name for name, old in before.items() if torch.equal(old, built.model.get_parameter(name))] == []
    assert built.evaluate(Selection(["test"], 1))["test"]["episodes"] == 1


@pytest.mark.parametrize("selector", plain_members("head"))
def test_each_head_trains_with_one_learner_and_is_refused_by_the_others(selector):
    trained = []
    for learner in ("vtrace", "classifier", "tianshou_dqn"):
        lines = [f"agent.situated.head = @{selector}", f"experiment.situated.learner = @learner.{learner}"]
        lines += ["agent.situated.memory = @memory.none", "world.room.width = 16", "world.room.height = 16"]
        try:
            trained.append(experiment("gin/room_color_shape.gin", *lines).learner(1).train(0, 1))
        except ConfigError as error:
            assert "head" in str(error)
    assert len(trained) == 1


def scene(built, count=6):
    world = built.world(count, "train")
    world.reset(world.rows)
    return world, built.model.perceive(world, world.rows, np.zeros(count), np.zeros(count, dtype=bool))


@pytest.mark.parametrize("part", [*plain_members("fusion"), "vision.pooled_tiles"])
def test_the_atlas_path_is_the_same_as_running_on_pixels(part):
    built = experiment("gin/grid_put_fixed.gin", f"agent.situated.{part.partition('.')[0]} = @{part}")
    agent, (world, tiled), found = built.model.eval(), scene(built), []
    for percept in (tiled, tiled._replace(image=torch.from_numpy(world.images(world.rows)))):
        logits = agent.step(percept, agent.initial_state(6)).logits
        found.append((logits, torch.autograd.grad(logits.square().sum(), list(agent.vision.parameters()))))
    assert tiled.image.shape == (6, 11, 11)
    torch.testing.assert_close(*found, atol=1e-6, rtol=1e-4)


@pytest.mark.parametrize("memory", plain_members("memory"))
def test_an_unroll_equals_single_steps_and_forgets_at_a_start(memory):
    agent = (built := experiment(*QUICK_AGENT, f"agent.situated.memory = @{memory}")).model
    steps = [scene(built)[1] for _ in range(3)]
    steps[2].start[0], state = True, agent.initial_state(6)
    whole = agent(Observation(*map(torch.stack, zip(*steps, strict=True))), state).logits
    for time, percept in enumerate(steps):
        logits, _, state = agent.step(percept, state)
        torch.testing.assert_close(logits, whole[time])
    fresh = agent.step(steps[2], agent.initial_state(6)).logits
    torch.testing.assert_close(fresh[0], whole[2, 0])
    assert torch.allclose(fresh[1], whole[2, 1]) == (memory == "memory.none")


@pytest.mark.parametrize("used", [True, False])
def test_the_previous_reward_is_an_optional_input(used):
    built = experiment(*QUICK_AGENT, f"agent.situated.previous_reward = {used}")
    percept, state = scene(built)[1], built.model.initial_state(6)
    plain, rewarded = (
        built.model.step(percept._replace(reward=torch.full((6,), r)), state) for r in (0.0, 1.0)
    )
    assert torch.equal(plain.logits, rewarded.logits) != used


def test_a_regularizer_charges_inside_the_agent():
    built = experiment(*QUICK_AGENT, "gin/parts/agent_entreg.gin")
    with penalties(built.model) as charges:
        built.model.step(scene(built)[1], built.model.initial_state(6))
    assert len(charges) == 2
    assert min(charges) > 0


def test_bfloat16_vision_stays_close_to_full_precision():
    frames = torch.randint(256, (2, 48, 64, 3), dtype=torch.uint8)
    half, full = (
        experiment("gin/room_lift.gin", f"vision.strided.bfloat16 = {flag}").model.vision(frames)
        for flag in (True, False)
    )
    assert not torch.equal(half, full)
    torch.testing.assert_close(half, full, atol=0.15, rtol=0.05)
