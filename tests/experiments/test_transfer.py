"""A model carried to another task, layout or budget."""

import json
import shutil

import numpy as np
import pytest
import torch

import zoo
from support import QUICK_AGENT, QUICK_GSCAN, SMALL_BATCH, flags, results, same_weights, weights
from zoo.errors import ZooError
from zoo.experiments.base import Selection

LIFT = [*SMALL_BATCH, "world.grid.task = @task.lift"]
PUT = "world.grid.task = @task.put"


@pytest.fixture(scope="module")
def lift_run(tmp_path_factory):
    zoo.train(*QUICK_AGENT, bindings=LIFT, steps=20, out=(out := tmp_path_factory.mktemp("lift")))
    return out


def first_frame(run, text):
    world = run.world(1, "train")
    world.ask(text)
    world.reset(world.rows)
    return world


def test_in_another_task_words_and_shapes_are_the_ones_it_knows(lift_run, capsys):
    home, away = zoo.load(lift_run), zoo.load(lift_run, bindings=[PUT])
    here, there = (first_frame(run, "lift a hairdryer") for run in (home, away))
    assert there.instructions(there.rows)[0, :4].tolist() == [*here.instructions(here.rows)[0, :3], 0]
    wanted = [world.spaces.atlas[world._tiles[world._roles == 2]].any(-1) for world in (here, there)]
    assert np.array_equal(*wanted), "a hairdryer looks different"
    assert same_weights(away.model.state_dict(), weights(lift_run))


def test_a_loaded_agent_takes_text_and_makes_its_own_env(lift_run):
    run = zoo.load(lift_run, bindings=[PUT, "world.grid.time_limit = 2"])
    with pytest.raises(ZooError, match="does not know the word 'put'"):
        run.make_env("test")
    env, state = run.make_env("train"), None
    observation, info = env.reset(seed=0)
    assert (observation in env.observation_space, info["text"].split()[0]) == (True, "lift")
    for _ in range(2):
        action, state = run.act(observation["image"], "Lift a hairdryer", state)
        observation, _, _, truncated, _ = env.step(action)
    assert truncated
    with pytest.raises(ZooError, match="does not know the word 'put' or 'bed'"):
        run.act(observation["image"], "put a bed")


def test_a_gscan_model_takes_text(gscan_run):
    run = zoo.load(gscan_run)
    scenes = run.dataset.split("test")[:1]
    text = " ".join(run.dataset.phrases[scenes.phrase[0]].command)
    assert run.predict(scenes, command=text) == run.predict(scenes)
    with pytest.raises(ZooError, match="does not know the word 'jump'"):
        run.predict(scenes, command="jump")


def test_evaluate_and_watch_take_bindings(cli, lift_run, gscan_run, tmp_path):
    held_out = ["--bind", "task.lift.held_out = ['boat']", "--split", "test"]
    scores = json.loads(cli("evaluate", lift_run, *held_out, "--json"))["metrics"]["test"]
    assert list(scores["by"]["instruction"]) == ["lift a boat"]
    assert cli("watch", lift_run, *held_out, "--out", tmp_path).strip().endswith("test-0.gif")
    assert "frame must stay as in training" in cli(
        "evaluate", lift_run, "--bind", "world.grid.window = 7", status=2
    )
    assert "do not fit" in cli("evaluate", lift_run, "--bind", "memory.lstm.size = 7", status=2)
    wider = zoo.load(gscan_run, bindings=["data.generated.grid_size = 5"])
    assert (wider.dataset.grid_size, wider.evaluate(Selection(["A"]))["test"]["episodes"]) == (5, 20)


def test_init_matches_words_by_spelling_and_freeze_keeps_them(cli, lift_run, tmp_path):
    lines = [*QUICK_AGENT, *SMALL_BATCH, PUT, "memory.lstm.size = 7", "run.freeze = ['vision', 'language']"]
    command = ["run", *flags(*lines), "--init", lift_run, "--steps", 20, "--out", tmp_path]
    cli(*command)
    record = results(tmp_path)["init"]
    assert {"vision", "language", "fusion"} <= set(record["taken"])
    assert ("memory" in record["new"], "bed" in record["new_words"]) == (True, True)
    old, new = zoo.load(lift_run).model, zoo.load(tmp_path).model
    rows = [agent.spaces.encode("hairdryer")[0] for agent in (old, new)]
    assert rows[0] != rows[1]
    assert torch.equal(old.language.embedding.weight[rows[0]], new.language.embedding.weight[rows[1]])
    assert same_weights(old.vision.state_dict(), new.vision.state_dict())
    assert torch.equal(old.vision.atlas, new.vision.atlas[: len(old.vision.atlas)])
    assert not same_weights(old.fusion.state_dict(), new.fusion.state_dict())


def test_init_carries_a_gscan_models_grounding_to_another_protocol(gscan_run, tmp_path):
    files, frozen = ["gin/gscan_unaided.gin", QUICK_GSCAN[1]], ["run.freeze = ['grounding']"]
    assert zoo.train(*files, bindings=frozen, init=gscan_run, steps=1, out=tmp_path)["init"]["taken"] == [
        "grounding"
    ]
    assert same_weights(*(zoo.load(run).model.grounding.state_dict() for run in (gscan_run, tmp_path)))


def test_mistakes_in_a_transfer_are_named(cli, gscan_run, tmp_path):
    command = ["run", *flags(*QUICK_AGENT), "--out", tmp_path]
    assert "no weights of" in cli(*command, "--init", gscan_run, status=2)
    assert "not a run folder" in cli(*command, "--init", tmp_path / "absent", status=2)
    assert "did you mean 'vision'" in cli(*command, "--bind", "run.freeze = ['vison']", status=2)


def test_a_larger_budget_extends_a_run_and_the_record_says_so(cli, gscan_run, tmp_path):
    folder = shutil.copytree(gscan_run, tmp_path / "run")
    command = ["run", *flags(*QUICK_GSCAN), "--out", folder, "--steps"]
    cli(*command, 12)
    found = results(folder)
    assert (found["steps"], found["extended_from"]) == (12, [10])
    assert found["curves"]["loss"][:10] == results(gscan_run)["curves"]["loss"]
    assert json.loads((folder / "results.10.json").read_text()) == results(gscan_run)
    assert "run.steps is 12 there and 11 here" in cli(*command, 11, status=2)
