"""BabyAI's levels, bot, missions and symmetries."""

import copy
import functools
import random

import gymnasium
import numpy as np
import pytest

from support import config
from zoo.errors import ConfigError
from zoo.worlds._solving import solved
from zoo.worlds.babyai import _symbols, _symmetries
from zoo.worlds.babyai._missions import goal_of
from zoo.worlds.babyai.world import BabyAIWorld, levels
from zoo.worlds.base import Demonstration
from zoo.worlds.demonstrations import BATCH, play_batch
from zoo.worlds.goals import Thing
from zoo.worlds.splits import AttributePair, LongerSequence, Paraphrase

ALL = ["colors", "shapes", "mirror"]
RED_BALLS = {"pair": functools.partial(AttributePair, colors=["red"], shapes=["ball"])}


def begun(count=1, split="train", **settings):
    world = BabyAIWorld(count, split, **settings)
    world.reset(world.rows)
    return world


def test_every_level_speaks_the_known_language_and_prints_nothing(capsys):
    assert len(levels()) > 90
    for level in levels():
        world = begun(level=level)
        assert world.episode_specs[0].goal.text == world.texts[0]
        assert world.advice(world.rows).shape == (1, 7)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("view", ["symbols", "pixels"])
def test_it_is_minigrids_own_level(view):
    from minigrid.wrappers import RGBImgPartialObsWrapper

    world, env = begun(level="PutNextLocal", view=view), gymnasium.make("BabyAI-PutNextLocal-v0")
    env = RGBImgPartialObsWrapper(env) if view == "pixels" else env
    observation, over = env.reset(seed=world._envs[0].np_random_seed)[0], False
    while not over:
        assert np.array_equal(observation["image"], world.images(world.rows)[0])
        outcome = world.step(world.rows, action := world.expert_actions(world.rows))
        observation, reward, over, _, _ = env.step(action[0])
        assert (outcome.reward[0], outcome.terminated[0]) == (pytest.approx(reward), over)
    assert outcome.success[0]


def test_it_is_minigrids_own_bot():
    from minigrid.utils.baby_ai_bot import BabyAIBot

    world = begun(level="BossLevel")
    stock, over = BabyAIBot(world._envs[0]), False
    while not over:
        action = world.expert_actions(world.rows)
        assert action[0] == stock.replan()
        assert np.array_equal(world._experts[0]._bot.vis_mask, stock.vis_mask)
        over = world.step(world.rows, action).terminated[0]
    assert world._envs[0].step_count > 20


def test_the_bot_finds_the_stock_bots_paths_past_objects_too():
    from minigrid.utils.baby_ai_bot import BabyAIBot

    world = begun(level="BlockedUnlockPickup")
    world.advice(world.rows)
    ours, stock = world._experts[0]._bot, BabyAIBot(world._envs[0])
    ours.vis_mask[:] = stock.vis_mask[:] = True
    ways = [
        [
            bot._shortest_path(lambda at, _, cell=cell: at == cell, True)
            for cell in np.ndindex(bot.vis_mask.shape)
        ]
        for bot in (ours, stock)
    ]
    assert ways[0] == ways[1]
    assert {(path is None, blocked) for path, _, blocked in ways[0]} == {
        (False, False),
        (False, True),
        (True, True),
    }


def test_the_bot_advises_on_another_policys_states():
    world, rng = BabyAIWorld(12, level="PickupLoc"), np.random.default_rng(0)

    def sometimes_wrong(rows):
        advised = world.expert_actions(rows)
        assert np.array_equal(advised, world.expert_actions(rows))
        return np.where(rng.random(len(rows)) < 0.2, rng.integers(3, size=len(rows)), advised)

    assert solved(world, sometimes_wrong) > 0.9


def test_a_bot_whose_box_is_opened_has_no_advice():
    world = BabyAIWorld(level="PickupLoc")
    world.ask("pick up the red box")
    world.reset(world.rows)
    while (action := world.expert_actions(world.rows))[0] != 3:
        world.step(world.rows, action)
    world.step(world.rows, np.array([5]))
    assert world.advice(world.rows).all()


def test_training_and_test_share_no_seed():
    train, test = ({env.np_random_seed for env in begun(20, split)._envs} for split in ("train", "test"))
    assert len(train | test) == 40


@pytest.mark.parametrize(
    ("name", "held_out"),
    [
        ("color_shape", lambda text: "red ball" in text or "red key" in text),
        ("verb", lambda text: text.startswith("pick up") and "key" in text),
        ("length", lambda text: text.count("go to") >= 3),
    ],
)
def test_a_bundled_split_is_kept_from_training(name, held_out):
    world = config("gin/babyai.gin", f"gin/parts/babyai_{name}.gin").find("world").factory()
    train, test = world(40, "train"), world(6, world(1, "train").splits[1])
    for found in (train, test):
        found.reset(found.rows)
    assert not any(map(held_out, train.texts))
    assert all(map(held_out, test.texts))
    assert name != "color_shape" or all(
        Thing("ball", "red") not in spec.things for spec in train.episode_specs
    )


