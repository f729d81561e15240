"""Examples as prompts for a language model: one JSON line each, with nothing of the answer."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from zoo._outputs import require_replaceable, starts_with
from zoo._storage import atomic
from zoo.worlds.gscan._audit import digests
from zoo.worlds.gscan.dataset import SIZE, Dataset, Split
from zoo.worlds.gscan.rules import TOKENS
from zoo.worlds.gscan.writer import Formatter

HEADINGS = ("east", "south", "west", "north")


def example_id(digest: int) -> str:
    return f"{digest % 2**64:016x}"


def write_prompts(dataset: Dataset, splits: Mapping[str, Split], path: Path) -> int:
    """Returns their number. Objects are listed by cell, and the target is not marked."""
    require_replaceable(path, _has_prompts_alone)
    formatter = Formatter(dataset)
    with atomic(path) as file:
        for name, split in splits.items():
            for row, digest in enumerate(digests(dataset, split).tolist()):
                command = dataset.phrases[split.phrase[row]].command
                line = {
                    "id": example_id(digest),
                    "split": name,
                    "prompt": _prompt(dataset, split, row),
                    "input": command,
                    "situation": formatter.scene(split, row),
                }
                file.write(msgspec.json.encode(line) + b"\n")
    return sum(map(len, splits.values()))


def _has_prompts_alone(path: Path) -> bool:
    """A file to which answers have been added is the user's."""
    if not starts_with(rb'\{"id":"\w{16}","split":"')(path):
        return False
    with path.open("rb") as file:
        return not any(b'"prediction"' in line or b'"answer"' in line for line in file)


def _prompt(dataset: Dataset, split: Split, index: int) -> str:
    side, (row, column, heading) = dataset.grid_size, split.agent[index].tolist()
    objects = [
        f"- {dataset.colors[color]} {dataset.shapes[shape]} of size {size}: row {y}, column {x}"
        for shape, color, size, y, x in (item for item in split.objects[index].tolist() if item[SIZE])
    ]
    lines = [
        f"A grid has {side} rows, counted from 0 in the north, and {side} columns, counted from 0 in the west.",
        f"You are at row {row}, column {column}, facing {HEADINGS[heading]}. The objects are:",
        *objects,
        f"Command: {' '.join(dataset.phrases[split.phrase[index]].command)}",
        f"Answer with the actions that carry it out, separated by commas. The actions are: {', '.join(TOKENS)}.",
    ]
    return "\n".join(lines)
