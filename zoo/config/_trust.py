"""Opening a run executes no code that came with it, unless the user says so.

A stored config may name a module that is installed, one that the program has imported already, or a file that
this user has trained with on this machine.
"""

import contextlib
import contextvars
import hashlib
import importlib.machinery
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from registry import ConfigError
from zoo._storage import cache_folder

TRUSTED = contextvars.ContextVar("trust_code", default=False)
ADDED_FOLDERS: set[str] = set()  # What gin files have added to `sys.path`.


class UntrustedCode(ConfigError):
    """A run's config names code that may have come with it."""


@contextlib.contextmanager
def trusting(trust_code: bool) -> Iterator[None]:
    token = TRUSTED.set(trust_code or TRUSTED.get())
    try:
        yield
    finally:
        TRUSTED.reset(token)


def remember(files: Iterable[Path]) -> None:
    """Note the modules that the user trains with. If the cache cannot be written, they are asked for again."""
    with contextlib.suppress(OSError):
        for marker in map(_marker, files):
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()


def require_trusted(module: str, run: Path, folders: Iterable[Path], where: str) -> None:
    """`folders` are where the module is sought if Python does not find it."""
    if TRUSTED.get() or module in sys.modules:
        return
    top, finder = module.partition(".")[0], importlib.machinery.PathFinder
    if top in sys.modules:
        spec = sys.modules[top].__spec__
    else:
        spec = importlib.util.find_spec(top) or finder.find_spec(top, list(map(str, folders)))
    if spec is None or not (places := _places(spec)):  # It is missing, or part of the interpreter.
        return
    # Python puts the working folder, or the script's, first. What lies only there is not installed.
    first = 0 if sys.flags.safe_path else 1
    installed = finder.find_spec(top, [path for path in sys.path[first:] if path not in ADDED_FOLDERS])
    on_path = finder.find_spec(top, [*sys.path, *map(str, folders)])
    is_installed = (
        _places(installed) == places or _places(on_path) != places
    )  # The latter has an import hook.
    known = is_installed or top in sys.modules or all(_marker(place).exists() for place in places)
    if not known or "__main__" in module.split(".") or any(place.is_relative_to(run) for place in places):
        raise UntrustedCode(
            f"{where}: opening this run would execute {module} ({places[0]}), which may have come with it. Read "
            "that code; to run it, add --trust-code, or trust_code=True in Python"
        )


def _places(spec: importlib.machinery.ModuleSpec | None) -> list[Path]:
    """A package's folders, or a module's file, with links left as they lie."""
    if spec is None:
        return []
    found = spec.submodule_search_locations or [str(spec.origin)] * spec.has_location
    return [path.parent.resolve() / path.name for path in map(Path, found)]


def module_places(module: str) -> list[Path]:
    return _places(getattr(sys.modules.get(module.partition(".")[0]), "__spec__", None))


def _marker(place: Path) -> Path:
    return cache_folder() / "trusted" / hashlib.sha256(bytes(place)).hexdigest()[:32]
