"""Files that are either whole or absent, and JSON documents that carry a format version."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from zoo.errors import Damaged, ZooError

MAX_DOCUMENT_BYTES = 64 * 2**20


def user_path(path: str | os.PathLike[str]) -> Path:
    """As a shell reads it: `~` is a home folder, and `~name` is plain text if there is no such user."""
    return Path(os.path.expanduser(path))


def cache_folder() -> Path:
    if chosen := os.environ.get("ZOO_CACHE"):
        return user_path(chosen)
    return user_path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "grounded-zoo"


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[IO[bytes]]:
    """Write beside `path`, and take its place only once everything is on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def sweep_partials(folder: Path, name: str = "*") -> None:
    """Remove what killed writers left behind. Call it only while holding the files' lock."""
    for partial in folder.glob(f".{name}.*.partial"):
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(text.encode())


def write_document(path: Path, version: int, content: dict[str, Any]) -> None:
    """Write a JSON object with one top-level key a line, which keeps records short and diffable."""
    members = {"format": version, **content}.items()
    lines = (f" {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in members)
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def read_document(path: Path, version: int, required: tuple[str, ...] = ()) -> dict[str, Any]:
    """Read what `write_document` wrote, however an editor has saved it since."""
    if path.stat().st_size > MAX_DOCUMENT_BYTES:
        raise ZooError(f"{path}: larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB")
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise Damaged(f"{path}: not valid JSON, so it is damaged: {error}") from None
    check_version(path, content, version)
    if missing := [key for key in required if key not in content]:
        raise ZooError(f"{path}: lacks the field {missing[0]!r}")
    return {key: value for key, value in content.items() if key != "format"}


def check_version(path: Path, content: Any, version: int) -> None:
    found = content.get("format") if isinstance(content, dict) else None
    if not isinstance(found, int):
        raise ZooError(f"{path}: has no format version, so it was not written by this library")
    if found > version:
        raise ZooError(f"{path}: format {found} needs a newer release; this one reads up to {version}")
