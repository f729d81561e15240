"""The docs' tables come from the records, and their samples run."""

import re
import runpy
import shlex
from dataclasses import replace

import gin
import numpy as np
import pytest

from support import ROOT
from zoo import cli
from zoo.config import find_config
from zoo.experiments.study import load_study
from zoo.reports.records import read_records

REFRESH = runpy.run_path(str(ROOT / "docs/refresh.py"))
PAGES = {page.name: page for page in REFRESH["PAGES"]}


def samples(language):
    return [
        pytest.param(code, id=f"{name}-{number}")
        for name, page in PAGES.items()
        for number, code in enumerate(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))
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


@pytest.mark.parametrize("code", samples("sh"))
def test_commands_parse(code, monkeypatch):
    for module in cli._COMMANDS:
        monkeypatch.setattr(module, "execute", lambda arguments: 0)
    for program, *arguments in (
        shlex.split(line, comments=True) for line in code.replace("\\\n", "").splitlines()
    ):
        if program == "zoo":
            assert cli.main(arguments) == 0
        elif program == "make":
            assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()


@pytest.mark.parametrize(
    ("expect", "first", "verdict"),
    [
        ("higher", [0.8, 0.82], "reproduced"),
        ("higher", [0.2, 0.22], "not reproduced"),
        ("higher", [0.4, 0.9], "inconclusive"),
        ("higher", [0.1, 0.6], "inconclusive"),
        ("same", [0.8, 0.82], "not reproduced"),
        ("same", [0.4, 0.9], "inconclusive"),
        ("same gap", [0.2, 0.22], "not reproduced"),
        ("higher", [0.8], "open"),
    ],
)
def test_only_a_significant_difference_settles_a_comparison(expect, first, verdict):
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
