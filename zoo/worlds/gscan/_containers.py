"""Finds the JSON inside what users have (a file, a folder, a zip, gz or xz) and yields it as UTF-8."""

import codecs
import contextlib
import gzip
import json
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from zoo.errors import DataError

MAX_BYTES = 64 * 2**30
MAX_EXPANSION = 500  # Unpacked bytes for each packed one. The benchmark's files reach about 80.
MAX_ZIP_MEMBERS = 10_000
_CHUNK = 2**20
_SUFFIXES = (".txt", ".json", ".gz", ".xz", ".zip")
_GZIP, _XZ, _ZIP = b"\x1f\x8b", b"\xfd7zXZ\x00", b"PK"


def locate(path: Path) -> Path:
    """The data file that `path` is or holds."""
    if path.is_dir():
        files = [file for depth in ("*", "*/*") for file in path.glob(depth) if file.is_file()]
        return path / _choose([file.relative_to(path).as_posix() for file in files], f"{path}:")
    if not path.is_file():
        raise DataError(f"{path}: no such file or folder")
    return path


def _choose(names: list[str], holder: str) -> str:
    """Pick the data among other files: the one named like it, or else the only one that could be it."""
    paths = [PurePosixPath(name) for name in names if "__MACOSX" not in name]
    usable = [p for p in paths if p.suffix.lower() in _SUFFIXES and not p.name.startswith(".")]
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


def text_chunks(path: Path) -> Iterator[bytes]:
    """The document in pieces of UTF-8, whatever its packing and encoding."""
    try:
        with contextlib.ExitStack() as stack:
            stream = _unpack(path, stack)
            limit = min(MAX_BYTES, max(path.stat().st_size * MAX_EXPANSION, 16 * _CHUNK))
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
    stream: Any = stack.enter_context(path.open("rb"))
    if stream.peek(6).startswith(_ZIP):
        archive = stack.enter_context(zipfile.ZipFile(stream))
        if len(archive.infolist()) > MAX_ZIP_MEMBERS:
            raise DataError(f"the archive has more than the limit of {MAX_ZIP_MEMBERS:,} members")
        names = [item.filename for item in archive.infolist() if not item.is_dir()]
        member = archive.getinfo(_choose(names, "the archive"))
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
