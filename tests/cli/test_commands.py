import io
import json
import sys

import pytest
from PIL import Image

import zoo
from support import QUICK_GSCAN, examples, flags, members, shared
from zoo import _progress
from zoo.worlds.gscan.reader import read_dataset


def test_run_prints_our_table_beside_the_papers(cli, gscan_run):
    lines = cli("run", *flags(*QUICK_GSCAN), "--out", gscan_run).splitlines()
    assert [line[0] for line in lines[2:10]] == list("ABCDEFGH")
    assert lines[3].endswith("99.35 ± 0.84  sampled from 2,646")


def test_list(cli):
    items = json.loads(cli("list", "--json"))
    assert [f"{item['kind']}.{item['name']}" for item in items if item["kind"] != "config"] == members("*")
    assert "gin/gscan_no_erl.gin" in [item["name"] for item in items]
    assert "noise=0.1, penalty=0.01" in cli("list", "regularizer")
    assert "did you mean 'vision'" in cli("list", "visoin", status=2)


def test_generate_then_check(cli, tmp_path, small):
    command = ["data", "generate", "--out", (path := tmp_path / "d.txt"), *flags(*QUICK_GSCAN)]
    cli(*command)
    assert examples(read_dataset(path))["dev"] == examples(small)["dev"]
    assert "--force" in cli(*command, status=2)
    assert json.loads(cli("data", "check", path, "--json"))["splits"]["dev"] == {
        "examples": len(small.splits["dev"]),
        "mismatches": 0,
    }


def test_check_exits_1_on_a_mismatch(cli, tiny_file):
    tiny_file.write_text(tiny_file.read_text().replace('"target_commands":"', '"target_commands":"stay,', 1))
    assert (
        json.loads(cli("data", "check", tiny_file, "--json", status=1))["splits"]["train"]["mismatches"] == 1
    )


@pytest.mark.parametrize(
    "name", ["compositional_tiny.txt", "grid4_walk_only.txt.xz", "public/google_bare_header.txt"]
)
@pytest.mark.parametrize("recipe", ["gscan", "gscan_unaided"])
def test_the_benchmarks_files_train(tmp_path, name, recipe):
    metrics = zoo.train(f"gin/{recipe}.gin", data=shared(name), steps=1, out=tmp_path)["metrics"]
    assert sum(scores["episodes"] for scores in metrics.values()) > 0


def test_evaluate_breaks_errors_down_and_exports(cli, gscan_run, tiny_file, tmp_path):
    printed = cli("evaluate", gscan_run, "--data", tiny_file, "--json", "--predictions", tmp_path / "p.json")
    metrics, predictions = json.loads(printed)["metrics"], json.loads((tmp_path / "p.json").read_text())
    assert list(metrics["adverb_2"]["by"]) == ["verb", "manner", "direction", "length"]
    assert list(metrics["adverb_2"]["by"]["manner"]) == ["while spinning"]
    assert list(metrics["situational_1"]["by"]["direction"]) == ["sw"]
    assert len(predictions) == sum(scores["episodes"] for scores in metrics.values())
    assert sum(p["exact_match"] for p in predictions) == round(
        sum(s["accuracy"] * s["episodes"] for s in metrics.values())
    )
    assert "while spinning" in cli("evaluate", gscan_run)


def test_predictions_have_the_benchmarks_fields(cli, gscan_run, tmp_path):
    (theirs, *_) = json.loads(shared("public/example_prediction.json").read_text())
    cli("evaluate", gscan_run, "--episodes", 1, "--predictions", tmp_path / "p.json")
    ours = json.loads((tmp_path / "p.json").read_text())[0]
    assert {key: type(ours[key]) for key in theirs} == {key: type(value) for key, value in theirs.items()}
    assert ours["situation"][0].keys() == theirs["situation"][0].keys()


def test_evaluate_an_agent(cli, agent_run):
    metrics = json.loads(cli("evaluate", agent_run, "--episodes", 9, "--json"))["metrics"]
    assert (metrics["test"]["episodes"], list(metrics["test"]["by"]["first word"])) == (9, ["put"])


