"""Reads the benchmark's files, streaming into arrays."""

import hashlib
import os
import re
from array import array
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from registry import InputFile, register
from zoo._progress import Progress, say
from zoo._storage import user_path
from zoo.errors import DataError
from zoo.worlds.gscan._cache import cached
from zoo.worlds.gscan._containers import locate, split_member, text_chunks
from zoo.worlds.gscan._release import merge, release_files
from zoo.worlds.gscan.dataset import (
    COLOR,
    MAX_GRID_SIZE,
    MAX_OBJECTS,
    ROW,
    SHAPE,
    SIZE,
    SPLIT_ORDER,
    Dataset,
    DataSource,
    Phrase,
    Split,
)
from zoo.worlds.gscan.rules import TOKENS, VERBS, Rules, Tokens

MAX_WORDS = 128
MAX_TOKENS = 8192
_REVISION = 2  # Part of the cache key. Raise it whenever a file would be read differently.
_SPACED_WORD = re.compile(r"while +\S+|turn +(?:left|right)|\S+")
_ALWAYS_HASH_BYTES = 64 * 2**20
_MEMO_ENTRIES = 200_000


def _digest(path: str) -> str:
    return load_dataset(path).digest()


@register("data", "file")
@dataclass(frozen=True)
class File(DataSource):
    """A gSCAN or ReaSCAN file: `dataset.txt`, its folder, or a zip, gz or xz of it.

    ReaSCAN's release, as a folder or a zip, is one data set with the splits `a1` to `c2`.

    Args:
        path: Where it is.
    """

    run_seed: int = 0
    _: KW_ONLY
    path: Annotated[str, InputFile(_digest)]

    def load(self) -> Dataset:
        path = user_path(self.path)
        if not release_files(path) and (file := locate(path)) != path:
            say(f"reading {file}")
        return load_dataset(path)


def load_dataset(path: str | os.PathLike[str]) -> Dataset:
    """Read a data file through the cache."""
    if files := release_files(user_path(path)):
        return merge({name: load_dataset(file) for name, file in files.items()}, os.fspath(path))
    file = locate(user_path(path))
    key = _fingerprint(file)

    def read_unchanged() -> Dataset:
        dataset = read_dataset(file)
        if _fingerprint(file) != key:
            raise DataError(f"{file}: changed while it was being read")
        return dataset

    return replace(cached(f"{_REVISION} {key}", read_unchanged), origin=str(file))


