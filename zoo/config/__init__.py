"""Gin files, checked before anything is built."""

from zoo.config._resolve import Config, Part, load_config
from zoo.config._statements import Bind, bundled_configs, bundled_folder, find_config

__all__ = ["Bind", "Config", "Part", "bundled_configs", "bundled_folder", "find_config", "load_config"]
