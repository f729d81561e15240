"""Worlds that are not ours, and ours as others use them."""

import json

import gymnasium
import numpy as np
import pytest

from support import QUICK_AGENT, SMALL_BATCH, experiment, flags
from zoo.errors import ConfigError
from zoo.worlds._solving import solved
from zoo.worlds.outside import GymnasiumWorld

MINIGRID = ["gin/minigrid.gin", QUICK_AGENT[1], *SMALL_BATCH, "world.gymnasium.sampled = 5"]
EMPTY = "minigrid:MiniGrid-Empty-5x5-v0"


class Signal(gymnasium.Env):
    """Shows one of two symbols, which the action must repeat. Only `info` tells success."""

    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.Dict(image=gymnasium.spaces.Box(0, 9, (2, 2), np.int64))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        print("chatter")
        self.symbol = int(self.np_random.integers(2))
        return {"image": np.full((2, 2), 7 + self.symbol), "mission": "repeat"}, {}

    def step(self, action):
        right = action == self.symbol
        return (
            {"image": np.zeros((2, 2), int), "mission": "repeat"},
            1 + right,
            True,
            False,
            {"success": right},
        )


gymnasium.register("Signal-v0", Signal)


def test_a_shaped_reward_is_no_success():
    def spinning(rows):
        return np.zeros(len(rows), dtype=int)

    world = GymnasiumWorld(
        2, id=EMPTY, kwargs={"max_steps": 3}, wrappers=["minigrid.wrappers:PositionBonus"], sampled=1
    )
    world.reset(world.rows)
    assert world.step(world.rows, spinning(world.rows)).reward.min() > 0
    assert solved(world, spinning) == 0


def test_symbols_train_and_only_our_result_is_printed(cli, tmp_path):
    lines = [
        *MINIGRID,
        "gin/parts/symbolic.gin",
        "world.gymnasium.id = 'Signal-v0'",
        "world.gymnasium.actions = 2",
    ]
    cli("run", *flags(*lines, "optimizer.adam.learning_rate = 0.003"), "--steps", 2000, "--out", tmp_path)
    assert (
        json.loads(cli("evaluate", tmp_path, "--episodes", 50, "--json"))["metrics"]["test"]["accuracy"] > 0.9
    )
    assert 0.3 < solved(GymnasiumWorld(50, id="Signal-v0"), np.zeros_like) < 0.7


def test_a_wrapper_takes_arguments():
    wrappers = "world.gymnasium.wrappers = [('minigrid.wrappers:RGBImgPartialObsWrapper', {'tile_size': 16})]"
    assert experiment(*MINIGRID, wrappers).model.spaces.width == 7 * 16


def test_train_and_test_are_other_episodes_of_one_level():
    frames = []
    for split in ("train", "test"):
        world = GymnasiumWorld(4, split, id="minigrid:MiniGrid-Fetch-5x5-N2-v0", sampled=1)
        world.seed(0)
        world.reset(world.rows)
        frames.append(world.images(world.rows))
    assert not np.array_equal(*frames)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"test_kwargs": {"agent_view_size": 5}}, r"\(7, 7, 3\).*test environment.*\(5, 5, 3\)"),
        ({"test_id": "minigrid:MiniGrid-Nowhere-v0"}, "cannot make 'minigrid:MiniGrid-Nowhere-v0'"),
        ({"wrappers": ["gymnasium.wrappers:TimeLimit"]}, "cannot wrap .*max_episode_steps"),
        ({"image_key": "direction"}, r"got int\d+ of shape \(\)"),
    ],
)
def test_both_levels_are_checked_before_training(settings, said):
    with pytest.raises(ConfigError, match=said):
        GymnasiumWorld(id=EMPTY, sampled=1, **settings)


def test_an_ids_own_settings_stay_under_the_users():
    env = gymnasium.make("zoo/GridLiftByColor-v0", task_settings={"held_out": ["boat"]})
    task = env.unwrapped.world.task
    assert [goal.text for goal in task.goals("test")] == ["lift a boat"]
    assert all(goal.color for goal in task.goals("train") if goal.verb == "lift")


@pytest.mark.filterwarnings("ignore:.*render")
@pytest.mark.parametrize("name", ["zoo/GridPut-v0", "zoo/RoomPut-v0"])
def test_gymnasiums_other_render_modes(name):
    with gymnasium.make(name, render_mode="rgb_array_list") as env:
        env.reset(seed=0)
        env.step(0)
        assert len(env.render()) == 2
    with gymnasium.make(name, render_mode="human") as env:
        assert env.reset(seed=0)[1]["text"]


@pytest.mark.parametrize("name", ["zoo/GridPutFew-v0", "zoo/RoomColorShape-v0"])
def test_make_vec_steps_one_batched_world_and_resets_on_the_next_step(name):
    envs = gymnasium.make_vec(name, 3, time_limit=2)
    first, info = envs.reset(seed=0)
    assert (envs.unwrapped.world.count, first in envs.observation_space, len(info["text"])) == (3, True, 3)
    cut = [np.any(envs.step(np.zeros(3, dtype=int))[2:4], axis=0).tolist() for _ in range(5)]
    assert cut == [[value] * 3 for value in (False, True, False, False, True)]
    assert np.array_equal(envs.reset(seed=0)[0]["image"], first["image"])
    envs.close()
