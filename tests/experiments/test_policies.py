"""Policies from outside, and agents of your own."""

import csv
import json

import numpy as np
import pytest
import torch
from PIL import Image

import zoo
from registry import register
from support import QUICK_AGENT, SMALL_BATCH, experiment, results
from zoo.components.language import Language, texts_of
from zoo.errors import ConfigError, ZooError
from zoo.experiments.base import Selection
from zoo.models.base import Observation

SHORT = "world.grid.time_limit = 16"
SEQUENCE = ["gin/grid_sequence.gin", "gin/parts/quick_agent.gin"]


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def upwards(observation, info, state):
    return "UP", None


def test_a_policy_plays_the_episodes_that_evaluate_plays(tmp_path):
    run = zoo.load("pretrained:grid_put_scrolling_guided")

    def policy(observation, info, state):
        return run.act(observation["image"], info["text"], state, greedy=True)

    record = zoo.evaluate_policy(policy, "gin/grid_put_scrolling_guided.gin", episodes=12, out=tmp_path)
    run.export(tmp_path / "ours.jsonl", selection := Selection(episodes=12, greedy=True))
    assert lines(tmp_path / "episodes.jsonl") == lines(tmp_path / "ours.jsonl")
    for split, scores in run.evaluate(selection).items():
        assert record["metrics"][split] | {"qualifiers": None} == scores | {"qualifiers": None}
    assert record["metrics"]["test"]["qualifiers"]["unchecked"] == ["what the policy was trained on"]
    assert results(tmp_path)["metrics"] == record["metrics"]
    failed = [
        f"{row['split']}-{row['episode']}" for row in lines(tmp_path / "ours.jsonl") if not row["success"]
    ]
    gifs = list(tmp_path.glob("failures/*.gif"))
    assert gifs and {gif.stem for gif in gifs} <= set(failed)
    assert Image.open(gifs[0]).n_frames > 1


@pytest.mark.parametrize("world", ["grid", "room"])
def test_a_policy_gets_one_episode_at_a_time_and_nothing_but_its_view(world):
    states = []

    def policy(observation, info, state):
        assert (set(observation), set(info)) == (
            {"image", "instruction"},
            {"text", "ansi", "actions", "reward"},
        )
        assert all(array.base is None for array in observation.values())
        states.append(state)
        return torch.tensor([0]), (state or 0) + 1

    bindings = [f"world.{world}.time_limit = 3"]
    zoo.evaluate_policy(policy, f"gin/{world}_color_shape.gin", bindings=bindings, episodes=2)
    assert states == [None, 1, 2] * 4


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (0, r"must return \(action, state\)"),
        ((4, None), "chose 4"),
        (("up", None), "did you mean 'UP'"),
        ((0.0, None), "chose 0.0"),
    ],
)
def test_a_bad_answer_is_named(answer, message):
    with pytest.raises(ZooError, match=message):
        zoo.evaluate_policy(lambda *_: answer, *QUICK_AGENT)


def test_a_record_and_a_run_never_replace_each_other(agent_run, tmp_path):
    with pytest.raises(ZooError, match="holds a trained run"):
        zoo.evaluate_policy(upwards, *QUICK_AGENT, out=agent_run)
    for _ in range(2):
        zoo.evaluate_policy(upwards, *QUICK_AGENT, bindings=SHORT, episodes=1, out=tmp_path)
    with pytest.raises(ZooError, match="record of a policy"):
        zoo.train(*QUICK_AGENT, out=tmp_path)
    with pytest.raises(ConfigError, match="zoo data prompts"):
        zoo.evaluate_policy(upwards, "gin/gscan.gin")


def test_a_report_sets_a_policys_seeds_beside_a_run_with_named_splits(tmp_path, cli):
    zoo.train(*SEQUENCE, bindings=[*SMALL_BATCH, SHORT], steps=20, out=tmp_path / "ours")
    for seed in (0, 1):
        zoo.evaluate_policy(
            upwards,
            *SEQUENCE,
            bindings=[f"run.seed = {seed}", SHORT],
            episodes=1,
            out=tmp_path / f"up/seed-{seed}",
        )
    printed = cli("report", tmp_path / "ours", tmp_path / "up", "--out", tmp_path / "both")
    assert "| Condition | Seeds | train | new_order | longer |" in printed
    assert printed.splitlines()[4:6] == cli("report", tmp_path).splitlines()[4:6]
    with (tmp_path / "both/report.csv").open() as file:
        rows = {row["condition"]: row for row in csv.DictReader(file) if row["split"] == "longer"}
    assert (rows["ours"]["seeds"], rows["up"]["seeds"]) == ("1", "2")
    assert "what the policy was trained on" in rows["up"]["notes"]


