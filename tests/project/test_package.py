"""The package as another project gets it."""

import os
import shutil
import subprocess
import zipfile

import pytest

from support import QUICK_GSCAN, ROOT, python, results

PIP = ["-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by pip from a local git URL."""
    source, out = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("wheel")
    for name in ("zoo", "registry", "gin"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    for command in (
        ["init", "-q"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "all"],
    ):
        subprocess.run(["git", *command], cwd=source, check=True)
    python(*PIP, "wheel", *OFFLINE, "--wheel-dir", out, f"git+{source.as_uri()}", check=True)
    return next(out.glob("*.whl"))


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """The environment of a process that finds the wheel and the example plugin first."""
    site, plugin = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("plugin")
    shutil.copytree(ROOT / "examples/plugin", plugin, dirs_exist_ok=True)
    python(*PIP, "install", *OFFLINE, "--no-compile", "--target", site, wheel, plugin, check=True)
    return os.environ | {"PYTHONPATH": str(site)}


def test_the_wheel_holds_every_file_and_no_gin_package(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    wanted = {
        p.relative_to(ROOT).as_posix()
        for top in ("zoo", "registry")
        for p in (ROOT / top).rglob("*")
        if p.suffix in (".py", ".json", ".typed", ".gin", ".pt")
    }
    wanted |= {
        f"zoo/configs/{path.relative_to(ROOT / 'gin').as_posix()}" for path in (ROOT / "gin").rglob("*.gin")
    }
    assert {name for name in names if ".dist-info" not in name} == wanted
    assert {"zoo/py.typed", "registry/py.typed"} <= names


def test_the_main_job_runs_from_an_empty_folder(installed, tmp_path):
    where = python(
        "-c",
        "import gin, zoo; print(zoo.__file__, gin.parse_config)",
        env=installed,
        cwd=tmp_path,
        check=True,
    )
    assert where.stdout.startswith(installed["PYTHONPATH"])
    done = python(
        "-m", "zoo.run", "--gin", "gin/gscan_no_erl.gin", "--gin", QUICK_GSCAN[1], env=installed, cwd=tmp_path
    )
    assert '"No ERL", quoted' in done.stdout, done.stderr
    assert results(next(tmp_path.glob("runs/*")))["steps"] == 10


def test_a_plugins_encoder_and_task_run_in_a_study(installed, tmp_path):
    files = ["--gin", ROOT / "examples/plugin/study.gin", "--gin", "gin/parts/quick_agent.gin"]
    done = python(
        "-m",
        "zoo",
        "study",
        *files,
        "--seeds",
        0,
        "--only",
        "max_pool",
        "--out",
        "out",
        env=installed | {"NUMBA_DISABLE_JIT": "1"},  # This copy would compile the grid again.
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stderr
    config = results(tmp_path / "out/max_pool/seed-0")["config"]
    assert (config["agent.situated.language"], config["world.grid.task"]) == (
        "@language.max_pool",
        "@task.avoid_color",
    )
