"""Writes examples in the format of ReaSCAN's release."""

import functools
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from zoo._storage import atomic
from zoo.worlds.gscan._release import FILE, FOLDER
from zoo.worlds.gscan.dataset import Dataset, Split
from zoo.worlds.gscan.writer import Formatter, _write, _write_file
from zoo.worlds.reascan._commands import ANY, PARENT, RELATION, RELATIONS, SIZE_WORDS, STANDARD
from zoo.worlds.reascan._parser import parse

_LABELS: tuple[str, ...] = (
    "$SAME_ROW",
    "$SAME_COLUMN",
    "$SAME_COLOR",
    "$SAME_SHAPE",
    "$SAME_SIZE",
    "$IS_INSIDE",
)
_LABELS += tuple("$" + name.upper().replace(" ", "_") for name in RELATIONS[len(STANDARD) :])


class _ReascanFormatter(Formatter):
    """Has the release's notes on the command. Those on how each distractor was drawn are not kept."""

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        self._notes = functools.cache(self._describe_command)

    def _describe_command(self, number: int) -> dict[str, Any]:
        shapes, colors = self._dataset.shapes, self._dataset.colors
        command = parse(self._dataset.phrases[number], shapes, colors) or []
        forms, expressions = {}, {}
        for place, (size, color, noun, *_) in enumerate(command):
            words = {"$SIZE": SIZE_WORDS[size], "$COLOR": "" if color == ANY else colors[color]}
            words |= {"$ABS_SHAPE": "object"} if noun == ANY else {"$SHAPE": shapes[noun]}
            forms[f"$OBJ_{place}"] = " ".join(slot for slot, word in words.items() if word)
            expressions[f"$OBJ_{place}"] = " ".join(filter(None, words.values()))
        edges = [
            [[f"$OBJ_{phrase[PARENT]}", f"$OBJ_{place}"], _LABELS[phrase[RELATION]]]
            for place, phrase in enumerate(command[1:], 1)
        ]
        return {"object_pattern_map": forms, "relation_map": edges, "object_expression": expressions}

    def example(self, split: Split, index: int) -> dict[str, Any]:
        fields, notes = super().example(split, index), self._notes(int(split.phrase[index]))
        fields |= {"grammer_pattern": fields["derivation"], "adverb_in_command": fields.pop("manner")}
        count = len(fields["situation"]["placed_objects"])
        return fields | notes | {"n_object": count, "n_distractor": count - len(notes["object_expression"])}


def release_parts(dataset: Dataset) -> dict[str, Dataset]:
    """What each file of the release holds, by its path."""
    main = {name: split for name, split in dataset.splits.items() if name in ("train", "dev", "test")}
    parts = {f"{FOLDER}/{FILE}": replace(dataset, splits=main)}
    for name, split in dataset.splits.items():
        if name not in main and len(split):
            parts[f"{FOLDER}-{name}/{FILE}"] = replace(dataset, splits={"test": split})
    return parts


def write_reascan(dataset: Dataset, path: Path) -> None:
    """A folder or a zip gets a folder for each split. A name such as `data.txt` gets them all in one file."""
    if path.suffix.lower() in (".txt", ".json", ".gz", ".xz") and not path.is_dir():
        _write_file(dataset, path, _ReascanFormatter(dataset))
    elif path.suffix.lower() == ".zip" and not path.is_dir():
        with (
            atomic(path) as file,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive,
        ):
            for name, part in release_parts(dataset).items():
                with archive.open(name, "w", force_zip64=True) as member:
                    _write(part, member, _ReascanFormatter(part), name)
    else:
        for name, part in release_parts(dataset).items():
            _write_file(part, path / name, _ReascanFormatter(part))
