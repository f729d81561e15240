"""A result knows what it came from, and no work is lost."""

import json
import os
import shutil
import signal
import threading
import time

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import zoo
from support import QUICK_AGENT, QUICK_GSCAN, SMALL_BATCH, flags, results, same_weights, weights
from zoo.errors import ConfigError
from zoo.experiments import scheduler
from zoo.experiments.folder import RunFolder
from zoo.experiments.study import load_study
from zoo.learning.optimizers import Optimizer

CUBE = {"cube": {"parts": [{"solid": "box", "at": [0, 0, 0], "size": [1, 1, 1]}]}}


def on_file(path, out, *lines, steps=1):
    return ["run", *flags("gin/gscan.gin", *lines), "--data", path, "--steps", steps, "--out", out]


def signal_at(monkeypatch, update, number):
    signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # A shell's background job starts out ignoring it.
    real = Optimizer.step

    def step(self, *arguments):
        real(self, *arguments)
        if self.updates == update:
            os.kill(os.getpid(), number)

    monkeypatch.setattr(Optimizer, "step", step)


def test_changed_data_is_refused_by_a_run_and_named_by_evaluation(cli, tiny_file, tmp_path, capsys):
    cli(*on_file(tiny_file, out := tmp_path / "run"))
    content = json.loads(tiny_file.read_text())
    content["examples"]["test"].pop()
    tiny_file.write_text(json.dumps(content))
    assert "the content of data.file.path has changed" in cli(*on_file(tiny_file, out), status=2)
    assert "the content of data.file.path has changed" in cli("evaluate", out, status=2)


def test_the_same_run_in_other_spelling_resumes(cli, tiny_file, tmp_path):
    out, spelt = (
        tmp_path / "run",
        ["command.attention.temperature = 1", "prediction.per_node.hidden = [32, 32]"],
    )
    cli(*on_file(tiny_file, out))
    (moved := tmp_path / "moved.json").write_text(
        json.dumps(json.loads(tiny_file.read_text()), sort_keys=True)
    )
    (out / "results.json").unlink()
    cli(*on_file(moved, out, *spelt, "run.steps = 1e0"))
    assert results(out)["config"]["data.file.path"] == "'moved.json'"


