"""A checked config: a tree of parts, each with a value for every setting.

Registered components are built from this tree and not by gin's wrappers, whose bindings are global and
cannot be pickled for another process. A user's own configurables are built by gin.
"""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gin

from registry import ConfigError, Entry, Kind, complaint
from registry._annotations import mark_of
from zoo.config._statements import OPERATIVE, Import, Macro, display_name
from zoo.config._user_gin import GinState, UserEntry, constants


def map_leaves(value: Any, leaf: Any, function: Callable[[Any], Any]) -> Any:
    """Apply a function to each instance of `leaf` inside lists, tuples and dictionaries."""
    if isinstance(value, leaf):
        return function(value)
    if isinstance(value, list | tuple):
        return type(value)(map_leaves(item, leaf, function) for item in value)
    if isinstance(value, dict):
        return {key: map_leaves(item, leaf, function) for key, item in value.items()}
    return value


def leaves(value: Any, leaf: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(value, leaf, found.append)
    return found


@dataclass(frozen=True)
class Part:
    """A component with a value for each of its settings. Values may hold further parts."""

    entry: Entry
    scope: str
    settings: dict[str, Any]
    called: bool = False  # Written `@f()`: its owner gets the result, not the factory.
    _gin: GinState = field(default_factory=GinState, compare=False, repr=False)

    @property
    def name(self) -> str:
        return f"{self.scope}/{self.entry.selector}" if self.scope else self.entry.selector

    def __repr__(self) -> str:
        return f"@{self.name}()" if self.called else f"@{self.name}"

    def factory(self) -> Callable[..., Any]:
        """The component with its settings filled in, waiting for its positional arguments."""
        if self._gin.text is None:
            return functools.partial(self.entry.target, **map_leaves(self.settings, Part, Part.factory))
        return self._build_with_gin

    def _build_with_gin(self, *arguments: Any, **keywords: Any) -> Any:
        with self._gin.active(), gin.config_scope(self.scope.split("/") if self.scope else []):
            if not isinstance(self.entry, UserEntry):
                return self.entry.target(*arguments, **self._evaluated() | keywords)
            if arguments:  # Gin would drop such a binding without a word.
                supplied = list(inspect.signature(self.entry.target).parameters)[: len(arguments)]
                if overridden := [name for name in supplied if name in self.settings]:
                    raise ConfigError(f"{self.name}.{overridden[0]} cannot be bound: its owner supplies it")
            return gin.get_configurable(self.entry.selector)(*arguments, **keywords)

    def _evaluated(self) -> dict[str, Any]:
        def evaluate(leaf: Part | Macro) -> Any:
            if isinstance(leaf, Macro):
                return constants(leaf.name)[leaf.name]
            return leaf.factory()() if leaf.called else leaf.factory()

        values = map_leaves(self.settings, Part | Macro, evaluate)
        for name, value in values.items():
            annotation = self.entry.settings[name].annotation
            if not mark_of(annotation, Kind) and (found := complaint(value, annotation)):
                raise ConfigError(f"{self.name}.{name} = {self.settings[name]!r}: {found}")
        return values

    def walk(self) -> Iterator["Part"]:
        yield self
        for child in leaves(self.settings, Part):
            yield from child.walk()


@dataclass(frozen=True)
class Config:
    """Everything that the root setting reaches, with defaults filled in and macros expanded."""

    root: Part
    imports: tuple[str, ...]
    _statements: tuple[Import, ...] = ()  # The imports again, with where each was found.
    _detached: tuple[Part, ...] = ()  # A user's configurables that their code calls, and no reference names.
    _written: frozenset[str] = frozenset()  # The settings that a user's line sets, as against defaults.
    _files: frozenset[Path] = frozenset()  # The gin files that were read.
    _optional: frozenset[str] = frozenset()  # The parts that have a line which ends in `# if used`.

    def parts(self) -> Iterator[Part]:
        for top in (self.root, *self._detached):
            yield from top.walk()

    def find(self, kind: str) -> Part | None:
        """The first part that fills a slot of a kind."""
        for part in self.root.walk():
            for name, setting in part.entry.settings.items():
                if mark_of(setting.annotation, Kind) == Kind(kind):
                    return next(iter(leaves(part.settings.get(name), Part)), None)
        return None

    def bindings(self) -> dict[str, str]:
        return {
            display_name(part.scope, part.entry.selector, name): repr(value)
            for part in self.parts()
            for name, value in part.settings.items()
        }

    def text(self) -> str:
        """The operative config: one gin file that gives this config again."""
        found = {statement.module: statement for statement in self._statements}
        lines = [f"{OPERATIVE}."] + [str(found.get(module, Import(module))) for module in self.imports]
        previous_owner, excused = None, self._optional & {part.name for part in self._detached}
        for name, value in self.bindings().items():
            owner = name.rpartition(".")[0]
            if owner != previous_owner:
                lines.append("")
            lines.append(f"{name} = {value}" + "  # if used" * (owner in excused))
            previous_owner = owner
        return "\n".join(lines) + "\n"

    def _active(self) -> contextlib.AbstractContextManager[None]:
        """Binds a user's own configurables for a while, and starts their singletons afresh."""
        self.root._gin.singletons = {}
        return self.root._gin.active()

    def _keep_active(self, built: Any, *methods: str) -> None:
        """Bind a user's own configurables whenever these methods of something built from this config run."""
        state = self.root._gin

        def call(method: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
            with state.active():
                result = method(*arguments, **keywords)
                return iter(list(result)) if isinstance(result, Iterator) else result

        for name in methods if state.text is not None else ():
            setattr(built, name, functools.partial(call, getattr(built, name)))

    def _require_called(self) -> None:
        """Inside `_active`: refuse bindings of a user's configurable that their code has not called."""
        for part in self._detached:
            if part.name not in self._optional and not self.root._gin.was_called(part.entry):
                raise ConfigError(
                    f"nothing has called {part.name} by the end of the first update, so its bindings do nothing; "
                    "if it is called later, end one of its lines with `# if used`"
                )
