"""Annotations that say which values a setting accepts, and the check against them."""

import collections.abc
import math
import types
import typing
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

from registry._entries import Entry, entries, suggest

_Mark = TypeVar("_Mark")

UNKNOWN = object()  # Stands for a value that exists only once the config is built, and so fits anything.


@dataclass(frozen=True)
class Kind:
    """Marks a setting that takes a component of one kind: `Annotated[Callable[..., X], Kind("x")]`."""

    name: str


@dataclass(frozen=True)
class Sense:
    """Marks a setting that means something else than its namesakes in other parts, so a swap leaves it behind.

    A value carries over between two settings of one name if neither is marked, or both are marked alike.
    """

    name: str


@dataclass(frozen=True)
class Needs:
    """Marks a setting that does nothing in a config which has a part that `lacks` what it names.

    A component's `lacks` is a tuple of such names, or a static method from its settings to one.
    """

    what: str


@dataclass(frozen=True)
class Describes:
    """Marks a setting that holds only for the value which its file gives another `setting` of the same part.

    It goes back to its default when a later file or binding changes that one.
    """

    setting: str


@dataclass(frozen=True)
class InputFile:
    """Marks a string that is the path of a file which a run reads. A run knows it by its content.

    `identify(path)` gives a digest that ignores how the content is spelt. The default is a hash of the bytes.
    """

    identify: collections.abc.Callable[[str], str] | None = None


@dataclass(frozen=True)
class NamesCode:
    """Marks a setting whose value makes its part import code. `paths(value)` lists it, each as `module:name`.

    A stored run may not name code that came with it, and a run records a digest of the user's own.
    """

    paths: collections.abc.Callable[[Any], collections.abc.Iterable[str]]


@dataclass(frozen=True)
class Range:
    """Marks a number that lies between two bounds. `above` excludes the lower one."""

    low: float
    high: float = math.inf
    above: bool = False

    def __contains__(self, value: float) -> bool:
        return (value > self.low if self.above else value >= self.low) and value <= self.high

    def __str__(self) -> str:
        lower = f"{'above' if self.above else 'at least'} {self.low}"
        return lower if self.high == math.inf else f"{lower} and at most {self.high}"


Count = Annotated[int, Range(1)]
Natural = Annotated[int, Range(0)]
Positive = Annotated[float, Range(0, above=True)]
NonNegative = Annotated[float, Range(0)]
Fraction = Annotated[float, Range(0, 1)]

_LARGEST = 1e19  # Past any seed, and far inside what a float32 holds.
_NOUNS = {bool: "True or False", int: "a whole number", float: "a finite number", str: "a quoted string"}


def mark_of(annotation: Any, mark: type[_Mark]) -> _Mark | None:
    """The first mark of a type in an annotation, also inside a union or a sequence."""
    for argument in typing.get_args(annotation):
        if found := (argument if isinstance(argument, mark) else mark_of(argument, mark)):
            return found
    return None


def complaint(value: Any, annotation: Any) -> str | None:
    """Say why `value` does not fit `annotation`, or return None. An `Entry` stands for its component."""
    if value is UNKNOWN:
        return None
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return _against_marks(value, arguments[0], arguments[1:])
    if origin in (typing.Union, types.UnionType):
        found = [complaint(value, option) for option in arguments]
        return found[0] if all(found) else None
    if origin is Literal:
        fits = value in arguments
        return None if fits else f"{_shown(value)} is not allowed{suggest(str(value), map(str, arguments))}"
    if origin in (tuple, list, collections.abc.Sequence):
        if not isinstance(value, tuple | list):
            return f"expected a list, got {_shown(value)}"
        fixed = origin is tuple and arguments[-1] is not ...
        if fixed and len(value) != len(arguments):
            return f"expected {len(arguments)} items, got {len(value)}"
        return _first(zip(value, arguments if fixed else arguments[:1] * len(value), strict=True))
    if origin in (dict, collections.abc.Mapping):
        if not isinstance(value, dict):
            return f"expected a dictionary, got {_shown(value)}"
        return _first(pair for item in value.items() for pair in zip(item, arguments, strict=True))
    if annotation is type(None):
        return None if value is None else f"expected None, got {_shown(value)}"
    if annotation in _NOUNS:
        if type(value) in (int, float) and annotation in (int, float) and _LARGEST < abs(value) < math.inf:
            return f"must lie within the limit of {_LARGEST:.0e}, got {value}"
        number = type(value) is int or (type(value) is float and math.isfinite(value))
        fits = number if annotation is float else type(value) is annotation
        return None if fits else f"expected {_NOUNS[annotation]}, got {_shown(value)}"
    return None


def _against_marks(value: Any, base: Any, marks: tuple[Any, ...]) -> str | None:
    for mark in marks:
        if isinstance(mark, Kind) and not (isinstance(value, Entry) and value.is_a(mark.name)):
            members = ", ".join(f"@{entry.selector}" for entry in entries(mark.name))
            return f"expected a component of kind {mark.name!r}, got {_shown(value)}; choose from {members}"
    if found := complaint(value, base):
        return found
    for mark in marks:
        if isinstance(mark, Range) and value not in mark:
            return f"must be {mark}, got {value}"
    return None


def _first(pairs: collections.abc.Iterable[tuple[Any, Any]]) -> str | None:
    return next(filter(None, (complaint(*pair) for pair in pairs)), None)


def _shown(value: Any) -> str:
    return f"@{value.selector}" if isinstance(value, Entry) else repr(value)
