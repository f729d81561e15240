"""Run folders, resuming, and bad days."""

import errno
import functools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import zoo
from support import QUICK_AGENT, QUICK_GSCAN, SMALL_BATCH, flags, results, same_weights, weights
from zoo.errors import Diverged, ZooError
from zoo.experiments.folder import RunFolder, exclusive
from zoo.experiments.settings import choose_device
from zoo.learning.optimizers import Optimizer

EVERY_STEP = "run.checkpoint_seconds = 0"
train = functools.partial(zoo.train, *QUICK_GSCAN, bindings=[EVERY_STEP])


def test_the_folder_holds_what_the_contract_says(gscan_run):
    found = results(gscan_run)
    assert (found["format"], found["seed"], found["steps"]) == (1, 0, 10)
    assert found["seconds"] > 0
    assert found["metrics"]["visual"].keys() == {"accuracy", "episodes", "grounding", "seen", "qualifiers"}
    assert "regularizer.entreg.penalty = 0.01" in (gscan_run / "config.gin").read_text()
    assert "torch" in json.loads((gscan_run / "versions.json").read_text())["versions"]
    assert Image.open(gscan_run / "curve.png").width > 500
    log = EventAccumulator(str(gscan_run / "tensorboard")).Reload()
    assert [event.step for event in log.Scalars("loss")] == list(range(1, 11))


def test_a_finished_run_loads_as_a_model(gscan_run, agent_run):
    for folder in (gscan_run, agent_run):
        loaded = zoo.load(folder)
        assert same_weights(loaded.model.state_dict(), weights(folder))
        assert loaded.evaluate() == results(folder)["metrics"]
    assert results(agent_run)["metrics"].keys() == {"train", "test"}


def fail_at(monkeypatch, owner, name, call, error):
    """Make the `call`th call of a function raise `error`."""
    real, calls = getattr(owner, name), []

    def failing(*arguments, **keywords):
        calls.append(1)
        if len(calls) == call:
            raise error
        return real(*arguments, **keywords)

    monkeypatch.setattr(owner, name, failing)


def test_ctrl_c_then_the_same_command_gives_the_same_weights(cli, gscan_run, tmp_path, monkeypatch):
    fail_at(monkeypatch, Optimizer, "step", 6, KeyboardInterrupt)
    command = ["run", *flags(*QUICK_GSCAN, EVERY_STEP), "--out", tmp_path]
    cli(*command, status=130)
    assert RunFolder(tmp_path).load_checkpoint()["step"] == 5
    cli(*command)
    assert same_weights(weights(tmp_path), weights(gscan_run))
    assert results(tmp_path)["curves"] == results(gscan_run)["curves"]


def test_kill_9_with_two_runs_on_one_cold_cache(tmp_path):
    environment, processes = os.environ | {"ZOO_CACHE": str(tmp_path / "cache")}, {}
    for name in ("killed", "unbroken"):
        command = [
            sys.executable,
            "-m",
            "zoo.run",
            *flags(*QUICK_GSCAN, EVERY_STEP),
            "--steps",
            "100",
            "--out",
            tmp_path / name,
        ]
        processes[name] = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    while not (tmp_path / "killed" / "checkpoint.previous.pt").exists():
        assert processes["killed"].poll() is None
        time.sleep(0.01)
    processes["killed"].kill()
    assert [process.wait() for process in processes.values()] == [-signal.SIGKILL, 0]
    train(steps=100, out=tmp_path / "killed")
    assert same_weights(weights(tmp_path / "killed"), weights(tmp_path / "unbroken"))
    assert len(list((tmp_path / "cache").glob("*.npz"))) == 1


@pytest.mark.parametrize(("function", "call"), [("fsync", 1), ("fsync", 2), ("replace", 1), ("replace", 2)])
def test_a_failure_at_any_point_of_a_save_keeps_the_last_checkpoint(tmp_path, monkeypatch, function, call):
    folder = RunFolder(tmp_path)
    folder.save_checkpoint({"step": 1})
    folder.save_checkpoint({"step": 2})
    fail_at(monkeypatch, os, function, call, OSError(errno.ENOSPC, "No space left on device"))
    with pytest.raises(OSError, match="No space"):
        folder.save_checkpoint({"step": 3})
    assert folder.load_checkpoint()["step"] == 2
    assert not list(tmp_path.glob("*.partial"))


def test_a_full_disk_is_one_message_and_the_run_resumes(cli, gscan_run, tmp_path, monkeypatch):
    fail_at(monkeypatch, os, "fsync", 9, OSError(errno.ENOSPC, "No space left on device"))
    command = ["run", *flags(*QUICK_GSCAN, EVERY_STEP), "--out", tmp_path]
    assert "checkpoint.pt: No space left" in cli(*command, status=2)
    cli(*command)
    assert same_weights(weights(tmp_path), weights(gscan_run))


