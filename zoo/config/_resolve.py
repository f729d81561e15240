"""Turns bindings into a checked tree of parts.

Gin ignores a binding that nothing reads, so a misspelt scope or macro gives an ablation that never
happened. Walking the tree from its root finds those. Building from the tree also keeps gin's global
state untouched, so a host project's own config is safe, and parts can be pickled for other processes.
"""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import registry
from registry import ConfigError, Entry, suggest
from zoo import catalog
from zoo.config._statements import Binding, EndOfFile, Import, Macro, Reference, Source, read

_Key = tuple[str, str, str]


@dataclass(frozen=True)
class Part:
    """A component with a value for each of its settings. Values may hold further parts."""

    entry: Entry
    scope: str
    settings: dict[str, Any]

    @property
    def name(self) -> str:
        return f"{self.scope}/{self.entry.selector}" if self.scope else self.entry.selector

    def __repr__(self) -> str:
        return f"@{self.name}"

    def factory(self) -> Callable[..., Any]:
        """The component with its settings filled in, waiting for its positional arguments."""
        return functools.partial(self.entry.target, **_map(self.settings, Part, Part.factory))

    def walk(self) -> Iterator["Part"]:
        yield self
        children: list[Part] = []
        _map(self.settings, Part, children.append)
        for child in children:
            yield from child.walk()


@dataclass(frozen=True)
class Config:
    """Everything that the root setting reaches, with defaults filled in and macros expanded."""

    root: Part
    imports: tuple[str, ...]

    def bindings(self) -> dict[str, str]:
        return {
            f"{part.name.removeprefix('settings.')}.{name}": repr(value)
            for part in self.root.walk()
            for name, value in part.settings.items()
        }

    def text(self) -> str:
        """The operative config: one gin file that gives this config again."""
        lines = [f"import {module}" for module in self.imports]
        owner = None
        for name, value in self.bindings().items():
            if owner != (owner := name.rpartition(".")[0]):
                lines.append("")
            lines.append(f"{name} = {value}")
        return "\n".join(lines).lstrip() + "\n"


def load_config(sources: Iterable[Source], root: str = "run") -> Config:
    """Read gin files and bindings in order, check them, and resolve the settings named `root`."""
    catalog.load()
    statements = [statement for source in sources for statement in read(source)]
    entry = registry.get(f"settings.{root}")
    table: dict[_Key, Binding] = {}
    excused: set[Binding] = set()
    for statement in statements:
        if isinstance(statement, Binding):
            binding = _named(statement)
            table[binding.scope, binding.selector, binding.parameter] = binding
        elif isinstance(statement, EndOfFile):
            # A base file may bind a part that a later line swaps out.
            trial = _Walk(table, strict=False)
            with contextlib.suppress(ConfigError):
                trial.part(entry, "")
            excused |= trial.used
    walk = _Walk(table, strict=True)
    part = walk.part(entry, "")
    for binding in table.values():
        if binding not in walk.used and binding not in excused:
            raise ConfigError(f"{binding.where}: {walk.why_unused(binding)}")
    modules = [statement.module for statement in statements if isinstance(statement, Import)]
    return Config(part, tuple(dict.fromkeys(modules)))


def binds(source: Source, *selectors: str) -> bool:
    """Whether a source, with its includes, sets anything on one of these components."""
    catalog.load()
    statements = list(read(source))
    return any(isinstance(item, Binding) and _named(item).selector in selectors for item in statements)


def _named(binding: Binding) -> Binding:
    """Give a binding its component's full name, and check that the component has the setting."""
    if not binding.parameter:
        return binding
    entry = _lookup(binding.selector, binding.where)
    if binding.parameter not in entry.settings:
        hint = suggest(binding.parameter, entry.settings) or "; it has none"
        raise ConfigError(f"{binding.where}: {entry.selector} has no setting {binding.parameter!r}{hint}")
    return replace(binding, selector=entry.selector)


def _lookup(selector: str, where: str) -> Entry:
    try:
        return registry.get(selector)
    except ConfigError as error:
        raise ConfigError(f"{where}: {error}") from None


def _map(value: Any, leaf: Any, function: Callable[[Any], Any]) -> Any:
    if isinstance(value, leaf):
        return function(value)
    if isinstance(value, list | tuple):
        return type(value)(_map(item, leaf, function) for item in value)
    if isinstance(value, dict):
        return {key: _map(item, leaf, function) for key, item in value.items()}
    return value


