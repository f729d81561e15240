"""Other people's machines: accelerators, quotas, and installs that cannot be written to."""

import json
import os
import threading
from collections import Counter
from types import SimpleNamespace

import pytest
import torch

import zoo
from support import QUICK_GSCAN, ROOT, config, python
from zoo.bench import device
from zoo.errors import ZooError
from zoo.experiments import _cluster, _machine, scheduler
from zoo.experiments.settings import choose_device
from zoo.experiments.study import load_study


@pytest.mark.skipif(
    not hasattr(torch.utils.backend_registration, "_setup_privateuseone_for_python_backend"),
    reason="this torch cannot define a device in Python",
)
def test_every_family_trains_resumes_and_evaluates_on_a_strict_device():
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    done = python(ROOT / "tests/experiments/on_standin.py", env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    syncs, _, *rows = done.stdout.splitlines()
    assert [" ok " in row for row in rows] == [True] * len(device.FAMILIES)
    # An agent needs one copy to the host for each step of its unroll. An update needs two more.
    assert json.loads(syncs) == {"gscan": 2, "grid": 20 + 2, "room": 5 + 2}


def test_the_device_check_gives_rates_and_fails_a_device_that_computes_otherwise(cli, monkeypatch):
    def load_run(folder, device):
        loaded = zoo.load(folder)
        loaded.model.head.output.bias.data += next(errors)
        return loaded

    errors = iter([0.1, 0])
    monkeypatch.setattr(device, "load_run", load_run)
    monkeypatch.setattr(device, "_SECONDS", 0.01)
    name, verdict, unit, *rates, difference = (
        cli("device", "cpu", "--only", "grid", status=1).splitlines()[1].split()
    )
    assert (name, verdict, unit, len(rates), float(difference)) == (
        "grid",
        "DIFFERS",
        "frames",
        2,
        pytest.approx(0.1),
    )
    errors = iter([float("nan"), 0])
    assert device.check("grid", "cpu", quick=True).difference == float("inf")


def test_auto_takes_an_apple_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert choose_device("auto").type == "mps"


@pytest.mark.parametrize(("slurm", "expected"), [("", 64), ("6", 6), ("100", 64)])
def test_the_core_count_heeds_slurm(monkeypatch, slurm, expected):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", slurm)
    assert _machine.cores() == expected


def test_a_study_spreads_its_runs_over_the_visible_gpus(tmp_path, monkeypatch):
    given, together = [], threading.Barrier(4, timeout=60)

    def run(text, threads, folder, stopping, gpu):
        given.append(gpu)
        together.wait()

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(scheduler, "run_in_process", run)
    scheduler.run_study(load_study(QUICK_GSCAN, ["study.seeds = [0, 1, 2, 3]"]), tmp_path, workers=4)
    assert Counter(given) == {"2": 2, "5": 2}


@pytest.mark.parametrize(("device", "present", "reserved"), [("auto", 2, 1), ("auto", 0, 0), ("cpu", 2, 0)])
def test_a_study_on_ray_reserves_a_gpu_if_the_run_would_take_one(tmp_path, device, present, reserved):
    asked = {}
    task = SimpleNamespace(remote=lambda *arguments: None)
    cluster = _cluster.Cluster("unused", scheduler.run_in_process)
    cluster._resources = {"CPU": 4, "GPU": present}
    cluster._ray = SimpleNamespace(
        remote=lambda **needs: asked.update(needs) or (lambda job: task), get=lambda _: None
    )
    cluster.launch(config(*QUICK_GSCAN, f"run.device = '{device}'"), tmp_path)
    assert asked["num_gpus"] == reserved


def test_a_cluster_with_no_workers_yet_must_be_told_the_device():
    cluster = _cluster.Cluster("unused", scheduler.run_in_process)
    cluster._resources = {}
    cluster.check("cpu")
    with pytest.raises(ZooError, match="no workers yet"):
        cluster.check("auto")


def test_code_compiles_where_no_cache_can_be_written(tmp_path):
    """A file in the place of each folder stops even the superuser."""
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / "kernel.py").write_text(
        "from zoo.worlds._compiled import compiler\nprint(compiler()(lambda x: 2 * x)(21))\n"
    )
    home = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "home"))
    done = python(tmp_path / "kernel.py", env=os.environ | home)
    assert done.stdout == "42\n", done.stderr
