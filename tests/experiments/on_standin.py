"""Runs `zoo device` on the stand-in device, and prints how often an update copies to the host."""

import gc
import json
import sys
from unittest import mock

import torch

import standin
from support import QUICK_GSCAN, config, interpret_tianshou
from zoo.cli import program
from zoo.experiments.base import Context

COUNTED = {"gscan": QUICK_GSCAN, "grid": ["gin/grid_put_fixed.gin"], "room": ["gin/room_put.gin"]}


def syncs(files):
    small = ["learner.vtrace.envs = 4"] if files is not QUICK_GSCAN else []
    built = config(*files, *small).root.factory()().experiment(Context(0, torch.device("standin")))
    learner = built.learner(10**6)
    standin.SYNCS.clear()
    learner.train(0, learner.steps_per_update)
    return standin.SYNCS.total()


if __name__ == "__main__":
    gc.disable()
    standin.install()
    interpret_tianshou()
    mock.patch("zoo.experiments.runner.draw_curves").start()  # It is slow, and sees no tensor.
    mock.patch("zoo.worlds.task_world._SAMPLED", 20).start()
    print(json.dumps({name: syncs(files) for name, files in COUNTED.items()}))
    sys.exit(program("device", "standin", "--quick"))
