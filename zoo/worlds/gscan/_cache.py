"""Keeps data sets on disk as arrays. The cache can be deleted at any time."""

import contextlib
import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path

import numpy as np
from filelock import FileLock

from zoo._progress import say
from zoo._storage import atomic, sweep_partials
from zoo.worlds.gscan.dataset import Dataset, Phrase, Split
from zoo.worlds.gscan.rules import Rules

_FORMAT = 1


def cache_folder() -> Path:
    if chosen := os.environ.get("ZOO_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "grounded-zoo"


def cached(key: str, build: Callable[[], Dataset]) -> Dataset:
    """The data set stored under `key`. Of several processes that miss it, one builds and the rest wait."""
    path = cache_folder() / f"gscan-v{_FORMAT}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.npz"
    with contextlib.suppress(Exception):
        return _load(path)
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # A cache that cannot be written is reported below.
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))
            sweep_partials(path.parent, path.name)
        if os.path.exists(path):
            try:
                return _load(path)
            except Exception:  # The archive's checksums catch damage, which surfaces as many error types.
                say(f"warning: the cache file {path} is damaged; rebuilding it")
        dataset = build()
        try:
            _save(path, dataset)
        except OSError as error:
            say(f"warning: cannot write the cache file {path}: {error.strerror}; going on without it")
        return dataset


def _save(path: Path, dataset: Dataset) -> None:
    tables = vars(dataset) | {"splits": list(dataset.splits), "rules": dataset.rules.to_json()}
    arrays = {"tables": np.frombuffer(json.dumps(tables).encode(), dtype=np.uint8)}
    for number, split in enumerate(dataset.splits.values()):
        arrays |= {f"{number}.{name}": array for name, array in split.arrays().items()}
    with atomic(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def _load(path: Path) -> Dataset:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        tables = json.loads(arrays["tables"].tobytes())
        splits = {
            name: Split(*(arrays[f"{number}.{item.name}"] for item in fields(Split)))
            for number, name in enumerate(tables["splits"])
        }
    return Dataset(
        tables["grid_size"],
        tuple(tables["shapes"]),
        tuple(tables["colors"]),
        tuple(Phrase(tuple(command), tuple(meaning), *rest) for command, meaning, *rest in tables["phrases"]),
        tuple(map(tuple, tables["sequences"])),
        splits,
        Rules.from_json(tables["rules"]),
        tables["header"],
        tables["origin"],
    )
