"""The docs' tables come from the records, and their samples run."""

import re
import runpy
import shlex
import shutil
from dataclasses import replace

import gin
import numpy as np
import pytest

import registry
from support import ROOT, in_this_process
from zoo import cli
from zoo.config import Bind, find_config, load_config
from zoo.config._statements import Stored
from zoo.experiments.study import load_study
from zoo.reports.records import read_records

REFRESH = runpy.run_path(str(ROOT / "docs/refresh.py"))
PAGES = {page.name: page for page in REFRESH["PAGES"]}
TUTORIAL = "start.md"  # Its Python runs in turn with its commands.


def samples(language):
    return [
        pytest.param(code, id=f"{name}-{number}")
        for name, page in PAGES.items()
        for number, code in enumerate(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))
        if (name, language) != (TUTORIAL, "python")
    ]


@pytest.mark.parametrize("name", PAGES)
def test_generated_parts_are_fresh(name):
    text = PAGES[name].read_text()
    assert REFRESH["refreshed"](text) == text, "run `make docs`"


@pytest.mark.parametrize("name", PAGES)
def test_links_and_gin_names_lead_somewhere(name):
    text = PAGES[name].read_text()
    assert [
        link for link in re.findall(r"\]\(([^)#]+)", text) if not (PAGES[name].parent / link).exists()
    ] == []
    for page, anchor in re.findall(r"\]\(([^)#]*)#([^)]+)", text):
        headings = re.findall(r"^#+ (.*)", (PAGES[name].parent / (page or name)).read_text(), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
    assert all(map(find_config, re.findall(r"\bgin/[\w/]+\.gin", text)))


@pytest.mark.parametrize("code", samples("python"))
def test_python_samples_run(code, tmp_path, monkeypatch, own_registry):
    monkeypatch.chdir(tmp_path)
    try:
        exec(code, {"__name__": "sample"})
    finally:
        gin.clear_config()


@pytest.mark.parametrize("code", samples("gin"))
def test_gin_samples_load(code, tmp_path):
    (file := tmp_path / "sample.gin").write_text(code)
    assert load_study([file]).check(tmp_path)


def shortened(sources, root="run"):
    """A config's own files and bindings, on a few steps of a small data set or a few episodes."""
    if root != "run" or (whole := load_config(sources := list(sources))).root.settings["steps"] <= 20:
        return load_config(sources, root)
    if any(isinstance(source, Stored) for source in sources):
        return whole
    quick = "gscan" if whole.find("data") else "agent"
    return load_config([*sources, f"gin/parts/quick_{quick}.gin", Bind("run.steps = 1\nrun.loggers = []")])


@pytest.mark.parametrize("name", PAGES)
def test_commands_run(name, tmp_path, monkeypatch, tiny):
    monkeypatch.chdir(tmp_path)
    for module in ("zoo.config", "zoo.experiments.study"):
        monkeypatch.setattr(f"{module}.load_config", shortened)
    monkeypatch.setattr("zoo.experiments.scheduler.run_in_process", in_this_process)
    monkeypatch.setattr("zoo.worlds.gscan.generator.Generated.load", lambda self: tiny)
    shutil.copytree(ROOT / "results/gscan_fast", "results/gscan_fast")
    for language, code in re.findall(r"```(sh|gin|python)\n(.*?)```", PAGES[name].read_text(), re.DOTALL):
        if language == "python" and name == TUTORIAL:
            exec(code, {})
        if language != "sh":
            if saved := re.match(r"# (\w+\.gin)\n", code):
                (tmp_path / saved[1]).write_text(code)
            continue
        for program, *arguments in (shlex.split(line, comments=True) for line in code.splitlines()):
            if program == "zoo":
                assert cli.main(arguments + ["--seeds", "0"] * (arguments[0] == "study")) == 0, arguments
            elif program == "make":  # It is how this suite was installed and started.
                assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
            else:
                assert program == "source"


def test_whatever_the_manual_and_the_examples_import_is_on_the_api_page():
    public = {path for paths in REFRESH["public_names"]().values() for path in paths}
    public |= {f"{entry.target.__module__}:{entry.target.__name__}" for entry in registry.entries()}
    texts = [path.read_text() for path in [*PAGES.values(), *ROOT.glob("examples/**/*.py")]]
    imports = re.findall(r"^from ((?:zoo|registry)\S*) import (.+)", "\n".join(texts), re.MULTILINE)
    assert {f"{module}:{name}" for module, names in imports for name in names.split(", ")} <= public


@pytest.mark.parametrize(
    ("expect", "first", "verdict"),
    [
        ("higher", [0.8, 0.82], "reproduced"),
        ("higher", [0.2, 0.22], "not reproduced"),
        ("higher", [0.4, 0.9], "inconclusive"),
        ("higher", [0.1, 0.6], "inconclusive"),
        ("same", [0.8, 0.82], "not reproduced"),
        ("same", [0.4, 0.9], "inconclusive"),
        ("same", [0.51, 0.53], "reproduced"),
        ("same", [0.44, 0.6], "inconclusive"),
        ("same gap", [0.2, 0.22], "not reproduced"),
        ("higher", [0.8], "open"),
    ],
)
def test_only_a_significant_difference_or_equivalence_settles_a_comparison(expect, first, verdict):
    sides = [[np.ones(len(test)), np.array(test)] for test in (first, [0.5, 0.52])]
    assert REFRESH["_verdict"]({"expect": expect}, sides)[1].partition(":")[0] == verdict


@pytest.mark.parametrize("study", sorted(path.parent.name for path in ROOT.glob("results/*/study.json")))
def test_records_were_made_by_todays_configs(study):
    records = read_records(ROOT / "results" / study)
    today = replace(load_study([f"gin/studies/{study}.gin"]), data=records.study.data)
    for condition, runs in records.runs.items():
        for run in runs:
            bindings = today.config(condition).bindings()
            changed = {name for name, value in run["config"].items() if bindings.get(name) != value}
            assert changed <= {"run.seed", "data.file.path"}, condition
