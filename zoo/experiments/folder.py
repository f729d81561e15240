"""A run's files."""

import contextlib
import filecmp
import functools
import glob
import hashlib
import io
import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import filelock
import msgspec
import torch

from zoo._outputs import require_replaceable, starts_with
from zoo._pretrained import FOLDER as PRETRAINED
from zoo._pretrained import run_path
from zoo._progress import say
from zoo._storage import atomic, check_version, read_document, sweep_partials, write_document, write_text
from zoo.config import Config, load_config
from zoo.config._statements import OPERATIVE, Stored, stated
from zoo.config._trust import UntrustedCode, require_trusted
from zoo.errors import ConfigError, Damaged, ZooError
from zoo.experiments import _upgrade
from zoo.experiments._checkpoints import CHECKPOINTS, read_checkpoint
from zoo.experiments._code import code_digests, named_code
from zoo.experiments._inputs import digests, file_settings, identify, shareable
from zoo.experiments._machine import machine
from zoo.experiments.settings import _changes, _essential, _record_differences, differences, identity

FORMAT = 1
POLICY_RECORD = rb'\{\s+"format": \d+,\s+"seed": \d+,\s+"policy"'  # How one of `evaluate_policy` begins.
_REDO = "`zoo run` with the run's own arguments and --out redoes the lost part"
# How the files begin that a folder may hold after its weights have been deleted.
_WRITTEN_WITHOUT_WEIGHTS = {
    "origin.json": rb'\{\s+"format": \d+,\s+"inputs"',
    "curves.csv": rb"step,[^\n]*accuracy/|step,loss,penalty",
    "curve.png": rb".{0,100}Software\0grounded-zoo",
}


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
        raise Damaged(f"{path}: not a run's results: {error}") from None
    return _upgrade.results(results)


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

    def require_writable(self) -> None:
        if self.path.is_relative_to(PRETRAINED):
            raise ZooError("a pretrained model cannot be trained in place; start from it with --init")
        if self.results.is_file() and starts_with(POLICY_RECORD)(self.results):
            raise ZooError(f"{self.path} holds the record of a policy; choose another --out")
        for name, start in _WRITTEN_WITHOUT_WEIGHTS.items() if not self.started() else ():
            require_replaceable(self.path / name, starts_with(start))

    def started(self) -> bool:
        """Until it has saved some work, a folder is free for any config."""
        return any(path.exists() for path in (self.results, self.checkpoint, self.previous_checkpoint))

    def stored(self) -> Stored:
        file = self._spare_config if self._spare_config.is_file() else self.config
        return Stored(file.resolve(), self.path.resolve(), _upgrade.RETIRED)

    def stored_config(self) -> Config:
        """Refuses a config that is damaged, or that names code which came with the run."""
        (file, run, _), recorded = self.stored(), self._recorded_bindings()
        if not file.is_file():
            raise Damaged(f"{self.path} is not a run folder: it has no config.gin")
        try:
            written = stated(file)
        except ConfigError as error:
            raise Damaged(f"{file} is damaged ({error}). {_REDO}") from None
        if lost := [name for name in recorded if name not in written]:
            raise Damaged(f"{file} is damaged: it has lost the setting {lost[0]}. {_REDO}")
        config = load_config([self.stored()])
        free = {"run.steps", *(name for name, _, _ in file_settings(config))}
        for name, (old, new) in _changes(_essential(recorded), _essential(written)).items():
            if old and name not in free:
                raise Damaged(
                    f"{file} is damaged or edited: {name} was {old} in training, not {new}. {_REDO}"
                )
        for name, path in named_code(config):
            require_trusted(path.partition(":")[0], run, (), f"{file}: {name}")
        return config

    def _recorded_bindings(self) -> dict[str, str]:
        if bindings := self.origin().get("config"):
            return bindings
        with contextlib.suppress(Damaged, FileNotFoundError):
            return read_results(self.results).get("config", {})
        return {}

    def origin(self) -> dict[str, Any]:
        """What the run came from: its `config`, `inputs` and `code`, and any `init` and `extended_from`."""
        if not self._origin_file.is_file():
            return {"inputs": {}}
        return read_document(self._origin_file, FORMAT, required=("inputs",))

    def changed_inputs(self, config: Config, ignore: Collection[str] = ()) -> list[str]:
        known = self.origin()["inputs"]
        today = digests(identify(config, known, only=known.keys() - set(ignore)))
        return [name for name, digest in today.items() if digest != known[name]["digest"]]

    def changed_code(self, config: Config) -> list[str]:
        known = self.origin().get("code", {})
        return [name for name, digest in code_digests(config).items() if known.get(name, digest) != digest]

    def check(self, config: Config, *, may_extend: bool = False) -> None:
        """Refuse a folder that belongs to a different config, or to other input files or code."""
        if not self.started():
            return
        try:
            stored = self.stored_config()
            changes = differences(stored, config)
            if may_extend and _budget(stored) < _budget(config):
                changes = [change for change in changes if not change.startswith("run.steps ")]
            changes += [f"the content of {name} has changed" for name in self.changed_inputs(config)]
        except (Damaged, UntrustedCode):
            changes = self._differences_from_records(config)
        changes += [f"the code of {name} has changed" for name in self.changed_code(config)]
        if changes:
            raise ConfigError(
                f"{self.path} holds a different run: {'; '.join(changes[:3])}. Choose another --out"
            )

    def _differences_from_records(self, config: Config) -> list[str]:
        if not (bindings := self._recorded_bindings()):
            return ["its config.gin is lost or damaged, so nothing says what it is"]
        inputs = digests(self.origin()["inputs"])
        if not inputs and self.results.exists():
            inputs = read_results(self.results).get("inputs", {})
        wanted = {"config": shareable(config), "inputs": digests(identify(config))}
        changes = _record_differences({"config": bindings, "inputs": inputs}, wanted)
        seed = bindings.get("run.seed")
        return changes + [f"its seed is {seed}"] * (seed != str(config.root.settings["seed"]))

    def finished(self, steps: int) -> dict[str, Any] | None:
        """The results of a run that has nothing left to do or redo. A folder may hold a record and no weights."""
        try:
            results = read_results(self.results)
            if any(path.exists() for path in (self.checkpoint, self.previous_checkpoint)):
                self.load_checkpoint()
                self.stored_config()
        except (Damaged, FileNotFoundError):
            return None
        except UntrustedCode:
            pass
        return results if results["steps"] >= steps else None

    def set_damaged_aside(self) -> None:
        """So that a run can redo what it has lost, and nothing is deleted."""
        damaged = [
            path for path in (self.checkpoint, self.previous_checkpoint) if read_checkpoint(path) is None
        ]
        try:
            read_results(self.results)
        except (Damaged, FileNotFoundError):
            damaged.append(self.results)
        for path in filter(Path.exists, damaged):
            say(f"{path} is damaged, so that part of the run is done again")
            path.replace(path.with_stem(f"{path.stem}.damaged"))

    def begin(self, config: Config, step: int, init: dict[str, Any] | None = None) -> None:
        """Record what the run is. `step` is that of the checkpoint that it carries on from, or 0."""
        origin: dict[str, Any] = self.origin() if step else {"inputs": {}, "init": init}
        before = _budget(config)
        if self.started():
            before = int(self._recorded_bindings().get("run.steps") or _budget(self.stored_config()))
        if before < _budget(config):
            self._keep_finished(before)
            if step:
                origin["extended_from"] = sorted({*origin.get("extended_from", ()), before})
                say(f"extending {self.path} from {before:,} to {_budget(config):,} steps")
        if step and step != before:
            origin["resumed_at"] = sorted({*origin.get("resumed_at", ()), step})
        origin |= {
            "inputs": identify(config, origin["inputs"]),
            "code": code_digests(config),
            "config": shareable(config),
        }
        write_text(self._config_to_write(config), config.text())
        write_document(self._origin_file, FORMAT, origin)
        if not (self.path / "versions.json").exists():
            write_document(self.path / "versions.json", FORMAT, machine())

    def _keep_finished(self, steps: int) -> None:
        """A finished run that is being extended stays whole, in the folder `steps-N`."""
        if not self.results.exists():
            return
        kept = self.path / f"steps-{steps}"
        copies = {path: kept / path.name for path in (self.results, self.checkpoint, self._origin_file)}
        copies[self.stored().file] = kept / "config.gin"
        for source, copy in copies.items():
            if source.exists():
                require_replaceable(copy, functools.partial(filecmp.cmp, source))
                with source.open("rb") as content, atomic(copy) as file:
                    shutil.copyfileobj(content, file)
        self.results.replace(self.path / f"results.{steps}.json")

    def _config_to_write(self, config: Config) -> Path:
        """A config.gin that a user wrote, or gave as a source, is never replaced."""
        start = self.config.read_bytes()[: len(OPERATIVE)] if self.config.exists() else b""
        ours = OPERATIVE.encode().startswith(start)  # Ours may have been cut short.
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

    def load_checkpoint(self, *, redoing: bool = False) -> dict[str, Any] | None:
        """The latest checkpoint. Only a run that is `redoing` what it lost may take the one before it."""
        path = self.checkpoint if self.checkpoint.exists() else self.previous_checkpoint
        if not path.exists():
            return None
        if (state := read_checkpoint(path)) is None:
            raise Damaged(f"{path} is damaged. {_REDO}")
        check_version(path, state, FORMAT)
        if not redoing and self.results.exists():
            try:
                steps = read_results(self.results)["steps"]
            except Damaged as error:
                raise Damaged(f"{error}. {_REDO}") from None
            if state["step"] < steps:
                raise Damaged(f"{self.checkpoint} of step {steps:,} is lost. {_REDO}")
        return state


def _budget(config: Config) -> int:
    return config.root.factory()().steps


def _default_folder(stem: Path, config: Config) -> Path:
    """The folder `stem-HASH` that already holds this run, whichever release named it, or else a new one."""
    for path in sorted(stem.parent.glob(f"{glob.escape(stem.name)}-{'[0-9a-f]' * 8}")):
        with contextlib.suppress(ZooError, ConfigError):
            if (folder := RunFolder(path)).started():
                folder.check(config)
                return path
    digest = hashlib.sha256(
        repr((identity(config), digests(identify(config)) | code_digests(config))).encode()
    ).hexdigest()[:8]
    return stem.with_name(f"{stem.name}-{digest}")
