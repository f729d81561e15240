"""This code beside a checkout of another release. Each trains in a process of its own, and they take turns."""

import contextlib
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from zoo.bench._timing import Figure
from zoo.errors import ZooError

# It uses only what the first release had. For each line read, it prints the rate over that many updates.
_PROGRAM = """
import sys, time, torch
from zoo.config import load_config
from zoo.experiments._machine import torch_settings
from zoo.experiments.base import Context

with torch_settings(1):
    torch.manual_seed(0)
    settings = load_config([sys.argv[1]]).root.factory()()
    learner = settings.experiment(Context()).learner(settings.steps)
    for line in sys.stdin:
        steps, start = int(line) * learner.steps_per_update, time.process_time()
        learner.train(0, steps)
        print(steps / (time.process_time() - start), flush=True)
"""
_CONFIGS = (
    ("room_put.gin", "frames/s", 12, 2),
    ("grid_put_scrolling.gin", "frames/s", 15, None),
    ("gscan_seq2seq.gin", "updates/s", 4, 3),
    ("gscan.gin", "updates/s", 150, None),
)


def release(quick: bool, folder: str | None) -> Iterator[Figure]:
    if folder is None:
        raise ZooError("it needs --release FOLDER")
    if not Path(folder, "zoo").is_dir():
        raise ZooError(f"{folder} is not a checkout of this project")
    for name, unit, updates, target in _CONFIGS:
        with contextlib.ExitStack() as stack:
            sides = [
                stack.enter_context(_start(root, name)) for root in (Path(__file__).parents[2], Path(folder))
            ]
            rounds = [
                [_rate(side, 1 if quick else updates) for side in sides] for _ in range(3 if quick else 9)
            ]
        ours, theirs = map(statistics.median, zip(*rounds[2:], strict=True))  # The first two warm up.
        yield Figure(f"training {name}", unit, ours, theirs, "the first release", target)


def _start(root: Path, name: str) -> "subprocess.Popen[str]":
    return subprocess.Popen(
        [sys.executable, "-c", _PROGRAM, f"gin/{name}"],
        cwd=root,
        env=os.environ | {"PYTHONPATH": str(root.resolve())},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def _rate(process: "subprocess.Popen[str]", updates: int) -> float:
    assert process.stdin and process.stdout
    print(updates, file=process.stdin, flush=True)
    if not (line := process.stdout.readline()):
        raise ZooError("a training process has failed")
    return float(line)
