"""Whatever is asked for either runs as described, or is refused with one message."""

import io
import json
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import QUICK_AGENT, QUICK_GSCAN, SMALL_BATCH, config, flags, python, results
from zoo.cli import main
from zoo.config import bundled_configs
from zoo.config._statements import normal_form

# Ray and the paper-scale agent take too long to start. They have tests of their own.
OVERLAYS = [
    name for name in bundled_configs() if "/parts/" in name and not any(s in name for s in ("ray", "scale"))
]
OVERLAYS = [name for name in OVERLAYS if not name.endswith(("/agent.gin", "/grid.gin", "/room.gin"))]
VALUES = [
    "0",
    "1",
    "2",
    "-1",
    "0.5",
    "1.0",
    "1e39",
    "1e-39",
    "1e9",
    "99999999999",
    "None",
    "True",
    "[]",
    "[1]",
    "''",
    "'x'",
]
# A large value of these is a long run, which is no mistake.
ENDLESS = ("run.steps", "epochs", "updates")
BASES = {
    "gscan": [*QUICK_GSCAN, "learner.supervised.batch_size = 4", "experiment.gscan.episodes = 2"],
    "agent": [*QUICK_AGENT, *SMALL_BATCH, "world.grid.time_limit = 3"],
}


@settings(max_examples=30)
@given(data=st.data())
def test_random_overlays_and_edge_values(tmp_path_factory, capsys, data):
    base = BASES[data.draw(st.sampled_from(list(BASES)))]
    fitting = [name for name in OVERLAYS if fits(base, name)]
    overlays = data.draw(st.lists(st.sampled_from(fitting), min_size=2, max_size=2))
    names = [name for name in config(*base).bindings() if not name.endswith(ENDLESS)]
    name, value = data.draw(st.sampled_from(names)), data.draw(st.sampled_from(VALUES))
    out = tmp_path_factory.mktemp("run")
    capsys.readouterr()
    status = main(["run", *flags(*base, *overlays, f"{name} = {value}"), "--steps", "1", "--out", str(out)])
    errors = [line for line in capsys.readouterr().err.splitlines() if line.startswith("error: ")]
    assert (status, len(errors)) in ((0, 0), (2, 1))
    if status == 0 and name in (recorded := results(out)["config"]):
        assert normal_form(recorded[name]) == normal_form(value)


def fits(base, overlay, known={}):  # noqa: B006
    if (key := (base[0], overlay)) not in known:
        try:
            known[key] = bool(config(*base, overlay))
        except ValueError:
            known[key] = False
    return known[key]


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        (["gin/gscan_seq2seq.gin", QUICK_GSCAN[1], "model.seq2seq.kernels = []"], "at least one entry"),
        ([*QUICK_GSCAN, "regularizer.entreg.noise = 1e39"], "within the limit"),
        ([*QUICK_GSCAN, "run.threads = 99999999999"], "at most 1024"),
        ([*QUICK_GSCAN, "learner.supervised.batch_size = 1e9"], "at most 1048576"),
        ([*QUICK_AGENT, "learner.vtrace.envs = 1e9"], "envs times unroll"),
        ([*QUICK_AGENT, "memory.lstm.size = 1e6"], "the model passes the limit"),
        ([*QUICK_GSCAN, "gin/parts/geca.gin", "transform.geca.amount = 1000000"], "over the limit"),
        ([*QUICK_GSCAN, "data.generated.adverbs = ['cautiosly']"], "did you mean 'cautiously'"),
        (["gin/gscan_length.gin", "data.generated.k = 5"], "needs the compositional splits"),
        (
            ["gin/gscan_seq2seq.gin", "gin/parts/balanced.gin", "sampler.balanced.focused = True"],
            "needs a model with several outputs",
        ),
        (["gin/grid_put_scrolling.gin", "world.grid.clairvoyant = False"], "which guidance.none lacks"),
        ([*QUICK_GSCAN, "run.quoted = 'gscan/proposd'"], "did you mean 'gscan/proposed'"),
        ([*QUICK_GSCAN, "experiment.gscan.followed = ['nope']"], "'nope' has no examples"),
    ],
)
def test_a_bad_value_is_one_message_before_training(cli, tmp_path, lines, said):
    (line,) = cli("run", *flags(*lines), "--out", tmp_path, status=2).splitlines()
    assert said in line
    assert not (tmp_path / "config.gin").exists()


def test_a_budget_may_be_written_with_an_exponent(cli):
    for arguments in (["--bind", "run.steps = 1e6"], ["--steps", "1e6"]):
        assert json.loads(cli("config", *flags(*QUICK_GSCAN), *arguments, "--json"))["run.steps"] == "1000000"


def test_an_ascii_terminal_shows_the_table(gscan_run, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(raw := io.BytesIO(), "ascii"))
    assert main(["run", *flags(*QUICK_GSCAN), "--out", str(gscan_run)]) == 0
    assert b"99.35 ? 0.84" in raw.getvalue()


def test_a_module_beside_a_gin_file_is_found_from_another_folder(tmp_path):
    (tmp_path / "beside.py").write_text("import gin\ngin.constant('beside.STEPS', 77)\n")
    (tmp_path / "a.gin").write_text("import beside\ninclude 'gin/gscan.gin'\nrun.steps = %STEPS\n")
    assert "run.steps = 77" in python("-P", "-m", "zoo", "config", "--gin", tmp_path / "a.gin").stdout
