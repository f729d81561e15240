"""A part is accepted for what it has, whatever its class."""

import operator
from typing import TypeVar

from registry import ConfigError

_Part = TypeVar("_Part")

SEVERAL_OUTPUTS = "a model with several outputs"  # What a setting `Needs`, and a model `lacks`.


def having(part: _Part, role: str, *members: str) -> _Part:
    """The part itself, once it is seen to have each member. `role` says what it is wanted as."""
    for member in members:
        try:
            operator.attrgetter(member)(part)
        except AttributeError:
            raise ConfigError(f"{type(part).__name__} cannot be {role}: it has no `{member}`") from None
    return part
