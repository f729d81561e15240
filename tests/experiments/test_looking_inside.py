"""Probes, curves and loggers."""

import csv
import os

import numpy as np
import pytest
import torch

import zoo
from support import QUICK_AGENT, QUICK_GSCAN, experiment, flags, python, results
from zoo.errors import ZooError
from zoo.experiments.base import Selection


def test_a_gscan_probe_lines_activations_up_with_labels(gscan_run):
    run = zoo.load(gscan_run)
    names = ["grounding.regularizer:input", "prediction.regularizer", "prediction.networks.1"]
    activations, attention, labels = run.probe(names, "A", episodes=30)
    assert {len(array) for group in (activations, attention, labels) for array in group.values()} == {30}
    target = activations[names[0]][np.arange(30), labels["target"]]
    assert np.array_equal(np.array(run.lexicon.shapes)[target[:, :2].argmax(1)], labels["shape"])
    assert attention["objects"].sum(1) == pytest.approx(1, abs=1e-5)
    assert labels["correct"].mean() == run.evaluate(Selection(["test"], 30))["test"]["accuracy"]
    with pytest.raises(ZooError, match="did you mean 'grounding'"):
        run.probe(["grouding"])


def test_an_agents_probe_has_a_row_for_each_step():
    run = experiment(*QUICK_AGENT, "agent.situated.fusion = @fusion.attention", "world.grid.time_limit = 6")
    activations, attention, labels = run.probe(["language", "memory"], "train", episodes=5)
    steps = len(labels["step"])
    assert (activations["memory"].shape, attention["cells"].shape) == ((steps, 256), (steps, 4, 5, 5))
    assert (labels["step"] == 0).sum() == 5
    assert all(shape in text for shape, text in zip(labels["shape"], labels["instruction"], strict=True))
    words = torch.from_numpy(np.stack([run.model.spaces.encode(text) for text in labels["instruction"]]))
    assert activations["language"] == pytest.approx(run.model.language(words).detach().numpy(), abs=1e-5)


def test_a_single_head_in_a_single_episode_is_not_taken_for_time():
    lines = ["agent.situated.fusion = @fusion.attention", "fusion.attention.heads = 1"]
    run = experiment(*QUICK_AGENT, *lines, "world.grid.time_limit = 2")
    activations, attention, labels = run.probe(["memory", "head"], "train", episodes=1)
    steps = len(labels["step"])
    assert attention["cells"].shape == (steps, 1, 5, 5)
    assert (activations["memory"].shape, activations["head"].shape) == ((steps, 256), (steps, 4))


def test_an_agents_gif_has_a_strip_for_its_attention():
    heights = []
    for fusion in ("film", "attention"):
        run = experiment(
            *QUICK_AGENT, f"agent.situated.fusion = @fusion.{fusion}", "world.grid.time_limit = 2"
        )
        heights.append(next(run.watch(Selection(["test"]))).frames[0].height)
    assert heights[1] > heights[0] + 80


def test_a_curve_follows_any_split_and_is_written_as_csv(tmp_path):
    curves = zoo.train(*QUICK_GSCAN, bindings=["experiment.gscan.followed = ['D']"], out=tmp_path)["curves"]
    rows = list(csv.DictReader((tmp_path / "curves.csv").read_text().splitlines()))
    assert [[int(row["step"]), float(row["loss"])] for row in rows] == curves["loss"]
    assert [row["accuracy/situational_1"] != "" for row in rows] == [False] * 9 + [True]


def test_weights_and_biases_logs_offline_beside_a_programs_own_run(tmp_path):
    pytest.importorskip("wandb")
    home = {f"WANDB_{name}_DIR": str(tmp_path / "home") for name in ("CONFIG", "CACHE", "DATA")}
    lines = flags(*QUICK_GSCAN, "run.loggers = [@logger.wandb]", "logger.wandb.project = 'episode'")
    host = (
        "import gc; gc.disable(); import sys, wandb, zoo.cli;"
        "mine = wandb.init(mode='offline', dir=sys.argv[-1] + '/host');"
        "assert zoo.cli.main(sys.argv[1:]) == 0; assert wandb.run is mine and mine.step == 0; mine.log({'x': 1})"
        "; gc.freeze()"
    )
    done = python("-c", host, "run", *lines, "--out", tmp_path, env=os.environ | home, timeout=120)
    assert done.returncode == 0, done.stderr
    (log,) = tmp_path.glob("wandb/offline-run-*/*.wandb")
    assert all(
        word in log.read_bytes() for word in (b"episode", b"accuracy/dev", b"regularizer.entreg.noise")
    )
    assert not (tmp_path / "tensorboard").exists()
    assert results(tmp_path)["steps"] == 10


def test_evaluate_prints_a_screenful_unless_asked_for_all(cli, gscan_run):
    assert (
        len(cli("evaluate", gscan_run).splitlines())
        <= 24
        < len(cli("evaluate", gscan_run, "--all").splitlines())
    )