@pytest.mark.parametrize(
    ("run", "options"),
    [
        ("gscan_run", ["--split", "test", "--failures"]),
        ("gscan_run", ["--command", "Push a red square while spinning"]),
        ("gscan_run", ["--command", "push push red"]),
        ("agent_run", ["--split", "test", "--failures"]),
        ("agent_run", ["--command", "lift a mug"]),
    ],
)
def test_watch_draws_a_gif(cli, request, tmp_path, run, options):
    (path,) = cli("watch", request.getfixturevalue(run), *options, "--out", tmp_path).splitlines()
    with Image.open(path) as gif:
        assert (gif.format, len(gif.convert("RGB").getcolors()) > 4) == ("GIF", True)


def test_mistakes_exit_with_2_and_one_line(cli, gscan_run, agent_run, tiny_file, tmp_path):
    tiny_file.write_text(tiny_file.read_text().replace("circle", "blob"))
    run = ["run", "--out", tmp_path / "out", "--gin"]
    for command, cause in [
        ([*run, "gin/gscan_no_elr.gin"], "did you mean 'gin/gscan_no_erl.gin'"),
        ([*run, "gin/gscan.gin", "--data", tmp_path / "absent"], "no such file"),
        ([*run, "gin/gscan.gin", "--seed", -1], "at least 0"),
        ([*run, "gin/gscan.gin", "--bind", "run.device = 'abacus'"], "abacus"),
        (
            [*run, "gin/grid_put_fixed.gin", "--bind", "agent.situated.head = @head.classifier"],
            "a head that acts",
        ),
        ([*run, "gin/grid_put_fixed.gin", "--data", tiny_file], "--data"),
        ([*run, "gin/room_lift.gin", "--bind", "world.room.task = @task.collect"], "needs @world.grid"),
        (
            ["watch", gscan_run, "--command", "push a cirle"],
            "does not know the word 'cirle'; did you mean 'circle'",
        ),
        (["watch", agent_run, "--command", "lift a mugg"], "does not know the word 'mugg'"),
        (["evaluate", gscan_run, "--data", tiny_file], "does not know the word 'blob'"),
        (["evaluate", gscan_run, "--split", "nope"], "'nope' has no examples"),
        (["evaluate", tmp_path], "not a run folder"),
        (["report", tmp_path], "neither a study"),
        (["play", "--gin", "gin/gscan.gin"], "not a world"),
    ]:
        (line,) = cli(*command, status=2).splitlines()
        assert cause in line


@pytest.mark.parametrize(
    ("module", "files", "extra"),
    [
        ("pybullet", ["gin/room_lift.gin"], "room"),
        ("ray", ["gin/grid_put_fixed.gin", "gin/parts/ray.gin"], "ray"),
        ("minigrid", ["gin/minigrid.gin"], "minigrid"),
    ],
)
def test_a_missing_extra_gets_the_install_command(cli, monkeypatch, tmp_path, module, files, extra):
    zoo.worlds.room._physics.bullet.cache_clear()
    monkeypatch.setitem(sys.modules, module, None)
    (line,) = cli("run", *flags(*files), "--out", tmp_path, status=2).splitlines()
    assert f"pip install '.[{extra}]'" in line


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_a_bar_on_a_terminal_and_lines_elsewhere(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(_progress, "_SECONDS_BETWEEN_LINES", 0)
    with _progress.Progress("work", 4, "things") as progress:
        progress.update(2, "note")
        assert (progress._bar is not None) == terminal
    assert stream.getvalue() == ("" if terminal else "work: 2/4 things  note\n")


def test_bench_measures_every_target(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", str(tmp_path))
    monkeypatch.setattr("zoo.bench._gscan._apart", lambda function, *arguments: function(*arguments))
    pytest.importorskip("sb3_contrib")
    assert "not reached in" in cli("bench", "--quick", "--only", "grid_learning")
    cli("bench", "--quick", "--out", tmp_path / "bench.json")
    figures = json.loads((tmp_path / "bench.json").read_text())["figures"]
    assert {"grid training", "room rendering", "gSCAN update"} <= {figure["name"] for figure in figures}
    assert all(figure["ours"] > 0 and figure["baseline"] > 0 for figure in figures)
