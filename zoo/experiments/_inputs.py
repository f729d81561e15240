"""The files that a config reads."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from registry import InputFile
from registry._annotations import mark_of
from zoo.config import Config
from zoo.config._parts import map_leaves
from zoo.config._statements import display_name


def file_settings(config: Config) -> Iterator[tuple[str, Any, InputFile]]:
    """The name, value and mark of each setting that holds paths."""
    for part in config.parts():
        for name, setting in part.entry.settings.items():
            if name in part.settings and (mark := mark_of(setting.annotation, InputFile)):
                yield display_name(part.scope, part.entry.selector, name), part.settings[name], mark


def shareable(config: Config) -> dict[str, str]:
    """The bindings, with each input file under its bare name. Results get shared, so they name no folder."""
    files = {
        name: map_leaves(value, str, lambda path: Path(path).name) for name, value, _ in file_settings(config)
    }
    return config.bindings() | {name: repr(value) for name, value in files.items()}
