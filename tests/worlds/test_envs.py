import functools
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import zoo.worlds  # noqa: F401
from support import python
from zoo.errors import ConfigError
from zoo.worlds.gscan.generator import Generated
from zoo.worlds.outside import GymnasiumWorld

IDS = [name for name in gymnasium.registry if name.startswith("zoo/")]
SMALL = functools.partial(
    Generated, grid_size=4, resampling=1, colors=["red", "yellow"], shapes=["square", "circle"]
)


def make(name, **settings):
    return gymnasium.make(name, **settings, **({"data": SMALL} if "Gscan" in name else {}))


@pytest.mark.parametrize("split", ["train", "test"])
@pytest.mark.parametrize("name", IDS)
def test_the_contract(name, split):
    with make(name, split=split) as env:
        check_env(env.unwrapped, skip_render_check=True)
        observation, info = env.reset(seed=0)
        words = env.unwrapped.world.spaces.words
        assert (observation["image"].dtype, observation["image"].shape[2]) == (np.uint8, 3)
        assert " ".join(words[token - 1] for token in observation["instruction"] if token) == info["text"]
        with pytest.raises(ValueError, match="action"):
            env.step(env.action_space.n)


@pytest.mark.parametrize("name", IDS)
def test_a_pickled_copy_replays_the_experts_episode(name):
    env = make(name).unwrapped
    env.reset(seed=1)
    copy, over = pickle.loads(pickle.dumps(env)), False
    while not over:
        action = env.expert_action()
        (ours, _, over, truncated, info), (theirs, *_) = env.step(action), copy.step(action)
        assert np.array_equal(ours["image"], theirs["image"])
        assert not truncated
    assert info["success"]


@pytest.mark.parametrize("name", ["zoo/GridPutFew-v0", "zoo/RoomPut-v0", "zoo/Gscan-v0"])
def test_stock_vector_envs(name):
    envs = gymnasium.vector.SyncVectorEnv([lambda: make(name)] * 2)
    envs.reset(seed=0)
    for _ in range(45):
        assert envs.step(envs.action_space.sample())[0] in envs.observation_space
    envs.close()


def test_gscan_shows_symbols_in_the_agents_frame():
    env = make("zoo/Gscan-v0", observation="symbolic").unwrapped
    check_env(env, skip_render_check=True)
    before = env.reset(seed=0)[0]["grid"]
    assert np.array_equal(env.step(5)[0]["grid"], np.rot90(before))
    assert (before[..., 2] >= 0).sum() == 16


def test_an_outside_world_is_read_as_image_and_words():
    world = GymnasiumWorld(2, id="minigrid:MiniGrid-Fetch-5x5-N2-v0", sampled=100)
    world.reset(world.rows)
    assert (
        " ".join(world.spaces.words[token - 1] for token in world.instructions(world.rows)[0] if token)
        == world.texts[0]
    )
    assert world.images(world.rows).shape == (2, 7, 7, 3)
    with pytest.raises(ConfigError, match="no 'image'"):
        GymnasiumWorld(id="CartPole-v1")
    with pytest.raises(ConfigError, match="cannot make"):
        GymnasiumWorld(id="NoSuchWorld-v0")


@pytest.mark.parametrize("name", ["zoo/RoomColorShape-v0", "zoo/GridCollect-v0", "zoo/Gscan-v0"])
def test_nothing_is_paid_after_the_end(name, tiny_file):
    with gymnasium.make(name, **({"data": tiny_file} if "Gscan" in name else {})) as env:
        env.reset(seed=0)
        while not any((last := env.step(action := env.unwrapped.expert_action()))[2:4]):
            pass
        assert last[1] > 0
        assert [env.step(action)[1:3] for _ in range(8)] == [(0, True)] * 8


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("seed", [7, [1, 5]])
def test_make_vec_plays_as_gymnasiums_own_vector_env(mode, seed):
    ours = gymnasium.make_vec("zoo/GridLift-v0", 2, max_episode_steps=3, autoreset_mode=mode)
    theirs = gymnasium.make_vec("zoo/GridLift-v0", 2, "sync", {"autoreset_mode": mode}, max_episode_steps=3)
    np.testing.assert_equal(ours.reset(seed=seed)[0], dict(theirs.reset(seed=seed)[0]))
    for actions in np.random.default_rng(0).integers(4, size=(9, 2)):
        (*found, info), (observation, *expected, their_info) = ours.step(actions), theirs.step(actions)
        np.testing.assert_equal(found, [dict(observation), *expected])
        np.testing.assert_equal(list(info.get("final_obs", ())), list(their_info.get("final_obs", ())))


def test_a_kernel_is_rebuilt_after_its_callee_changes_or_its_cache_is_cut(tmp_path):
    start = "from zoo.worlds._compiled import compiler\n"
    (tmp_path / "caller.py").write_text(
        f"{start}from callee import inner\n@compiler()\ndef outer(): return inner()"
    )
    found = []
    for value in (1, 22, 22):
        (tmp_path / "callee.py").write_text(f"{start}@compiler()\ndef inner(): return {value}")
        for index in tmp_path.rglob("*.nbi") if len(found) == 2 else ():
            index.write_bytes(b"")
        found.append(python("-c", "import caller; print(caller.outer())", cwd=tmp_path).stdout.strip())
    assert found == ["1", "22", "22"]
