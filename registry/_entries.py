"""The table of components."""

import difflib
import fnmatch
import inspect
import typing
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import gin

from registry import _docstrings
from registry._gin import register_with_gin

_Target = TypeVar("_Target", bound=Callable[..., Any])


class ConfigError(ValueError):
    """A name, a value or a pairing of parts that cannot work."""


class Setting(NamedTuple):
    """A keyword-only parameter of a component, which gin files may bind."""

    annotation: Any
    default: Any

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty or self.default is gin.REQUIRED


@dataclass(frozen=True)
class Entry:
    """A registered class or function.

    Its positional parameters are sizes and context that its owner supplies. Its keyword-only
    parameters are its settings.
    """

    kind: str
    name: str
    target: Callable[..., Any]

    @property
    def selector(self) -> str:
        """The name in gin files."""
        return f"{self.kind}.{self.name}"

    @property
    def summary(self) -> str:
        return " ".join((inspect.getdoc(self.target) or "").partition("\n\n")[0].split())

    @property
    def explanations(self) -> dict[str, str]:
        """What each setting means, from the docstring's `Args:`."""
        found = _docstrings.arguments(self.target)
        return {name: found[name] for name in self.settings if name in found}

    def is_a(self, kind: str) -> bool:
        return self.kind == kind

    @cached_property
    def settings(self) -> dict[str, Setting]:
        function = self.target.__init__ if inspect.isclass(self.target) else self.target
        try:
            hints = typing.get_type_hints(function, include_extras=True)
        except NameError:  # Annotations that only a type checker can see go unchecked.
            hints = {}
        return {
            name: Setting(hints.get(name, Any), parameter.default)
            for name, parameter in inspect.signature(self.target).parameters.items()
            if parameter.kind is parameter.KEYWORD_ONLY
        }

    def defaults(self) -> dict[str, str | None]:
        """Each setting's default as gin spells it, or None where a value is required."""
        return {name: None if item.required else _spelt(item.default) for name, item in self.settings.items()}


def _spelt(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_spelt, value))}]"
    entry = entry_of(value)
    return repr(value) if entry is None else f"@{entry.selector}"


_ENTRIES: dict[str, Entry] = {}
LOADERS: list[Callable[[], None]] = []  # Each imports components. A config runs them before it looks any up.
FAILED_TO_LOAD: list[str] = []  # Why some components may be missing, for when one is not found.


def entry_of(target: Any) -> Entry | None:
    """The entry of a registered class or function."""
    return next((entry for entry in _ENTRIES.values() if entry.target is target), None)


def _component_defaults(target: Callable[..., Any]) -> dict[str, Any]:
    defaults = {}
    for name, parameter in inspect.signature(target).parameters.items():
        items = parameter.default if isinstance(parameter.default, list | tuple) else [parameter.default]
        if parameter.kind is parameter.KEYWORD_ONLY and items and all(map(entry_of, items)):
            defaults[name] = parameter.default
    return defaults


def register(kind: str, name: str) -> Callable[[_Target], _Target]:
    """Register a class or function as `kind.name`, and return it unchanged."""

    def decorate(target: _Target) -> _Target:
        entry = Entry(kind, name, target)
        if not (kind.isidentifier() and name.isidentifier()):
            raise ConfigError(f"cannot register {entry.selector!r}: kind and name must be identifiers")
        if (taken := _ENTRIES.get(entry.selector)) is not None:
            owner = f"{taken.target.__module__}.{taken.target.__qualname__}"
            raise ConfigError(f"{entry.selector} is already registered by {owner}")
        register_with_gin(kind, name, target, _component_defaults(target))
        _ENTRIES[entry.selector] = entry
        return target

    return decorate


def get(selector: str) -> Entry:
    """Look up `kind.name`. As in gin, `name` alone will do when only one kind has it."""
    if selector in _ENTRIES:
        return _ENTRIES[selector]
    matches = entries(f"*.{selector}")
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ConfigError(f"{selector!r} is ambiguous: write {' or '.join(m.selector for m in matches)}")
    known = _ENTRIES if "." in selector else [entry.name for entry in entries()]
    raise ConfigError(
        "\n".join([f"unknown component {selector!r}{suggest(selector, known)}", *FAILED_TO_LOAD])
    )


def entries(pattern: str = "*") -> list[Entry]:
    """The entries of a kind, or those whose `kind.name` matches a wildcard pattern."""
    return [
        entry
        for selector, entry in sorted(_ENTRIES.items())
        if entry.kind == pattern or fnmatch.fnmatchcase(selector, pattern)
    ]


def kinds() -> list[str]:
    """Every kind that has a member."""
    return sorted({entry.kind for entry in _ENTRIES.values()})


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of an error message: the known names closest to `word`, or else all of a short list."""
    names = sorted(set(known))
    folded = {name.lower(): name for name in names}
    if close := difflib.get_close_matches(word.lower(), folded, n=3):
        return f"; did you mean {' or '.join(repr(folded[name]) for name in close)}?"
    return f"; choose from {', '.join(names)}" if 0 < len(names) <= 30 else ""
