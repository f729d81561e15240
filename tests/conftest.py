import compileall
import copy
import gc
import os
from dataclasses import replace

import gin
import pytest
import torch
from hypothesis import HealthCheck, settings

import registry
import zoo
from support import QUICK_AGENT, QUICK_GSCAN, ROOT, SMALL_BATCH, interpret_tianshou
from zoo import catalog
from zoo.cli import main
from zoo.worlds.gscan.generator import Generated
from zoo.worlds.gscan.writer import write_dataset

os.environ |= {
    "OMP_NUM_THREADS": "1",
    "SDL_VIDEODRIVER": "dummy",
}
torch.set_num_threads(1)
gc.set_threshold(50_000)
# Torch would keep a stack trace of each seeding, for a GPU that never comes.
if not torch.cuda.is_available():
    torch.cuda.manual_seed_all = torch.xpu.manual_seed_all = lambda seed: None
os.fsync = lambda file: None  # No test cuts the power.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_sessionstart():
    """Where Python writes no bytecode, each child process would compile the source again."""
    for package in ("zoo", "registry"):
        compileall.compile_dir(ROOT / package, quiet=2)


def pytest_collection_modifyitems(items):
    """Files with a few long tests go first, so that the workers end together."""
    first = (
        "test_machines",
        "test_reascan",
        "test_ray",
        "test_package",
        "test_promises",
        "test_runs",
        "test_docs",
    )
    items.sort(key=lambda item: first.index(item.path.stem) if item.path.stem in first else len(first))


def pytest_collection_finish():
    interpret_tianshou()
    gc.freeze()  # Spares every later collection a walk over all that torch and Ray have imported.


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """The workers share it, so that each data set is generated once."""
    folder = tmp_path_factory.getbasetemp()
    os.environ["ZOO_CACHE"] = str(
        (folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "cache"
    )


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def _few_pictures(request, monkeypatch):
    """Charts are a third of a tiny run, and most of a report. The tests of those commands draw them."""
    if request.path.stem not in ("test_commands", "test_edge_values"):
        monkeypatch.setattr("zoo.experiments.runner.draw_curves", lambda *_: None)
    if request.path.stem in ("test_docs", "test_policies", "test_promises", "test_studies", "test_held_out"):
        monkeypatch.setattr("zoo.reports.charts._finish", lambda *_: b"")
    monkeypatch.setattr("zoo.experiments.policies._FAILURES_DRAWN", 1)


@pytest.fixture(autouse=True)
def _few_sampled_episodes(request, monkeypatch):
    """Checking a task and measuring its floors is much of a tiny run. The tests of those two keep the real number."""
    if request.path.stem not in ("test_own_tasks", "test_splits", "test_held_out"):
        monkeypatch.setattr("zoo.worlds.task_world._SAMPLED", 30)
        monkeypatch.setattr("zoo.worlds.tasks._REHEARSED", 10)
        monkeypatch.setattr("zoo.experiments._evaluator._RANDOM_EPISODES", 4)


@pytest.fixture
def own_registry(monkeypatch):
    """Whatever the test registers is gone after it."""
    catalog.load()
    monkeypatch.setattr(registry._entries, "_ENTRIES", dict(registry._entries._ENTRIES))
    monkeypatch.setattr(gin.config, "_REGISTRY", copy.deepcopy(gin.config._REGISTRY))


@pytest.fixture(scope="session")
def small():
    """The data set of gin/parts/quick_gscan.gin."""
    return Generated(
        grid_size=4, resampling=1, colors=["red", "yellow"], shapes=["square", "circle"]
    ).generate()


@pytest.fixture(scope="session")
def tiny(small):
    return replace(
        small, splits={name: split[:: len(split) // 5 + 1] for name, split in small.splits.items()}
    )


@pytest.fixture
def tiny_file(tiny, tmp_path):
    write_dataset(tiny, path := tmp_path / "dataset.txt")
    return path


@pytest.fixture(scope="session")
def gscan_run(tmp_path_factory):
    zoo.train(*QUICK_GSCAN, out=(out := tmp_path_factory.mktemp("gscan")))
    return out


@pytest.fixture(scope="session")
def agent_run(tmp_path_factory):
    zoo.train(*QUICK_AGENT, bindings=SMALL_BATCH, steps=40, out=(out := tmp_path_factory.mktemp("agent")))
    return out


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, checks its status, and returns its output or its error."""

    def call(*arguments, status=0, both=False):
        capsys.readouterr()
        found = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert found == status, printed.err
        if both:
            return printed
        return printed.err if status == 2 else printed.out

    return call
