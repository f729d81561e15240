import re
import runpy
import sys

import pytest

from support import ROOT


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Shared, so that a run which two scripts need is made once."""
    return tmp_path_factory.mktemp("examples")


@pytest.mark.parametrize("script", sorted(path.name for path in (ROOT / "examples").glob("[a-z]*.py")))
def test_quick_mode_prints_scores(script, folder, monkeypatch, capsys):
    if script.startswith("sb3"):
        pytest.importorskip("stable_baselines3")
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr(sys, "argv", [script, "--quick"])
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    scores = [float(score) for score in re.findall(r"(\d+\.\d+)(?:%| )", capsys.readouterr().out)]
    assert len(scores) >= 2
    assert max(scores) <= 100
