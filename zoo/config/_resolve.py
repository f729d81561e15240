"""Turns gin files and bindings into a checked config.

Gin ignores a binding that nothing reads, so a misspelt scope or macro gives an ablation that never
happened. Walking the tree of parts from its root finds those.
"""

import itertools
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import registry
from registry import ConfigError, suggest
from registry._entries import LOADERS
from zoo.config._parts import Config, Part, leaves
from zoo.config._statements import (
    Binding,
    End,
    Everywhere,
    Import,
    Macro,
    Source,
    Statement,
    display_name,
    is_bundled,
    read,
)
from zoo.config._swaps import Swaps
from zoo.config._user_gin import UserEntry, chain, lookup, may_bind
from zoo.config._walk import Walk


def load_config(sources: Iterable[Source], root: str = "run") -> Config:
    """Read gin files and bindings in order, check them, and resolve the settings named `root`."""
    _load_components()
    per_source = [list(read(source)) for source in sources]
    statements = list(itertools.chain(*per_source))
    given = [end.file for *_, end in per_source if isinstance(end, End)]
    overlays = {file for file in given[1:] if file and not _is_recipe(file)}
    entry = registry.get(f"settings.{root}")
    swaps, written = Swaps(entry), list[Binding]()
    for statement in statements:
        if isinstance(statement, Binding):
            written.append(_named(statement))
            swaps.bind(written[-1], asked_for=statement.file in overlays and is_bundled(statement.file))
        elif isinstance(statement, Everywhere):
            swaps.bind_everywhere(statement)
        elif isinstance(statement, End):
            swaps.settle()
            if statement.bindings == len(written) and _is_recipe(statement.file):
                swaps.objections.clear()  # What a bundled recipe leaves of its own base, it means to leave.
    swaps.apply_conditions()
    walk = Walk(swaps.table, strict=True)
    tree = walk.tree(entry)
    detached = _detached(walk)
    _refuse_unused(walk, written, walk.used | swaps.ever_used, per_source)
    _refuse_lost(walk, written, swaps, overlays)
    swaps.require_none_standing(walk)

    imports = {item.module: item for item in statements if isinstance(item, Import)}
    chosen = frozenset(binding.name for binding in written if not binding.recorded)
    files = frozenset(item.file for item in statements if isinstance(item, End) and item.file)
    optional = frozenset(display_name(b.scope, b.selector) for b in written if b.optional)
    config = Config(tree, (), tuple(imports.values()), detached, chosen, files, optional)
    own = [part.entry for part in config.parts() if isinstance(part.entry, UserEntry)]
    modules = [*imports, *(entry.kind for entry in own if _is_importable(entry.kind))]
    config = replace(config, imports=tuple(dict.fromkeys(modules)))
    if own or any(part.called or leaves(part.settings, Macro) for part in config.parts()):
        walk.gin.text = config.text()
    return config


def binds(source: Source, *selectors: str) -> bool:
    """Whether a source, with its includes, sets anything on one of these components."""
    _load_components()
    statements = list(read(source))
    return any(isinstance(item, Binding) and _named(item).selector in selectors for item in statements)


def _load_components() -> None:
    for load in LOADERS:
        load()


def _is_recipe(file: Path | None) -> bool:
    return file is not None and is_bundled(file) and file.parent.name != "parts"


def _is_importable(module: str) -> bool:
    return module != "gin" and getattr(sys.modules.get(module), "__spec__", None) is not None


def _named(binding: Binding) -> Binding:
    """Give a binding its component's full name, and check that the component has the setting."""
    if not binding.parameter:
        return binding
    entry, name = lookup(binding.selector, binding.where), binding.parameter
    if not (may_bind(entry, name) if isinstance(entry, UserEntry) else name in entry.settings):
        hint = suggest(name, set(entry.settings) - {name}) or "; it has none"
        raise ConfigError(f"{binding.where}: {entry.selector} has no setting {name!r}{hint}")
    return replace(binding, selector=entry.selector)


def _detached(walk: Walk) -> tuple[Part, ...]:
    """A user's code may call their configurables directly, so those bindings count without a reference."""
    parts = []
    for binding in list(walk.table.values()):
        if binding.parameter and binding not in walk.used:
            entry = lookup(binding.selector, binding.where)
            if isinstance(entry, UserEntry) and entry.target is not chain:
                parts.append(walk.part(entry, binding.scope, f"{binding.where}:"))
    return tuple(parts)


def _refuse_unused(
    walk: Walk, written: list[Binding], used: set[Binding], sources: list[list[Statement]]
) -> None:
    """A line that ends in `# if used` is excused, provided that its file does more than set up the run.

    A bundled file counts as one with those that it includes.
    """
    effective = {binding.file for binding in used if not binding.selector.startswith("settings.")}
    for *statements, end in sources:
        if isinstance(end, End) and is_bundled(end.file) and end.file in effective:
            effective |= {item.file for item in statements if isinstance(item, End)}
    for binding in written:
        excused = binding.optional and binding.file in effective
        if binding not in used and walk.table.get(binding.key) is binding and not excused:
            raise ConfigError(f"{binding.where}: {walk.why_unused(binding)}")


def _refuse_lost(walk: Walk, written: list[Binding], swaps: Swaps, overlays: set[Path]) -> None:
    """A `--bind`, or the whole of an overlay, that a later swap has undone is an ablation that did not happen."""
    changes = [[binding] for binding in written if binding.file is None and not binding.optional]
    changes += [[b for b in written if b.file == file and b in swaps.ever_used] for file in sorted(overlays)]
    for bindings in changes:
        if bindings and all(swaps.is_lost(binding, walk) for binding in bindings):
            raise ConfigError(f"{bindings[0].where}: after a later swap, {walk.why_unused(bindings[0])}")
