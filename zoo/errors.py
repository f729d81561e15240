"""Errors that a user can put right. The command line prints them without a traceback."""

import importlib
from types import ModuleType

from registry import ConfigError

__all__ = ["ConfigError", "Damaged", "DataError", "Diverged", "MissingExtra", "ZooError", "import_extra"]


class ZooError(Exception):
    """Something that the user asked for cannot be done; the message names the cause."""


class DataError(ZooError):
    """A data file cannot be used."""


class Damaged(ZooError):
    """A file that the zoo stored has been cut short or changed."""


class MissingExtra(ZooError):
    """An optional dependency is not installed."""


class Diverged(ZooError):
    """Training met a loss that is not finite."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say in one line how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module.partition(".")[0]:
            raise
        raise MissingExtra(
            f"{error.name} is not installed; in the project's folder, run: pip install '.[{extra}]'"
        ) from None