@pytest.mark.parametrize("damage", [lambda b: b[:999], lambda b: b[:50_000] + bytes(64) + b[50_064:]])
def test_a_damaged_checkpoint_falls_back_and_says_so(gscan_run, tmp_path, capsys, damage):
    train(out=tmp_path)
    (tmp_path / "results.json").unlink()
    (path := tmp_path / "checkpoint.pt").write_bytes(damage(path.read_bytes()))
    train(out=tmp_path)
    assert re.search(r"(?s)checkpoint.pt is damaged.*from step 9", capsys.readouterr().err)
    assert same_weights(weights(tmp_path), weights(gscan_run))


def test_a_loss_that_is_not_finite_stops_the_run(tmp_path, monkeypatch):
    step = Optimizer.step
    monkeypatch.setattr(
        Optimizer, "step", lambda self, loss: step(self, loss * (torch.nan if self.updates == 4 else 1))
    )
    with pytest.raises(Diverged, match="from step 4 is kept"):
        train(out=tmp_path)
    assert all(tensor.isfinite().all() for tensor in weights(tmp_path).values())
    assert not (tmp_path / "results.json").exists()


def test_a_second_run_on_a_folder_is_refused(tmp_path):
    with exclusive(tmp_path), pytest.raises(ZooError, match="in use"):
        train(out=tmp_path)


def test_another_config_or_other_data_is_refused(cli, gscan_run, tiny_file, tmp_path):
    assert "run.seed is 0 there and 1 here" in cli(
        "run", *flags(*QUICK_GSCAN), "--seed", 1, "--out", gscan_run, status=2
    )
    command = [
        "run",
        "--gin",
        "gin/gscan.gin",
        "--data",
        tiny_file,
        "--steps",
        1,
        "--out",
        tmp_path / "é run",
    ]
    cli(*command)
    (tmp_path / "é run" / "results.json").unlink()
    tiny_file.write_text(tiny_file.read_text().replace("red", "tan"))
    assert "has changed" in cli(*command, status=2)


def test_a_newer_format_is_refused_by_name(gscan_run, tmp_path):
    shutil.copytree(gscan_run, tmp_path, dirs_exist_ok=True)
    torch.save({"format": 99}, tmp_path / "checkpoint.pt")
    with pytest.raises(ZooError, match="format 99 needs a newer release"):
        zoo.load(tmp_path)


@pytest.mark.parametrize(
    ("files", "bindings", "steps"),
    [
        (QUICK_GSCAN, [], 3),
        (QUICK_AGENT, SMALL_BATCH, 40),
        ([*QUICK_AGENT, "gin/parts/ppo.gin"], ["learner.ppo.envs = 4", "learner.ppo.unroll = 5"], 40),
        (["gin/room_put.gin", QUICK_AGENT[1]], [*SMALL_BATCH, "world.room.time_limit = 5"], 40),
        (["gin/room_classifier.gin", QUICK_AGENT[1]], ["learner.classifier.batch_size = 4"], 8),
    ],
)
def test_the_same_seed_gives_the_same_results(tmp_path, files, bindings, steps):
    found = [
        zoo.train(*files, bindings=bindings, steps=steps, seed=seed, out=tmp_path / str(n))
        for n, seed in enumerate([5, 5, 6])
    ]
    assert found[0]["metrics"] == found[1]["metrics"]
    assert same_weights(weights(tmp_path / "0"), weights(tmp_path / "1"))
    assert not same_weights(weights(tmp_path / "0"), weights(tmp_path / "2"))


def test_an_agent_resumes(tmp_path, monkeypatch):
    fail_at(monkeypatch, Optimizer, "step", 3, KeyboardInterrupt)
    run = functools.partial(
        zoo.train, *QUICK_AGENT, bindings=[*SMALL_BATCH, EVERY_STEP], steps=80, out=tmp_path
    )
    with pytest.raises(KeyboardInterrupt):
        run()
    assert [step for step, _ in run()["curves"]["entropy"]] == [20, 40, 60, 80]
    assert RunFolder(tmp_path).load_checkpoint()["learner"]["updates"] == 4


def test_the_device_defaults_to_a_gpu_if_there_is_one(monkeypatch):
    for present, expected in ((True, "cuda"), (False, "cpu")):
        monkeypatch.setattr(torch.cuda, "is_available", lambda present=present: present)
        assert choose_device("auto").type == expected


def test_a_checkpoint_from_a_gpu_opens_on_a_cpu(gscan_run, tmp_path, monkeypatch):
    shutil.copytree(gscan_run, tmp_path, dirs_exist_ok=True)
    state = RunFolder(tmp_path).load_checkpoint()
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:0")
        RunFolder(tmp_path).save_checkpoint(state)
    assert b"cuda:0" in (tmp_path / "checkpoint.pt").read_bytes()
    assert same_weights(zoo.load(tmp_path).model.state_dict(), state["model"])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_every_family_trains_on_a_gpu_and_agrees_with_the_cpu(cli):
    assert "grid" in cli("device", "cuda", "--quick")
