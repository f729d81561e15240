"""Programs and stored files of a release keep working. `v1/` was written by 3f77e52, and `6b76714/` by that commit."""

import json
import shutil
from pathlib import Path

import gymnasium
import pytest

import zoo
import zoo.worlds
from support import (
    config,
    flags,
    in_this_process,
    results,
    same_weights,
    weights,
)

V1 = Path(__file__).with_name("v1")
CONFIGS, COMMANDS, EPISODES = (
    json.loads((V1 / f"{name}.json").read_text()) for name in ("configs", "commands", "episodes")
)


@pytest.mark.parametrize("files", CONFIGS)
def test_released_configs_keep_their_operative_settings(files):
    today = config(*files.split()).bindings()
    assert {name: today.get(name) for name in CONFIGS[files]} == CONFIGS[files]


@pytest.mark.parametrize("name", EPISODES)
def test_released_ids_keep_their_seeded_episodes(name):
    with gymnasium.make(name) as env:
        for seed, (text, actions) in enumerate(EPISODES[name]):
            assert env.reset(seed=seed)[1]["text"] == text
            for action in actions:
                assert env.unwrapped.expert_action() == action
                env.step(action)


def recorded_part(metrics, stored):
    """The level of chance is no score of the weights, and is measured anew."""
    return {
        split: {name: metrics[split][name] for name in scores}
        | {name: scores[name] for name in {"chance"} & scores.keys()}
        for split, scores in stored.items()
    }


def command(name):
    return [*flags(*COMMANDS[name]["gin"], *COMMANDS[name]["bindings"]), "--steps", COMMANDS[name]["steps"]]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_finished_run_evaluates_and_reports(cli, tmp_path, name):
    folder = shutil.copytree(V1 / "finished" / name, tmp_path / name)
    stored = results(folder)["metrics"]
    assert recorded_part(zoo.load(folder).evaluate(), stored) == stored
    assert f"{100 * stored['test']['accuracy']:.2f}" in cli("report", folder)
    cli("run", *command(name), "--out", folder)
    assert results(folder) == results(V1 / "finished" / name)


@pytest.mark.parametrize("name", COMMANDS)
def test_an_interrupted_run_resumes(cli, tmp_path, name):
    folder = shutil.copytree(V1 / "interrupted" / name, tmp_path / name)
    cli("run", *command(name), "--out", folder)
    ours, theirs = results(folder), results(V1 / "finished" / name)
    curve = "loss" if "loss" in theirs["curves"] else "entropy"
    assert ours["curves"][curve][:2] == theirs["curves"][curve][:2]
    assert not same_weights(weights(folder), weights(V1 / "interrupted" / name))
    if curve == "loss":  # A data set's batches come again, where an agent starts new episodes.
        assert dict(ours["curves"][curve]) == pytest.approx(dict(theirs["curves"][curve]), rel=1e-3)


def test_the_default_folder_of_a_released_run_is_found_again(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(V1 / "finished/grid", "runs/grid_put_scrolling_guided-0123abcd")
    assert "saved in runs/grid_put_scrolling_guided-0123abcd" in cli("run", *command("grid"))


def test_a_study_reports_and_takes_another_seed(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("zoo.experiments.scheduler.run_in_process", in_this_process)
    folder = shutil.copytree(V1 / "study", tmp_path / "study")
    row = next(line for line in (folder / "report.md").read_text().splitlines() if "noise=0.3" in line)
    assert row in cli("report", folder)
    lines = flags(*COMMANDS["gscan"]["gin"], *COMMANDS["gscan"]["bindings"][:3])
    sweep = ["--sweep", "regularizer.entreg.noise = [0.1, 0.3]", "--only", "gscan,noise=0.3"]
    table = cli("study", *lines, *sweep, "--steps", 4, "--seeds", 0, 1, "--out", folder)
    assert "| gscan,noise=0.3 | 2 |" in table
    assert "| gscan,noise=0.1 | 1 |" in table


LAST = Path(__file__).with_name("6b76714")
LAST_COMMANDS = json.loads((LAST / "commands.json").read_text())


@pytest.mark.parametrize("name", LAST_COMMANDS)
def test_a_run_of_the_last_release_opens_with_its_scores_and_extends(cli, tmp_path, name):
    folder, given = shutil.copytree(LAST / name, tmp_path / name), LAST_COMMANDS[name]
    stored = results(folder)["metrics"]
    if name == "transfer":  # Its test split has instructions that its first weights were trained on.
        del stored["test"]
    assert recorded_part(zoo.load(folder).evaluate(), stored) == stored
    cli("report", folder)
    lines = flags(*given["gin"], *given["bindings"])
    cli("run", *lines, "--steps", given["steps"], "--out", folder)
    assert results(folder) == results(LAST / name)
    cli("run", *lines, "--steps", 2 * given["steps"], "--out", folder)
    assert results(folder)["history"]["words"] > 0
    assert same_weights(weights(folder / f"steps-{given['steps']}"), weights(LAST / name))


def test_a_run_with_the_curriculum_that_followed_the_clock_opens(tmp_path):
    folder = shutil.copytree(V1 / "finished/grid", tmp_path / "grid")
    lines = (
        "world.grid.starts = @starts.receding\nstarts.receding.until = 0.6\nstarts.receding.spread = 0.5\n"
    )
    (folder / "config.gin").write_text((folder / "config.gin").read_text() + lines)
    stored, metrics = results(folder)["metrics"], zoo.load(folder).evaluate()
    assert recorded_part(metrics, stored) == stored
    assert "easier starts" in metrics["test"]["qualifiers"]["help"]
