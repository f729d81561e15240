"""Demonstrations, their Minari data sets, and learning from them."""

import contextlib
import functools
import json
import shutil

import minari
import numpy as np
import pytest
import torch
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer

import zoo
from support import Cue, experiment, flags, results, same_weights, weights
from zoo.cli import main
from zoo.components.fusion import Concatenation
from zoo.components.language import NoLanguage
from zoo.components.memory import LSTMMemory
from zoo.components.vision import TileVision
from zoo.errors import ConfigError, ZooError
from zoo.experiments._episodes import play
from zoo.learning.actors import Arena
from zoo.learning.imitation import Imitation
from zoo.learning.optimizers import Adam
from zoo.models.agent import Agent
from zoo.worlds import _minari
from zoo.worlds.demonstrations import BATCH, play_batch
from zoo.worlds.grid.world import GridWorld
from zoo.worlds.room.world import RoomWorld

BABYAI = ["gin/babyai.gin", "world.babyai.level = 'GoToLocalS5N2'"]
QUICK = [
    "run.steps = 8",
    "learner.imitation.episodes = 4",
    "run.evaluations = 0",
    "experiment.situated.episodes = 4",
]


def train(out, demonstrations, *lines):
    given = demonstrations if isinstance(demonstrations, int) else repr(str(demonstrations))
    files = [line for line in (*BABYAI, *lines) if line.endswith(".gin")]
    bindings = [line for line in (*BABYAI, *QUICK, *lines) if line not in files]
    zoo.train(*files, bindings=[*bindings, f"learner.imitation.demonstrations = {given}"], out=out)
    return results(out)


@pytest.fixture(scope="module")
def demos(tmp_path_factory):
    out = tmp_path_factory.mktemp("minari") / "goto-v0"
    assert main(["demos", *flags(*BABYAI), "--episodes", "30", "--out", str(out)]) == 0
    return out


def test_minaris_own_loader_opens_a_set(demos, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(demos.parent))
    assert list(minari.list_local_datasets()) == ["goto-v0"] == [path.name for path in demos.parent.iterdir()]
    data = minari.load_dataset("goto-v0")
    assert len(data) == 30
    for episode in data:
        assert episode.rewards[-1] > 0
        assert data.observation_space.contains(
            {key: steps[-1] for key, steps in episode.observations.items()}
        )


def test_a_number_trains_as_its_set_does_and_rl_goes_on_from_it(demos, tmp_path):
    made, read = train(tmp_path / "made", 30), train(tmp_path / "read", demos)
    assert same_weights(weights(tmp_path / "made"), weights(tmp_path / "read"))
    assert made["history"]["instructions"] >= read["history"]["instructions"] > 10
    assert read["metrics"]["test"]["qualifiers"]["help"] == ["an expert's actions", "data augmentation"]
    bindings = [BABYAI[1], *QUICK[2:], "learner.vtrace.envs = 2"]
    zoo.train(
        BABYAI[0],
        "gin/parts/babyai_reward.gin",
        bindings=bindings,
        steps=2,
        init=tmp_path / "read",
        out=tmp_path / "rl",
    )
    assert results(tmp_path / "rl")["init"]["new"] == []
    assert "an expert's actions" in results(tmp_path / "rl")["history"]["help"]


def test_workers_do_not_change_the_episodes(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("zoo.experiments.demos._BATCHES_A_WORKER", 1)
    found = []
    for workers in (1, 2):
        out = tmp_path / str(workers)
        cli("demos", *flags(*BABYAI), "--episodes", 60, "--workers", workers, "--out", out)
        found.append([episode.actions.tolist() for episode in minari.MinariDataset(out / "data")])
    assert found[0] == found[1]


def test_a_held_out_mission_in_a_set_is_scored_apart(demos, tmp_path):
    lines = ["gin/parts/babyai_color_shape.gin", BABYAI[1], "experiment.situated.episodes = 30"]
    assert train(tmp_path / "clean", 25, *lines)["metrics"]["color_shape"]["seen"] == 0
    assert train(tmp_path / "leaky", demos, *lines)["metrics"]["color_shape_seen"]["seen"] == 1


def foreign(folder, monkeypatch, mission="go to the red ball", action=2, side=7):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(folder))
    observed = {
        "direction": np.zeros(3, int),
        "image": np.ones((3, side, side, 3), np.uint8),
        "mission": [mission] * 3,
    }
    space = spaces.Dict(
        direction=spaces.Discrete(4),
        image=spaces.Box(0, 255, (side, side, 3), np.uint8),
        mission=spaces.Text(99),
    )
    episode = EpisodeBuffer(
        None, None, None, observed, [0, action], [0, 1], [False, True], [False, False], {}
    )
    with pytest.warns(UserWarning):
        minari.create_dataset_from_buffers(
            "theirs-v0", [episode], observation_space=space, action_space=spaces.Discrete(7)
        )
    return folder / "theirs-v0"


