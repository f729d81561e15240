"""Trains, resumes and evaluates each family of configs on the stand-in device, and prints what happened."""

import json
import sys
import traceback
from pathlib import Path
from unittest import mock

import standin
import zoo
from support import QUICK_AGENT, QUICK_GSCAN, SMALL_BATCH, config
from zoo.experiments.base import Context, Selection

GSCAN = [QUICK_GSCAN[1], "learner.supervised.batch_size = 4", "experiment.gscan.episodes = 2"]
GSCAN += ["data.generated.max_train_length = 15"]  # It has fewer splits to score.
AGENT = [QUICK_AGENT[1], "experiment.situated.episodes = 2"]
GRID = [QUICK_AGENT[0], *AGENT, *SMALL_BATCH, "world.grid.time_limit = 4"]
ROOM = [*AGENT, "world.room.time_limit = 3"]
FAMILIES = {
    "assisted": ["gin/gscan_fast.gin", *GSCAN],
    "other gscan parts": ["gin/gscan.gin", *GSCAN, "grounding.attention.command = @command.lstm"],
    "unaided": ["gin/gscan_unaided.gin", *GSCAN],
    "seq2seq": ["gin/gscan_seq2seq.gin", *GSCAN, "protocol.sequence.max_tokens = 3"],
    "semantic": ["gin/gscan_semantic.gin", *GSCAN, "protocol.stepwise.max_tokens = 2"],
    "relational": ["gin/reascan.gin", "experiment.gscan.data = @data.generated", *GSCAN],
    "grid": GRID,
    "ppo": [*GRID, "experiment.situated.learner = @learner.ppo", "gin/parts/agent_entreg.gin"],
    "modular": [*GRID, "gin/parts/modular.gin", "gin/parts/self_pointing.gin"],
    "transformers": [
        *GRID,
        "agent.situated.language = @language.transformer",
        "agent.situated.memory = @memory.transformer",
        "learner.vtrace.auxiliary_losses = [@loss.reward_prediction]",
    ],
    "tianshou_ppo": [*GRID, "gin/parts/tianshou_ppo.gin", "agent.situated.memory = @memory.stack"],
    "tianshou_dqn": [*GRID, "gin/parts/tianshou_dqn.gin", "learner.tianshou_dqn.updates = 1"],
    "room": ["gin/room_put.gin", *ROOM, *SMALL_BATCH],
    "classifier": ["gin/room_classifier.gin", *ROOM, "learner.classifier.batch_size = 4"],
    "paper_scale": [QUICK_AGENT[0], "gin/parts/paper_scale.gin", *GRID[1:], "vision.residual.channels = [4]"],
}
COUNTED = {"gscan": QUICK_GSCAN, "grid": ["gin/grid_put_fixed.gin"], "room": ["gin/room_put.gin"]}


def family(lines, out):
    from zoo.experiments.runner import run

    for steps in (1, 2):  # The second extends the first, from its checkpoint.
        found = run(
            config(*lines, "run.device = 'standin'", "run.evaluations = 0", f"run.steps = {steps}"), out
        )
    assert found["machine"]["device"] == "standin"
    for device in ("standin", "cpu"):
        assert zoo.load(out, device=device).evaluate(Selection(["test"], 1))["test"]["episodes"] == 1


def syncs(files):
    import torch

    small = ["learner.vtrace.envs = 4"] if files is not QUICK_GSCAN else []
    learner = (
        config(*files, *small).root.factory()().experiment(Context(0, torch.device("standin"))).learner(10**6)
    )
    standin.SYNCS.clear()
    learner.train(0, learner.steps_per_update)
    return standin.SYNCS.total()


if __name__ == "__main__":
    standin.install()
    mock.patch("zoo.experiments.runner.draw_curves").start()  # It is slow, and sees no tensor.
    report = {name: syncs(files) for name, files in COUNTED.items()}
    failures = {}
    for name, lines in FAMILIES.items():
        try:
            family(lines, Path(sys.argv[1], name))
        except Exception:
            failures[name] = traceback.format_exc()
    print(json.dumps({"syncs": report, "failures": failures}))