def test_a_shapes_file_is_known_by_content_and_found_from_anywhere(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (file := tmp_path / "shapes.json").write_text(json.dumps(CUBE))
    lines = ["gin/room_lift.gin", QUICK_AGENT[1], *SMALL_BATCH, "world.room.shapes = ['shapes.json']"]
    command = [
        "run",
        *flags(*lines, "task.lift.held_out = ['cube']"),
        "--steps",
        20,
        "--out",
        tmp_path / "run",
    ]
    cli(*command)
    file.write_text(json.dumps(CUBE, indent=2, sort_keys=True).replace("1", "1.0"), "utf-8-sig")
    cli(*command)
    file.write_text(json.dumps(CUBE).replace("box", "ball"))
    assert "the content of world.room.shapes has changed" in cli(*command, status=2)
    monkeypatch.chdir(tmp_path / "run")
    assert "has changed" in cli("evaluate", ".", status=2)
    file.write_text(json.dumps(CUBE))
    assert "test" in cli("evaluate", ".", "--episodes", 1)


def test_a_folder_that_lost_its_config_takes_no_other(cli, gscan_run, tmp_path):
    folder = shutil.copytree(gscan_run, tmp_path / "run")
    (folder / "config.gin").unlink()
    command = ["run", *flags(*QUICK_GSCAN), "--out", folder]
    cli(*command)
    assert "noise is 0.1 there and 5" in cli(*command, "--bind", "regularizer.entreg.noise = 5", status=2)
    for name in ("config.gin", "origin.json", "results.json"):
        (folder / name).unlink()
    assert "config.gin is lost" in cli(*command, status=2)


def test_seeds_of_different_configs_are_never_pooled(cli, gscan_run, tmp_path):
    shutil.copytree(gscan_run, tmp_path / "gscan/seed-0")
    command = ["study", *flags(*QUICK_GSCAN), "--out", tmp_path]
    cli(*command, "--seeds", 0)
    assert "different run" in cli(
        *command, "--seeds", 1, "--bind", "regularizer.entreg.noise = 5.0", status=2
    )
    record = json.loads((gscan_run / "results.json").read_text()) | {"seed": 1}
    record["config"]["regularizer.entreg.noise"] = "5.0"
    (tmp_path / "gscan/seed-1").mkdir()
    (tmp_path / "gscan/seed-1/results.json").write_text(json.dumps(record))
    load_study(QUICK_GSCAN, ["study.seeds = [0, 1]"]).save(tmp_path)
    assert "does not pool: regularizer.entreg.noise is 0.1 there and 5.0" in cli("report", tmp_path, status=2)


def test_published_figures_stay_with_their_data_and_task(cli, tiny_file, tmp_path):
    content = json.loads(tiny_file.read_text())
    assert "99.35" in cli(*on_file(tiny_file, tmp_path / "gscan"))
    content["examples"] = {name: content["examples"][name] for name in ("train", "test")}
    tiny_file.write_text(json.dumps(content))
    for printed in (cli(*on_file(tiny_file, tmp_path / "other")), cli("report", tmp_path / "other")):
        assert "test" in printed
        assert not any(word in printed for word in ("paper", "quoted", "A:", "| A |"))
    lines = [*QUICK_AGENT, *SMALL_BATCH, "world.grid.task = @task.lift"]
    assert "paper" not in cli("run", *flags(*lines), "--steps", 1, "--out", tmp_path / "lift")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_the_update_in_hand_even_inside_a_stretch(tmp_path, monkeypatch, capsys, number):
    def train(out):
        return zoo.train(*QUICK_GSCAN, bindings=["learner.supervised.batch_size = 4"], steps=101, out=out)

    unbroken = train(tmp_path / "unbroken")
    with monkeypatch.context() as patch, pytest.raises((SystemExit, KeyboardInterrupt)) as stopped:
        signal_at(patch, 7, number)
        train(tmp_path / "broken")
    assert getattr(stopped.value, "code", 130) == 128 + number
    assert "stopped at step 7, with a checkpoint" in capsys.readouterr().err
    assert train(tmp_path / "broken")["curves"] == unbroken["curves"]
    assert same_weights(weights(tmp_path / "broken"), weights(tmp_path / "unbroken"))


def test_checkpoints_follow_the_clock_in_a_long_run(tmp_path, monkeypatch):
    real = Optimizer.step
    monkeypatch.setattr(
        Optimizer, "step", lambda self, *more: 1 / 0 if self.updates == 3 else real(self, *more)
    )
    with pytest.raises(ZeroDivisionError):
        zoo.train(
            *QUICK_AGENT, bindings=[*SMALL_BATCH, "run.checkpoint_seconds = 0"], steps=10**8, out=tmp_path
        )
    assert RunFolder(tmp_path).load_checkpoint()["step"] == 60


def test_a_terminated_study_lets_its_runs_checkpoint(cli, tmp_path):
    endless = flags(*QUICK_GSCAN, "run.steps = 1000000", "run.checkpoint_seconds = 1e6", "study.seeds = [0]")

    def terminate():
        while not any(path.stat().st_size > 150 for path in tmp_path.glob("*/*/tensorboard/*")):
            time.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)

    threading.Thread(target=terminate, daemon=True).start()
    with pytest.raises(SystemExit, match="143"):
        cli("study", *endless, "--out", tmp_path)
    assert RunFolder(tmp_path / "gscan/seed-0").load_checkpoint()["step"] >= 100


