"""Gin files, checked before anything is built."""

from zoo.config._parts import Config, Part
from zoo.config._resolve import binds, load_config
from zoo.config._statements import Bind, bundled_configs, bundled_folder, find_config, portable_name

__all__ = [
    "Bind",
    "Config",
    "Part",
    "binds",
    "bundled_configs",
    "bundled_folder",
    "find_config",
    "load_config",
    "portable_name",
]
