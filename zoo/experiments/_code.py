"""Digests of the user's own code in a config.

A component's digest covers the statements that it reaches, in its module and in the user's others. Comments,
docstrings, layout and unrelated definitions leave it as it is.
"""

import ast
import hashlib
import importlib.util
import inspect
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from types import CodeType
from typing import Any

from registry import NamesCode
from registry._annotations import mark_of
from zoo._modules import is_library_file
from zoo.config import Config
from zoo.config._statements import display_name

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def named_code(config: Config) -> Iterator[tuple[str, str]]:
    """Each `module:name` that a setting names, after that setting's name."""
    for part in config.parts():
        for name, setting in part.entry.settings.items():
            if part.settings.get(name) and (mark := mark_of(setting.annotation, NamesCode)):
                for path in mark.paths(part.settings[name]):
                    yield display_name(part.scope, part.entry.selector, name), path


def code_digests(config: Config) -> dict[str, str]:
    """By the name of each component, import path and other imported module that is the user's own."""
    targets = {part.entry.selector: inspect.unwrap(part.entry.target) for part in config.parts()}
    homes = {name: getattr(target, "__module__", "") for name, target in targets.items()}
    texts = {}
    for name, target in targets.items():
        if _file(homes[name]):
            texts[name] = _reached(
                homes[name], [getattr(target, "__qualname__", "").partition(".")[0]], set()
            )
        elif homes[name] == "__main__":  # A notebook has no file.
            members = vars(target).values() if inspect.isclass(target) else [target]
            texts[name] = [_compiled(member.__code__) for member in members if inspect.isfunction(member)]
    others = [module for module in config.imports if module not in homes.values()]
    for path in [*(path for _, path in named_code(config)), *others]:
        module, _, name = path.partition(":")
        texts[path] = _reached(module, [name] if name else None, set())
    return {
        name: hashlib.sha256(repr(text).encode()).hexdigest()[:16] for name, text in texts.items() if text
    }


def _file(module: str) -> Path | None:
    """A module's source, if it is the user's own."""
    top = module.partition(".")[0]
    if top in ("", "zoo", "registry") or (module != top and top not in sys.modules and not _file(top)):
        return None
    if module in sys.modules:
        name = getattr(sys.modules[module], "__file__", None)
    else:
        try:
            name = getattr(importlib.util.find_spec(module), "origin", None)
        except ImportError:
            return None
    path = Path(name or "").resolve()
    return path if path.suffix == ".py" and path.is_file() and not is_library_file(path) else None


def _reached(module: str, names: Collection[str] | None, visited: set[Any]) -> list[str]:
    """The statements behind some names of a module, or behind all of them."""
    key = module, None if names is None else frozenset(names)
    if key in visited or (file := _file(module)) is None:
        return []
    visited.add(key)
    body = [node for node in ast.parse(file.read_bytes()).body if not _is_script(node)]
    chosen, wanted = body if names is None else [], set(names or ())
    while more := [node for node in body if node not in chosen and _sets(node) & (wanted | {"*"})]:
        chosen += more
        wanted |= {item.id for node in more for item in ast.walk(node) if isinstance(item, ast.Name)}
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    texts = []
    for statement in sorted(chosen, key=body.index):
        for node in ast.walk(statement):
            if isinstance(node, _DEFINITIONS) and ast.get_docstring(node) is not None:
                node.body = node.body[1:]
            elif isinstance(node, ast.Import | ast.ImportFrom):
                used = wanted if node is statement and names is not None else None
                for source, taken in _imported(node, package, used):
                    texts += _reached(source, taken, visited)
        texts += [] if isinstance(statement, ast.Import | ast.ImportFrom) else [ast.unparse(statement)]
    return texts


def _is_script(node: ast.stmt) -> bool:
    """A docstring, or the block that runs only as a program."""
    text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return text or (isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'")


def _sets(node: ast.AST) -> set[str]:
    """The names that a statement defines, or whose items or attributes it assigns."""
    if isinstance(node, _DEFINITIONS):
        return {node.name}
    if isinstance(node, ast.alias):
        return {(node.asname or node.name).partition(".")[0]}
    if isinstance(getattr(node, "ctx", None), ast.Store):
        return {item.id for item in ast.walk(node) if isinstance(item, ast.Name)}
    return set().union(*map(_sets, ast.iter_child_nodes(node)))


def _imported(
    node: ast.Import | ast.ImportFrom, package: str, used: set[str] | None
) -> Iterator[tuple[str, list[str] | None]]:
    """Each module that an import reads, with the names that it takes, or None for all."""
    for alias in node.names:
        if used is not None and not _sets(alias) & (used | {"*"}):
            continue
        if isinstance(node, ast.Import):
            yield alias.name, None
        else:
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield source, None if alias.name == "*" else [alias.name]
            yield f"{source}.{alias.name}", None


def _compiled(code: CodeType) -> str:
    constants = [_compiled(item) if isinstance(item, CodeType) else item for item in code.co_consts]
    return repr((code.co_code, code.co_names, constants))
