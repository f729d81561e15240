"""A run's files."""

import contextlib
import glob
import hashlib
import io
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import torch

from zoo._progress import say
from zoo._storage import atomic, check_version, read_document, sweep_partials, write_document, write_text
from zoo.config import Config, load_config
from zoo.errors import ConfigError, ZooError
from zoo.experiments._machine import machine
from zoo.experiments.settings import differences, identity

FORMAT = 1


def read_results(path: Path) -> dict[str, Any]:
    results = read_document(path, FORMAT, required=("seed", "steps", "seconds", "metrics"))
    metrics = results["metrics"]
    if not isinstance(metrics, dict) or not all(
        isinstance(m, dict) and "accuracy" in m for m in metrics.values()
    ):
        raise ZooError(f"{path}: `metrics` must map each split to an object with `accuracy`")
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
        self.path = Path(path).expanduser()
        self.config = self.path / "config.gin"
        self.results = self.path / "results.json"
        self.checkpoint = self.path / "checkpoint.pt"
        self.previous_checkpoint = self.path / "checkpoint.previous.pt"

    def stored_config(self) -> Config:
        if not self.config.is_file():
            raise ZooError(f"{self.path} is not a run folder: it has no config.gin")
        return load_config([self.config.resolve()])

    def check(self, config: Config) -> None:
        """Refuse a folder that belongs to a different config."""
        if self.config.exists() and (changes := differences(self.stored_config(), config)):
            raise ConfigError(
                f"{self.path} holds a different run: {'; '.join(changes[:3])}. Choose another --out"
            )

    def begin(self, config: Config) -> None:
        write_text(self.config, f"# The operative config of this run. Format {FORMAT}.\n{config.text()}")
        if not (self.path / "versions.json").exists():
            write_document(self.path / "versions.json", FORMAT, machine())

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
            try:
                with zipfile.ZipFile(path) as archive:  # torch does not verify its own checksums.
                    if archive.testzip():
                        raise zipfile.BadZipFile
                state = torch.load(path, map_location="cpu", weights_only=True)
            except Exception:  # Damage surfaces as many error types.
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


def _default_folder(stem: Path, config: Config) -> Path:
    """The folder `stem-HASH` that already holds this run, whichever release named it, or else a new one."""
    for path in sorted(stem.parent.glob(f"{glob.escape(stem.name)}-{'[0-9a-f]' * 8}")):
        with contextlib.suppress(ZooError, ConfigError):
            if not differences(RunFolder(path).stored_config(), config):
                return path
    digest = hashlib.sha256(repr(identity(config)).encode()).hexdigest()[:8]
    return stem.with_name(f"{stem.name}-{digest}")
