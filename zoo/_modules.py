"""Tells the user's own code from that of libraries."""

import sys
import sysconfig
from pathlib import Path
from typing import Any

_LIBRARIES = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")]


def is_library_file(path: Path) -> bool:
    return "site-packages" in path.parts or any(
        map(path.is_relative_to, [*_LIBRARIES, Path(__file__).parent])
    )


def is_installed(target: Any) -> bool:
    """Whether a function or class comes from the interpreter or a library."""
    module = getattr(target, "__module__", None) or "builtins"
    file = getattr(sys.modules.get(module), "__file__", None)
    return module != "__main__" and (file is None or is_library_file(Path(file).resolve()))