@dataclass
class _Walk:
    table: dict[_Key, Binding]
    strict: bool
    used: set[Binding] = field(default_factory=set)
    macros: set[str] = field(default_factory=set)
    reached: set[tuple[str, str]] = field(default_factory=set)
    _path: list[object] = field(default_factory=list)

    def part(self, entry: Entry, scope: str, where: str = "the config") -> Part:
        self.reached.add((scope, entry.selector))
        settings = {}
        with self._visiting((scope, entry.selector), f"{where}: @{entry.selector} contains itself"):
            for name, setting in entry.settings.items():
                if binding := self._binding(scope, entry.selector, name):
                    trail = [binding.where]
                    settings[name] = self._value(binding.value, scope, trail)
                    shown = _map(settings[name], Part, lambda part: part.entry)
                    if self.strict and (found := registry.complaint(shown, setting.annotation)):
                        raise ConfigError(f"{trail[-1]}: {entry.selector}.{name}: {found}")
                elif not setting.required:
                    with contextlib.suppress(_NotGin):
                        settings[name] = self._default(setting.default, scope)
                elif self.strict:
                    label = entry.selector.removeprefix("settings.")
                    raise ConfigError(f"{where} needs a value for {label}.{name}")
        return Part(entry, scope, settings)

    def _binding(self, scope: str, selector: str, name: str) -> Binding | None:
        """The binding of the innermost scope. Those that it shadows count as used too."""
        levels = scope.split("/") if scope else []
        keys = [("/".join(levels[:depth]), selector, name) for depth in range(len(levels) + 1)]
        found = [self.table[key] for key in keys if key in self.table]
        self.used.update(found)
        return found[-1] if found else None

    def _value(self, value: Any, scope: str, trail: list[str]) -> Any:
        def resolve(leaf: Reference | Macro) -> Any:
            where = trail[-1]
            if isinstance(leaf, Reference):
                if leaf.called:
                    raise ConfigError(f"{where}: write @{leaf.selector} without (); its owner calls it")
                return self.part(_lookup(leaf.selector, where), leaf.scope or scope, f"{where}:")
            self.macros.add(leaf.name)
            macro_scope, _, name = leaf.name.rpartition("/")
            if (binding := self.table.get((macro_scope, name, ""))) is None:
                if not self.strict:
                    return None
                known = [key[1] for key in self.table if not key[2]]
                raise ConfigError(f"{where}: the macro %{leaf.name} has no value{suggest(leaf.name, known)}")
            self.used.add(binding)
            trail.append(binding.where)
            with self._visiting((scope, leaf), f"{where}: %{leaf.name} contains itself"):
                return self._value(binding.value, scope, trail)

        return _map(value, Reference | Macro, resolve)

    def _default(self, value: Any, scope: str) -> Any:
        """A default that is itself a component is configured like any other."""
        if isinstance(value, list | tuple):
            return type(value)(self._default(item, scope) for item in value)
        if value is None or isinstance(value, bool | int | float | str):
            return value
        for entry in registry.entries():
            if entry.target is value:
                return self.part(entry, scope)
        raise _NotGin

    @contextlib.contextmanager
    def _visiting(self, node: object, message: str) -> Iterator[None]:
        if node in self._path:
            raise ConfigError(message)
        self._path.append(node)
        yield
        self._path.pop()

    def why_unused(self, binding: Binding) -> str:
        if not binding.parameter:
            return f"nothing uses the macro {binding.selector}{suggest(binding.selector, self.macros)}"
        scopes = {scope for scope, _ in self.reached if scope}
        if binding.scope and binding.scope not in scopes:
            return f"nothing runs in the scope {binding.scope!r}{suggest(binding.scope, scopes)}"
        kind = binding.selector.partition(".")[0]
        kin = sorted(
            f"{scope}/{name}".lstrip("/") for scope, name in self.reached if name.startswith(f"{kind}.")
        )
        instead = f"; it uses {', '.join(kin)}" if kin else ""
        name = f"{binding.scope}/{binding.selector}".lstrip("/")
        return f"this binding has no effect, because the config does not use {name}{instead}"


class _NotGin(Exception):
    """A default that gin cannot spell. The component keeps it."""
