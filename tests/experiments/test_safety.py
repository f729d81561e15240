"""Opening a run executes nothing that came with it, no output replaces a user's file, and damage is named."""

import json
import shutil
import sys

import pytest

import zoo
from support import QUICK_AGENT, QUICK_GSCAN, SMALL_BATCH, flags, python, results, same_weights, weights
from zoo.config import Bind, load_config
from zoo.errors import ConfigError, ZooError
from zoo.experiments._code import code_digests

AGENT = [*flags(*QUICK_AGENT, *SMALL_BATCH), "--steps", 40]
MODULE = """
import torch
from registry import register
from HELPER import scale

UNRELATED = 1

@register("language", "mine")
class Mine(torch.nn.Module):
    'What it is.'
    size = 1

    def __init__(self, vocabulary):
        super().__init__()

    def forward(self, words):
        return scale(words[:, :1]) + 2  # A comment.
"""


@pytest.fixture
def run(agent_run, tmp_path):
    return shutil.copytree(agent_run, tmp_path / "run")


@pytest.fixture(autouse=True)
def _own_imports(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name, module in list(sys.modules.items()):
        if vars(module).get("__file__") and str(tmp_path) in str(module.__file__):
            del sys.modules[name]


@pytest.mark.parametrize("way", ["inside", "package", "beside", "included", "on the path"])
def test_code_that_came_with_a_run_needs_trust(cli, run, tmp_path, way):
    place = {"package": run / "stranger/__init__.py", "beside": tmp_path / "stranger.py"}.get(
        way, run / "stranger.py"
    )
    place.parent.mkdir(exist_ok=True)
    place.write_text(f"open({str(proof := tmp_path / 'ran')!r}, 'w').close()")
    (run / "more.gin").write_text("import stranger\n")
    line = {"beside": f"import stranger  # found in {tmp_path}", "included": "include 'more.gin'"}.get(
        way, "import stranger"
    )
    (run / "config.gin").write_text(f"{(run / 'config.gin').read_text()}{line}\n")
    if way == "on the path":
        sys.path.append(str(run))
    for command in ("evaluate", "watch"):
        assert "--trust-code" in cli(command, run, status=2)
    with pytest.raises(ConfigError, match="trust_code=True"):
        zoo.load(run, bindings=["world.grid.time_limit = 3"])
    cli("run", *AGENT, "--out", run)
    cli("run", *AGENT, "--init", run, "--out", tmp_path / "next")
    assert not proof.exists()
    cli("evaluate", run, "--trust-code", "--episodes", 1)
    assert proof.exists()


@pytest.mark.parametrize(
    "line",
    ["id = 'stranger:Level-v0'", "test_id = 'stranger:Level-v0'", "wrappers = [('stranger.Wrap', {})]"],
)
def test_a_setting_that_names_code_needs_trust_too(cli, tmp_path, line):
    (tmp_path / "config.gin").write_text(
        load_config(["gin/minigrid.gin", Bind(f"world.gymnasium.{line}")]).text()
    )
    (tmp_path / "stranger.py").write_text("raise SystemExit")
    sys.path.insert(0, str(tmp_path))
    assert "would execute stranger" in cli("evaluate", tmp_path, status=2)


def write_component(folder, old="", new=""):
    (folder / "own_helper.py").write_text(
        "def scale(x):\n    return x * 0.5\n\ndef other():\n    return 3\n".replace(old, new)
    )
    (folder / "own_part.py").write_text(MODULE.replace("HELPER", "own_helper").replace(old, new))
    (folder / "own.gin").write_text("import own_part\nagent.situated.language = @language.mine\n")
    return str(folder / "own.gin")


def test_a_digest_follows_what_a_component_reaches(tmp_path, own_registry):
    config = load_config([*QUICK_AGENT, write_component(tmp_path)])
    before = code_digests(config)
    edits = {
        "+ 2": True,
        "0.5": True,
        "A comment": False,
        "What it is": False,
        "D = 1": False,
        "return 3": False,
    }
    for old, matters in edits.items():
        write_component(tmp_path, old, old + "1")
        assert (code_digests(config) != before) == matters, old
    assert list(before) == ["language.mine"]


def test_your_own_code_opens_until_it_is_edited(cli, tmp_path, own_registry):
    command = ["run", *AGENT, "--gin", write_component(tmp_path), "--out", run := tmp_path / "run"]
    cli(*command)
    assert list(results(run)["code"]) == ["language.mine"]
    assert python("-m", "zoo", "evaluate", run, "--episodes", 1).returncode == 0
    write_component(tmp_path, "0.5", "0.6")
    assert "the code of language.mine has changed" in cli(*command, status=2)
    assert "--trust-code" in cli("evaluate", run, status=2)
    assert "code edited since training" in cli("evaluate", run, "--trust-code", "--episodes", 1)


def test_no_output_replaces_an_input(cli, gscan_run, tiny_file):
    before = tiny_file.read_bytes()
    cli("evaluate", gscan_run, "--data", tiny_file, "--predictions", tiny_file, status=2)
    lines = flags("experiment.gscan.data = @data.file", f"data.file.path = {str(tiny_file)!r}")
    assert "is an input" in cli("data", "generate", *lines, "--out", tiny_file, "--force", status=2)
    assert tiny_file.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "command"),
    [
        *((f"report.{suffix}", "report RUN --out OUT") for suffix in ("md", "tex", "csv", "html")),
        ("report-table-1.pdf", "report RUN --pdf --out OUT"),
        ("results.json", "report RUN --records OUT"),
        ("p.jsonl", "evaluate RUN --episodes 1 --predictions OUT/p.jsonl"),
        ("test-0.gif", "watch RUN --split test --out OUT"),
    ],
)
def test_a_command_replaces_its_own_file_and_no_other(cli, run, tmp_path, monkeypatch, name, command):
    monkeypatch.setattr("zoo.reports.charts.learning_curves", lambda *_: None)
    arguments = command.replace("RUN", str(run)).replace("OUT", str(out := tmp_path / "out")).split()
    out.mkdir()
    (out / name).write_text("mine")
    assert name in cli(*arguments, status=2)
    assert (out / name).read_text() == "mine"
    (out / name).unlink()
    cli(*arguments)
    cli(*arguments)