def test_a_watching_tensorboard_goes_on_after_a_resume(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        signal_at(patch, 4, signal.SIGINT)
        zoo.train(*QUICK_GSCAN, out=tmp_path)
    (tmp_path / "checkpoint.pt").rename(tmp_path / "checkpoint.previous.pt")
    watching = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    zoo.train(*QUICK_GSCAN, out=tmp_path)
    assert [event.step for event in watching.Reload().Scalars("loss")] == list(range(1, 11))


def test_a_users_own_config_gin_survives(cli, tmp_path):
    text = "# Mine.\n" + "".join(f"include '{name}'\n" for name in QUICK_GSCAN) + "run.steps = 1\n"
    (tmp_path / "config.gin").write_text(text)
    for _ in range(2):
        cli("run", "--gin", tmp_path / "config.gin", "--out", tmp_path)
    assert (tmp_path / "config.gin").read_text() == text
    assert "A: Random" in cli("evaluate", tmp_path)


def test_a_run_that_saved_nothing_takes_the_advised_change(cli, tmp_path):
    command = ["run", *flags(*QUICK_GSCAN), "--out", tmp_path, "--bind"]
    assert "lower learning rate" in cli(*command, "optimizer.adam.learning_rate = 1e18", status=2)
    cli(*command, "optimizer.adam.learning_rate = 0.01")


def test_a_size_edited_in_a_runs_config_is_one_message(cli, gscan_run, tmp_path):
    stored = shutil.copytree(gscan_run, tmp_path / "run") / "config.gin"
    stored.write_text(stored.read_text().replace("keyword_size = 8", "keyword_size = 9"))
    (line,) = cli("evaluate", stored.parent, status=2).splitlines()
    assert "keyword_size was 8 in training, not 9" in line


def checked(tmp_path, monkeypatch, files, *bindings, sweeps=()):
    monkeypatch.setattr(scheduler, "run_in_process", lambda *unused: None)
    scheduler.run_study(load_study(files, bindings, sweeps), tmp_path / "out")
    return json.loads((tmp_path / "out/study.json").read_text())


@pytest.mark.parametrize(
    ("files", "binding", "said"),
    [
        (QUICK_GSCAN, "study.tests = [('gscan', 'gscan', 'adverb1', 'accuracy')]", "did you mean 'adverb_1'"),
        (QUICK_GSCAN, "study.tests = [('gscan', 'gscan', 'G', 'acuracy')]", "did you mean 'accuracy'"),
        (QUICK_GSCAN, "report.table.splits = ['length_15']", "does not report"),
        (QUICK_AGENT, "report.table.metric = 'collected'", "does not report"),
        (QUICK_GSCAN, "report.table.quoted = ['gscan/proposd']", "did you mean 'gscan/proposed'"),
        (QUICK_GSCAN, "run.quoted = 'gscan/proposd'", "did you mean 'gscan/proposed'"),
        (QUICK_GSCAN, "run.seed = 0", "run.seed has no effect"),
        (["gin/studies/gscan_paper.gin"], "data.generated.k = 3", "no effect"),
        (["gin/studies/grid_negation.gin"], "task.negation.words = 40", "have the same config"),
        (QUICK_GSCAN, "study.conditions = {'a': [], 'a': ['run.steps = 2']}", "repeats the key 'a'"),
        (QUICK_GSCAN, "study.conditions = {'report.md': []}", "has a file of that name"),
    ],
)
def test_a_studys_names_are_checked_before_training(tmp_path, monkeypatch, files, binding, said):
    with pytest.raises(ConfigError, match=said):
        checked(tmp_path, monkeypatch, files, binding)
    assert not (tmp_path / "out/study.json").exists()


def test_one_name_cannot_be_swept_twice():
    with pytest.raises(ConfigError, match="swept twice"):
        load_study(QUICK_GSCAN, sweeps=["run.steps = [1, 2]", "run.steps = [3]"])


def test_a_split_goes_by_its_letter_too(cli, gscan_run, tmp_path, monkeypatch):
    assert list(json.loads(cli("evaluate", gscan_run, "--split", "G", "--json"))["metrics"]) == ["adverb_1"]
    manifest = checked(
        tmp_path, monkeypatch, QUICK_GSCAN, "study.tests = [('gscan', 'gscan', 'G', 'grounding')]"
    )
    assert manifest["tests"] == [["gscan", "gscan", "adverb_1", "grounding"]]


def test_learned_applies_to_gscan(cli, gscan_run, tmp_path):
    shutil.copytree(gscan_run, tmp_path / "gscan/seed-0")
    lines = ["study.learned = 0.9", "study.tests = [('gscan', 'gscan', 'A', 'accuracy')]"]
    table = cli("study", *flags(*QUICK_GSCAN, *lines), "--seeds", 0, "--out", tmp_path)
    assert "open: training score under 90%" in table
