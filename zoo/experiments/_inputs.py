"""The files that a config reads, known by their content."""

import hashlib
import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from registry import InputFile
from registry._annotations import mark_of
from zoo._storage import user_path
from zoo.config import Config
from zoo.config._parts import leaves, map_leaves
from zoo.config._statements import display_name

Inputs = Mapping[str, Mapping[str, Any]]  # setting -> the `digest` of its files' content, and their `stamp`


def file_settings(config: Config) -> Iterator[tuple[str, Any, InputFile]]:
    """The name, value and mark of each setting that holds paths."""
    for part in config.parts():
        for name, setting in part.entry.settings.items():
            if leaves(part.settings.get(name), str) and (mark := mark_of(setting.annotation, InputFile)):
                yield display_name(part.scope, part.entry.selector, name), part.settings[name], mark


def input_paths(config: Config) -> list[Path]:
    """The gin files and the data that a config reads, with the archive of a member and the content of a folder."""
    named = [user_path(path) for _, value, _ in file_settings(config) for path in leaves(value, str)]
    archives = [parent for path in named for parent in path.parents if parent.is_file()]
    return [*config._files, *named, *archives, *(inside for path in named for inside in path.glob("*"))]


def identify(config: Config, known: Inputs | None = None, only: Collection[str] | None = None) -> Inputs:
    """Files that are gone, or that have not been touched since `known` was made, keep their entry in it."""
    found, known = {}, known or {}
    for name, value, mark in file_settings(config):
        if only is not None and name not in only:
            continue
        paths = leaves(value, str)
        stamp = [_stamp(path) for path in paths]
        before = known[name]["stamp"] if name in known else []
        if len(before) == len(stamp) and all(map(_untouched, stamp, before)):
            found[name] = known[name]
        else:
            found[name] = {"digest": " ".join(map(mark.identify or _hash, paths)), "stamp": stamp}
    return found


def digests(inputs: Inputs) -> dict[str, str]:
    return {name: entry["digest"] for name, entry in inputs.items()}


def shareable(config: Config) -> dict[str, str]:
    """The bindings, with each input file under its bare name. Results get shared, so they name no folder."""
    files = {name: map_leaves(value, str, os.path.basename) for name, value, _ in file_settings(config)}
    return config.bindings() | {name: repr(value) for name, value in files.items()}


def _hash(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _stamp(path: str) -> list[Any]:
    """The path and, for a plain file, its size and its change time, which no tool can set back."""
    if not Path(path).is_file():
        return [path]
    status = os.stat(path)
    return [path, status.st_size, status.st_ctime_ns]


def _untouched(now: list[Any], before: list[Any]) -> bool:
    if len(now) > 1:
        return now == before
    # A folder, or a member of an archive, has to be read again.
    path = Path(now[0])
    return now[0] == before[0] and not path.exists() and not any(map(Path.is_file, path.parents))