def test_an_edited_report_is_the_users(cli, run):
    cli("report", run)
    (run / "report.tex").write_text((run / "report.tex").read_text().replace("Accuracy", "Our results"))
    assert "edited" in cli("report", run, status=2)


@pytest.mark.parametrize("name", ["curve.png", "curves.csv", "origin.json", "results.json", "checkpoint.pt"])
def test_a_run_leaves_a_users_file_alone(cli, tmp_path, name):
    (tmp_path / name).write_text("mine")
    cli("run", *AGENT, "--out", tmp_path, status=2)
    assert (tmp_path / name).read_text() == "mine"


def test_an_extended_run_keeps_its_finished_weights(cli, run, agent_run):
    for steps in (80, 120):
        cli("run", *AGENT[:-1], steps, "--out", run)
    assert same_weights(weights(run / "steps-40"), weights(agent_run))
    assert zoo.load(run / "steps-40").evaluate() == results(agent_run)["metrics"]
    assert results(run)["metrics"]["test"]["qualifiers"]["extended_from"] == [40, 80]


@pytest.fixture(scope="module")
def checkpointed(tmp_path_factory):
    zoo.train(
        *QUICK_GSCAN,
        bindings=["run.checkpoint_seconds = 0"],
        steps=3,
        out=(out := tmp_path_factory.mktemp("run")),
    )
    return out


@pytest.mark.parametrize(
    ("name", "cut"),
    [
        ("checkpoint.pt", lambda content: content[:-100]),
        ("checkpoint.pt", None),
        ("config.gin", lambda content: content[: content.index(b"optimizer.adam.learning_rate")]),
        ("config.gin", lambda content: content[: content.index(b"@data.") + 3]),
        ("config.gin", lambda content: b""),
        ("results.json", lambda content: content[:-100]),
    ],
)
def test_damage_is_refused_by_name_and_a_run_redoes_the_lost_part(cli, checkpointed, tmp_path, name, cut):
    run = shutil.copytree(checkpointed, tmp_path / "run")
    if cut:
        (run / name).write_bytes(cut((run / name).read_bytes()))
    else:
        (run / name).unlink()
    assert name in cli("evaluate", run, status=2)
    assert "different run" in cli(
        "run", *flags(*QUICK_GSCAN), "--steps", 3, "--seed", 1, "--out", run, status=2
    )
    cli("run", *flags(*QUICK_GSCAN), "--steps", 3, "--out", run)
    assert same_weights(weights(run), weights(checkpointed))
    assert zoo.load(run).evaluate() == results(run)["metrics"] == results(checkpointed)["metrics"]


def test_changed_data_is_scored_only_when_it_is_named(cli, tiny_file, tmp_path):
    zoo.train(*QUICK_GSCAN, data=tiny_file, steps=1, out=(run := tmp_path / "run"))
    content = json.loads(tiny_file.read_text())
    content["examples"]["test"].pop()
    tiny_file.write_text(json.dumps(content))
    for more in ([], ["--bind", "experiment.gscan.episodes = 3"]):
        assert "--data" in cli("evaluate", run, *more, status=2)
    with pytest.raises(ZooError, match="has changed"):
        _ = zoo.load(run).dataset
    assert "scored on dataset.txt" in cli("evaluate", run, "--data", tiny_file)


def test_a_tilde_that_names_no_user_is_text(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("run", *AGENT, "--out", "~runs/x")
    assert results(tmp_path / "~runs/x")["machine"]["threads"] == 1


def test_a_huge_predictions_file_is_refused_unread(cli, tiny_file, tmp_path, monkeypatch):
    with (file := tmp_path / "p.json").open("wb") as sparse:
        sparse.truncate(9 * 2**30)
    monkeypatch.setattr("zoo.experiments._score_file.text_chunks", None)
    assert "8 GiB" in cli("score", file, "--data", tiny_file, status=2)
