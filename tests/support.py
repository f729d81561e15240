"""What several test files use."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import registry
from zoo import catalog
from zoo.config import Bind, load_config
from zoo.experiments.base import Context

ROOT = Path(__file__).parents[1]
QUICK_GSCAN = ["gin/gscan.gin", "gin/parts/quick_gscan.gin"]
QUICK_AGENT = ["gin/grid_put_scrolling_guided.gin", "gin/parts/quick_agent.gin"]
SMALL_BATCH = ["learner.vtrace.envs = 4", "learner.vtrace.unroll = 5"]


def members(kind):
    catalog.load()
    return [entry.selector for entry in registry.entries(kind)]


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
