"""A user's own configurables, which gin itself binds, and gin's global state while it does."""

import contextlib
import functools
import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import gin
from gin import config as gin_internals

import registry
from registry import ConfigError, Entry, Setting
from registry._gin import unlocked


def chain(**items: Any) -> list[Any]:
    """A list to which each overlay can add an item under a name of its own, as gin has no `+=`."""
    return list(items.values())


with unlocked():
    gin.register(module="zoo")(chain)


@dataclass(frozen=True)
class UserEntry(Entry):
    """A gin configurable that is not in the registry. Its `kind` is its module, and it fits any slot."""

    @property
    def selector(self) -> str:
        return self.name if self.kind in ("", "__main__") else f"{self.kind}.{self.name}"

    def is_a(self, kind: str) -> bool:
        return True

    @functools.cached_property
    def settings(self) -> dict[str, Setting]:
        """Gin may bind any parameter. One that has no default is the owner's to supply."""
        try:
            parameters = inspect.signature(self.target).parameters.values()
        except ValueError:  # A builtin.
            return {}
        optional = [p for p in parameters if p.default is not p.empty or p.kind is p.KEYWORD_ONLY]
        return {parameter.name: Setting(Any, parameter.default) for parameter in optional}


def lookup(selector: str, where: str) -> Entry:
    """A registered component, or else any configurable that gin knows."""
    try:
        return registry.get(selector)
    except ConfigError as error:
        known = {entry.selector for entry in registry.entries()}
        matches = [name for name in gin_internals._REGISTRY.matching_selectors(selector) if name not in known]
        if not matches:
            raise ConfigError(f"{where}: {error}") from None
    if len(matches) > 1:
        raise ConfigError(f"{where}: {selector!r} is ambiguous: write {' or '.join(sorted(matches))}")
    found = gin_internals._REGISTRY[matches[0]]
    return UserEntry(found.module or "", found.name, found.wrapped)


def may_bind(entry: UserEntry, parameter: str) -> bool:
    """Gin's own check, which knows of `**kwargs`, allowlists and denylists."""
    try:
        gin_internals.ParsedBindingKey.parse(("", entry.selector, parameter))
    except ValueError:
        return False
    return True


def unconfigured(value: Any) -> Any:
    """The class or function behind what `gin.get_configurable` returned. Anything else is itself."""
    for entry in registry.entries() if callable(value) else ():
        if gin_internals._REGISTRY[entry.selector].wrapper is value:
            return entry.target
    return value


def constants(name: str) -> dict[str, Any]:
    """The constants that `%name` could mean, by their full names."""
    return {
        full: gin_internals._CONSTANTS[full] for full in gin_internals._CONSTANTS.matching_selectors(name)
    }


class GinState:
    """A config's bindings as gin's global state, for as long as something is built or run with them.

    `text` stays None for a config that has only registered components, which needs nothing of gin.
    """

    def __init__(self, text: str | None = None) -> None:
        self.text = text
        self.singletons: dict[str, Any] = {}
        self._active = False

    def __reduce__(self) -> tuple[Any, ...]:
        return GinState, (self.text,)

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """A host project's bindings of its own configurables stay in force, under ours."""
        if self.text is None or self._active:
            yield
            return
        ours = {entry.selector for entry in registry.entries()}
        hosts = {key: dict(values) for key, values in gin_internals._CONFIG.items() if key[1] not in ours}
        with (
            _replaced(gin_internals._CONFIG, hosts),
            _replaced(gin_internals._OPERATIVE_CONFIG, {}),
            _replaced(gin_internals._IMPORTS, set()),
            _replaced(gin_internals._SINGLETONS, self.singletons),
        ):
            with unlocked():
                gin.parse_config(self.text)
            self._active = True
            try:
                yield
            finally:
                self._active, self.singletons = False, dict(gin_internals._SINGLETONS)

    def was_called(self, entry: Entry) -> bool:
        """Whether anything has called a user's configurable since this state became active."""
        full = gin_internals._REGISTRY.get_match(entry.selector).selector
        return any(selector == full for _, selector in gin_internals._OPERATIVE_CONFIG)


@contextlib.contextmanager
def _replaced(container: Any, content: Any) -> Iterator[None]:
    before = container.copy()
    container.clear()
    container.update(content)
    try:
        yield
    finally:
        container.clear()
        container.update(before)
