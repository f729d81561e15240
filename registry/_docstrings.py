"""Reads what each setting means from the `Args:` section of a docstring."""

import inspect
import re
from collections.abc import Callable
from typing import Any

_SECTION = re.compile(r"^Args:\n((?: +.*\n?)+)", re.MULTILINE)
_ARGUMENT = re.compile(r"^    (\w+): (.*(?:\n {5,}.*)*)", re.MULTILINE)


def arguments(target: Callable[..., Any]) -> dict[str, str]:
    """A class also has the explanations of its bases, for the settings that it shares with them."""
    found: dict[str, str] = {}
    for owner in reversed(inspect.getmro(target)) if inspect.isclass(target) else [target]:
        if section := _SECTION.search(inspect.cleandoc(owner.__doc__ or "")):
            found |= {name: " ".join(text.split()) for name, text in _ARGUMENT.findall(section[1])}
    return found