def test_someone_elses_set_trains_and_its_scores_say_what_is_unknown(tmp_path, monkeypatch):
    record = train(tmp_path / "run", foreign(tmp_path, monkeypatch), "world.babyai.symmetries = []")
    assert record["history"]["instructions"] == 1
    assert "demonstrations" in record["metrics"]["test"]["qualifiers"]["unchecked"][0]


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [
        ({"mission": "go to the hat"}, "the word 'hat'"),
        ({"action": 9}, "not one of the 7"),
        ({"side": 9}, r"frames of \(9"),
    ],
)
def test_a_set_that_does_not_fit_is_refused_by_name(tmp_path, monkeypatch, flaw, cause):
    with pytest.raises(ZooError, match=f"theirs-v0.*{cause}"):
        train(tmp_path / "run", foreign(tmp_path, monkeypatch, **flaw))


def edit_metadata(folder, change):
    metadata = json.loads((file := folder / "metadata.json").read_text())
    change(metadata)
    file.write_text(json.dumps(metadata))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: (file := data / "main_data.hdf5").write_bytes(file.read_bytes()[:-500]), "damaged"),
        (lambda data: (data / "main_data.hdf5").unlink(), "damaged"),
        (lambda data: (data / "metadata.json").write_text("[{"), "damaged"),
        (lambda data: (data / "metadata.json").unlink(), "not a whole Minari data set"),
        (lambda data: edit_metadata(data, lambda found: found.update(total_episodes=3)), "damaged"),
        (lambda data: edit_metadata(data, lambda found: found.update(total_episodes="25")), "whole number"),
        (lambda data: edit_metadata(data, lambda found: found.update(dataset_id=7)), "wrong type"),
        (lambda data: edit_metadata(data, lambda found: found.pop("action_space")), "does not state"),
        (lambda data: edit_metadata(data, lambda found: found["grounded_zoo"].update(format=9)), "newer"),
    ],
)
def test_a_damaged_set_is_refused_by_name(demos, tmp_path, damage, cause):
    damage(shutil.copytree(demos, tmp_path / "copy") / "data")
    with pytest.raises(ZooError, match=f"copy.*{cause}"):
        train(tmp_path / "run", tmp_path / "copy")


def test_a_stopped_writer_leaves_nothing_and_no_folder_is_replaced(demos, cli, tmp_path):
    def stopped():
        yield from play_batch(world, 0, 0) * 5
        assert not (tmp_path / "set").exists()
        with pytest.raises(KeyError):  # What a kill would leave at this moment.
            minari.MinariDataset(tmp_path / ".set.partial/data")
        raise KeyboardInterrupt

    world = GridWorld(BATCH, view="scrolling")
    with pytest.raises(KeyboardInterrupt):
        _minari.write(tmp_path / "set", world, stopped(), {})
    assert list(tmp_path.iterdir()) == []
    before = _minari.digest(demos)
    assert "exists" in cli("demos", *flags(*BABYAI), "--episodes", 1, "--out", demos, status=2)
    assert _minari.digest(demos) == before


@pytest.mark.parametrize(
    "kind", [GridWorld, functools.partial(RoomWorld, width=32, height=32, layout="ahead")]
)
def test_any_world_has_lossless_demonstrations_of_training_instructions(kind, tmp_path):
    episodes = play_batch(world := kind(BATCH), 0, 0)
    assert {episode.text for episode in episodes} <= {goal.text for goal in world.task.goals("train")}
    _minari.write(tmp_path / "set", world, episodes, {})
    for ours, read in zip(episodes, _minari.read(str(tmp_path / "set"), world), strict=True):
        assert np.array_equal(ours.frames, read.frames)
        assert (read.text, read.rewards.sum()) == (ours.text, 1)


def test_a_world_with_no_expert_is_refused():
    with pytest.raises(ConfigError, match="no scripted expert"):
        play_batch(Cue(BATCH), 0, 0)


class ShownCue(Cue):
    has_expert = True

    def advice(self, rows):
        return np.where(self.time[rows] == 2, self.cue[rows], 0)[:, None] == np.arange(2)


def test_cloning_trains_the_memory():
    parts = {"vision": TileVision, "language": NoLanguage, "fusion": Concatenation}
    agent = Agent(Cue.spaces, memory=functools.partial(LSTMMemory, size=32), **parts)
    optimizer = functools.partial(Adam, learning_rate=0.004)
    with contextlib.closing(
        Imitation(agent, Arena(ShownCue, None, 1), demonstrations=25, episodes=8, optimizer=optimizer)
    ) as learner:
        learner.train(0, 800)
    assert all(episode.success for episode in play(agent, Cue(20), 20, greedy=True))


def test_episodes_that_share_a_column_do_not_see_each_other():
    built = experiment("gin/babyai.gin", "learner.imitation.demonstrations = 25")
    with contextlib.closing(built.learner(1)) as learner:
        episodes = [learner._stored[number] for number in range(25)]

        def scored(batch):
            observation, actions, returns = learner._batch(batch)
            logits = built.agent(observation, built.agent.initial_state(actions.shape[1])).logits
            return logits[actions >= 0].sum(0), returns.sum()

        together, alone = scored(episodes), [scored([episode]) for episode in episodes]
    assert torch.allclose(together[0], sum(logits for logits, _ in alone), atol=1e-3)
    paid = sum(episode.rewards[-1] * (1 - 0.95 ** len(episode.rewards)) / 0.05 for episode in episodes)
    assert float(together[1]) == pytest.approx(paid, rel=1e-4)
