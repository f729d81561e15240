import ast

import pytest

from support import ROOT, python

LAYERS = ["worlds", "components", "models", "learning", "experiments", "reports", "bench", "cli"]


def imports(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_point_down(layer):
    above = tuple(f"zoo.{name}." for name in LAYERS[LAYERS.index(layer) + 1 :])
    assert [name for name in imports(f"zoo/{layer}") if name.startswith(above)] == []


def test_the_registry_knows_nothing_of_the_zoo_and_worlds_nothing_of_torch():
    assert [name for name in imports("registry") if name.startswith("zoo")] == []
    assert [
        name for name in imports("zoo/worlds") if name.startswith(("torch", "tianshou", "zoo.config"))
    ] == []


def test_components_load_nothing_heavy():
    modules = ", ".join(f"zoo.components.{path.stem}" for path in (ROOT / "zoo/components").glob("[a-z]*.py"))
    loaded = set(python("-c", f"import sys, {modules}; print(*sys.modules)", check=True).stdout.split())
    assert "torch" in loaded
    assert not loaded & {"tianshou", "pybullet", "ray", "numba", "gymnasium", "zoo.worlds"}
