"""Fills the registry with the zoo's components and those of installed packages."""

import functools
import importlib
import importlib.metadata
import pkgutil

from registry._entries import FAILED_TO_LOAD
from registry._gin import unlocked

ENTRY_POINT_GROUP = "zoo.components"
_PACKAGES = ("zoo.components", "zoo.worlds", "zoo.models", "zoo.learning", "zoo.experiments")
# These load tianshou, and register nothing.
_SLOW_TO_IMPORT = ("zoo.learning.onpolicy.", "zoo.learning.networks", "zoo.learning.vector")


@functools.cache
def load() -> None:
    """Import every module that registers something. Optional dependencies stay unimported."""
    for name in _PACKAGES:
        package = importlib.import_module(name)
        for module in pkgutil.walk_packages(package.__path__, f"{name}."):
            if "._" not in module.name and not module.name.startswith(_SLOW_TO_IMPORT):
                importlib.import_module(module.name)
    for point in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP):
        try:
            with unlocked():
                point.load()
        except Exception as error:  # One broken package must not take down runs that do not use it.
            FAILED_TO_LOAD.append(f"the components of {point.value!r} did not load: {error}")
