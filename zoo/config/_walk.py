"""Follows bindings from the root setting to a tree of parts, and notes which of them it used."""

import ast
import contextlib
import inspect
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from registry import ConfigError, Entry, InputFile, Kind, Needs, complaint, suggest
from registry._annotations import UNKNOWN, mark_of
from registry._entries import entry_of
from zoo._pretrained import PREFIX
from zoo.config._parts import Part, leaves, map_leaves
from zoo.config._statements import Binding, Macro, Reference, display_name
from zoo.config._user_gin import GinState, UserEntry, chain, constants, lookup, unconfigured

Table = dict[tuple[str, str, str], Binding]


def in_force(table: Table, scope: str, selector: str, name: str) -> list[Binding]:
    """A setting's bindings, from the outermost scope to the innermost, which wins."""
    levels = scope.split("/") if scope else []
    keys = [("/".join(levels[:depth]), selector, name) for depth in range(len(levels) + 1)]
    return [table[key] for key in keys if key in table]


def misfit(value: Any, annotation: Any) -> str | None:
    """Why a resolved value does not suit a setting, as far as can be told before it is built."""

    def shown(leaf: Part | Macro) -> Any:
        return UNKNOWN if isinstance(leaf, Macro) or leaf.called else leaf.entry

    for part in leaves(value, Part) if mark_of(annotation, Kind) else ():
        makes_factories = isinstance(part.entry, UserEntry) and not inspect.isclass(part.entry.target)
        if part.called and not makes_factories:
            return f"write @{part.entry.selector} without (); its owner calls it"
    return complaint(map_leaves(value, Part | Macro, shown), annotation)


def whole_numbers(value: Any, annotation: Any) -> Any:
    """Lets `1e6` stand where a whole number is needed."""
    if not leaves(value, float) or not misfit(value, annotation):
        return value
    return map_leaves(value, float, lambda x: int(x) if x.is_integer() and abs(x) < 2**63 else x)


