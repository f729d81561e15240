"""Writes examples in the benchmark's own format."""

import contextlib
import functools
import gzip
import lzma
import os
import zipfile
from pathlib import Path
from typing import IO, Any

import msgspec

from zoo._progress import Progress
from zoo._storage import atomic
from zoo.worlds.gscan.dataset import SIZE, Dataset, Split
from zoo.worlds.gscan.rules import TOKENS, Rules


def compass(rows: int, columns: int) -> str:
    """The benchmark's name for the direction of an offset, such as `sw`."""
    return "s" * (rows > 0) + "n" * (rows < 0) + "e" * (columns > 0) + "w" * (columns < 0)


class Formatter:
    """Gives examples the fields that the benchmark's files have."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._sizes = max([4, *(int(s.objects[..., SIZE].max(initial=0)) for s in dataset.splits.values())])
        self._shapes = self._vector_order("nouns", dataset.shapes)
        self._colors = self._vector_order("color_adjectives", dataset.colors)
        self._placed = functools.cache(self._describe)

    def _vector_order(self, part: str, names: tuple[str, ...]) -> list[str]:
        listed = self._dataset.header.get(part) or []
        return list(dict.fromkeys([*(listed.values() if isinstance(listed, dict) else listed), *names]))

    def _describe(self, shape: int, color: int, size: int, row: int, column: int) -> dict[str, Any]:
        noun, adjective = self._dataset.shapes[shape], self._dataset.colors[color]
        bits = [size == level for level in range(1, self._sizes + 1)]
        bits += [noun == name for name in self._shapes] + [adjective == name for name in self._colors]
        return {
            "vector": "".join("01"[bit] for bit in bits),
            "position": {"row": str(row), "column": str(column)},
            "object": {"shape": noun, "color": adjective, "size": str(size)},
        }

    def scene(self, split: Split, index: int) -> dict[str, Any]:
        """The part of a situation that a model may see."""
        row, column, heading = split.agent[index].tolist()
        objects = (item for item in split.objects[index].tolist() if item[SIZE])
        return {
            "grid_size": self._dataset.grid_size,
            "agent_position": {"row": str(row), "column": str(column)},
            "agent_direction": heading,
            "placed_objects": {str(number): self._placed(*item) for number, item in enumerate(objects)},
        }

    def situation(self, split: Split, index: int) -> dict[str, Any]:
        row, column, heading = split.agent[index].tolist()
        objects = [item for item in split.objects[index].tolist() if item[SIZE]]
        known = split.target[index] >= 0
        objects.insert(0, objects.pop(max(0, split.target[index])))  # The benchmark lists the target first.
        rows, columns = objects[0][3] - row, objects[0][4] - column
        return {
            "grid_size": self._dataset.grid_size,
            "agent_position": {"row": str(row), "column": str(column)},
            "agent_direction": heading,
            "target_object": self._placed(*objects[0]) if known else None,
            "distance_to_target": str(abs(rows) + abs(columns)) if known else "",
            "direction_to_target": compass(rows, columns) if known else "",
            "placed_objects": {str(number): self._placed(*item) for number, item in enumerate(objects)},
            "carrying_object": None,
        }

    def example(self, split: Split, index: int) -> dict[str, Any]:
        phrase = self._dataset.phrases[split.phrase[index]]
        return {
            "command": ",".join(phrase.command),
            "meaning": ",".join(phrase.meaning),
            "derivation": phrase.derivation,
            "situation": self.situation(split, index),
            "target_commands": ",".join([TOKENS[t] for t in self._dataset.sequences[split.sequence[index]]]),
            "verb_in_command": phrase.verb,
            "manner": phrase.adverb,
            "referred_target": phrase.referred_target,
        }


def write_dataset(dataset: Dataset, path: str | os.PathLike[str]) -> None:
    """Write one example a line. A name that ends in `.gz`, `.xz` or `.zip` is packed accordingly."""
    _write_file(dataset, Path(path), Formatter(dataset))


def _write_file(dataset: Dataset, path: Path, formatter: Formatter) -> None:
    with contextlib.ExitStack() as stack:
        _write(
            dataset,
            _packed(stack.enter_context(atomic(path)), path.suffix.lower(), stack),
            formatter,
            path.name,
        )


def _write(dataset: Dataset, file: IO[bytes], formatter: Formatter, file_name: str) -> None:
    header = {"grid_size": dataset.grid_size, **dataset.header}
    if dataset.rules != Rules():
        header["rules"] = dataset.rules.to_json()
    encode, done = msgspec.json.encode, 0
    with Progress(f"writing {file_name}", sum(map(len, dataset.splits.values())), "examples") as progress:
        file.write(encode(header)[:-1] + b',"examples":{')
        for number, (name, split) in enumerate(dataset.splits.items()):
            file.write(b"," * (number > 0) + b"\n" + encode(name) + b":[")
            for start in range(0, len(split), 1024):
                lines = [encode(formatter.example(split, i)) for i in range(len(split))[start : start + 1024]]
                file.write(b"," * (start > 0) + b"\n" + b",\n".join(lines))
                progress.update(done := done + len(lines))
            file.write(b"]")
        file.write(b"}}\n")


def _packed(file: IO[bytes], suffix: str, stack: contextlib.ExitStack) -> Any:
    if suffix == ".gz":
        return stack.enter_context(gzip.GzipFile("", "wb", 3, file, mtime=0))
    if suffix == ".xz":
        return stack.enter_context(lzma.open(file, "wb", preset=1))
    if suffix == ".zip":
        archive = stack.enter_context(zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED))
        return stack.enter_context(archive.open("dataset.txt", "w", force_zip64=True))
    return file