def _fingerprint(file: Path) -> str:
    """A small file's hash. For a large one, its identity and its change time, which no tool can set back."""
    file, member = split_member(file)
    status = file.stat()
    if status.st_size <= _ALWAYS_HASH_BYTES:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest() + (member or "")
    return repr(
        (str(file.resolve()), member, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    )


def read_dataset(path: str | os.PathLike[str]) -> Dataset:
    """Read a data file afresh, without the cache."""
    from zoo.worlds.gscan._scanner import Document  # Loads numba, which a cache hit has no need of.

    file = locate(user_path(path))
    document, builder = Document(text_chunks(file)), _Builder()
    try:
        with Progress(f"reading {file.name}", None, "examples") as progress:
            for count, text in enumerate(document):
                builder.add(str(document.split), text)
                if not count % 4096:
                    progress.update(count)
        return builder.finish(document.names, document.header(), str(file))
    except DataError as error:
        place = "" if document.split is None else f"split {document.split!r}, example {document.index}: "
        raise DataError(f"{file}: {place}{error}") from None


_Coordinate = Annotated[int, msgspec.Meta(ge=0, lt=MAX_GRID_SIZE)]
_GridSize = Annotated[int, msgspec.Meta(ge=1, le=MAX_GRID_SIZE)]


class _Position(msgspec.Struct, gc=False):
    row: _Coordinate
    column: _Coordinate


class _Attributes(msgspec.Struct, gc=False):
    shape: str
    color: str
    size: Annotated[int, msgspec.Meta(ge=1, le=255)]


class _Placed(msgspec.Struct, gc=False):
    position: _Position
    object: _Attributes


class _Situation(msgspec.Struct, gc=False):
    agent_position: _Position
    agent_direction: Annotated[int, msgspec.Meta(ge=0, le=3)]
    placed_objects: dict[str, msgspec.Raw] | list[msgspec.Raw]
    target_object: msgspec.Raw = msgspec.Raw(b"null")
    grid_size: _GridSize | None = None


class _Example(msgspec.Struct, gc=False):
    command: str
    situation: _Situation
    target_commands: str
    meaning: str | None = None
    derivation: str | None = None
    verb_in_command: str | None = None
    manner: str | None = None
    adverb_in_command: str | None = None
    referred_target: str | None = None


_EXAMPLE = msgspec.json.Decoder(_Example, strict=False)
_PLACED = msgspec.json.Decoder(_Placed, strict=False)


def _decode(decoder: msgspec.json.Decoder, text: bytes, prefix: str = "") -> Any:
    try:
        return decoder.decode(text)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        field = (prefix + path.rstrip("`")).lstrip(".")
        raise DataError(f"{field}: {problem}" if field else problem) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        from zoo.worlds.gscan._scanner import last_field

        offset = re.search(r" \(byte (\d+)\)", str(error))
        place = last_field(text[: int(offset[1])]) if offset else ""
        raise DataError(str(error).replace(offset[0], place) if offset else str(error)) from None


def _words(text: str | None) -> tuple[str, ...]:
    """The benchmark puts commas between words, some of which hold a space. Spaces alone will do as well."""
    text = (text or "").lower()
    words = text.split(",") if "," in text else _SPACED_WORD.findall(text)
    return tuple(filter(None, (" ".join(word.split()) for word in words)))


class _Rows:
    """A split as it grows."""

    def __init__(self) -> None:
        self.numbers = array("i")  # phrase, sequence, row, column, heading, target, number of objects
        self.objects = bytearray()


class _Builder:
    """Scenes repeat the same few thousand placed objects, so each distinct text is parsed once."""

    def __init__(self) -> None:
        self._rows: dict[str, _Rows] = {}
        self._placed: dict[bytes, bytes] = {}
        self._shapes: dict[str, int] = {}
        self._colors: dict[str, int] = {}
        self._phrases: dict[tuple[Any, ...], int] = {}
        self._sequence_of: dict[str, int] = {}
        self._sequences: dict[Tokens, int] = {}
        self._grid_size: int | None = None

    def add(self, split: str, text: bytes) -> None:
        example = _decode(_EXAMPLE, text)
        scene = example.situation
        if scene.grid_size not in (None, self._grid_size):
            if self._grid_size is not None:
                raise DataError(f"situation.grid_size is {scene.grid_size}, but {self._grid_size} before")
            self._grid_size = scene.grid_size
        placed = scene.placed_objects
        if not 0 < len(placed) <= MAX_OBJECTS:
            raise DataError(
                f"situation.placed_objects must hold 1 to {MAX_OBJECTS} objects, not {len(placed)}"
            )
        known = self._placed.get
        objects = [
            known(bytes(raw)) or self._parse_object(bytes(raw), f"situation.placed_objects.{key}")
            for key, raw in (placed.items() if isinstance(placed, dict) else enumerate(placed))
        ]
        target, raw = None, bytes(scene.target_object)
        if raw != b"null":
            target = known(raw) or self._parse_object(raw, "situation.target_object")

        rows = self._rows.get(split) or self._rows.setdefault(split, _Rows())
        adverb = example.manner or example.adverb_in_command
        notes = (example.command, example.meaning, example.derivation, example.verb_in_command, adverb)
        if (phrase := self._phrases.get(key := (*notes, example.referred_target))) is None:
            if not 0 < len(_words(example.command)) <= MAX_WORDS:
                raise DataError(f"command must hold 1 to {MAX_WORDS} words")
            phrase = self._phrases[key] = len(self._phrases)
        if (sequence := self._sequence_of.get(example.target_commands)) is None:
            sequence = self._parse_sequence(example.target_commands)
        agent = (scene.agent_position.row, scene.agent_position.column, scene.agent_direction)
        rows.numbers.extend(
            (phrase, sequence, *agent, objects.index(target) if target in objects else -1, len(objects))
        )
        rows.objects += b"".join(objects)

    def _parse_object(self, text: bytes, field: str) -> bytes:
        placed = _decode(_PLACED, text, field)
        shape = self._shapes.setdefault(placed.object.shape.strip().lower(), len(self._shapes))
        color = self._colors.setdefault(placed.object.color.strip().lower(), len(self._colors))
        if max(shape, color) > 255:
            raise DataError(f"{field}: the file passes the limit of 256 shapes or colors")
        packed = bytes([shape, color, placed.object.size, placed.position.row, placed.position.column])
        if len(self._placed) < _MEMO_ENTRIES and len(text) < 512:
            self._placed[text] = packed
        return packed

    def _parse_sequence(self, text: str) -> int:
        words = _words(text)
        if unknown := [word for word in words if word not in TOKENS]:
            raise DataError(
                f"target_commands: unknown token {unknown[0]!r}; the tokens are {', '.join(TOKENS)}"
            )
        if len(words) > MAX_TOKENS:
            raise DataError(f"target_commands is longer than the limit of {MAX_TOKENS:,} tokens")
        index = self._sequences.setdefault(tuple(map(TOKENS.index, words)), len(self._sequences))
        self._sequence_of[text] = index
        return index

    def finish(self, names: list[str], header: dict[str, Any], origin: str) -> Dataset:
        try:
            stated = msgspec.convert(header.pop("grid_size", None), _GridSize | None, strict=False)
        except msgspec.ValidationError as error:
            raise DataError(f"grid_size: {error}") from None
        grid_size = self._grid_size or stated
        if grid_size is None:
            raise DataError("neither the header nor a situation gives `grid_size`")
        if stated not in (None, grid_size):
            raise DataError(f"grid_size is {stated} in the header, but {grid_size} in the situations")
        try:
            rules = Rules.from_json(header.pop("rules", None) or {})
        except (ValueError, TypeError, AttributeError, OverflowError) as error:
            raise DataError(f"rules: {error}") from None
        english = {
            word: str(meaning)
            for part in ("intransitive_verbs", "transitive_verbs", "adverbs")
            if isinstance(header.get(part), dict)
            for word, meaning in header[part].items()
        }
        order = [name for name in SPLIT_ORDER if name in names] + sorted(set(names) - set(SPLIT_ORDER))
        return Dataset(
            grid_size,
            tuple(sorted(self._shapes)),
            tuple(sorted(self._colors)),
            tuple(_phrase(key, english, rules) for key in self._phrases),
            tuple(self._sequences),
            {name: self._split(name, grid_size) for name in order},
            rules,
            header,
            origin,
        )

    def _split(self, name: str, grid_size: int) -> Split:
        rows = self._rows.pop(name, _Rows())
        numbers = np.array(rows.numbers, dtype=np.int32).reshape(-1, 7)
        counts = numbers[:, 6]
        objects = np.zeros((len(numbers), counts.max(initial=1), 5), dtype=np.uint8)
        present = np.arange(objects.shape[1]) < counts[:, None]
        objects[present] = np.frombuffer(rows.objects, dtype=np.uint8).reshape(-1, 5)
        for column, table in ((SHAPE, self._shapes), (COLOR, self._colors)):
            rank = np.argsort(sorted(range(len(table)), key=list(table).__getitem__) or [0])
            objects[..., column] = rank[objects[..., column]] * (objects[..., SIZE] > 0)
        for field, cells in (("agent_position", numbers[:, 2:4]), ("placed_objects", objects[..., ROW:])):
            if (outside := np.argwhere(cells >= grid_size)).size:
                raise DataError(
                    f"split {name!r}, example {outside[0, 0]}: situation.{field}: a position lies outside "
                    f"the {grid_size}x{grid_size} grid"
                )
        phrase, sequence = numbers[:, 0].copy(), numbers[:, 1].copy()
        return Split(phrase, sequence, numbers[:, 2:5].astype(np.uint8), objects, numbers[:, 5]).sorted()


def _phrase(key: tuple[Any, ...], english: dict[str, str], rules: Rules) -> Phrase:
    """Files note the verb and adverb in different ways, or leave them to be read off the command."""
    command, meaning, derivation, verb, adverb, referred = key
    words = _words(command)
    meaning = _words(meaning) or tuple(english.get(word, word) for word in words)
    verb = next((word for word in (verb, english.get(verb), *meaning) if word in VERBS), "walk")
    if not adverb:
        text = f" {' '.join(meaning)} "
        adverb = next((name for name in rules.manners if f" {name} " in text), "")
    adverb = adverb if adverb in rules.manners else english.get(adverb, adverb)
    return Phrase(words, meaning, derivation or "", verb, adverb, referred or "")
