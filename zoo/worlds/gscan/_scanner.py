"""Cuts a gSCAN document into its examples without ever holding all of it.

A compiled loop finds the punctuation of the three outer levels. Each example is then parsed alone, and
what remains of the document, its header, is parsed at the end. Between them they validate every byte.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from zoo.errors import DataError
from zoo.worlds._compiled import compiler

MAX_DEPTH = 32
MAX_EXAMPLE_BYTES = 2**20
MAX_HEADER_BYTES = 2**20
MAX_SPLITS = 1000
_OPEN_LIST, _CLOSE_LIST, _OPEN_OBJECT, _CLOSE_OBJECT, _COMMA, _COLON, _QUOTE, _ESCAPE = b'[]{},:"\\'


@compiler()
def _scan(chunk: np.ndarray, text: np.ndarray, marks: np.ndarray, state: np.ndarray) -> tuple[int, int]:
    """Copy `chunk` to `text` with runs of blanks shortened, and note the outer punctuation in `marks`."""
    depth, quoted, escaped = state
    size = count = 0
    blank = False
    for byte in chunk:
        if quoted:
            quoted = escaped or byte != _QUOTE
            escaped = not escaped and byte == _ESCAPE
        elif byte == 32 or byte == 10 or byte == 13 or byte == 9:
            if blank:
                continue
            blank = True
        else:
            blank = False
            quoted = byte == _QUOTE
            opens, closes = (
                byte == _OPEN_LIST or byte == _OPEN_OBJECT,
                byte == _CLOSE_LIST or byte == _CLOSE_OBJECT,
            )
            depth += opens
            if depth > MAX_DEPTH:
                break
            if depth <= 3 and (opens or closes or byte == _COMMA or byte == _COLON):
                marks[count, 0], marks[count, 1] = size, depth
                count += 1
            depth -= closes
        text[size] = byte
        size += 1
    state[0], state[1], state[2] = depth, quoted, escaped
    return size, count


def _pieces(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, int, int]]:
    """Yield the text before each outer mark, the mark and its depth. The end of the file is mark 0."""
    state = np.zeros(3, dtype=np.int64)
    pending = b""
    for chunk in chunks:
        buffer, marks = np.empty(len(chunk), dtype=np.uint8), np.empty((len(chunk), 2), dtype=np.int32)
        size, count = _scan(np.frombuffer(chunk, dtype=np.uint8), buffer, marks, state)
        text, start = buffer[:size].tobytes(), 0
        for position, depth in marks[:count].tolist():
            pending += text[start:position]
            if len(pending) > MAX_EXAMPLE_BYTES:
                break
            yield pending, text[position], depth
            pending, start = b"", position + 1
        pending += text[start:]
        if state[0] > MAX_DEPTH:
            raise DataError(f"JSON nests deeper than the limit of {MAX_DEPTH}")
        if len(pending) > MAX_EXAMPLE_BYTES:
            raise DataError(f"a value is larger than the limit of {MAX_EXAMPLE_BYTES >> 20} MiB")
    yield pending, 0, int(state[0])


class Document:
    """Iterate for each example's JSON. Meanwhile `split` and `index` say where the reader is."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = chunks
        self._skeleton = bytearray()
        self._keys: dict[int, Any] = {}
        self.names: list[str] = []
        self.split: str | None = None
        self.index = 0

    def __iter__(self) -> Iterator[bytes]:
        for text, mark, depth in _pieces(self._chunks):
            if not mark and depth > 0:
                raise DataError(f"the file is truncated{last_field(text)}")
            if self.split is None:
                self._outside(text, mark, depth)
                continue
            if mark not in (_COMMA, _CLOSE_LIST):
                raise DataError(f"JSON is malformed: unexpected {chr(mark)!r} in the list of examples")
            if text.strip() or mark == _COMMA or self.index:
                yield text
                self.index += 1
            if mark == _CLOSE_LIST:
                self._skeleton.append(mark)
                self.split = None

    def _outside(self, text: bytes, mark: int, depth: int) -> None:
        if not self._skeleton and (mark != _OPEN_OBJECT or text.strip()):
            empty = not mark and not text.strip()
            raise DataError("the file is empty" if empty else "not a gSCAN file: it must be one JSON object")
        if mark == _COLON and depth == 1 and text.strip() == b'"target_commands"':
            raise DataError(
                "it holds one example a line (JSON Lines), not the benchmark's format; put the examples in "
                'one object, as {"examples": {"train": [...], "test": [...]}}'
            )
        self._skeleton += text + (bytes([mark]) if mark else b"")
        if len(self._skeleton) > MAX_HEADER_BYTES:
            raise DataError(f"the fields outside `examples` pass the limit of {MAX_HEADER_BYTES >> 20} MiB")
        if mark == _COLON and depth <= 2:
            self._keys[depth] = _parse(text)
        elif mark in (_OPEN_LIST, _OPEN_OBJECT) and depth > 1 and self._keys.get(1) == "examples":
            if (mark, depth) not in ((_OPEN_OBJECT, 2), (_OPEN_LIST, 3)):
                raise DataError("`examples` must map each split's name to a list")
            if depth == 3:
                name = str(self._keys.get(2))
                if name in self.names:
                    raise DataError(f"`examples` has two splits named {name!r}")
                if len(self.names) == MAX_SPLITS:
                    raise DataError(f"`examples` has more than the limit of {MAX_SPLITS:,} splits")
                self.names.append(name)
                self.split, self.index = name, 0

    def header(self) -> dict[str, Any]:
        """The other top-level fields, once iteration has ended."""
        header = _parse(bytes(self._skeleton))
        examples = header.pop("examples", None)
        if not isinstance(examples, dict):
            raise DataError("not a gSCAN file: the field `examples` is missing or is not an object")
        for name, value in examples.items():
            if value is not None and value != []:
                raise DataError(f"split {name!r} must be a list of examples")
        return header


def _parse(text: bytes) -> Any:
    try:
        return json.loads(text.decode())
    except json.JSONDecodeError as error:
        near = error.doc[max(0, error.pos - 30) : error.pos + 30]
        raise DataError(f"JSON is malformed: {error.msg.lower()} near {near!r}") from None
    except ValueError as error:
        raise DataError(f"the header cannot be read: {error}") from None


def last_field(text: bytes) -> str:
    """Words that place the end of `text`, for an error message."""
    before, found, _ = text.rpartition(b'":')
    name = before.rpartition(b'"')[2].decode(errors="replace")
    return f" in or after the field `{name}`" if found else ""
