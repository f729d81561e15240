"""A run's files."""

import contextlib
import glob
import hashlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import msgspec
import torch

from zoo._pretrained import FOLDER as PRETRAINED
from zoo._pretrained import run_path
from zoo._progress import say
from zoo._storage import atomic, check_version, read_document, sweep_partials, write_document, write_text
from zoo.config import Config, load_config
from zoo.config._statements import OPERATIVE
from zoo.errors import ConfigError, ZooError
from zoo.experiments._checkpoints import CHECKPOINTS, read_checkpoint
from zoo.experiments._inputs import digests, identify, shareable
from zoo.experiments._machine import machine
from zoo.experiments.settings import _record_differences, differences, identity

FORMAT = 1


class _SplitScores(msgspec.Struct):
    accuracy: float


class _Results(msgspec.Struct):
    """The fields that reports rely on."""

    seed: int
    steps: int
    seconds: float
    metrics: dict[str, _SplitScores]
    config: dict[str, str] = {}
    curves: dict[str, list[tuple[float, float]]] = {}


def read_results(path: Path) -> dict[str, Any]:
    results = read_document(path, FORMAT)
    try:
        msgspec.convert(results, _Results)
    except msgspec.ValidationError as error:
        raise ZooError(f"{path}: not a run's results: {error}") from None
    return results


@contextlib.contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Hold a folder against other processes. The system drops the lock if this one dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise ZooError(
            f"{folder} is in use by another process; wait for it, or choose another --out"
        ) from None
    try:
        sweep_partials(folder)
        yield
    finally:
        lock.release()


class RunFolder:
    """Holds the operative config, versions, the last two checkpoints, logs and results."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = run_path(path)
        self.config = self.path / "config.gin"
        self.results = self.path / "results.json"
        self.checkpoint, self.previous_checkpoint = (self.path / name for name in CHECKPOINTS)
        self._spare_config = self.path / "config.operative.gin"  # For when config.gin is the user's own.
        self._origin_file = self.path / "origin.json"

    def _require_writable(self) -> None:
        if self.path.is_relative_to(PRETRAINED):
            raise ZooError("a pretrained model cannot be trained in place; start from it with --init")

    def _started(self) -> bool:
        """Until it has saved some work, a folder is free for any config."""
        return any(path.exists() for path in (self.results, self.checkpoint, self.previous_checkpoint))

    def _stored_path(self) -> Path:
        return (self._spare_config if self._spare_config.is_file() else self.config).resolve()

    def stored_config(self) -> Config:
        if not self._stored_path().is_file():
            raise ZooError(f"{self.path} is not a run folder: it has no config.gin")
        return load_config([self._stored_path()])

    def _origin(self) -> dict[str, Any]:
        """What the run came from: its `inputs`, and any `init` and `extended_from`."""
        if not self._origin_file.is_file():
            return {"inputs": {}}
        return read_document(self._origin_file, FORMAT, required=("inputs",))

    def _changed_inputs(self, config: Config, ignore: str = "") -> list[str]:
        known = self._origin()["inputs"]
        today = digests(identify(config, known, only=known.keys() - {ignore}))
        return [name for name, digest in today.items() if digest != known[name]["digest"]]

    def check(self, config: Config, *, may_extend: bool = False) -> None:
        """Refuse a folder that belongs to a different config, or to other input files."""
        if not self._started():
            return
        if self._stored_path().is_file():
            stored = self.stored_config()
            changes = differences(stored, config)
            if may_extend and _budget(stored) < _budget(config):
                changes = [change for change in changes if not change.startswith("run.steps ")]
            changes += [f"the content of {name} has changed" for name in self._changed_inputs(config)]
        elif self.results.exists() and "config" in (results := read_results(self.results)):
            wanted = {"config": shareable(config), "inputs": digests(identify(config))}
            changes = _record_differences(results, results | wanted)
            if results["seed"] != config.root.settings["seed"]:
                changes.append(f"its seed is {results['seed']}")
        else:
            changes = ["it has lost its config.gin, so nothing says what it is"]
        if changes:
            raise ConfigError(
                f"{self.path} holds a different run: {'; '.join(changes[:3])}. Choose another --out"
            )

    def begin(self, config: Config, *, init: dict[str, Any] | None = None) -> None:
        """Record what the run is. The results of a run that is being extended are kept under another name."""
        origin: dict[str, Any] = self._origin() if self._started() else {"inputs": {}, "init": init}
        origin["inputs"] = identify(config, origin["inputs"])
        if self._started() and (before := _budget(self.stored_config())) < _budget(config):
            origin["extended_from"] = sorted({*origin.get("extended_from", ()), before})
            say(f"extending {self.path} from {before:,} to {_budget(config):,} steps")
            if self.results.exists():
                self.results.replace(self.path / f"results.{before}.json")
        if any(origin.values()):
            write_document(self._origin_file, FORMAT, origin)
        else:
            self._origin_file.unlink(missing_ok=True)
        write_text(self._config_to_write(config), config.text())
        if not (self.path / "versions.json").exists():
            write_document(self.path / "versions.json", FORMAT, machine())

    def _config_to_write(self, config: Config) -> Path:
        """A config.gin that a user wrote, or gave as a source, is never replaced."""
        ours = not self.config.exists() or self.config.read_bytes().startswith(OPERATIVE.encode())
        free = ours and self.config.resolve() not in config._files and not self._spare_config.exists()
        return self.config if free else self._spare_config

    def save_checkpoint(self, state: dict[str, Any]) -> None:
        """At every moment, one of the two files is whole."""
        content = io.BytesIO()
        torch.save({"format": FORMAT, **state}, content)
        with atomic(self.checkpoint) as file:
            file.write(content.getbuffer())
            file.flush()
            os.fsync(file.fileno())
            if self.checkpoint.exists():
                self.checkpoint.replace(self.previous_checkpoint)

    def load_checkpoint(self, *, repair: bool = False) -> dict[str, Any] | None:
        """The latest whole checkpoint. `repair` sets a damaged one aside, so that it displaces no good one."""
        damaged: list[Path] = []
        for path in (self.checkpoint, self.previous_checkpoint):
            if not path.exists():
                continue
            if (state := read_checkpoint(path)) is None:
                damaged.append(path)
                continue
            check_version(path, state, FORMAT)
            if damaged:
                say(
                    f"warning: {damaged[0]} is damaged; using the checkpoint before it, from step {state['step']:,}"
                )
                if repair:
                    damaged[0].replace(self.path / "checkpoint.damaged.pt")
            return state
        if damaged:
            raise ZooError(
                f"{damaged[0]} is damaged, and no earlier checkpoint is whole; delete it to start again"
            )
        return None


def _budget(config: Config) -> int:
    return config.root.factory()().steps


def _default_folder(stem: Path, config: Config) -> Path:
    """The folder `stem-HASH` that already holds this run, whichever release named it, or else a new one."""
    for path in sorted(stem.parent.glob(f"{glob.escape(stem.name)}-{'[0-9a-f]' * 8}")):
        with contextlib.suppress(ZooError, ConfigError):
            if (folder := RunFolder(path))._started():
                folder.check(config)
                return path
    digest = hashlib.sha256(repr((identity(config), digests(identify(config)))).encode()).hexdigest()[:8]
    return stem.with_name(f"{stem.name}-{digest}")
