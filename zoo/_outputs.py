"""No output replaces an input, or a file that the zoo did not write."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from zoo.errors import ZooError

MAKER = "grounded-zoo"  # What a seal and a picture's metadata name.
_HEAD_BYTES = 2**16
_SEAL = re.compile(rb"(?:<!--|%) Written by grounded-zoo, sha256 (\w+).*\s*")


def require_replaceable(path: Path, ours: Callable[[Path], bool]) -> None:
    """`ours` tells, from an existing file's content, whether the same command wrote it."""
    if path.is_dir():
        raise ZooError(f"{path} is a folder, where a file is to be written")
    if os.path.lexists(path) and not (path.is_file() and ours(path)):
        raise ZooError(
            f"{path} exists, and this command did not write it or it has been edited since; move it, or write "
            "elsewhere"
        )


def require_not_an_input(path: Path, inputs: Iterable[str | os.PathLike[str]]) -> None:
    if path.exists() and any(os.path.exists(source) and path.samefile(source) for source in inputs):
        raise ZooError(f"{path} is an input of this command, so it cannot be its output too")


def starts_with(pattern: bytes) -> Callable[[Path], bool]:
    """Knows a file by a regular expression for its start."""

    def matches(path: Path) -> bool:
        with path.open("rb") as file:
            return re.match(pattern, file.read(_HEAD_BYTES), re.DOTALL) is not None

    return matches


def sealed(text: str, comment: str) -> str:
    """Text that people edit ends in a comment with its checksum. `comment` has `{}` for the comment's words."""
    return text + comment.format(f"Written by {MAKER}, sha256 {_checksum(text.encode())}") + "\n"


def unedited(unsealed: bytes) -> Callable[[Path], bool]:
    """Knows a file by its seal. Earlier releases sealed none, so theirs are known by a regular expression."""

    def holds(path: Path) -> bool:
        content = path.read_bytes().replace(b"\r\n", b"\n")
        if (seal := _SEAL.search(content)) is None:
            return re.fullmatch(unsealed, content, re.DOTALL) is not None
        return seal.end() == len(content) and seal[1].decode() == _checksum(content[: seal.start()])

    return holds


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
