import os
import subprocess
import sys
import time
from collections import Counter

import filelock
import pytest

from support import QUICK_GSCAN, flags, results
from zoo.errors import ConfigError
from zoo.experiments import scheduler
from zoo.experiments.study import Study, load_study

STUDY = """
study.seeds = [4]
study.conditions = {
    'fails': ['gin/gscan.gin', 'gin/parts/quick_gscan.gin', 'data.generated.k = 1000000'],
    'works': ['gin/gscan.gin', 'gin/parts/quick_gscan.gin'],
}
"""


def test_a_study_goes_on_past_a_failure_and_skips_what_is_finished(cli, tmp_path, monkeypatch):
    (file := tmp_path / "my study.gin").write_text(STUDY)
    table = cli("study", "--gin", file, "--out", tmp_path / "out", status=1)
    assert "| works | 1 |" in table
    assert "| fails | 0 |" in table
    assert results(tmp_path / "out/works/seed-4")["seed"] == 4
    assert "data.generated.k must be under" in (tmp_path / "out/fails/seed-4/log.txt").read_text()
    monkeypatch.setattr(scheduler, "run_in_process", lambda config, threads, folder, stop: folder.parent.name)
    assert list(scheduler.run_study(load_study([file]), tmp_path / "out").values()) == ["fails"]


def test_a_run_does_not_outlive_a_killed_study(tmp_path):
    endless = flags(*QUICK_GSCAN, "run.steps = 1000000", "study.seeds = [0]")
    with subprocess.Popen([sys.executable, "-m", "zoo", "study", *endless, "--out", tmp_path]) as study:
        while not (started := list(tmp_path.glob("*/seed-0/config.gin"))):
            assert study.poll() is None
            time.sleep(0.05)
        study.kill()
    with filelock.FileLock(started[0].with_name(".lock"), timeout=60) as lock:
        assert lock.is_locked


def test_one_seed_of_every_condition_comes_first():
    assert Study({"a": [], "b": []}, seeds=[0, 1]).jobs() == [("a", 0), ("b", 0), ("a", 1), ("b", 1)]


def test_sweeps_multiply_the_conditions():
    study = load_study(
        ["gin/gscan.gin"],
        sweeps=[
            "regularizer.entreg.noise = [0.1, 0.3]",
            "INPUT_REGULARIZER = [@regularizer.erl, @regularizer.identity]",
        ],
    )
    found = [study.config(name).bindings() for name in study.conditions]
    assert [(b["regularizer.entreg.noise"], b["grounding.attention.regularizer"]) for b in found] == [
        (noise, f"@regularizer.{name}") for noise in ("0.1", "0.3") for name in ("erl", "identity")
    ]


def test_runs_share_the_cores_and_do_not_oversubscribe(tmp_path, monkeypatch):
    pools, environments = [], []

    class Finished:
        poll = communicate = kill = staticmethod(lambda: 0)
        returncode = 0

        def __init__(self, command, env, **unused):
            environments.append(env)

    pool = scheduler.ThreadPoolExecutor
    monkeypatch.setattr(scheduler, "cores", lambda: 8)
    monkeypatch.setattr(
        scheduler, "ThreadPoolExecutor", lambda workers: pools.append(workers) or pool(workers)
    )
    monkeypatch.setattr(scheduler.subprocess, "Popen", Finished)
    scheduler.run_study(load_study(QUICK_GSCAN, ["run.threads = 2"]), tmp_path)
    assert pools == [4]
    assert [environment["OMP_NUM_THREADS"] for environment in environments] == ["2"] * 3


def test_ten_times_the_seeds_is_ten_times_the_work(tmp_path, monkeypatch):
    counts, stat = Counter(), os.stat
    monkeypatch.setattr(scheduler, "run_in_process", lambda *unused: None)
    for seeds in (10, 100):
        study = load_study(QUICK_GSCAN, [f"study.seeds = {list(range(seeds))}"])
        monkeypatch.setattr(os, "stat", lambda *a, seeds=seeds, **k: counts.update([seeds]) or stat(*a, **k))
        scheduler.run_study(study, tmp_path / str(seeds))
        monkeypatch.setattr(os, "stat", stat)
    assert counts[10] < counts[100] <= 10 * counts[10]


@pytest.mark.parametrize(
    ("study", "message"),
    [
        (Study({"../up": QUICK_GSCAN}), "names a folder"),
        (Study({"a": QUICK_GSCAN}, seeds=[1, 1]), "repeats the seed"),
        (Study({"a": QUICK_GSCAN}, tests=[("a", "b", "test", "accuracy")]), "unknown condition"),
        (Study({"a": QUICK_GSCAN, "b": [*QUICK_GSCAN, "run.step = 1"]}), "condition b"),
        (Study({"a": QUICK_GSCAN}, seeds=range(10**5)), "limit"),
    ],
)
def test_mistakes_are_found_before_any_run(tmp_path, study, message):
    with pytest.raises(ConfigError, match=message):
        scheduler.run_study(study, tmp_path)
    assert not (tmp_path / "a").exists()


def test_a_bad_sweep_is_one_message(cli, tmp_path):
    assert "a name and a list" in cli(
        "study", *flags(*QUICK_GSCAN), "--sweep", "run.steps = 3", "--out", tmp_path, status=2
    )