def test_an_object_that_may_be_seen_is_never_a_possible_target():
    rule = functools.partial(AttributePair, colors=["red"], shapes=["ball"], seen_as_distractors=True)
    specs = begun(80, level="PickupLoc", splits={"pair": rule}).episode_specs
    shown = [spec.goal for spec in specs if Thing("ball", "red") in spec.things]
    assert shown
    assert not any(goal.accepts(Thing("ball", "red")) for goal in shown)


def test_a_mission_is_read_in_its_order():
    goal = goal_of(
        "open a door and go to the key behind you after you put the red ball next to a box on your left"
    )
    assert [step.verb for step in goal.next_steps()] == ["put"]
    assert [(step.color, step.shape) for step in goal.leaves()] == [
        ("", "door"),
        ("", "key"),
        ("red", "ball"),
    ]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"level": "GoToLocl"}, "GoToLocal"),
        ({"splits": {"test": functools.partial(AttributePair, colors=["gray"], shapes=["ball"])}}, "grey"),
        ({"splits": {"test": functools.partial(Paraphrase, wording={})}}, "writes its own"),
        ({"splits": {"test": LongerSequence}}, "is in the split test"),
    ],
)
def test_mistakes_are_named(settings, cause, monkeypatch):
    monkeypatch.setattr("zoo.worlds.babyai.world._DRAWS", 20)
    with pytest.raises(ConfigError, match=cause):
        BabyAIWorld(**settings).check()


def test_a_varied_demonstration_still_ends_before_what_its_mission_names():
    world, rng = BabyAIWorld(BATCH, symmetries=ALL, splits=RED_BALLS), random.Random(0)
    episodes = play_batch(world, 0, 0)
    varied = [world.varied(episode, rng) for episode in episodes * 12]
    for episode in varied:
        (ahead,) = _symbols.things_in(episode.frames[-1, 3, 5, None])
        assert goal_of(episode.text).accepts(ahead)
        assert Thing("ball", "red") not in _symbols.things_in(episode.frames)
    assert len({episode.text for episode in varied}) > len({episode.text for episode in episodes}) + 5


def test_a_mirror_swaps_the_frames_sides_the_turns_and_the_words():
    frames = np.ones((4, 7, 7, 3), np.uint8)
    frames[:, 1, 4], frames[:, 2, 2] = (5, 0, 0), (4, 0, 2)
    episode = Demonstration("pick up the key on your left", frames, np.array([0, 1, 2]), np.zeros(3))
    other = _symmetries.varied(episode, ["mirror", "shapes"], random.Random(1))
    assert (other.text, other.actions.tolist()) == ("pick up the key on your right", [1, 0, 2])
    assert (
        _symbols.describe(other.frames[0]) == "locked red door: 4 ahead, 1 right\nred key: 2 ahead, 2 right"
    )


def test_a_mission_named_by_place_is_true_in_minigrid_and_its_decoys_lie_elsewhere():
    from minigrid.envs.babyai.core.verifier import LOC_NAMES, ObjDesc

    world, rng, places, decoys = BabyAIWorld(level="PickupLoc"), random.Random(0), set(), 0
    for _ in range(60):
        world.reset(world.rows)
        env, frames, actions = world._envs[0], [world.images(world.rows)[0]], []
        start, seen = copy.copy(env), [env.gen_obs_grid()[0]]
        start.grid = copy.copy(env.grid)
        start.grid.grid = list(env.grid.grid)
        done = False
        while not done:
            actions.append(world.advice(world.rows).argmax())
            done = world.step(world.rows, np.array(actions[-1:])).success[0]
            frames.append(world.images(world.rows)[0])
            seen.append(env.gen_obs_grid()[0])
        episode = Demonstration(env.mission, np.array(frames), np.array(actions), np.zeros(len(actions)))
        other = _symmetries.varied(episode, ["places"], rng)
        if other.text != episode.text:
            goal, (place,) = goal_of(other.text), [name for name in LOC_NAMES if name in other.text]
            named, _ = ObjDesc(goal.shape, goal.color or None, place).find_matching_objs(start)
            assert {cell for grid in seen for cell in grid.grid if cell in named} == {env.carrying}
            for time, x, y in np.argwhere((other.frames != episode.frames).any(-1)):
                assert tuple(other.frames[time, x, y]) == env.carrying.encode()
                assert seen[time].get(x, y) not in ObjDesc(None, None, place).find_matching_objs(start)[0]
                decoys += 1
            places.add(place)
    assert places == set(LOC_NAMES) and decoys > 20


@pytest.mark.parametrize("level", ["GoToLocal", "PutNextLocal", "Pickup"])
def test_places_leave_other_missions_and_mazes_alone(level):
    rng = random.Random(0)
    for episode in play_batch(BabyAIWorld(BATCH, level=level), 0, 0):
        other = _symmetries.varied(episode, ["places"], rng)
        if level != "Pickup" or "door" in " ".join(other.objects):
            assert other.text == episode.text and (other.frames == episode.frames).all()


def test_pixels_cannot_be_varied():
    with pytest.raises(ConfigError, match="need the view 'symbols'"):
        BabyAIWorld(view="pixels", symmetries=ALL).varied(None, random.Random(0))
