"""What several test files use."""

import functools
import json
import subprocess
import sys
import threading
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

import registry
import zoo
from zoo import catalog
from zoo.config import Bind, load_config
from zoo.experiments.base import Context
from zoo.worlds.base import Outcome, Spaces, World
from zoo.worlds.episodes import EpisodeSpec
from zoo.worlds.splits import LongerSequence

_ONE_AT_A_TIME = threading.Lock()
ROOT = Path(__file__).parents[1]
QUICK_GSCAN = ["gin/gscan.gin", "gin/parts/quick_gscan.gin"]
QUICK_AGENT = ["gin/grid_put_scrolling_guided.gin", "gin/parts/quick_agent.gin"]
SMALL_BATCH = ["learner.vtrace.envs = 4", "learner.vtrace.unroll = 5"]


def members(kind):
    catalog.load()
    return [entry.selector for entry in registry.entries(kind)]


def every_task():
    """Each registered task by name, ready to call."""
    tasks = {selector: registry.get(selector).target for selector in members("task")}
    mixed = [tasks["task.color_shape"], tasks["task.lift"]]
    for selector in ("task.mixture", "task.curriculum"):
        tasks[selector] = functools.partial(tasks[selector], tasks=mixed)
    tasks["task.grammar"] = functools.partial(
        tasks["task.grammar"],
        shapes=["hat", "mug", "ball"],
        steps=2,
        splits={"test": lambda: LongerSequence(steps=2)},
    )
    return tasks


def plain_members(kind):
    """Without those that download weights, which have tests of their own."""
    return [name for name in members(kind) if name not in ("vision.timm", "language.pretrained")]


def config(*lines):
    return load_config([line if str(line).endswith(".gin") else Bind(line) for line in lines])


def experiment(*lines, seed=0):
    torch.manual_seed(seed)
    return config(*lines).root.factory()().experiment(Context(seed))


def flags(*lines):
    return [part for line in lines for part in ("--gin" if line.endswith(".gin") else "--bind", line)]


def shared(name):
    path = ROOT.parent / "shared" / "gscan" / name
    if not path.exists():
        pytest.skip(f"the benchmark file {name} is not beside the project")
    return path


def python(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)


def weights(folder):
    return torch.load(folder / "checkpoint.pt", weights_only=True)["model"]


def same_weights(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def results(folder):
    return json.loads((folder / "results.json").read_text())


def examples(dataset):
    """Every example as plain values, whatever the order of the tables."""
    return {
        name: [
            (
                dataset.phrases[split.phrase[row]],
                dataset.sequences[split.sequence[row]],
                split.agent[row].tolist(),
                [
                    (dataset.shapes[s], dataset.colors[c], *rest)
                    for s, c, *rest in split.objects[row].tolist()
                    if rest[0]
                ],
                int(split.target[row]),
            )
            for row in range(len(split))
        ]
        for name, split in dataset.splits.items()
    }


class Cue(World):
    """Shows one of two colors, then nothing. The third action must name the color."""

    spaces = Spaces(1, 1, ("x",), 1, ("red", "green"), np.eye(3, dtype=np.uint8).reshape(3, 1, 1, 3) * 255)

    def __init__(self, count, cut_off=False):
        super().__init__(count, "train")
        self.cue, self.time = np.zeros((2, count), dtype=int)
        self.cut_off = cut_off

    def reset(self, rows):
        self.cue[rows], self.time[rows] = [self.rng.randrange(2) for _ in rows], 0

    def step(self, rows, actions):
        self.time[rows] += 1
        over = self.time[rows] == 3
        won = over & (actions == self.cue[rows])
        return Outcome(won.astype(np.float32), over & (not self.cut_off), over & self.cut_off, won)

    def tiles(self, rows):
        return np.where(self.time[rows] == 0, self.cue[rows], 2)[:, None, None]

    def instructions(self, rows):
        return np.ones((len(rows), 1), dtype=np.int64)


def stage(world, goal, things):
    """Reset a task's world to this episode."""
    with mock.patch.object(world, "_draw", lambda rng: EpisodeSpec(goal.worded(""), things)):
        world.reset(world.rows)


def in_this_process(config, threads, folder, stopping):
    """Stands in for a study's child process, which takes seconds to start."""
    with _ONE_AT_A_TIME:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "given.gin").write_text(config)
        zoo.train(folder / "given.gin", out=folder)


def interpret_tianshou():
    """It compiles these afresh in every process, which takes longer than all the tests spend in them."""
    from tianshou.algorithm import algorithm_base
    from tianshou.data.buffer import manager

    for module in (algorithm_base, manager):
        vars(module).update({name: f.py_func for name, f in vars(module).items() if hasattr(f, "py_func")})