@dataclass
class Walk:
    """Without `strict`, a config may still be incomplete or hold a wrong value.

    `on_swap(old, entry, scope)` is called before a part is read whose slot held another in an earlier tree.
    """

    table: Table
    strict: bool
    on_swap: Callable[[Part, Entry, str], None] = lambda old, entry, scope: None
    gin: GinState = field(default_factory=GinState)
    used: set[Binding] = field(default_factory=set)
    macros: set[str] = field(default_factory=set)
    reached: set[tuple[str, str]] = field(default_factory=set)
    swaps: list[tuple[Part, Part]] = field(default_factory=list)
    idle: dict[Binding, str] = field(default_factory=dict)  # Reached, but without effect, and why.
    _path: list[object] = field(default_factory=list)

    def tree(self, root: Entry, earlier: Part | None = None) -> Part:
        tree = self.part(root, "", earlier=earlier)
        lacking = {what: part for part in tree.walk() for what in _lacks(part)}
        for part in tree.walk():
            for name, setting in part.entry.settings.items():
                needs = mark_of(setting.annotation, Needs)
                if needs and needs.what in lacking and part.settings.get(name) != setting.default:
                    for binding in in_force(self.table, part.scope, part.entry.selector, name):
                        if not binding.recorded:
                            self.used.discard(binding)
                            self.idle[binding] = (
                                f"it needs {needs.what}, which {lacking[needs.what].name} lacks here"
                            )
        return tree

    def part(
        self, entry: Entry, scope: str, where: str = "the config", earlier: Any = None, called: bool = False
    ) -> Part:
        """`earlier` is what this slot held in the earlier tree."""
        if isinstance(earlier, Part) and earlier.entry != entry:
            self.on_swap(earlier, entry, scope)
        self.reached.add((scope, entry.selector))
        before = earlier.settings if isinstance(earlier, Part) else {}
        names = list(entry.settings)
        if isinstance(entry, UserEntry):  # Gin may also bind its positional parameters and its **kwargs.
            names += [key[2] for key in self.table if key[1] == entry.selector]
        settings = {}
        with self._visiting((scope, entry.selector), f"{where} @{entry.selector} contains itself"):
            for name in dict.fromkeys(names):
                with contextlib.suppress(_Unbound):
                    settings[name] = self._setting(entry, scope, name, where, before.get(name))
        part = Part(entry, scope, settings, called, self.gin)
        if isinstance(earlier, Part) and earlier.name != part.name:  # Another scope has other settings too.
            self.swaps.append((earlier, part))
        return part

    def _setting(self, entry: Entry, scope: str, name: str, where: str, earlier: Any) -> Any:
        setting, label = entry.settings.get(name), display_name("", entry.selector, name)
        if not (bindings := in_force(self.table, scope, entry.selector, name)):
            if setting and setting.required and self.strict:
                raise ConfigError(f"{where} needs a value for {label}")
            if not setting or setting.required or isinstance(entry, UserEntry):
                raise _Unbound
            return self._default(setting.default, scope, earlier)
        self.used.update(bindings)  # Those that an inner scope shadows count as used too.
        trail = [bindings[-1].where]
        value = self.value(bindings[-1].value, scope, trail, earlier)
        if self.strict and Macro("gin.REQUIRED") in leaves(value, Macro):
            raise ConfigError(f"{trail[-1]}: {label} is %gin.REQUIRED, and no later line gives it a value")
        if setting and mark_of(setting.annotation, InputFile):
            value = map_leaves(value, str, lambda path: _absolute(path, bindings[-1].file))
        value = whole_numbers(value, setting.annotation) if setting else value
        if self.strict and setting and (found := misfit(value, setting.annotation)):
            raise ConfigError(f"{trail[-1]}: {entry.selector}.{name}: {found}")
        return value

    def value(self, value: Any, scope: str, trail: list[str], earlier: Any = None) -> Any:
        """Expand macros and references. `trail` gains the place of each macro that was followed."""
        if isinstance(value, Reference):
            entry = lookup(value.selector, trail[-1])
            part = self.part(entry, value.scope or scope, f"{trail[-1]}:", earlier, value.called)
            if entry.target is chain and value.called:  # Its scope only names the list.
                found = [in_force(self.table, part.scope, entry.selector, name) for name in part.settings]
                return [self.value(bindings[-1].value, scope, trail) for bindings in found]
            return part
        if isinstance(value, Macro):
            return self._macro(value, scope, trail, earlier)
        if isinstance(value, list | tuple):
            same_places = isinstance(earlier, list | tuple) and len(earlier) == len(value)
            pairs = zip(value, earlier if same_places else [None] * len(value), strict=True)
            return type(value)(self.value(item, scope, trail, before) for item, before in pairs)
        if isinstance(value, dict):
            return {key: self.value(item, scope, trail) for key, item in value.items()}
        return value

    def _macro(self, macro: Macro, scope: str, trail: list[str], earlier: Any) -> Any:
        where = trail[-1]
        if found := constants(macro.name):
            if len(found) > 1:
                raise ConfigError(f"{where}: {macro} is ambiguous: write {' or '.join(sorted(found))}")
            ((name, constant),) = found.items()
            return constant if _is_literal(constant) else Macro(name)
        self.macros.add(macro.name)
        macro_scope, _, name = macro.name.rpartition("/")
        if (binding := self.table.get((macro_scope, name, ""))) is None:
            if not self.strict:
                return UNKNOWN
            known = [key[1] for key in self.table if not key[2]]
            raise ConfigError(f"{where}: the macro {macro} has no value{suggest(macro.name, known)}")
        self.used.add(binding)
        trail.append(binding.where)
        with self._visiting((scope, macro), f"{where}: {macro} contains itself"):
            return self.value(binding.value, scope, trail, earlier)

    def _default(self, value: Any, scope: str, earlier: Any = None) -> Any:
        """A default that is itself a component is configured like any other."""
        if isinstance(value, list | tuple):
            return type(value)(self._default(item, scope) for item in value)
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if entry := entry_of(value) or entry_of(unconfigured(value)):
            return self.part(entry, scope, earlier=earlier)
        raise _Unbound

    @contextlib.contextmanager
    def _visiting(self, node: object, message: str) -> Iterator[None]:
        if node in self._path:
            raise ConfigError(message)
        self._path.append(node)
        yield
        self._path.pop()

    def why_unused(self, binding: Binding) -> str:
        if binding in self.idle:
            return f"this binding has no effect, because {self.idle[binding]}"
        if not binding.parameter:
            return f"nothing uses the macro {binding.selector}{suggest(binding.selector, self.macros)}"
        scopes = {scope for scope, _ in self.reached if scope}
        if binding.scope and binding.scope not in scopes:
            return f"nothing runs in the scope {binding.scope!r}{suggest(binding.scope, scopes)}"
        kind = binding.selector.partition(".")[0]
        kin = sorted(display_name(*key) for key in self.reached if key[1].startswith(f"{kind}."))
        instead = f"; it uses {', '.join(kin)}" if kin else ""
        name = display_name(binding.scope, binding.selector)
        return f"this binding has no effect, because the config does not use {name}{instead}"


def _absolute(path: str, gin_file: Path | None) -> str:
    """So that the run opens from any folder. A file is looked for from the working folder, then the gin file's."""
    if path.startswith(PREFIX):
        return path
    folders = [Path.cwd(), *([gin_file.parent] if gin_file else [])]
    candidates = [os.path.abspath(folder / os.path.expanduser(path)) for folder in folders]
    return next(filter(os.path.exists, candidates), candidates[0])


def _lacks(part: Part) -> tuple[str, ...]:
    lacks: Any = () if isinstance(part.entry, UserEntry) else getattr(part.entry.target, "lacks", ())
    return lacks(part.settings) if callable(lacks) else lacks


def _is_literal(value: Any) -> bool:
    """Such a constant is recorded by its value, so that the run opens without the code that declared it."""
    try:
        parsed = ast.literal_eval(repr(value))
    except (ValueError, SyntaxError):
        return False
    return type(parsed) is type(value) and not leaves(parsed, set)


class _Unbound(Exception):
    """A setting with no binding, whose default gin cannot spell. The component keeps it."""
