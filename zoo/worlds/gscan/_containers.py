"""Finds the JSON inside what users have (a file, a folder, a zip, gz or xz) and yields it as UTF-8."""

import codecs
import contextlib
import gzip
import json
import lzma
import zipfile
import zlib
from collections.abc import Generator
from pathlib import Path, PurePosixPath
from typing import Any

from registry import suggest
from zoo.errors import DataError

MAX_BYTES = 64 * 2**30
MAX_EXPANSION = 500  # Unpacked bytes for each packed one. The benchmark's files reach about 80.
MAX_ZIP_MEMBERS = 10_000
_SNIFFED_FILES = 100
_CHUNK = 2**20
_SUFFIXES = (".txt", ".json", ".gz", ".xz", ".zip")
_GZIP, _XZ, _ZIP = b"\x1f\x8b", b"\xfd7zXZ\x00", b"PK"


def locate(path: Path) -> Path:
    """The data file that `path` is or holds. A member of a zip is `archive.zip/member`."""
    if path.is_dir():
        files = [file for depth in ("*", "*/*") for file in path.glob(depth) if file.is_file()]
        names = [file.relative_to(path).as_posix() for file in files]
        _refuse_several(path, names)
        path /= _choose(names, f"{path}:")
    file, member = split_member(path)
    if not file.is_file():
        raise DataError(f"{path}: no such file or folder")
    if member is None and zipfile.is_zipfile(file):
        with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
            _refuse_several(file, archive.namelist())
    return path


def split_member(path: Path) -> tuple[Path, str | None]:
    """The file on disk, and the member of it that `path` names, if any."""
    archive = next((parent for parent in path.parents if parent.is_file()), None)
    return (path, None) if archive is None else (archive, path.relative_to(archive).as_posix())


def _usable(names: list[str]) -> list[PurePosixPath]:
    paths = [PurePosixPath(name) for name in names if "__MACOSX" not in name]
    return [p for p in paths if p.suffix.lower() in _SUFFIXES and not p.name.startswith(".")]


def _refuse_several(holder: Path, names: list[str]) -> None:
    """Files that begin as data sets do must be copies of one, such as a file and its archive."""
    sets: dict[bytes, str] = {}
    candidates = _usable(names)
    for name in sorted(candidates)[:_SNIFFED_FILES] if len(candidates) > 1 else ():
        with (
            contextlib.suppress(DataError, OSError),
            contextlib.closing(text_chunks(holder / name)) as chunks,
        ):
            if b'"examples"' in (start := next(chunks, b"")) and b'"target_commands"' in start:
                sets.setdefault(start, str(name))
    if len(sets) > 1:
        shown = ", ".join(list(sets.values())[:5])
        raise DataError(
            f"{holder} holds several possible data files ({shown}); name the one to read, "
            f"as in {holder / next(iter(sets.values()))}"
        )


def _choose(names: list[str], holder: str) -> str:
    """Pick the data among other files: the one named like it, or else the only one that could be it."""
    usable = _usable(names)
    for prefix in ("dataset.txt", "dataset.", "data-", ""):
        found = [p for p in usable if p.name.lower().startswith(prefix) and "vocab" not in p.name]
        found = [p for p in found if p.name.lower() == prefix] or found
        found = [p for p in found if len(p.parts) == min(len(other.parts) for other in found)]
        if len(found) == 1:
            return str(found[0])
        if found:
            shown = ", ".join(sorted(map(str, found))[:5])
            raise DataError(f"{holder} holds several possible data files ({shown}); name the one to read")
    raise DataError(f"{holder} holds no dataset.txt")


def text_chunks(path: Path) -> Generator[bytes, None, None]:
    """The document in pieces of UTF-8, whatever its packing and encoding."""
    try:
        with contextlib.ExitStack() as stack:
            stream = _unpack(path, stack)
            limit = min(MAX_BYTES, max(split_member(path)[0].stat().st_size * MAX_EXPANSION, 16 * _CHUNK))
            chunk = stream.read(_CHUNK)
            encoding = json.detect_encoding(chunk)
            decoder = None if encoding.startswith("utf-8") else codecs.getincrementaldecoder(encoding)()
            chunk, total = chunk.removeprefix(codecs.BOM_UTF8), 0
            while chunk:
                if (total := total + len(chunk)) > limit:
                    raise DataError(
                        f"unpacks past the limit of {MAX_BYTES >> 30} GiB, or {MAX_EXPANSION} times its own size"
                    )
                yield decoder.decode(chunk).encode() if decoder else chunk
                chunk = stream.read(_CHUNK)
    except EOFError:
        raise DataError("the archive is truncated") from None
    except UnicodeError as error:
        raise DataError(f"the text is not valid Unicode: {error}") from None
    except (zipfile.BadZipFile, gzip.BadGzipFile, lzma.LZMAError, zlib.error, NotImplementedError) as error:
        raise DataError(f"the archive is damaged or truncated: {error}") from None


def _unpack(path: Path, stack: contextlib.ExitStack) -> Any:
    file, named = split_member(path)
    stream: Any = stack.enter_context(file.open("rb"))
    if named and not stream.peek(6).startswith(_ZIP):
        raise DataError(f"{file.name} is not a zip archive, so it has no member {named!r}")
    if stream.peek(6).startswith(_ZIP):
        archive = stack.enter_context(zipfile.ZipFile(stream))
        if len(archive.infolist()) > MAX_ZIP_MEMBERS:
            raise DataError(f"the archive has more than the limit of {MAX_ZIP_MEMBERS:,} members")
        names = [item.filename for item in archive.infolist() if not item.is_dir()]
        if named and named not in names:  # It may name a folder inside.
            inside = [name for name in names if name.startswith(f"{named}/")]
            if not inside:
                raise DataError(f"the archive has no member {named!r}{suggest(named, names)}")
            named = _choose(inside, named)
        member = archive.getinfo(named or _choose(names, "the archive"))
        if member.file_size > MAX_BYTES:
            raise DataError(f"{member.filename} unpacks past the limit of {MAX_BYTES >> 30} GiB")
        if member.flag_bits & 1:
            raise DataError("the archive is encrypted; unpack it first")
        stream = stack.enter_context(archive.open(member))
    magic = stream.peek(6)
    if magic.startswith(_GZIP):
        return stack.enter_context(gzip.open(stream))
    if magic.startswith(_XZ):
        return stack.enter_context(lzma.open(stream))
    return stream
