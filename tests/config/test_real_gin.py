"""The bundled configs under plain gin, and a user's own gin under the zoo."""

import functools
import json
import pickle

import gin
import pytest
import torch

import zoo
from support import QUICK_AGENT, QUICK_GSCAN, SMALL_BATCH, config, flags, python, results, same_weights
from zoo.components.regularizers import ERL, EntReg
from zoo.config import bundled_configs
from zoo.errors import ConfigError
from zoo.experiments.base import Context

MINE = """
import gin
import torch
from zoo.components.language import Language

gin.constant("mine.STEPS", 40)
gin.constant("mine.HALF", torch.float16)
gin.external_configurable(torch.nn.Dropout, module="mine")


@gin.configurable
def gain(value=1.0):
    return value


@gin.configurable
def width(base, times=1):
    return base * times


@gin.configurable
class Words(Language):
    def __init__(self, vocabulary, size=8, dropout=None, shared=None, again=None, dtype=None):
        super().__init__()
        self.size, self.gain, self.dtype, self.one = size, gain(), dtype, shared is again is not None
        self.embedding, self.dropout = torch.nn.Embedding(vocabulary, size), dropout()

    def forward(self, words):
        return self.dropout(self.embedding(words).sum(1)) * self.gain
"""
MINE_GIN = """
import mine
include 'gin/grid_put_scrolling_guided.gin'
include 'gin/parts/quick_agent.gin'
run.steps = %mine.STEPS
agent.situated.language = @Words
Words.dropout = @mine.Dropout
Words.dtype = %HALF
Words.shared = @one/gin.singleton()
Words.again = @one/gin.singleton()
one/gin.singleton.constructor = @mine.Dropout
mine.Dropout.p = 0.25
gain.value = 3.0
memory.lstm.size = @width()
width.base = %gin.REQUIRED
width.times = 2
"""


@pytest.fixture
def plain_gin():
    yield
    gin.clear_config()


def plain_values(model):
    """Each module's class, and its numbers, strings and flags."""
    return {
        name: (type(module), {k: v for k, v in vars(module).items() if isinstance(v, int | float | str)})
        for name, module in model.named_modules()
    }


@pytest.mark.parametrize("name", [name for name in bundled_configs() if name.count("/") == 1])
def test_a_bundled_config_builds_the_same_model_under_plain_gin(name, plain_gin):
    small = ["data.generated.resampling = 1", "data.generated.grid_size = 4"] * ("gscan" in name)
    small += ["world.gymnasium.sampled = 3"] * ("minigrid" in name)
    small += ["data.reascan.scale = 0.05", "data.reascan.worlds = 2"] * ("reascan" in name)
    import zoo.plain_gin  # noqa: F401

    gin.parse_config_files_and_bindings([name.removeprefix("gin/")], small)
    models = []
    for settings in (gin.get_configurable("settings.run")(), config(name, *small).root.factory()()):
        torch.manual_seed(0)
        models.append(settings.experiment(Context()).model)
    assert plain_values(models[0]) == plain_values(models[1])
    assert same_weights(*(model.state_dict() for model in models))


def test_a_binding_reaches_a_part_that_is_only_a_default(plain_gin):
    gin.parse_config("regularizer.entreg.noise = 0.3\nnarrow/regularizer.entreg.noise = 0.5")
    assert gin.get_configurable("regularizer.erl")(2).output.noise == 0.3
    assert gin.get_configurable("narrow/regularizer.erl")(2).output.noise == 0.5
    assert gin.get_configurable(ERL)(2, output=functools.partial(EntReg, noise=0.7)).output.noise == 0.7
    assert ERL(2).output.noise == 0.1


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "mine.py").write_text(MINE)
    (folder / "mine.gin").write_text(MINE_GIN)
    return folder


def test_a_users_own_gin_trains_and_opens_again_elsewhere(cli, project, tmp_path):
    cli("run", *flags(str(project / "mine.gin"), "width.base = 5", *SMALL_BATCH), "--out", tmp_path)
    assert (results(tmp_path)["steps"], results(tmp_path)["config"]["mine.gain.value"]) == (40, "3.0")
    agent = zoo.load(tmp_path).model
    words = agent.language
    assert (words.size, words.gain, words.dropout.p, words.dtype, words.one) == (
        64,
        3,
        0.25,
        torch.float16,
        True,
    )
    assert agent.memory.cell.hidden_size == 10
    done = python("-m", "zoo", "evaluate", tmp_path, "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["metrics"]["test"]["episodes"] == 4, done.stderr
    assert "gain.value is 3.0 there and 4.0 here" in cli(
        "run",
        *flags(str(project / "mine.gin"), "width.base = 5", "gain.value = 4.0", *SMALL_BATCH),
        "--out",
        tmp_path,
        status=2,
    )


def test_its_factories_can_be_sent_to_another_process(project):
    language = config(project / "mine.gin", "width.base = 5").find("language")
    assert pickle.loads(pickle.dumps(language.factory()))(9).gain == 3


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ([], "mine.gin:15: mine.width.base is %gin.REQUIRED"),
        (["width.base = 5", "gain.valeu = 2"], "did you mean 'value'"),
        (["width.base = 5", "agent.situated.memory = @memory.gru()"], "without ()"),
        (["from __gin__ import dynamic_registration"], "dynamic registration is not supported"),
        (["width.base = -5"], "memory.lstm.size = @mine.width(): must be at least 1"),
        (["width.base = 5", "Words.vocabulary = 3"], "its owner supplies it"),
    ],
)
def test_mistakes_in_it_get_our_messages(project, lines, said):
    with pytest.raises(ConfigError) as error:
        config(project / "mine.gin", *lines).root.factory()().experiment(Context())
    assert said in str(error.value)


def test_a_configurable_that_nothing_calls_is_named(project, tmp_path, capsys):
    config(project / "mine.gin", "width.base = 5")
    with pytest.raises(ConfigError, match=r"nothing has called mine\.gain"):
        zoo.train(*QUICK_GSCAN, bindings="mine.gain.value = 2", steps=1, out=tmp_path)
    zoo.train(*QUICK_GSCAN, bindings="mine.gain.value = 2  # if used", steps=1, out=tmp_path)


def test_a_hosts_finalized_config_neither_changes_nor_leaks_in(project, tmp_path, plain_gin):
    config(project / "mine.gin", "width.base = 5")
    gin.parse_config_files_and_bindings([], ["mine.gain.value = 7", "fusion.film.size = 3"])
    before = gin.config_str()
    zoo.train(project / "mine.gin", bindings=["width.base = 5", *SMALL_BATCH], out=tmp_path)
    agent = zoo.load(tmp_path).model
    assert (agent.language.gain, agent.fusion.size) == (3, 128)
    assert (gin.config_str(), gin.config_is_locked()) == (before, True)
    assert config(*QUICK_AGENT).bindings()["fusion.film.size"] == "128"
