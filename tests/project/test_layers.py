import ast
import graphlib
from collections import Counter

from support import ROOT, python

# Bottom first. The modules at the top of `zoo` that are not named here lie under all of these.
LAYERS = ["config", "worlds", "components", "models", "learning", "drawing", "experiments", "reports"]
LAYERS += ["catalog", "plain_gin", "bench", "cli", "run", "__main__", ""]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text()
    )
    for top in ("zoo", "registry")
    for path in (ROOT / top).rglob("*.py")
}


def imported(module):
    """Every module that one imports, even inside a function."""
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def imports(folder):
    return [
        name for module in MODULES if module.startswith(folder.replace("/", ".")) for name in imported(module)
    ]


def height(module):
    layer = [*module.split("."), ""][1]
    return LAYERS.index(layer) if module.startswith("zoo") and layer in LAYERS else -1


def test_imports_point_down():
    assert [(low, high) for low in MODULES for high in imported(low) if height(high) > height(low)] == []


def test_imports_form_no_circle():
    graph = {module: set(imported(module)) & set(MODULES) for module in MODULES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(MODULES)


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name for tree in MODULES.values() for node in tree.body if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_generic_code_knows_no_experiment():
    generic = [f"zoo.experiments.{name}" for name in ("runner", "folder", "study", "scheduler", "settings")]
    generic += [
        name for name in MODULES if name.startswith(("zoo.config", "zoo.reports")) and "upgrade" not in name
    ]
    special = ("zoo.worlds", "zoo.models", "zoo.experiments.gscan", "zoo.experiments.situated")
    assert [
        (module, name) for module in generic for name in imported(module) if name.startswith(special)
    ] == []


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
