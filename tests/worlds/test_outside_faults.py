"""An outside world is read as its author meant it, or is refused."""

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

from support import config, experiment
from zoo.errors import ConfigError, ZooError
from zoo.experiments.base import Selection
from zoo.worlds.outside import GymnasiumWorld

MINIGRID = ["gin/minigrid.gin", "gin/parts/quick_agent.gin", "world.gymnasium.sampled = 10"]


class Level(gymnasium.Env):
    """Never ends by itself, draws from numpy's global generator, and has a longer mission at each step."""

    action_space, observation_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Dict()

    def __init__(self, growth=0, colors=256):
        self.growth, self.colors = growth, colors

    def reset(self, *, seed=None, options=None):
        self.mission = "Go, now"
        return self.observe(), {}

    def step(self, action):
        self.mission += " go" * self.growth
        return self.observe(), 0.0, False, False, {}

    def observe(self):
        return {
            "image": np.random.randint(self.colors, size=(8, 8, 3), dtype=np.uint8),
            "mission": self.mission,
        }


class Wins(gymnasium.Wrapper):
    def step(self, action):
        return *self.env.step(action)[:2], True, False, {"is_success": True}


class FewSeeds(gymnasium.Wrapper):
    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=seed % 7)


@pytest.fixture
def level(monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Level-v0", EnvSpec("Level-v0", Level))

    def build(**settings):
        world = GymnasiumWorld(id="Level-v0", sampled=3, **settings)
        world.reset(world.rows)
        return world

    return build


def step(world):
    return world.step(world.rows, np.zeros(1, int))


def test_the_global_generator_follows_the_seed_and_is_put_back(level):
    frames = []
    for seed in range(2):
        np.random.seed(seed)
        step(world := level())
        frames.append(world.images(world.rows))
        assert np.random.rand() == np.random.RandomState(seed).rand()
    np.testing.assert_equal(*frames)
    world.check()


def test_a_level_with_no_limit_ends(level):
    world = level()
    assert [step(world).truncated[0] for _ in range(1000)].index(True) == 999


def test_a_wrappers_success_counts(level):
    assert step(level(wrappers=[f"{__name__}:Wins"])).success[0]


def test_a_mission_stays_whole_up_to_the_limit(level):
    step(world := level(kwargs={"growth": 100}))
    assert np.count_nonzero(world.instructions(world.rows)) == 102
    with pytest.raises(ZooError, match="at most 128 words"):
        step(world)


def test_a_split_that_is_one_episode_is_refused(level):
    with pytest.raises(ConfigError, match="one episode whatever the seed"):
        level(kwargs={"colors": 1}).check()


@pytest.mark.parametrize(
    "wrapper",
    [
        "minigrid.wrappers:ReseedWrapper",
        ("minigrid.wrappers:ReseedWrapper", {"seeds": list(range(1000))}),
        f"{__name__}:FewSeeds",
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_wrapper_that_reseeds_is_refused(wrapper):
    with pytest.raises(ConfigError, match=r"whatever the seed|does not follow the seed"):
        experiment(*MINIGRID, "gin/parts/symbolic.gin", f"world.gymnasium.wrappers = [{wrapper!r}]")


def test_a_librarys_function_is_no_wrapper(level):
    with pytest.raises(ConfigError, match=r"not a gymnasium\.Wrapper"):
        level(wrappers=["copy:copy"])


def test_a_small_level_says_that_its_test_episodes_recur():
    run = experiment(
        *MINIGRID, "gin/parts/symbolic.gin", "world.gymnasium.id = 'minigrid:MiniGrid-Empty-Random-5x5-v0'"
    )
    scores = run.evaluate(Selection(["test"], 2))["test"]
    assert (scores["seen"], scores["qualifiers"]["holds_out"]) == (1, "episodes")
    assert scores["qualifiers"]["replayed"] > 0.9


def test_another_level_has_all_its_actions():
    other = "world.gymnasium.id = 'minigrid:BabyAI-PickupLoc-v0'"
    lines = [[], [other], [other, "world.gymnasium.actions = 4"], ["world.gymnasium.actions = 4", other]]
    assert [config(*MINIGRID, *more).bindings()["world.gymnasium.actions"] for more in lines] == [
        "3",
        "None",
        "4",
        "4",
    ]


def test_a_symbolic_level_is_watched_as_its_picture_and_takes_text_with_punctuation():
    run = experiment(*MINIGRID, "gin/parts/symbolic.gin")
    assert run.model.spaces.actions == ("left", "right", "forward")
    env = run.make_env("test", "rgb_array")
    image = env.reset(seed=0)[0]["image"]
    assert image.max() < 32 < 200 < env.render().max()
    assert np.array_equal(
        run.model.spaces.encode("Go to the box, go!"), run.model.spaces.encode("go to the box go")
    )
    assert run.act(image, "Go, to the box.")[0] in range(3)
