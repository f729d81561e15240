"""Keeps data sets on disk as arrays. The cache can be deleted at any time."""

import contextlib
import hashlib
import json
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path

import numpy as np
from filelock import FileLock

from zoo._storage import atomic, cache_folder, sweep_partials
from zoo.worlds.gscan.dataset import Dataset, Phrase, Split
from zoo.worlds.gscan.rules import Rules

_FORMAT = 1


def cached(key: str, build: Callable[[], Dataset]) -> Dataset:
    """The data set stored under `key`. Of several processes that miss it, one builds and the rest wait."""
    path = cache_folder() / f"gscan-v{_FORMAT}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.npz"
    with contextlib.suppress(Exception):
        return _load(path)
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # Where nothing can be written, there is no cache.
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))
            sweep_partials(path.parent, path.name)
        with contextlib.suppress(Exception):  # The archive's checksums catch damage, as many error types.
            return _load(path)
        dataset = build()
        with contextlib.suppress(OSError):
            _save(path, dataset)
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
