"""Every bundled agent config takes real updates, at both scales."""

import contextlib

import numpy as np
import pytest

from support import experiment
from zoo.components.fusion import Concatenation
from zoo.components.vision import ResidualVision
from zoo.config import bundled_configs

AGENTS = [name for name in bundled_configs() if name.startswith(("gin/grid_", "gin/room_", "gin/minigrid"))]


def two_updates(name, *overlays):
    small = (
        ["learner.classifier.batch_size = 2"]
        if "classifier" in str((name, *overlays))
        else ["learner.vtrace.envs = 1", "learner.vtrace.unroll = 2"]
    )
    small += ["data.generated.resampling = 1", "data.generated.grid_size = 4"] * ("gscan" in name)
    small += ["world.gymnasium.sampled = 3"] * ("minigrid" in name)
    built = experiment(name, *overlays, *small)
    before = built.model.head.output.weight.clone()
    with contextlib.closing(built.learner(100)) as learner:
        values = learner.train(0, 4)
    assert np.isfinite(list(values.values())).all()
    assert not before.equal(built.model.head.output.weight)
    return built.model, values


@pytest.mark.parametrize("name", AGENTS)
def test_cpu_scale(name):
    assert not isinstance(two_updates(name)[0].vision, ResidualVision)


@pytest.mark.parametrize("name", [name for name in AGENTS if "room" in name] + ["gin/grid_put_fixed.gin"])
def test_paper_scale(name):
    files = [name, f"gin/parts/{'room_' * ('room' in name)}paper_scale.gin"]
    if "classifier" in name:
        files = ["gin/room_color_shape.gin", files[1], "gin/parts/classifier.gin"]
    agent, values = two_updates(*files)
    assert (type(agent.vision), type(agent.fusion)) == (ResidualVision, Concatenation)
    assert "expert_loss" not in values
    assert agent.spaces.width == (96 if "room" in name else 99)
