"""Checks a device: each family of model trains on it, resumes, and agrees with the CPU."""

import contextlib
import math
import tempfile
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from zoo.config import Bind, Config, load_config
from zoo.experiments._machine import torch_settings
from zoo.experiments.base import Context, Selection
from zoo.experiments.runner import load_run, run

TOLERANCE = 0.02  # A GPU may round products to ten bits.
_SECONDS = 2  # For each rate.
# The length task has fewer splits to score.
_GSCAN = ["gin/parts/quick_gscan.gin", "data.generated.max_train_length = 15"]
_GRID = "gin/grid_put_scrolling_guided.gin"
FAMILIES = {
    "assisted": ["gin/gscan_fast.gin", *_GSCAN],
    "command LSTM": ["gin/gscan.gin", *_GSCAN, "grounding.attention.command = @command.lstm"],
    "unaided": ["gin/gscan_unaided.gin", *_GSCAN],
    "first scene": ["gin/gscan_first_scene.gin", *_GSCAN],
    "seq2seq": ["gin/gscan_seq2seq.gin", *_GSCAN],
    "semantic": ["gin/gscan_semantic.gin", *_GSCAN],
    "relational": ["gin/reascan.gin", "experiment.gscan.data = @data.generated", *_GSCAN],
    "grid": [_GRID],
    "ppo": [_GRID, "experiment.situated.learner = @learner.ppo", "gin/parts/agent_entreg.gin"],
    "modular": [_GRID, "gin/parts/modular.gin", "gin/parts/self_pointing.gin"],
    "transformers": [
        _GRID,
        "agent.situated.language = @language.transformer",
        "agent.situated.memory = @memory.transformer",
        "learner.vtrace.auxiliary_losses = [@loss.reward_prediction]",
    ],
    "tianshou_ppo": [_GRID, "gin/parts/tianshou_ppo.gin", "agent.situated.memory = @memory.stack"],
    "tianshou_dqn": [_GRID, "gin/parts/tianshou_dqn.gin"],
    "imitation": [
        _GRID,
        "experiment.situated.learner = @learner.imitation",
        "learner.imitation.demonstrations = 25",
        "agent.situated.fusion = @fusion.convolutional",
    ],
    "room": ["gin/room_put.gin", "vision.strided.bfloat16 = False"],
    "classifier": ["gin/room_classifier.gin", "vision.strided.bfloat16 = False"],
    "paper_scale": [
        _GRID,
        "gin/parts/paper_scale.gin",
        "learner.vtrace.envs = 8",
        "learner.vtrace.unroll = 10",
    ],
}
# What makes a family's run tiny, for the settings that it has.
_TINY = {
    "episodes": 2,
    "batch_size": 4,
    "envs": 2,
    "unroll": 4,
    "updates": 1,
    "time_limit": 3,
    "max_tokens": 2,
    "evaluations": 0,
}


class Checked(NamedTuple):
    unit: str
    rate: float | None
    cpu_rate: float | None
    difference: float  # Between the two devices' outputs from the same weights, over the largest output.


def check(family: str, device: str, quick: bool = False) -> Checked:
    """`quick` leaves out the rates."""
    sources = [line if line.endswith(".gin") else Bind(line) for line in FAMILIES[family]]
    whole = load_config(sources)
    tiny = [
        Bind(f"{name} = {_TINY[key]}") for name in whole.bindings() if (key := name.split(".")[-1]) in _TINY
    ]
    with tempfile.TemporaryDirectory() as folder:
        for steps in (1, 2):  # The second resumes from the first one's checkpoint.
            own = Bind(f"run.device = {device!r}\nrun.steps = {steps}\nrun.loggers = []")
            unit = run(load_config([*sources, *tiny, own]), folder)["unit"]
        ours, theirs = (_first_outputs(load_run(folder, device=name)) for name in (device, "cpu"))
    gaps = [(a - b).abs().max() / b.abs().max().clamp(min=1) for a, b in zip(ours, theirs, strict=True)]
    difference = float(torch.stack(gaps).max().nan_to_num(math.inf, math.inf))
    rate, cpu_rate = (None if quick else _rate(whole, name) for name in (device, "cpu"))
    return Checked(unit, rate, cpu_rate, difference)


def _first_outputs(experiment: Any) -> Sequence[Tensor]:
    """Of each part of the model, as it is scored on the same examples or first frames."""
    found: dict[nn.Module, list[Tensor]] = {}

    def keep(part: nn.Module, inputs: Any, output: Any) -> None:
        tensors = (leaf for leaf in tree_leaves(output) if isinstance(leaf, Tensor) and leaf.numel())
        found.setdefault(part, [leaf.float().cpu().clamp(-1e4, 1e4) for leaf in tensors])

    for part in experiment.model.children():
        part.register_forward_hook(keep)
    experiment.evaluate(Selection(["test"], 2))
    return [tensor for part in experiment.model.children() for tensor in found.get(part, ())]


def _rate(config: Config, device: str) -> float:
    """By the clock on the wall, since a GPU's time is not this process's. Each update waits for its loss."""
    settings = config.root.factory()()
    experiment = settings.experiment(Context(0, torch.device(device)))
    with torch_settings(settings.threads), contextlib.closing(experiment.learner(settings.steps)) as learner:
        learner.train(0, size := learner.steps_per_update)
        start, done = time.perf_counter(), 0
        while (passed := time.perf_counter() - start) < _SECONDS:
            learner.train(done, done := done + size)
    return done / passed