class Counter(torch.nn.Module):
    """Its state counts an episode's steps."""

    def __init__(self, spaces, *, state_size: int = 1, flaw: int = 0):
        super().__init__()
        self.state_size = state_size
        self.output = torch.nn.Linear(3, len(spaces.actions) + 1 + flaw)

    def forward(self, observation, state):
        y = self.output(observation.image.float().mean((1, 2)) / 255)
        return y[:, 1:], y[:, 0] + state.sum(1), state + 1


@pytest.fixture
def counter(own_registry):
    register("agent", "counter")(Counter)
    return "experiment.situated.agent = @agent.counter"


@pytest.mark.parametrize(("learner", "size"), [("vtrace", 1), ("ppo", 1), ("vtrace", 0), ("tianshou_ppo", 0)])
def test_any_module_with_the_interface_trains_and_opens(counter, learner, size, tmp_path):
    bindings = [counter, f"agent.counter.state_size = {size}", *SMALL_BATCH]
    bindings += [f"experiment.situated.learner = @learner.{learner}"]
    zoo.train(*QUICK_AGENT, bindings=bindings, steps=40, out=tmp_path)
    run = zoo.load(tmp_path)
    assert type(run.model) is Counter
    assert not torch.equal(run.model.output.weight, experiment(*QUICK_AGENT, *bindings).model.output.weight)
    assert run.probe(["output"], episodes=2).activations["output"].shape[1] == 5
    assert not run.model.training


def test_its_state_is_cleared_for_it_and_wrong_shapes_are_named(counter):
    agent = experiment(*QUICK_AGENT, counter).agent
    start = torch.tensor([[True], [False], [False], [True], [False]])
    observation = Observation(torch.zeros(5, 1, 45, 45, 3), torch.zeros(5, 1, 6), torch.zeros(5, 1), start)
    values = agent(observation, torch.full((1, 1), 7.0)).value
    assert (values - values[0]).round().flatten().tolist() == [0, 1, 2, 0, 1]
    with pytest.raises(ConfigError, match=r"Counter cannot be an agent.*\(2, 4\).*returns.*\(2, 5\)"):
        experiment(*QUICK_AGENT, counter, "agent.counter.flaw = 1")


@pytest.mark.parametrize("files", [SEQUENCE, ["gin/minigrid.gin", "gin/parts/quick_agent.gin"]])
def test_an_encoder_of_text_gets_each_instruction_whole(own_registry, files, tmp_path):
    pytest.importorskip("minigrid")
    heard = set()

    @register("language", "listener")
    class Listener(Language):
        size, takes_text = 1, True

        def __init__(self, vocabulary):
            super().__init__()

        def forward(self, instructions):
            heard.update(texts_of(instructions))
            return torch.zeros(len(instructions), 1)

    bindings = ["agent.situated.language = @language.listener", *SMALL_BATCH]
    bindings += ["world.gymnasium.sampled = 1"] * ("minigrid" in files[0])
    zoo.train(*files, bindings=bindings, steps=20, out=tmp_path)
    (run := zoo.load(tmp_path)).export(tmp_path / "rows.jsonl")
    assert {row["instruction"] for row in lines(tmp_path / "rows.jsonl")} <= heard
    assert not any("unknown" in text or not text for text in heard)
    spaces = run.model.spaces
    run.act(np.zeros((spaces.height, spaces.width, 3), np.uint8), "Soulève le chapeau, please!")
    assert "Soulève le chapeau, please!" in heard


def test_its_output_layer_is_not_taken_over_for_other_actions(counter):
    built = experiment(*QUICK_AGENT, counter)
    assert built.unusable(built.inheritance()) == ()
    assert built.unusable({"actions": ["DOWN", "UP", "LEFT", "RIGHT"]}) == ["output.weight", "output.bias"]
